"""Simulate sweeps and confirmations with known effects, and count the verdicts and how often intervals cover.

A sweep's hyperparameters share the base point's trainings. All of a repeat's scores move together by 0.9 points, as a
new dev set moves them on Amazon, and each has noise of its own besides. Effects and noise are in points.

    python -m benchmarks.verdicts [fixed] [auto] [pairs] [others] [--sweeps N]
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from san_search.analysis.findings import Finding, PairFinding
from san_search.analysis.looks import auto_looks
from san_search.analysis.sensitivity import PERCENTAGE, judge, judge_pair
from san_search.analysis.verdicts import Panel

BASE, TOLERANCE = 2, 0.005
NONE, RAMP, ONE_VALUE = np.zeros(5), np.linspace(-0.5, 0.5, 5), np.eye(5)[4]
UNEVEN, ONE_NOISY, NOISY_BASE = [0.2, 0.1, 0.1, 0.3, 0.8], [0.2, 0.2, 0.2, 0.2, 0.8], [0.2, 0.2, 0.8, 0.2, 0.2]
#: The shape of λ_rplr's effect, which levels off around its default.
RISING = -1.2 * np.array([0.1, 0, 0, 1, 1, 0.95, 0.8, 0.55, 0.4])


@dataclass(frozen=True)
class Case:
    name: str
    #: By hyperparameter, each value's true difference from the base.
    effects: Sequence[np.ndarray]
    noise: float | list[float]
    #: None stands for `--seeds auto`.
    repeats: int | None = None
    #: How many the sweep has, where only some of them are simulated.
    hyperparameters: int = 4
    #: The chance that a training collapses, whatever its value.
    collapsing: float = 0
    #: Further noise that the last two values have in common, as neighbours do when one seed trains them much alike.
    common: float = 0


def amazon(effect: float) -> list[np.ndarray]:
    """Return the effects of grids of 9, 6, 9, 4 and 3 values. All but the third rise evenly by `effect` in all."""
    ramps = [effect * (np.arange(count) - BASE) / (count - 1) for count in (9, 6, 4, 3)]
    return [*ramps[:2], RISING, *ramps[2:]]


FIXED = [
    Case("no effect", [NONE] * 4, 0.5, 5),
    Case("no effect", [NONE] * 4, UNEVEN, 5),
    Case("no effect", [NONE] * 4, ONE_NOISY, 5),
    Case("no effect", [NONE] * 4, NOISY_BASE, 5),
    Case("no effect, and two values share noise of 0.8", [NONE] * 4, 0.2, 5, common=0.8),
    Case("no effect, and 5% of trainings collapse", [NONE] * 4, 0.5, 5, collapsing=0.05),
    Case("a ramp of 2 points", [2 * RAMP], 0.5, 5),
    Case("one value 2 points better", [2 * ONE_VALUE], 0.5, 5),
    Case("one value 2 points worse", [-2 * ONE_VALUE] * 4, 0.5, 5),
    Case("no effect", [NONE], 0.2, 10),
    Case("a ramp of just the tolerance", [0.5 * RAMP], 0.2, 10),
]
AUTO = [
    Case("no effect", [NONE] * 4, UNEVEN),
    Case("one value 2 points worse", [-2 * ONE_VALUE] * 4, 0.5),
    Case("two values just the tolerance apart", [np.array([-0.25, 0, 0, 0, 0.25])] * 4, [0.4, 0.1, 0.1, 0.1, 0.4]),
    Case("a ramp of 1 point", [RAMP], 0.5),
    *(Case(f"Amazon, small effects of {each}", amazon(each), 0.275, hyperparameters=5) for each in (0, 0.2)),
]


def sweep(random: np.random.Generator, case: Case) -> list[Finding]:
    looks = None if case.repeats else auto_looks()
    repeats = case.repeats or auto_looks()[-1]
    shared, base, found = 85 + random.normal(0, 0.9, repeats), None, []
    for effects in case.effects:
        noise = np.broadcast_to(case.noise, len(effects))[:, None]
        scores = effects[:, None] + shared + random.normal(0, noise, (len(effects), repeats))
        scores[-2:] += random.normal(0, case.common, repeats)
        scores[random.random(scores.shape) < case.collapsing] = 50
        base = scores[BASE] if base is None else base
        scores[BASE] = base
        # A verdict ignores the repeats after its look, so all can be drawn at once.
        found.append(judge(scores / 100, list(range(len(effects))), BASE, TOLERANCE, case.hyperparameters, looks=looks))
    return found


@dataclass(frozen=True)
class Pair:
    """The only question of its sweep, so that it has the whole error rate. Each hyperparameter has a large effect."""

    name: str
    shape: tuple[int, int]
    repeats: int | None
    #: The interaction at the last cell.
    interaction: float = 0
    noise: float = 0.5
    #: The cells that have a noise of 0.8 in place of `noise`.
    noisy: Any = np.s_[:0, :0]
    #: Further noise that each row has in common, as when its cells share a warm-up.
    by_row: float = 0
    collapsing: float = 0


PAIRS = [
    *(Pair("no interaction", shape, 5) for shape in ((2, 2), (3, 3), (5, 5), (9, 6))),
    *(
        Pair(f"no interaction, {name}", shape, repeats, noise=0.2, **changes)
        for name, changes in {
            "one noisy cell": {"noisy": np.s_[-1, -1]},
            "a noisy base": {"noisy": np.s_[0, 0]},
            "a noisy row": {"noisy": np.s_[-1]},
            "rows that share noise": {"by_row": 0.8},
            "5% of trainings collapse": {"collapsing": 0.05},
        }.items()
        for shape, repeats in (((2, 2), 5), ((3, 3), 5), ((5, 5), 5), ((3, 3), None))
    ),
    *(Pair("just the tolerance", shape, repeats, 0.5, 0.2) for shape in ((2, 2), (3, 3)) for repeats in (10, None)),
    *(
        Pair(f"{size} points", shape, repeats, size)
        for size in (2, 3)
        for shape, repeats in (((2, 2), 5), ((3, 3), 5), ((5, 5), 5), ((3, 3), None))
    ),
]


def pair_sweep(random: np.random.Generator, pair: Pair) -> PairFinding:
    (rows, columns), repeats = pair.shape, pair.repeats or auto_looks()[-1]
    means, noise = 85 + np.linspace(0, 2, rows)[:, None] - np.linspace(0, 1, columns), np.full(pair.shape, pair.noise)
    means[-1, -1] += pair.interaction
    noise[pair.noisy] = 0.8
    scores = random.normal(means[..., None], noise[..., None], (rows, columns, repeats)) + random.normal(
        0, 0.9, repeats
    )
    scores = (scores + random.normal(0, pair.by_row, (rows, 1, repeats))).reshape(-1, repeats) / 100
    scores[random.random(scores.shape) < pair.collapsing] = 0.5
    panel = Panel.of(scores, 0, TOLERANCE, PERCENTAGE, np.isnan(scores))
    grids, looks = {"a": list(range(rows)), "b": list(range(columns))}, None if pair.repeats else auto_looks()
    return judge_pair(panel, grids, [0, 0], TOLERANCE, 1, looks=looks)


def share(events: Iterable[object]) -> str:
    return f"{np.mean([bool(event) for event in events]):.1%}"


def show(case: Case, sweeps: list[list[Finding]]) -> None:
    print(f"{case.name}; noise {case.noise}; {case.repeats or 'auto'} repeats; {len(sweeps)} sweeps")
    pairs = [list(zip(one, case.effects, strict=True)) for one in sweeps]
    verdicts = Counter(found["verdict"] for one in sweeps for found in one)
    print("  " + ", ".join(f"{verdict} {count / verdicts.total():.1%}" for verdict, count in verdicts.items()))
    mistakes = {
        "`matters`": lambda found, truth: found["verdict"] == "matters" and not truth.any(),
        "`flat`": lambda found, truth: found["verdict"] == "flat" and np.ptp(truth) >= 100 * TOLERANCE,
        "recommendation": lambda found, truth: found["recommended"] != BASE and truth[found["recommended"]] <= 0,
    }
    rates = (f"{name} {share(any(wrong(*it) for it in one) for one in pairs)}" for name, wrong in mistakes.items())
    print("  sweeps with a false " + ", ".join(rates))
    gains = [truth[found["recommended"]] > 0 for one in pairs for found, truth in one if truth.max() > 0]
    if gains:
        print(f"  a better value is recommended for {share(gains)} of the hyperparameters that have one")
    points = [(it, truth[it["value"]] / 100) for one in pairs for found, truth in one for it in found["points"]]
    points = [(it, truth) for it, truth in points if it["value"] != BASE and it["versus_base"]]
    means = share(it["low"] <= 0.85 + truth <= it["high"] for it, truth in points)
    paired = share(it["versus_base"]["low"] <= truth <= it["versus_base"]["high"] for it, truth in points)
    print(f"  intervals cover {means} of means and {paired} of differences from the base")
    if case.repeats is None:
        seeds = np.array([[found["seeds"] for found in one] for one in sweeps])
        trainings = seeds @ [len(effects) - 1 for effects in case.effects] + seeds.max(1)
        unclear = [sum(found["verdict"] == "unclear" for found in one) for one in sweeps]
        print(
            f"  all settle in {share(n == 0 for n in unclear)}, all but one at least in {share(n < 2 for n in unclear)}"
        )
        spread = " to ".join(f"{each:.0f}" for each in np.quantile(trainings, [0.1, 0.9]))
        print(f"  {trainings.mean():.0f} trainings ({spread} in 80%); mean repeats {seeds.mean(0).round(1).tolist()}")


def others(random: np.random.Generator, count: int) -> None:
    from san_search.analysis.changes import score_shift
    from san_search.analysis.winner import compare

    equals = (0.85 + random.normal(0, 0.009, 5) + random.normal(0, 0.005, (4, 5)) for _ in range(count))
    shown = share(compare([0, 1, 2, 3], [0] * 4, scores)["gain"]["shown"] for scores in equals)
    print(f"a gain is shown for one of three finalists that equal the defaults in {shown} of searches")
    # Each occurrence's rows are a little easier or harder too, by the error of an accuracy on four dev sets.
    pairs = (0.85 + random.normal(0, 0.0045, (2, 1)) + random.normal(0, 0.009, (2, 5)) for _ in range(count))
    moved = share(score_shift(*pair.tolist())["moved"] for pair in pairs)
    print(f"on new rows of the same kind, the score is said to have moved in {moved} of occurrences")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fixed", "auto", "pairs", "others"])
    parser.add_argument("--sweeps", type=int, help="of each kind; by default 2,000, or 300 with --seeds auto")
    arguments = parser.parse_args()
    for part, cases, count in (("fixed", FIXED, 2000), ("auto", AUTO, 300)):
        for seed, case in enumerate(cases if part in arguments.parts else []):
            random = np.random.default_rng(seed)
            show(case, [sweep(random, case) for _ in range(arguments.sweeps or count)])
    for seed, pair in enumerate(PAIRS if "pairs" in arguments.parts else []):
        random, count = np.random.default_rng(seed), arguments.sweeps or (2000 if pair.repeats else 300)
        found = [pair_sweep(random, pair) for _ in range(count)]
        rates = ", ".join(f"{name} {share(it['verdict'] == name for it in found)}" for name in ("matters", "flat"))
        seeds = np.mean([it["seeds"] for it in found])
        print(
            f"a pair of {pair.shape}, {pair.name}; {pair.repeats or 'auto'} repeats ({seeds:.0f}); {rates}", flush=True
        )
    if "others" in arguments.parts:
        others(np.random.default_rng(0), arguments.sweeps or 2000)


if __name__ == "__main__":
    main()
