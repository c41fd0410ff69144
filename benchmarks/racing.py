"""Raced confirmations against five repeats of each finalist, on noisy scores and at the same total cost.

The fixed repeats follow Optuna's TPE, as they did up to release 0.5.0. Each search runs the product's own loop.
"""

import argparse
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.regret import ours
from benchmarks.regret.tasks import Curve, Task
from san_search.record.dimensions import Dimension
from san_search.record.winner import best_trial_of, winner_of
from san_search.support.settings import Settings

SPACE = {key: Dimension(low=0.0, high=1.0, log=False) for key in "xyz"}
#: Each case has the depth of its bowl and the noise of a seed. The defaults lie 0.22 times the depth below the best.
CASES = {"no effect": (0, 0.05), "noise 0.01": (1, 0.01), "noise 0.05": (1, 0.05), "noise 0.2": (1, 0.2)}
FIXED = {"trials": 24, "repeats": 5, "sampler": {"name": "tpe", "multivariate": True, "constant_liar": True}}
RACED = {"budget": 24 + 5 * 4}


def outcome(depth: float, noise: float, seed: int, asked: dict[str, Any]) -> list[float]:
    """Return the winner's true score, whether the interval misses or shows its gain, the repeats and the cost."""

    def truth(values: Settings) -> float:
        return -depth * ((values["x"] - 0.8) ** 2 + (values["y"] - 0.2) ** 2 + (values["z"] - 0.7) ** 2)

    def train(values: Settings, seed: int) -> Curve:
        shared, own = random.Random(seed), random.Random(repr((values["x"], values["y"], values["z"], seed)))
        return Curve([truth(values) + noise * (own.gauss() + shared.gauss() / 2)])

    with tempfile.TemporaryDirectory(dir=ours.SCRATCH) as store:
        record = ours.search(Task(SPACE, train, 0, -1), Path(store), 100 * seed, 4, **asked)[0]
        best, winner = best_trial_of(record), winner_of(record)
    assert best and winner and winner.gain
    gain = winner.gain
    real = truth(best.params) - truth(record.runs["trial"][0].params)
    misses = gain["low"] is not None and gain["high"] is not None and not gain["low"] <= real <= gain["high"]
    return [truth(best.params), misses, gain["shown"], len(record.runs["confirmation"]), len(list(record))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    for case, (depth, noise) in CASES.items():
        for name, asked in {"raced": RACED, "fixed": FIXED}.items():
            found = np.array([outcome(depth, noise, seed, dict(asked)) for seed in range(runs)])
            true, missed, shown, repeats, cost = found.mean(0)
            error = found[:, 0].std(ddof=1) / runs**0.5
            figures = f"true score {true:.4f}±{error:.4f}, interval misses {missed:.1%}, gain shown {shown:.0%}"
            print(f"{case}, {name}: {figures}, {repeats:.1f} repeats, cost {cost:.1f}", flush=True)


if __name__ == "__main__":
    main()
