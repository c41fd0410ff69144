"""The training loop as a worker's trainer."""

import socket
from functools import cache
from typing import cast

import numpy as np
import torch

from san_search.data.pretrained import Embedder
from san_search.objective import Epoch, Outcome
from san_search.settings import Settings
from san_search.tasks.trainer import Grant, Trainer
from san_search.training import state
from san_search.training.fitting import start_fitting
from san_search.training.validation import TrainingData
from san_search.user_code import UserCode


class TextTrainer(Trainer):
    def __init__(self, settings: Settings, grant: Grant, data: TrainingData, method: UserCode | None = None) -> None:
        if method:
            method.load()
        self.warning = _take_gpu(grant.gpus)
        self.fitting = start_fitting(data, settings | {"threads": max(1, int(grant.cpus))})
        self.checkpoint_seconds = self.fitting.own.checkpoint_seconds
        #: A blend is made of refits, so its trials' own weights are of no use.
        self.is_kept = not settings.get("blend") or settings["validation"] == "none"

    @property
    def history(self) -> list[Epoch]:
        return cast(list[Epoch], self.fitting.history)

    @property
    def done(self) -> bool:
        return self.fitting.done

    @property
    def total_epochs(self) -> int:
        return self.fitting.epochs

    def run_epoch(self) -> None:
        self.fitting.run_epoch()

    def outcome(self) -> Outcome:
        fitting = self.fitting
        facts = {"parameters": fitting.parameters, "sigma": fitting.sigma_histograms()}
        return {**fitting.outcome, **facts, "device": fitting.device.type}

    def weights(self) -> bytes | None:
        return self.fitting.weights() if self.is_kept else None

    def held_out(self) -> bytes | None:
        return held.to_bytes() if (held := self.fitting.held_out()) else None

    def checkpoint(self) -> bytes:
        return self.fitting.checkpoint()

    def restore(self, checkpoint: bytes) -> bool:
        try:
            self.fitting.restore(checkpoint)
        except state.BrokenCheckpoint:
            return False
        return True


def embed(embedder: Embedder, texts: list[str], grant: Grant) -> np.ndarray:
    torch.set_num_threads(max(1, int(grant.cpus)))
    return embedder(texts, "cuda" if grant.gpus and torch.cuda.is_available() else "cpu")


@cache
def _take_gpu(share: float) -> str | None:
    """Hold this process to its share of the card's memory, or say why it cannot use the card."""
    if share and not torch.cuda.is_available():
        return f"torch cannot use the GPU of {socket.gethostname()}, which leaves its CPUs; check its driver"
    if 0 < share < 1:
        torch.cuda.set_per_process_memory_fraction(share)
    return None
