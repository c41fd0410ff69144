"""Searches of made-up curves through the benchmark's replay, on a virtual clock."""

import math
import random

from benchmarks.regret import ours
from benchmarks.regret.tasks import Curve, Task
from san_search.record.winner import best_trial_of

X = {"low": 0.0, "high": 1.0, "log": False}
EPOCHS = 20


def bowl(values):
    return 1 - (values["x"] - 0.8) ** 2 - (values["y"] - 0.3) ** 2


def rising(noise=0.0, epochs=EPOCHS, seconds=lambda values: 1):
    """Return a task whose early ranks are its late ones. A seed shifts each curve by its own noise."""

    def train(values, seed):
        final = bowl(values) + random.Random(repr((values["x"], values["y"], seed))).gauss(0, noise)
        return Curve([final - math.exp(-epoch / 3) for epoch in range(epochs)], seconds(values))

    return Task({"x": X, "y": X}, train, best=1, median=0.75, seconds=epochs)


def searched(task, store, seed=0, workers=4, **asked):
    """Return the record and its winner."""
    record = ours.search(task, store, seed, workers, **asked)[0]
    return record, best_trial_of(record)
