"""A search that ends in a blend: its trials keep their held-out predictions, and the chosen ones are refitted."""

import math
import time

from san_search.execution.executor import all_failed
from san_search.execution.task import Blending, Task
from san_search.execution.time_limit import NO_LIMIT, TimeLimit
from san_search.record.facts import BlendChoice, Result
from san_search.record.record import Record, Run
from san_search.search.search_plan import SearchPlan
from san_search.support.progress import Progress
from trainables.messages import PruneRule

#: Of each method's trials, so many of the best may join the blend.
CANDIDATES_PER_METHOD = 12
#: The time budget leaves room for so many refits.
EXPECTED_REFITS = 2
#: A trial is far longer than others if it takes this many times their mean. A refit has this many times its rows.
FAR_LONGER, REFIT_GROWTH = 8, 1.25
#: About how long a refit waits for its features.
REFIT_SETUP_SECONDS = 3


class BlendPlan(SearchPlan):
    """It has no baseline and no confirmations. A linear model is a trial like any other."""

    def __init__(self, record: Record, task: Task, blending: Blending, limit: TimeLimit = NO_LIMIT) -> None:
        super().__init__(record, task, limit)
        self.blending, self.baseline = blending, None
        #: The candidates that there is no time to refit. It is None until the trials have ended.
        self.too_slow: set[int] | None = None

    def candidates(self) -> list[Run]:
        by_method: dict[object, list[Run]] = {}
        for run in sorted((it for it in self.trials if it.state == "COMPLETE"), key=self.record.merit, reverse=True):
            by_method.setdefault(run.params.get("method"), []).append(run)
        best = (run for runs in by_method.values() for run in runs[:CANDIDATES_PER_METHOD])
        return sorted(best, key=lambda run: run.number)

    def seconds_left(self, run: Run, share_done: float) -> float:
        """Any trial may be refitted, and until a refit has ended an epoch, its trial tells how long it takes."""
        own = super().seconds_left(run, share_done)
        if run.role == "trial":
            return own + REFIT_GROWTH * (run.seconds + own)
        return own if share_done else REFIT_GROWTH * self.trials[run.place["trial"]].seconds

    def has_result(self) -> bool:
        return any(run.state == "COMPLETE" for run in self.record.runs["refit"])

    def cutoff(self, run: Run) -> float:
        """A trial that has run too long to be refitted in time is of no use to the blend."""
        if run.role != "trial" or not self.whole_trials:
            return self.last_moment()
        return min(self._trials_cutoff(), self.closing_time() - _refit_seconds(run))

    def _trials_cutoff(self) -> float:
        """Keep time back for refitting the best trial."""
        if not (self.limit.deadline and self.whole_trials):
            return self.last_moment()
        best = max((run for run in (self.trials[0], *self.ranked[:1]) if run.ended), key=self.record.merit)
        # The refit may need a new worker. Under a short limit the first result is waited for in any case.
        is_short = self.limit.seconds < self.task.FIRST_RESULT_SECONDS
        return self.closing_time() - _refit_seconds(best) - (0 if is_short else self.task.STARTING_SECONDS)

    def remarks(self) -> list[str]:
        remarks = super().remarks()
        if self.too_slow:
            remarks.append(f"the time allowed no refit of {len(self.too_slow)} of the trials, which the blend lacks")
        return remarks

    def weights_from(self, run: Run) -> float:
        return -math.inf

    def pruning(self, run: Run) -> PruneRule | None:
        """A trial that is far from the best alone may still help the blend."""
        return None

    def conclude(self, progress: Progress) -> None:
        refits = self._refits()
        refitted = {number for number, run in refits.items() if run.state == "COMPLETE"}
        if not refitted.issuperset((choice := self._choice())["trials"]):
            self.too_slow = {run.number for run in self.candidates()} - refitted
            choice = self._choice()
        self.blending.publish_blend(self.record, choice, [refits[number] for number in choice["trials"]])
        result = Result(trial=choice["trials"][0], gain=None, candidates=[], baseline=False, winner=choice["key"])
        self.record.note(result=result)
        self.task.review(self.record)

    def _after_trials(self, workers: int) -> Run | None:
        if self.ended_trials < len(self.trials) or not self.candidates():
            return None
        refits = self._refits()
        if self.too_slow is None:
            took = {run.number: _refit_seconds(run) for run in self.candidates() if run.number not in refits}
            allowed = max(self.closing_time() - time.monotonic(), 2 * min(took.values(), default=0))
            self.too_slow = {number for number, seconds in took.items() if seconds > allowed}
        for trial in (self.trials[number] for number in self._choice()["trials"] if number not in refits):
            changes = trial.changes | self.blending.refit(trial)
            return self.record.add("refit", trial.params, changes, trial=trial.number)
        return None

    def _trainings_after(self, trials: int) -> int:
        return 0 if self.ended_trials >= self.wanted and self.record.runs["refit"] else EXPECTED_REFITS

    def _pace(self) -> tuple[float, float]:
        """One trial that is far longer than the others, such as a fine-tuning, needs that long again for its refit."""
        others = (self.whole_seconds - self.longest) / max(self.whole_trials - 1, 1)
        is_apart = others and self.longest > FAR_LONGER * others
        return (others, REFIT_GROWTH * self.longest) if is_apart else super()._pace()

    def _drop_unneeded_files(self) -> None:
        kept = {run.number for run in self.candidates()}
        for run in self.trials:
            if run.state == "COMPLETE" and run.number not in kept:
                self.record.held_out(run).unlink(missing_ok=True)

    def _refits(self) -> dict[int, Run]:
        return {run.place["trial"]: run for run in self.record.runs["refit"]}

    def _choice(self) -> BlendChoice:
        """It is made anew when the candidates change: after more trials, or when a member's refit has failed."""
        failed = {number: run for number, run in self._refits().items() if run.state == "FAIL"}
        candidates = [run for run in self.candidates() if run.number not in failed]
        if not candidates:
            raise all_failed(next(iter(failed.values())))
        candidates = [run for run in candidates if run.number not in (self.too_slow or ())] or candidates
        stored = self.record.facts.get("blend")
        if not stored or stored["candidates"] != [run.number for run in candidates]:
            self.record.note(blend=self.blending.choose_blend(self.record, candidates))
        return self.record.facts["blend"]


def _refit_seconds(trial: Run) -> float:
    return REFIT_SETUP_SECONDS + REFIT_GROWTH * trial.seconds
