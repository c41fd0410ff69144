"""Simulate trainings that are scored on a sample of rows, and count the wrong verdicts, gains and changes.

A row is right if its easiness, plus a random effect of the value and another of the seed, passes a threshold.
Each line gives the rate with the rows' noise counted, and in brackets the rate from the repeats' spread alone.

    python -m benchmarks.dev_rows [--count N]
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from san_search.analysis.changes import score_shift
from san_search.analysis.findings import Finding
from san_search.analysis.looks import auto_looks
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.sensitivity import judge
from san_search.analysis.winner import compare

BLOCKS, ACCURACY, TOLERANCE = 60, 0.85, 0.005


@dataclass(frozen=True)
class Model:
    name: str
    #: The standard deviations of a value's and of a seed's effect on a row, where that of the easiness is 1.
    of_value: float
    of_seed: float
    rows: int = 300
    #: The share of the rows that a repeat draws as its dev rows.
    drawn: float = 1


RIDGE, NETWORK = Model("ridge, 300 given dev rows", 0.2, 0), Model("a network, 300 given dev rows", 0.2, 0.3)
REDRAWN = Model("a network, dev drawn anew from 1,200 rows", 0.2, 0.3, 1200, 0.25)
MODELS = [RIDGE, NETWORK, REDRAWN, Model("a network whose values differ only by seed", 0, 0.3)]


def train(
    random: np.random.Generator, model: Model, effects: Sequence[float], repeats: int
) -> tuple[np.ndarray, RowNoise]:
    """Return the scores as [value, repeat], and their jackknives. Each value's true accuracy has its effect added."""
    shape, spread = (len(effects), repeats, model.rows), np.sqrt(1 + model.of_value**2 + model.of_seed**2)
    ease = random.normal(size=model.rows) + random.normal(0, model.of_value, (len(effects), 1, model.rows))
    ease = ease + model.of_seed * random.standard_normal(shape, np.float32)
    right = ease > -spread * ndtri(ACCURACY + np.array(effects))[:, None, None]
    scored = random.random(shape[1:]).argsort(1) < model.drawn * model.rows
    blocks = np.eye(BLOCKS)[random.integers(BLOCKS, size=model.rows)]
    hits, sizes = (right & scored) @ blocks, scored @ blocks
    scores = hits.sum(2) / sizes.sum(1)
    without = (hits.sum(2, keepdims=True) - hits) / (sizes.sum(1, keepdims=True) - sizes)
    shifts = (without - scores[..., None]) * np.sqrt(1 - 1 / (sizes > 0).sum(1, keepdims=True))
    return scores, RowNoise(shifts, model.rows**2 / (blocks.sum(0) ** 2).sum() - 1, 1 / model.rows)


def sweep(random: np.random.Generator, model: Model, effects: Sequence[float], auto: bool = False) -> list[Finding]:
    """Return the finding with the rows' noise, and that without."""
    looks = auto_looks() if auto else None
    scores, rows = train(random, model, effects, looks[-1] if looks else 5)
    return [judge(scores, list(range(len(effects))), 0, TOLERANCE, 1, looks=looks, rows=it) for it in (rows, None)]


def gain_is_shown(random: np.random.Generator, model: Model, trials: int = 40) -> list[bool]:
    """Return whether a gain is shown, with and without row noise, among trials that all equal the defaults.

    The three with the best first scores are confirmed five times.
    """
    scores, rows = train(random, model, [0] * trials, 6)
    chosen = [0, *(1 + np.argsort(-scores[1:, 0])[:3]).tolist()]
    found = (compare(chosen, [0] * 4, scores[chosen, 1:], 1, it, trials - 1) for it in (rows[chosen, 1:], None))
    return [bool(each["gain"] and each["gain"]["shown"]) for each in found]


def score_moves(random: np.random.Generator, model: Model) -> list[bool]:
    """Return whether the score is said to move, with and without row noise, on new rows of the same kind."""
    (before, old), (after, new) = (train(random, model, [0], 5) for _ in range(2))
    found = (score_shift(before[0].tolist(), after[0].tolist(), it) for it in (new[0] - old[0], None))
    return [bool(each and each["moved"]) for each in found]


def show(name: str, events: Sequence[Sequence[object]]) -> None:
    print("  {}: {:.1%} ({:.1%})".format(name, *np.mean(events, 0)))


def measure(random: np.random.Generator, model: Model, count: int) -> None:
    print(model.name)
    equal = [sweep(random, model, [0] * 5) for _ in range(count)]
    show("a false `matters`", [[it["verdict"] == "matters" for it in both] for both in equal])
    points = [[it["points"][1] for it in both] for both in equal]
    show("a mean is covered", [[it["low"] <= ACCURACY <= it["high"] for it in both] for both in points])
    gaps = [[it["versus_base"] for it in both] for both in points]
    show("a difference is covered", [[it["low"] <= 0 <= it["high"] for it in both] for both in gaps])
    for name, effect, verdict in (("a false `flat`", TOLERANCE, "flat"), ("six points are found", -0.06, "matters")):
        found = [sweep(random, model, [0, effect]) for _ in range(count)]
        show(name, [[it["verdict"] == verdict for it in both] for both in found])
    auto = [sweep(random, model, [0] * 5, auto=True) for _ in range(count // 5)]
    show("a false `matters` with auto", [[it["verdict"] == "matters" for it in both] for both in auto])
    print(f"  repeats with auto: {np.mean([both[0]['seeds'] for both in auto]):.1f}")
    show("a false gain of the best of 40 trials", [gain_is_shown(random, model) for _ in range(count)])
    show("a false change of the score", [score_moves(random, model) for _ in range(count)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="of each kind; a fifth as many with --seeds auto")
    for seed, model in enumerate(MODELS):
        measure(np.random.default_rng(seed), model, parser.parse_args().count)


if __name__ == "__main__":
    main()
