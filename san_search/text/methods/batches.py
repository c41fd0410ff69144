"""Draws each epoch's batches, the same number of rows from every domain, and runs a method's step on them."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch

from san_search.support.settings import Idle, setting, when
from san_search.text.data.examples import Examples
from san_search.text.data.idle import NO_UNLABELED, UNLABELED_SKIPPED
from san_search.text.nn.inputs import LARGE_BATCH_ROWS, Inputs, sent_to
from san_search.text.nn.steps import Rows, Step, Steps

#: An epoch's metrics. Tensors stay on their device until the epoch is over.
Metrics = dict[str, float | torch.Tensor]

NO_RPLR_EPOCHS = when("rplr_epochs", 0, reason="rplr_epochs is 0, so there are no pseudo-labels")
NO_RPLR_WEIGHT = when("lambda_rplr", 0, reason="lambda_rplr is 0, so there are no pseudo-labels")


def _unless_dev_is_read(idle: Idle) -> Idle:
    """Exempt UPS-MTL from a condition, since it takes its unlabeled batches from the text of dev."""
    return Idle(lambda settings, rows: settings["method"] != "ups-mtl" and idle.holds(settings, rows), idle.reason)


NO_UNLABELED_BATCHES = (_unless_dev_is_read(NO_UNLABELED), _unless_dev_is_read(UNLABELED_SKIPPED))


@dataclass(frozen=True)
class LabelledBatchSettings:
    batch_size: int = setting(8, least=2, most=65536)
    #: Above 0, batches grow as far as it takes to keep an epoch within this many steps.
    max_epoch_steps: int = setting(0, least=0)


@dataclass(frozen=True)
class BatchSettings(LabelledBatchSettings):
    unlabeled_batch_size: int = setting(
        8, least=2, most=65536, idle=(*NO_UNLABELED_BATCHES, NO_RPLR_EPOCHS, NO_RPLR_WEIGHT)
    )


@dataclass(frozen=True)
class Draw:
    """Rows for every step: `size` from each of the pools, which are one domain's row numbers each, `times` over."""

    pools: list[np.ndarray]
    size: int
    times: int = 1


class Batches:
    #: Whether a step takes one domain's batch alone, whose texts may be longer than the mean over all domains.
    apart = False

    def __init__(self, examples: Examples, inputs: Inputs, settings: BatchSettings, steps: Steps) -> None:
        self.examples, self.inputs, self.steps = examples, inputs, steps
        parts = examples.train, examples.unlabeled, range(examples.unlabeled.stop)
        self.labelled, self.unlabeled, self.mixed = (list(self.by_domain(rows).values()) for rows in parts)
        largest = max(map(len, self.labelled))
        growth = max(1, largest / (settings.batch_size * settings.max_epoch_steps)) if settings.max_epoch_steps else 1
        self.size = math.ceil(settings.batch_size * growth)
        self.unlabeled_size = math.ceil(settings.unlabeled_batch_size * growth)
        self.steps_per_epoch = math.ceil(largest / self.size)
        #: Every row's answer. A method may write pseudo-labels over those of unlabeled rows. Dev's are not here.
        answers = examples.target.to_train_on(examples.label[: examples.dev.start].clip(0))
        self.targets = torch.tensor(answers, device=inputs.device)

    def twin(self) -> "Batches":
        """Return a copy for another network, whose steps are captured separately."""
        twin = copy.copy(self)
        twin.steps = type(self.steps)()
        return twin

    def plan(self, draws: dict[str, Draw], random: np.random.Generator) -> Rows:
        """Draw an epoch's rows by name, as [step, times × domain, row]. A pool is used up before any row repeats."""
        plan = {}
        by_length = self.examples.featurizer.settings.encoder == "lstm"
        order = random.permutation(self.steps_per_epoch) if by_length else None
        for name, draw in draws.items():
            shape = self.steps_per_epoch, draw.times, draw.size
            rows = np.stack([_cycle(pool, math.prod(shape), random).reshape(shape) for pool in draw.pools], 2)
            if order is not None:
                rows = self._by_length(rows, draw)[order]
            self.inputs.reserve(rows.reshape(-1, draw.size) if self.apart else rows.reshape(len(rows), -1))
            plan[name] = sent_to(self.inputs.device, rows.reshape(len(rows), -1, draw.size))
        return plan

    def sample(self, random: np.random.Generator, pools: list[np.ndarray]) -> torch.Tensor:
        """Draw one large batch, as [domain, row]."""
        rows = np.stack([_cycle(pool, max(8, LARGE_BATCH_ROWS // len(pools)), random) for pool in pools])
        self.inputs.reserve(rows if self.apart else rows.reshape(1, -1))
        return sent_to(self.inputs.device, rows)

    def run(self, step: Step, draws: dict[str, Draw], random: np.random.Generator) -> Metrics:
        return self.run_plan(step, self.plan(draws, random))

    def run_plan(self, step: Step, plan: Rows) -> Metrics:
        return dict(self.steps.run(step, plan, shapes=(tuple(plan), self.inputs.room)))

    def by_domain(self, rows: range) -> dict[int | None, np.ndarray]:
        """Return the rows of each domain that has any, by the domain's code."""
        domains = self.examples.domain[rows.start : rows.stop]
        return {code: rows.start + np.flatnonzero(domains == code) for code in np.unique(domains).tolist()}

    def _by_length(self, rows: np.ndarray, draw: Draw) -> np.ndarray:
        """Sort each domain's rows of [step, times, domain, row] by length, so that an LSTM needs little padding.

        Each pass through a pool is sorted apart, or a row's repeats would share a batch.
        """
        flat = np.moveaxis(rows, 0, 2).reshape(*rows.shape[1:3], -1)
        passes = np.arange(flat.shape[2]) * draw.times // np.array([[len(pool)] for pool in draw.pools])
        order = np.lexsort((np.diff(self.examples.bags.offsets)[flat], np.broadcast_to(passes, flat.shape)))
        return np.moveaxis(np.take_along_axis(flat, order, 2).reshape(*rows.shape[1:3], len(rows), -1), 2, 0)


def _cycle(pool: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return random.permuted(np.tile(pool, (math.ceil(count / len(pool)), 1)), axis=1).ravel()[:count]
