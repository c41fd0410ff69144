"""The Ray Tune trainable around any `Trainer`: an actor serves one job after another."""

import contextlib
import gc
import math
import os
import signal
import socket
import time
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import ray
from ray import tune

from san_search.support.machine import collect_garbage_seldom
from trainables.messages import Job, Parcel, Report
from trainables.storage import TROUBLE, Storage
from trainables.trainer import Grant, Trainer, explain_failure

#: A step is an epoch, or as many as fill this time, since Tune spends milliseconds on each result.
STEP_SECONDS = 0.25


class TuneAdapter(tune.Trainable):
    trainer: Trainer | None = None
    is_warm = False

    def setup(self, config: dict[str, Parcel[Job]]) -> None:
        collect_garbage_seldom()
        # A forked child would inherit Ray's handler and could survive the signal, so that `Pool.terminate` hangs.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # A local Ray runs with a HOME of its own.
        if home := os.environ.get("SAN_SEARCH_USER_HOME"):
            os.environ["HOME"] = home
        granted = self.trial_resources.required_resources if self.trial_resources else {}
        self.grant = Grant(granted.get("CPU", 1), granted.get("GPU", 0))
        self.reset_config(config)
        self.refusal = self.job.storage and self.job.storage.refusal()

    def reset_config(self, new_config: dict[str, Parcel[Job]]) -> bool:
        self.cleanup()
        self.job: Job = new_config["job"].open()
        self.notes: list[str] = []
        return True

    def cleanup(self) -> None:
        trainer, self.trainer = self.trainer, None
        if trainer is None:
            return
        # Its training has been recorded, and an error now must not be charged to the next one.
        with contextlib.suppress(Exception):
            trainer.close()
        # A user's model may refer to itself. What the first training imported is spared later collections.
        del trainer
        gc.collect()
        if not self.is_warm:
            gc.freeze()
        self.is_warm = True

    def step(self) -> dict[str, Any]:
        """An exception fails the one training and is reported, so the actor lives on.

        An error of CUDA itself would fail every later job too. It ends the actor, and the job is tried in a new one.
        """
        if self.refusal:
            return {"report": Parcel(Report(refusal=f"{socket.gethostname()} cannot use it: {self.refusal}"))}
        try:
            report = self._train()
        except (Exception, SystemExit) as error:
            # By their names, since a worker need not have imported torch.
            kind, text = type(error).__name__, str(error)
            if kind == "AcceleratorError" or "CUDA error" in text:
                raise
            no_memory = kind.endswith("MemoryError") or "can't allocate memory" in text
            reason = self.trainer.explain(error) if self.trainer else explain_failure(error)
            epochs = self.trainer.history[self.sent :] if self.trainer else []
            report = Report(
                epochs, failure=reason[:500], may_pass=no_memory or isinstance(error, ray.exceptions.RayError)
            )
        notes, self.notes = tuple(self.notes), []
        return {"report": Parcel(replace(report, notes=notes, warning=self.trainer.warning if self.trainer else None))}

    def _train(self) -> Report:
        if self.trainer is None:
            self.trainer, self.sent, self.saved = self._start(), self.job.known_epochs, time.monotonic()
            self.best = max(map(self._merit, self.trainer.history), default=-math.inf)
        trainer, hopeless = self.trainer, self.job.hopeless
        until = time.monotonic() + min(STEP_SECONDS, trainer.checkpoint_seconds)
        while True:
            trainer.run_epoch()
            self.best = max(self.best, self._merit(trainer.history[-1]))
            stopped = hopeless and hopeless(self.best, len(trainer.history), trainer.total_epochs)
            if trainer.done or stopped or time.monotonic() >= until:
                break
        epochs, self.sent = trainer.history[self.sent :], max(self.sent, len(trainer.history))
        if trainer.done:
            outcome = trainer.outcome() | {"host": socket.gethostname()}
            if self._merit(outcome) < self.job.weights_from:
                return Report(epochs, trainer.total_epochs, outcome=outcome)
            return Report(epochs, trainer.total_epochs, None, outcome, trainer.weights(), trainer.held_out())
        if time.monotonic() - self.saved < trainer.checkpoint_seconds:
            return Report(epochs, trainer.total_epochs)
        self.saved = time.monotonic()
        return Report(epochs, trainer.total_epochs, self._unless_stored(trainer.checkpoint()))

    def _merit(self, metrics: dict[str, Any]) -> float:
        return self.job.objective.merit(metrics.get(self.job.objective.metric))

    def _unless_stored(self, checkpoint: bytes) -> bytes | None:
        """A checkpoint that the storage does not take goes to the driver."""
        if self.job.storage is None:
            return checkpoint
        try:
            self.job.storage.write(self.job.key, checkpoint)
        except TROUBLE:
            return checkpoint
        return None

    def _checkpoint(self, storage: Storage | None) -> bytes | None:
        job = self.job
        if storage is None:
            return job.checkpoint
        return storage.read(job.key) or (replace(storage, copy="").read(job.key) if job.known_epochs else None)

    def _start(self) -> Trainer:
        work = self.job.work
        trainer: Trainer = resolve_name(work.trainer)(work.settings, self.grant, *ray.get(list(work.inputs)))
        # Without a checkpoint a training starts over, and on a CPU it ends the same.
        for storage in (self.job.storage, None) if self.job.storage else (None,):
            with contextlib.suppress(*TROUBLE):
                if (checkpoint := self._checkpoint(storage)) is None:
                    continue
                if trainer.restore(checkpoint):
                    break
            self.notes.append("has a checkpoint that cannot be read")
        if self.job.known_epochs or trainer.history:
            self.notes.append(f"goes on from epoch {len(trainer.history)}")
        return trainer
