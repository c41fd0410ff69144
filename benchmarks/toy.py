"""A toy objective that takes no time, as a stock Tune trainable and as a user's function."""

import math
from collections.abc import Iterator
from typing import Any

from ray import tune

RESULTS = 20


def toy_score(config: dict[str, Any], epoch: int) -> float:
    distance = math.log10(config["lambda_adv"]) ** 2 + math.log10(config["lambda_rplr"]) ** 2 + config["gamma"]
    return (epoch + 1) / RESULTS / (1 + distance + config["sigma_init"])


class StockToy(tune.Trainable):
    def step(self) -> dict[str, Any]:
        score = toy_score(self.config, self.iteration)
        return {"dev_accuracy": score, "loss": 1 - score, "done": self.iteration + 1 == RESULTS}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


def our_toy(config: dict[str, Any]) -> Iterator[dict[str, float]]:
    for epoch in range(RESULTS):
        score = toy_score(config, epoch)
        yield {"dev_accuracy": score, "loss": 1 - score}
