"""What the trainers of a function and of a program share: their epochs, their folder and their output."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from san_search.functions.worker.calls import Training
from san_search.functions.worker.child import guarded_folder
from san_search.functions.worker.metrics import best_of
from san_search.functions.worker.output import Output
from san_search.functions.worker.workspace import Saved, Workspace
from san_search.support.masking import secrets_in
from san_search.support.objective import Epoch, Outcome
from trainables.messages import Report
from trainables.trainer import Grant, Trainer

#: `run_epoch` returns after so long without an epoch, so that the driver gets the output meanwhile.
WAIT_SECONDS = 0.5


class UserTrainer(Trainer):
    def __init__(self, settings: dict[str, Any], grant: Grant) -> None:
        self.training, self.grant = Training(**settings), grant
        self.workspace = Workspace(None if grant.is_the_driver else guarded_folder())
        self.output = Output(secrets_in(self.training.config).values())
        self._history: list[Epoch] = []
        #: The epochs before the restored checkpoint. They count once the code is known to go on from there.
        self.earlier: list[Epoch] = []
        #: Whether the code would go on from a checkpoint of its own.
        self.resumes = False
        self._notes: list[str] = []
        self._done, self._is_ending, self._since = False, False, time.perf_counter()

    @property
    def history(self) -> list[Epoch]:
        return self._history

    @property
    def done(self) -> bool:
        return self._done

    @property
    def is_scored(self) -> bool:
        return any(self.training.objective.metric in epoch for epoch in self._history)

    def add_epoch(self, metrics: dict[str, float], checkpoint: Path | None = None, is_last: bool = False) -> None:
        objective, now = self.training.objective, time.perf_counter()
        if not self._history:
            self.workspace.forget_checkpoints()
        self._history.append({"epoch": len(self._history), "seconds": now - self._since} | metrics)
        self._since, self._is_ending = now, is_last
        if checkpoint:
            self.workspace.add(Saved(checkpoint, len(self._history), objective.merit(metrics.get(objective.metric))))

    def go_on(self) -> None:
        """Take up the epochs before the restored checkpoint."""
        self._history += self.earlier
        self._notes.append(f"goes on from epoch {len(self._history)}")

    def outcome(self) -> Outcome:
        return best_of(self._history, self.training.objective)

    def restore(self, checkpoint: bytes) -> bool:
        self.earlier = self.workspace.restore(checkpoint) or []
        return bool(self.earlier)

    def completed(self, report: Report, may_win: bool) -> Report:
        workspace, is_last = self.workspace, report.outcome is not None or report.failure is not None
        files = workspace.all_files() if may_win else workspace.new_files(at_once=is_last or report.is_look)
        can_go_on = (report.may_pass or not is_last) and not self._is_ending and self._history
        checkpoint = workspace.new_checkpoint(self._history, is_last or report.is_look) if can_go_on else None
        is_exact = bool(checkpoint and workspace.last and workspace.last.epochs == len(self._history))
        self.warning = workspace.warning or self.warning
        notes, self._notes = (*report.notes, *self._notes), []
        return replace(
            report,
            output=self.output.take(is_last) + report.output,
            own_files=files,
            checkpoint=checkpoint,
            can_pause=report.is_look and self.resumes and is_exact,
            notes=notes,
        )

    def close(self) -> None:
        self.workspace.remove()
