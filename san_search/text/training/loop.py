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

from san_search.support.errors import SanSearchError
from san_search.support.settings import Settings, pick
from san_search.text.data.examples import Examples
from san_search.text.data.features import Bags, Featurizer
from san_search.text.data.splits import SplitSettings
from san_search.text.methods.base import Best, DomainNetwork, Method, uses_domains
from san_search.text.methods.batches import Batches, BatchSettings
from san_search.text.methods.registry import trained_by
from san_search.text.nn.gaussian import sigma_histogram
from san_search.text.nn.inputs import DeviceInputs, Inputs, sent_to
from san_search.text.nn.steps import GraphSteps, Rows, Steps
from san_search.text.nn.transformer import TokenInputs
from san_search.text.training.gpu import choose_device, verdict
from san_search.text.training.scores import (
    OBJECTIVES,
    Epoch,
    Outcome,
    best_of,
    epoch_scores,
    has_learnt,
    log_loss,
    standing,
)
from san_search.text.training.settings import LoopSettings


class Diverged(SanSearchError):
    """A loss or a prediction stopped being a number."""


def is_replayed(settings: Settings) -> bool:
    """On a GPU. An LSTM's work depends on the lengths of its texts, so it cannot be."""
    wanted = pick(LoopSettings, settings).cuda_graph and trained_by(settings).REPLAYABLE
    return bool(wanted) and settings["encoder"] != "lstm" and verdict().use == "replay"


def inputs_on(device: torch.device, bags: Bags, featurizer: Featurizer) -> Inputs:
    if featurizer.settings.tuned_layers:
        return TokenInputs(bags, device)
    return Inputs(bags) if device.type == "cpu" else DeviceInputs(bags, featurizer, device)


@torch.no_grad()
def predict_logits(network: nn.Module, inputs: Inputs, rows: range | np.ndarray, domains: np.ndarray) -> Tensor:
    """`domains` holds the code of each of the rows. Any code that the network has no parts for is a new domain."""
    if not uses_domains(network):
        return torch.cat([network(batch) for batch in inputs.large_batches(rows)])
    assert isinstance(network, DomainNetwork)
    parts = [
        network(batch, network.slots.get(code))
        for code in np.unique(domains).tolist()
        for batch in inputs.large_batches(np.asarray(rows)[domains == code])
    ]
    return torch.cat(parts)[sent_to(inputs.device, np.argsort(np.argsort(domains, kind="stable")))]


def take_steps(method: Method, plan: Rows, count: int) -> None:
    """The first steps of an epoch's plan, for measuring them. A shorter plan starts over."""
    method.batches.run_plan(method.step, {name: rows[np.arange(count) % len(rows)] for name, rows in plan.items()})


class Training:
    """Every epoch seeds its own randomness from the seed and its number, so a checkpoint needs no generator's state.

    `inputs` overrides how batches are made, and with that the device. `steps` overrides how they are run.
    """

    def __init__(
        self, examples: Examples, settings: Settings, inputs: Inputs | None = None, steps: Steps | None = None
    ) -> None:
        self.examples, self.settings, self.own = examples, settings, pick(LoopSettings, settings)
        self.objective = OBJECTIVES[self.own.objective]
        self._least_rows = pick(SplitSettings, settings).least_domain_rows
        if inputs is None:
            device = choose_device(self.own.device if trained_by(settings).USES_GPU else "cpu")
            inputs = inputs_on(device, examples.bags, examples.featurizer)
        self.inputs = inputs
        if steps is None:
            steps = GraphSteps() if inputs.device.type == "cuda" and is_replayed(settings) else Steps()
        batches = Batches(examples, inputs, pick(BatchSettings, settings), steps)
        with self.seeded(0):
            self.method = trained_by(settings)(batches, settings)
        self.best = Best(copy.deepcopy(self.method.network).eval().requires_grad_(False))
        self.history: list[Epoch] = []
        #: How long the last prediction of the dev rows took.
        self.predict_seconds = 0.0
        self._best_probabilities: tuple[int, np.ndarray] | None = None

    @property
    def done(self) -> bool:
        return len(self.history) >= self.method.epochs

    @property
    def score(self) -> float:
        """The objective on dev at the best epoch so far."""
        return cast(dict[str, Any], self.history[self.best.epoch])[self.objective.metric]

    @property
    def outcome(self) -> Outcome:
        """The dev scores of the best epoch so far."""
        examples, dev = self.examples, self.examples.scored
        answers = examples.label[dev], self.best_probabilities, examples.domain[dev]
        best = best_of(self.history, self.objective.metric)
        if best["dev_log_loss"] is None:
            best["dev_log_loss"] = log_loss(*answers, self._least_rows)
        known = examples.label[: examples.train.stop]
        return {**best, "learnt": has_learnt(*answers, known, self.own.objective, self._least_rows)}

    @property
    def best_probabilities(self) -> np.ndarray:
        """Those of the dev rows at the best epoch so far. After a checkpoint was restored they are predicted anew."""
        if self._best_probabilities is None or self._best_probabilities[0] != self.best.epoch:
            with self.seeded(0):
                self._best_probabilities = self.best.epoch, self.dev_probabilities(self.best.network)
        return self._best_probabilities[1]

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self.method.network.parameters())

    def run_epoch(self) -> Epoch:
        started, number, network = time.perf_counter(), len(self.history), self.method.network
        with self.seeded(number + 1) as random:
            network.train()
            found = self.method.train_epoch(number, self.best, random)
            probabilities = self.dev_probabilities(network)
        metrics = {name: float(value) for name, value in found.items()}
        broken = [name for name, value in metrics.items() if not math.isfinite(value)]
        if broken or not np.isfinite(probabilities).all():
            raise Diverged(f"{broken[0] if broken else 'a prediction'} is NaN or infinite in epoch {number}")
        dev = self.examples.scored
        truth, domain = self.examples.label[dev], self.examples.domain[dev]
        scores = epoch_scores(truth, probabilities, domain, self.examples.domains, self._least_rows)
        epoch = cast(Epoch, {"epoch": number, **metrics, **scores})
        metric = self.objective.metric
        if not self.history or standing(epoch, metric) > standing(self.history[self.best.epoch], metric):
            self.best.network.load_state_dict(network.state_dict())
            self.best.epoch, self._best_probabilities = number, (number, probabilities)
        epoch["seconds"] = time.perf_counter() - started
        self.history.append(epoch)
        return epoch

    def dev_probabilities(self, network: nn.Module) -> np.ndarray:
        started, dev = time.perf_counter(), self.examples.scored
        logits = predict_logits(network.eval(), self.inputs, dev, self.examples.domain[dev]).cpu()
        self.predict_seconds = time.perf_counter() - started
        return logits.double().softmax(1).numpy()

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
