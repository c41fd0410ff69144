"""The 95% intervals of an accuracy, and of the difference between two on the same rows."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TypedDict

import numpy as np


class Bounds(TypedDict):
    low: float
    high: float


def wilson(share: float, rows: float) -> Bounds:
    """Wilson's interval, which keeps a width at 0 and at 1. `rows` need not be a whole number."""
    share, weight = float(share), NormalDist().inv_cdf(0.975) ** 2 / float(rows)
    centre, margin = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)
    return {"low": min(max(low, 0.0), share), "high": max(min(high, 1.0), share)}


def paired_difference(gains: Sequence[np.ndarray], comparisons: int = 1) -> tuple[float, Bounds]:
    """The mean over domains of a gain of −1, 0 or 1 for each row, and its interval, widened for the comparisons.

    The variance counts half a row more of each sign, as Agresti and Min advise, so that it is never zero.
    """
    mean = float(np.mean([each.mean() for each in gains]))
    variances = [
        ((np.abs(each).sum() + 1) / (len(each) + 2) - (each.sum() / (len(each) + 2)) ** 2) / len(each) for each in gains
    ]
    margin = NormalDist().inv_cdf(1 - 0.025 / comparisons) * math.sqrt(sum(variances)) / len(gains)
    return mean, {"low": max(mean - margin, -1.0), "high": min(mean + margin, 1.0)}
