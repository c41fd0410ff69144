"""Roughly how long a training will take, from a few of its steps on this machine."""

import time

import numpy as np

from san_search.support.settings import Settings
from san_search.text.data.examples import Examples
from san_search.text.methods.registry import weightless_network
from san_search.text.training.loop import Training, take_steps

STEPS = 6
#: This factor covers the dev score and the pseudo-labels of each epoch.
OVERHEAD = 1.25
#: A larger network is not timed, since a cluster's head would lack the memory. This rate is assumed for it.
MOST_WEIGHTS, WEIGHTS_A_SECOND = 100e6, 5e8


def training_seconds(examples: Examples, settings: Settings) -> float:
    """Estimate a training's time on one CPU thread. Its first and last epochs stand for its two possible stages."""
    network = weightless_network(examples, settings)
    if (weights := sum(weight.numel() for weight in network.parameters())) > MOST_WEIGHTS:
        steps = np.bincount(examples.domain[: examples.train.stop]).max() / settings["batch_size"]
        return float(weights / WEIGHTS_A_SECOND * steps * settings.get("epochs", 60))
    training, seconds = Training(examples, settings | {"device": "cpu", "threads": 1}), []
    method = training.method
    with training.seeded(0) as random:
        for epoch in (0, method.epochs - 1):
            plan = method.batches.plan(method.draws(epoch), random)
            take_steps(method, plan, 1)
            started = time.process_time()
            take_steps(method, plan, STEPS)
            seconds.append((time.process_time() - started) / STEPS)
    return float(np.mean(seconds) * method.batches.steps_per_epoch * method.epochs * OVERHEAD)
