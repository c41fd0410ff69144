"""Runs one job's trainer step by step. Every backend uses it, and it does not need Ray."""

import contextlib
import math
import socket
import time
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from san_search.support.errors import SanSearchError
from san_search.support.masking import mask_text
from trainables.messages import Job, Report
from trainables.storage import TROUBLE, Storage
from trainables.trainer import Failed, Trainer, breaks_the_gpu, explain_failure, lacks_memory


class Runner:
    def __init__(
        self, job: Job, make_trainer: Callable[[], Trainer], transient: tuple[type, ...] = (), is_debugged: bool = False
    ) -> None:
        """Leave making the trainer to the first step. After a `transient` error, another try may succeed.

        Where a user may be debugging it, quitting the debugger stops the search as Ctrl-C does.
        """
        self._job, self._make_trainer, self._transient = job, make_trainer, transient
        self._is_debugged = is_debugged
        self._trainer: Trainer | None = None
        self._notes: list[str] = []
        #: How many epochs the driver has, when the last checkpoint was made, and the best merit so far.
        self._sent, self._saved, self._best = job.known_epochs, 0.0, -math.inf
        #: How many epochs have been looked at, and how many of those have a score.
        self._seen, self._scored = 0, 0

    def step(self, seconds: float) -> Report:
        """Train for one epoch, or for as many as fill the seconds. An exception is reported as the job's failure.

        An error of CUDA itself is raised, since it would fail every later job of this process too.
        """
        try:
            report = self._train(self._trainer or self._start(), seconds)
        except (Exception, SystemExit) as error:
            if isinstance(error, BdbQuit) and self._is_debugged:
                raise KeyboardInterrupt from None
            if breaks_the_gpu(error) and not isinstance(error, Failed):
                raise
            is_passing = lacks_memory(error) or isinstance(error, self._transient)
            report = Report(
                self._trainer.history[self._sent :] if self._trainer else [],
                failure=explain_failure(error)[:500],
                may_pass=error.may_pass if isinstance(error, Failed) else is_passing,
                output=""
                if isinstance(error, SanSearchError)
                else mask_text("".join(traceback.format_exception(error))),
            )
        report, self._notes = replace(report, notes=tuple(self._notes)), []
        if not (trainer := self._trainer):
            return report
        return replace(trainer.completed(report, self._may_win(report)), warning=trainer.warning)

    def checkpoint(self) -> bytes | None:
        """Return the state after the last step, for another worker to go on from."""
        return self._trainer.checkpoint() if self._trainer else None

    def close(self) -> None:
        """Release the trainer. Its training has been recorded, so an error here is charged to nobody."""
        trainer, self._trainer = self._trainer, None
        if trainer:
            with contextlib.suppress(Exception):
                trainer.close()

    def _train(self, trainer: Trainer, seconds: float) -> Report:
        job, until = self._job, time.monotonic() + min(seconds, trainer.checkpoint_seconds)
        before = len(trainer.history)
        while True:
            trainer.run_epoch()
            scored, count = self._scored, self._count_epochs(trainer)
            pruned = job.prune_rule and self._scored and job.prune_rule(self._best, self._scored, trainer.total_epochs)
            is_look = self._scored > scored and self._scored in job.looks
            shares = count == job.shares_after and trainer.checkpoint_seconds < math.inf
            if trainer.done or pruned or is_look or shares or time.monotonic() >= until:
                break
        report = Report(trainer.history[self._sent :], trainer.total_epochs, is_idle=count == before)
        if trainer.done:
            outcome = trainer.outcome() | {"host": socket.gethostname()}
            report = replace(report, outcome=outcome, gave_up=trainer.gave_up, is_idle=False)
            report = replace(report, files=trainer.files() if self._may_win(report) else {})
        else:
            report = replace(report, is_look=is_look, can_pause=is_look and trainer.checkpoint_seconds < math.inf)
            report = replace(report, shared=trainer.checkpoint()) if shares else report
            if report.can_pause or time.monotonic() - self._saved >= trainer.checkpoint_seconds:
                self._saved = time.monotonic()
                report = replace(report, checkpoint=self._store(trainer.checkpoint()))
        self._sent = max(self._sent, count)
        return report

    def _count_epochs(self, trainer: Trainer) -> int:
        """Take the new epochs into account, and return how many there are in all."""
        for epoch in trainer.history[self._seen :]:
            if self._job.objective.metric in epoch:
                self._best, self._scored = max(self._best, self._merit(epoch)), self._scored + 1
        self._seen = len(trainer.history)
        return self._seen

    def _may_win(self, report: Report) -> bool:
        return report.outcome is not None and not report.gave_up and self._merit(report.outcome) >= self._job.files_from

    def _merit(self, metrics: dict[str, Any]) -> float:
        return self._job.objective.merit(metrics.get(self._job.objective.metric))

    def _store(self, checkpoint: bytes) -> bytes | None:
        """Write the checkpoint to the storage, or return it for the driver if no storage takes it."""
        if self._job.storage:
            with contextlib.suppress(*TROUBLE):
                self._job.storage.write(self._job.key, checkpoint)
                return None
        return checkpoint

    def _checkpoint(self, storage: Storage | None) -> bytes | None:
        job = self._job
        if storage is None:
            return job.checkpoint
        return storage.read(job.key) or (storage.read_earlier(job.key) if job.known_epochs else None)

    def _start(self) -> Trainer:
        """Make the trainer and restore it. Without a checkpoint it starts over, and on a CPU it ends the same."""
        job, trainer = self._job, self._make_trainer()
        for storage in (job.storage, None) if job.storage else (None,):
            with contextlib.suppress(*TROUBLE):
                if (checkpoint := self._checkpoint(storage)) is None:
                    continue
                if trainer.restore(checkpoint):
                    break
            self._notes.append("has a checkpoint that cannot be read")
        if job.known_epochs or trainer.history:
            self._notes.append(f"goes on from epoch {len(trainer.history)}")
        self._trainer, self._saved = trainer, time.monotonic()
        return trainer
