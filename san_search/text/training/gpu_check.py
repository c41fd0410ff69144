"""The process that checks a GPU: a tiny training without noise must agree on the CPU, on the GPU and by replay."""

import sys
from collections.abc import Callable

import numpy as np
import torch

from san_search.support.settings import Settings
from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.nn.inputs import DeviceInputs, Inputs
from san_search.text.nn.steps import GraphSteps, Steps
from san_search.text.training.gpu import EAGER_WORKS
from san_search.text.training.loop import Training
from san_search.text.training.settings import resolve

SETTINGS: Settings = {
    # Nothing is scored for a user here, so the search for near-copies would only cost time.
    "near_copies": "apart",
    "least_texts": 1,
    "max_features": 300,
    "first_hidden": 16,
    "second_hidden": 8,
    "max_epoch_steps": 12,
    "linear_share": 0,
    "warmup_epochs": 2,
    "rplr_epochs": 1,
    "learning_rate": 1e-3,
}
NO_NOISE = {"dropout": 0, "input_dropout": 0, "sigma_init": 1e-12, "rplr_start": "continue", "lambda_rplr": 1e-3}
#: The losses of two trainings may differ by this share, since sums are taken in another order.
TOLERANCE = 0.01


def check(device: torch.device, replaying: Callable[[], Steps]) -> None:
    """Exit with the reason if two of the trainings differ."""
    corpus = load_corpus("demo")
    settings = resolve("san", "fast", corpus, SETTINGS | NO_NOISE)
    examples = prepare(corpus, settings)

    def losses(inputs: Inputs, steps: Steps) -> list[list[float]]:
        epochs = Training(examples, settings, inputs, steps).finish().history
        return [[epoch["class_loss"], epoch["discriminator_loss"]] for epoch in epochs]  # type: ignore[typeddict-item]

    eager = losses(DeviceInputs(examples.bags, examples.featurizer, device), Steps())
    if not np.allclose(eager, losses(Inputs(examples.bags), Steps()), rtol=TOLERANCE):
        sys.exit("its losses differ from the CPU's")
    print(EAGER_WORKS, flush=True)
    if not np.allclose(losses(DeviceInputs(examples.bags, examples.featurizer, device), replaying()), eager, TOLERANCE):
        sys.exit("the replayed steps' losses differ from the eager ones")


if __name__ == "__main__":
    check(torch.device("cuda"), GraphSteps)
