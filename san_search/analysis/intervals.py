"""Building blocks for the 95% intervals of weighted means whose rows come in correlated groups.

Rows with the same number in `groups` may vary together, so an interval treats the groups as independent, not the rows.
Prediction imports this module, so it imports scipy only when it needs a t quantile.
"""

import math
from statistics import NormalDist
from typing import TypedDict

import numpy as np

_Z = NormalDist().inv_cdf(0.975)


class Bounds(TypedDict):
    low: float
    high: float


def wilson(share: float, rows: float) -> Bounds:
    """Return Wilson's interval of a proportion. Unlike scipy's, it takes a fractional, effective number of rows."""
    share, weight = float(share), _Z**2 / float(rows)
    centre, margin = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)
    return {"low": min(max(low, 0.0), share), "high": max(min(high, 1.0), share)}


def effective_count(weights: np.ndarray) -> float:
    """Return Kish's effective sample size: the number of equal weights that make a mean as certain as these do."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def effective_rows(share: float, variance: float, groups: float, rows: float) -> float:
    """Return the number of independent rows that give a proportion this variance, as Korn and Graubard (1998) do.

    It is lowered where the variance rests on few groups, and it lies between the number of groups and that of rows.
    A proportion of 0 or 1 shows nothing of how alike a group's rows are, so each group then counts as one row.
    """
    if not 1e-12 < share < 1 - 1e-12 or groups < 2:
        return groups
    widened = variance * (t_quantile(0.975, groups - 1) / _Z) ** 2
    return min(max(share * (1 - share) / widened, groups), rows) if widened else rows


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def clustered_variance(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> float:
    """Return the cluster-robust variance of a weighted mean, corrected for each group's leverage on that mean."""
    deviations = group_sums(weights * (values - weights @ values), groups)
    return float((deviations**2 / (1 - group_sums(weights, groups)).clip(1e-12)).sum())


def t_quantile(level: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, level))
