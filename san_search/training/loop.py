"""One training: epochs, the dev score after each, and the choice of the best."""

import copy
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from san_search.data.examples import Examples
from san_search.errors import InputError, SanSearchError
from san_search.methods.base import Best, DomainNetwork
from san_search.methods.batches import Batches, BatchSettings
from san_search.methods.registry import trained_by
from san_search.nn.gaussian import sigma_histogram
from san_search.nn.inputs import DenseInputs, Inputs
from san_search.nn.steps import GraphSteps, Steps
from san_search.settings import Settings, pick
from san_search.training.scores import OBJECTIVES, Epoch, Outcome, best_of, has_learnt, log_loss, score, standing
from san_search.training.settings import LoopSettings


class Diverged(SanSearchError):
    """A loss or a prediction stopped being a number."""


def choose_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("device=cuda, but torch sees no CUDA device here; use device=auto")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


@torch.no_grad()
def predict_logits(network: nn.Module, inputs: Inputs, rows: range | np.ndarray, domains: np.ndarray) -> Tensor:
    """`domains` holds the code of each of the rows. Any code that the network has no parts for is a new domain."""
    if not isinstance(network, DomainNetwork):
        return torch.cat([network(batch) for batch in inputs.large_batches(rows)])
    parts = [
        network(batch, network.slots.get(code))
        for code in np.unique(domains).tolist()
        for batch in inputs.large_batches(np.asarray(rows)[domains == code])
    ]
    return torch.cat(parts)[np.argsort(np.argsort(domains, kind="stable"))]


class Training:
    """Every epoch seeds its own randomness from the seed and its number, so a checkpoint needs no generator's state.

    `inputs` overrides how batches are made, and with that the device.
    """

    def __init__(self, examples: Examples, settings: Settings, inputs: Inputs | None = None) -> None:
        self.examples, self.settings, self.own = examples, settings, pick(LoopSettings, settings)
        self.objective = OBJECTIVES[self.own.objective]
        if inputs is None:
            device = choose_device(self.own.device)
            on_cpu = device.type == "cpu"
            inputs = Inputs(examples.bags) if on_cpu else DenseInputs(examples.bags, examples.featurizer, device)
        self.inputs = inputs
        # An LSTM's work depends on the lengths of its texts, so it cannot be replayed.
        replayed = self.own.cuda_graph and inputs.device.type == "cuda" and settings["encoder"] != "lstm"
        steps = GraphSteps() if replayed else Steps()
        batches = Batches(examples, inputs, pick(BatchSettings, settings), steps)
        with self.seeded(0):
            self.method = trained_by(settings)(batches, settings)
        self.best = Best(copy.deepcopy(self.method.network).eval().requires_grad_(False))
        self.history: list[Epoch] = []

    @property
    def done(self) -> bool:
        return len(self.history) >= self.method.epochs

    @property
    def score(self) -> float:
        """The objective on dev at the best epoch so far."""
        return cast(dict[str, Any], self.history[self.best.epoch])[self.objective.metric]

    @property
    def outcome(self) -> Outcome:
        """The dev scores of the best epoch so far. Reading it predicts the dev rows once more."""
        examples, dev = self.examples, self.examples.scored
        with self.seeded(0):
            answers = examples.label[dev], self._dev_probabilities(self.best.network), examples.domain[dev]
        best = best_of(self.history, self.objective.metric)
        if best["dev_log_loss"] is None:
            best["dev_log_loss"] = log_loss(*answers)
        return {**best, "learnt": has_learnt(*answers, examples.label[: examples.train.stop], self.own.objective)}

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self.method.network.parameters())

    def run_epoch(self) -> Epoch:
        started, number, network = time.perf_counter(), len(self.history), self.method.network
        with self.seeded(number + 1) as random:
            network.train()
            metrics = self.method.train_epoch(number, self.best, random)
            probabilities = self._dev_probabilities(network.eval())
        broken = [name for name, value in metrics.items() if not math.isfinite(value)]
        if broken or not np.isfinite(probabilities).all():
            raise Diverged(f"{broken[0] if broken else 'a prediction'} is NaN or infinite in epoch {number}")
        dev = self.examples.scored
        truth, domain = self.examples.label[dev], self.examples.domain[dev]
        scores = score(truth, probabilities.argmax(1), domain, self.examples.domains)
        epoch = cast(Epoch, {"epoch": number, **metrics, "per_domain": scores["per_domain"]})
        epoch["dev_accuracy"], epoch["dev_macro_f1"] = scores["accuracy"], scores["macro_f1"]
        epoch["dev_log_loss"] = log_loss(truth, probabilities, domain)
        metric = self.objective.metric
        if not self.history or standing(epoch, metric) > standing(self.history[self.best.epoch], metric):
            self.best.network.load_state_dict(network.state_dict())
            self.best.epoch = number
        epoch["seconds"] = time.perf_counter() - started
        self.history.append(epoch)
        return epoch

    def _dev_probabilities(self, network: nn.Module) -> np.ndarray:
        dev = self.examples.scored
        return predict_logits(network, self.inputs, dev, self.examples.domain[dev]).cpu().double().softmax(1).numpy()

    def sigma_histograms(self) -> dict[str, list[tuple[float, int]]]:
        """σ as the training began, and at its best epoch."""
        with self.seeded(0):
            before = sigma_histogram(self.method.fresh_network())
        return {"before": before, "after": sigma_histogram(self.best.network)}

    @contextmanager
    def seeded(self, stage: int) -> Iterator[np.random.Generator]:
        """Set torch's threads, seed and denormal handling for a stage, and give the caller's back afterwards."""
        random, threads = np.random.default_rng([self.own.seed, stage]), torch.get_num_threads()
        device = self.inputs.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            seed = int(random.integers(2**63))
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                torch.cuda.manual_seed(seed)
            torch.set_num_threads(self.own.threads)
            # Adam's averages for rare features decay into denormal numbers, which a CPU handles many times slower.
            torch.set_flush_denormal(True)
            try:
                yield random
            finally:
                torch.set_flush_denormal(False)
                torch.set_num_threads(threads)
