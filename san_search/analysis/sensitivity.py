"""A sweep's grid and its verdicts, from arrays of scores or from its record. docs/sweeps.md says what they mean."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from san_search.analysis.blocks import ALPHA
from san_search.analysis.collapses import find_collapses
from san_search.analysis.evidence import Evidence, Panel
from san_search.analysis.findings import Finding
from san_search.analysis.looks import Look, spend_alpha
from san_search.analysis.row_noise import RowNoise
from san_search.record.dimensions import Dimension
from san_search.record.record import Record, Run
from san_search.support.objective import Objective, Outcome

GRID_POINTS = 5
#: For a score that is read as a percentage, this is half a point. For any other, it is a share of the base's mean.
DEFAULT_TOLERANCE = 0.005
PERCENTAGE = Objective("score", percent=True)


def grid(dimension: Dimension, base: Any) -> list[Any]:
    """Return the choices, or evenly spaced values of a range, together with the base value. Numbers ascend."""
    if "choices" in dimension:
        values = dimension["choices"]
    else:
        low, high = dimension["low"], dimension["high"]
        spaced = (np.geomspace if dimension["log"] else np.linspace)(low, high, GRID_POINTS).tolist()
        if step := dimension.get("step") or isinstance(low, int):
            values = [round(low + round((value - low) / step) * step, 12) for value in spaced]
        else:
            digits = 3 + int(math.log10(max(abs(high) / (high - low), 1))) if high > low else 12
            values = [low, *(min(max(float(f"{value:.{digits}g}"), low), high) for value in spaced[1:-1]), high]
    values = list(dict.fromkeys([*values, base]))
    return sorted(values) if all(isinstance(value, int | float) for value in values) else values


def judge(
    scores: np.ndarray,
    values: list[Any],
    base: Any,
    tolerance: float,
    hyperparameters: int,
    failed: np.ndarray | None = None,
    objective: Objective = PERCENTAGE,
    looks: Sequence[int] | None = None,
    rows: RowNoise | None = None,
    collapsed: np.ndarray | None = None,
) -> Finding:
    """Judge one hyperparameter by its scores, which are [value, repeat] with NaN where there is none.

    `tolerance` is in the scores' unit. `failed` and `collapsed` are masks like `scores`, and an infinite score counts
    as a failure too. A sweep of several hyperparameters gives `collapsed`, so that the base's trainings are judged once
    for all of them. The error rate is divided by the number of `hyperparameters`.

    Without `looks`, all the scores are tested once. With them, a verdict is given only at a look up to which every
    training has ended. The first look that settles is final: the base's later scores only join its mean.
    """
    failed = np.isinf(scores) if failed is None else failed | np.isinf(scores)
    scores, alpha = np.where(np.isfinite(scores), scores, np.nan), ALPHA / hyperparameters
    if collapsed is None:
        collapsed = find_collapses(objective.sign * scores, values.index(base), tolerance, objective.percent)
    panel, mattered = Panel(scores, failed, collapsed, rows or RowNoise.none(scores.shape)), False

    def up_to(repeats: int) -> Evidence:
        return Evidence(panel, repeats, values, base, tolerance, objective, mattered)

    if looks is None:
        return up_to(scores.shape[1]).finding(Look(scores.shape[1], alpha, alpha))
    ended = ~np.isnan(scores) | failed
    for look in spend_alpha(tuple(looks), alpha):
        if look.repeats > scores.shape[1] or not ended[:, : look.repeats].all():
            break
        evidence = up_to(look.repeats)
        mattered = evidence.verdict(look) == "matters"
        # One bad value makes a hyperparameter matter at once, long before a small gain of another can be shown.
        if (evidence.settles(look) and not (mattered and evidence.has_open_lead(look))) or look.repeats == looks[-1]:
            return evidence.finding(look)
    # The base may be far ahead, as other hyperparameters share it.
    begun = np.flatnonzero(np.delete(ended, values.index(base), 0).any(0))
    return up_to(begun[-1] + 1 if len(begun) else look.repeats).finding(look, decide=False)


def base_runs(record: Record) -> list[Run]:
    return [run for run in record if run.place["varied"] is None and run.score is not None]


def base_scores(record: Record) -> list[float]:
    return [run.score or 0 for run in base_runs(record)]


def repeats_begun(record: Record) -> int:
    return max((run.place["repeat"] for run in record), default=0)


def tolerance_of(record: Record) -> float:
    """Return the effect under which a hyperparameter is flat, in the scores' unit."""
    if given := record.facts.get("tolerance"):
        return given
    size = 1 if record.spec.objective.percent else abs(float(np.mean(base_scores(record) or [0])))
    return float(f"{DEFAULT_TOLERANCE * (size or 1):.2g}")


def findings(record: Record) -> dict[str, Finding]:
    """Judge each hyperparameter by the sweep's scores so far. Collapses are judged once, among all its trainings."""
    spec, looks, tolerance, found = record.spec, record.facts.get("looks"), tolerance_of(record), {}
    seeds, objective = record.facts["seeds"] if looks else max(repeats_begun(record), 1), spec.objective
    grids = {key: grid(dimension, spec.settings[key]) for key, dimension in spec.space.items()}
    # The base is line 0 of the arrays, and each other value has a line of its own.
    varied = [(key, value) for key, values in grids.items() for value in values if value != spec.settings[key]]
    lines = {point: line for line, point in enumerate(varied, 1)}
    scores, failed = np.full((len(lines) + 1, seeds), np.nan), np.zeros((len(lines) + 1, seeds), bool)
    outcomes: list[list[Outcome]] = [[{}] * seeds for _ in scores]
    for run in record.runs["point"]:
        key = run.place["varied"]
        line, repeat = lines[key, run.params[key]] if key else 0, run.place["repeat"] - 1
        scores[line, repeat], failed[line, repeat] = np.nan if run.score is None else run.score, run.state == "FAIL"
        outcomes[line][repeat] = run.outcome
    merits = np.where(np.isfinite(scores), objective.sign * scores, np.nan)
    rows, collapsed = RowNoise.of(outcomes), find_collapses(merits, 0, tolerance, objective.percent)
    for key, values in grids.items():
        own = [lines.get((key, value), 0) for value in values]
        found[key] = judge(
            scores[own], values, spec.settings[key], tolerance, len(grids), failed[own], objective, looks, rows[own],
            collapsed[own],
        )  # fmt: skip
    return found
