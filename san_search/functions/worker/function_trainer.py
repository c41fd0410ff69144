"""A call of the user's function, class or objective as a worker's trainer."""

import time
from dataclasses import dataclass, replace
from typing import Any

from san_search.functions.worker.calls import Call, Ended, Interface, Loaded, Noted, Result, Resumed, Suggested
from san_search.functions.worker.links import HereLink, Link, ProcessLink
from san_search.functions.worker.metrics import ADVICE, best_of
from san_search.functions.worker.trainer import WAIT_SECONDS, UserTrainer
from san_search.support.objective import Outcome
from san_search.support.user_code import UserCode
from trainables.messages import Report
from trainables.trainer import Failed, Grant


@dataclass(frozen=True)
class Function:
    """The user's callable, and how it is called."""

    code: UserCode
    interface: Interface = "function"
    enters_folder: bool = False


class FunctionTrainer(UserTrainer):
    def __init__(self, settings: dict[str, Any], grant: Grant, function: Function) -> None:
        super().__init__(settings, grant)
        self._function = function
        self._link: Link | None = None
        #: What an objective has asked for and has noted since the last report.
        self._suggested: list[Suggested] = []
        self._attributes: dict[str, Any] = {}

    def run_epoch(self) -> None:
        self._link = link = self._link or self._start()
        deadline = time.monotonic() + WAIT_SECONDS
        while event := link.next_event(max(deadline - time.monotonic(), 0)):
            match event:
                case Result():
                    self.add_epoch(event.metrics, event.checkpoint, event.is_last)
                    if not event.is_last:
                        return
                case Loaded():
                    self._since = max(self._since, event.at)
                case Resumed():
                    self.resumes = True
                    if self.earlier:
                        self.go_on()
                case Suggested():
                    self._suggested.append(event)
                case Noted():
                    self._attributes[event.name] = event.value
                case Ended():
                    self._end(event)
                    return

    def outcome(self) -> Outcome:
        """Return the best epoch's scores. An objective's score is the value that it returned, as in Optuna."""
        if self.gave_up:
            return super().outcome() if self.is_scored else {}
        is_objective = self._function.interface == "objective"
        return best_of(self.history[-1:], self.training.objective) if is_objective else super().outcome()

    def completed(self, report: Report, may_win: bool) -> Report:
        suggested = {it.name: (it.value, it.dimension) for it in self._suggested}
        attributes, self._suggested, self._attributes = self._attributes, [], {}
        return replace(super().completed(report, may_win), suggested=suggested, attributes=attributes)

    def close(self) -> None:
        try:
            if self._link:
                self._link.close()
        finally:
            super().close()

    def _start(self) -> Link:
        function, workspace = self._function, self.workspace
        call = Call(
            self.training, function.interface, function.enters_folder, self.grant.cpus, self.grant.gpus,
            workspace.folder, workspace.root, workspace.last.folder if workspace.last else None,
            len(self.earlier), sum(epoch["seconds"] for epoch in self.earlier),
        )  # fmt: skip
        return (HereLink if self.grant.is_the_driver else ProcessLink)(function.code, call, self.output)

    def _end(self, ended: Ended) -> None:
        if ended.failure:
            raise Failed(ended.failure, ended.may_pass)
        if not (ended.pruned or self.is_scored):
            names = dict.fromkeys(name for it in self.history for name in it if name not in ("epoch", "seconds"))
            others = ", ".join(map(repr, list(names)[:10])) or "values that are not numbers"
            what = f"no {self.training.objective.label!r}, only {others}" if self.history else f"no result; {ADVICE}"
            raise Failed(f"the function gave {what}{ended.place}")
        self._done, self.gave_up = True, ended.pruned
