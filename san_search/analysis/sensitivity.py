"""A sweep's grid and its verdicts, from arrays of scores. docs/sweeps.md says what they mean."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from san_search.analysis.blocks import ALPHA
from san_search.analysis.collapses import find_collapses
from san_search.analysis.evidence import Evidence
from san_search.analysis.findings import Finding
from san_search.analysis.looks import Look, spend
from san_search.analysis.panel import Panel
from san_search.analysis.row_noise import RowNoise
from san_search.support.objective import Objective

if TYPE_CHECKING:
    from san_search.record.spec import Dimension

GRID_POINTS = 5
ACCURACY = Objective("dev_accuracy", "max", "dev accuracy", percent=True)


def grid(dimension: "Dimension", base: Any) -> list[Any]:
    """The choices, or evenly spaced values of a range, together with the base value. Numbers ascend."""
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
    failed: Sequence[int] | np.ndarray = (),
    objective: Objective = ACCURACY,
    looks: Sequence[int] | None = None,
    rows: RowNoise | None = None,
    collapsed: np.ndarray | None = None,
) -> Finding:
    """One hyperparameter's verdict and advice, from its scores: [value, repeat], with NaN where there is none.

    `tolerance` is in the scores' unit. `failed` is a mask like `scores` of the trainings that failed, or their number
    by value, in which case they are taken to be the value's first missing scores. `collapsed` is such a mask too. A
    sweep of several hyperparameters gives it, so that the base's trainings are judged once for all of them.

    Without `looks`, all the scores are tested once. With them, a verdict is given only at a look up to which every
    training has ended. The first look that settles is final: the base's later scores only join its mean.
    """
    lost = _failures(scores, failed)
    scores, alpha = np.where(np.isfinite(scores), scores, np.nan), ALPHA / hyperparameters
    if collapsed is None:
        collapsed = find_collapses(objective.sign * scores, values.index(base), tolerance, objective.percent)
    panel, mattered = Panel(scores, lost, collapsed, rows or RowNoise.none(scores.shape)), False

    def up_to(repeats: int) -> Evidence:
        evidence = Evidence(panel, repeats, values, base, tolerance, objective)
        evidence.mattered = mattered
        return evidence

    if looks is None:
        return up_to(scores.shape[1]).finding(Look(scores.shape[1], alpha, alpha))
    ended = ~np.isnan(scores) | lost
    for look in spend(tuple(looks), alpha):
        if look.repeats > scores.shape[1] or not ended[:, : look.repeats].all():
            break
        evidence = up_to(look.repeats)
        mattered = evidence.verdict(look) == "matters"
        # One bad value makes a hyperparameter matter at once, long before a small gain of another can be shown.
        if (evidence.settles(look) and not (mattered and evidence.has_open_lead(look))) or look.repeats == looks[-1]:
            return evidence.finding(look)
    # The base may be far ahead, as other hyperparameters share it.
    begun = np.flatnonzero(np.delete(ended, values.index(base), 0).any(0))
    found = up_to(begun[-1] + 1 if len(begun) else look.repeats).finding(look, decide=False)
    found["next_look"] = look.repeats
    return found


def _failures(scores: np.ndarray, failed: Sequence[int] | np.ndarray) -> np.ndarray:
    """A mask of the trainings that failed. An infinite score counts as a failure."""
    given = np.asarray(failed if len(failed) else [0] * len(scores))
    if given.ndim == 1:
        given = np.isnan(scores) & (np.isnan(scores).cumsum(1) <= given[:, None])
    return given.astype(bool) | np.isinf(scores)
