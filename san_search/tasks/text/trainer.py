"""The training loop as a worker's trainer."""

import socket
from functools import cache

import numpy as np
import torch

from san_search.data.examples import Examples
from san_search.data.pretrained import Embedder
from san_search.objective import Epoch, Outcome
from san_search.settings import Settings
from san_search.tasks.trainer import Grant, Trainer
from san_search.training import state
from san_search.training.loop import Training
from san_search.user_code import UserCode


class TextTrainer(Trainer):
    def __init__(self, settings: Settings, grant: Grant, examples: Examples, method: UserCode | None = None) -> None:
        if method:
            method.load()
        self.warning = _take_gpu(grant.gpus)
        self.training = Training(examples, settings | {"threads": max(1, int(grant.cpus))})
        self.checkpoint_seconds = self.training.own.checkpoint_seconds

    @property
    def history(self) -> list[Epoch]:
        return self.training.history

    @property
    def done(self) -> bool:
        return self.training.done

    @property
    def total_epochs(self) -> int:
        return self.training.method.epochs

    def run_epoch(self) -> None:
        self.training.run_epoch()

    def outcome(self) -> Outcome:
        training = self.training
        facts = {"parameters": training.parameters, "sigma": training.sigma_histograms()}
        return {**training.outcome, **facts, "device": training.inputs.device.type}

    def weights(self) -> bytes:
        return state.best_weights(self.training)

    def checkpoint(self) -> bytes:
        return state.checkpoint(self.training)

    def restore(self, checkpoint: bytes) -> bool:
        try:
            state.restore(self.training, checkpoint)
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
