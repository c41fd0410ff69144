"""Means over domains, and the 95% intervals of an accuracy and of the difference between two on the same rows.

Rows with the same number in `groups`, such as copies of a text or the posts of an author, may be right or wrong
together. An interval takes the groups to be independent, and not the rows.
"""

import math
from statistics import NormalDist
from typing import TypedDict

import numpy as np


class Bounds(TypedDict):
    low: float
    high: float


class DomainMean:
    """The mean over the domains of some scored rows, in which no row of a small domain gets an outsized weight.

    The domains that have fewer than `least_rows` of these rows are pooled. The pool weighs as much as its share of the
    rows, and the other domains share the rest equally. If all domains are small, this is the mean over rows.
    """

    def __init__(self, domain: np.ndarray, least_rows: int) -> None:
        codes, place, sizes = np.unique(domain, return_inverse=True, return_counts=True)
        is_large = sizes >= least_rows
        #: The codes of the pooled domains.
        self.pooled: np.ndarray = codes[~is_large]
        #: The rows of each large domain, and then those of the pool, if there is one.
        self.parts = [np.flatnonzero(place == at) for at in np.flatnonzero(is_large)]
        self._relative_weights = [1.0] * len(self.parts)
        if len(pool := np.flatnonzero(~is_large[place])):
            self._relative_weights.append(len(pool) / sizes[is_large].mean() if self.parts else 1.0)
            self.parts.append(pool)

    def of(self, values: np.ndarray) -> float:
        """Return the mean of one value for each row."""
        return float(np.average([values[rows].mean() for rows in self.parts], weights=self._relative_weights))

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight in the mean. They add up to 1."""
        weights = np.empty(sum(map(len, self.parts)))
        for rows, weight in zip(self.parts, self._relative_weights, strict=True):
            weights[rows] = weight / len(rows)
        return weights / sum(self._relative_weights)


def wilson(share: float, rows: float) -> Bounds:
    """Wilson's interval, which keeps a width at 0 and at 1. `rows` need not be a whole number."""
    share, weight = float(share), NormalDist().inv_cdf(0.975) ** 2 / float(rows)
    centre, margin = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)
    return {"low": min(max(low, 0.0), share), "high": max(min(high, 1.0), share)}


def accuracy_interval(right: np.ndarray, groups: np.ndarray, mean: DomainMean | None = None) -> Bounds:
    """Return Wilson's interval of the accuracy over rows, or of `mean`, for the effective number of rows."""
    weights = mean.weights if mean else np.full(len(right), 1 / len(right))
    share = mean.of(right) if mean else float(right.mean())
    most, least = effective_count(weights), effective_count(_sums(weights, groups))
    return wilson(share, effective_rows(share, _variance_between(groups, right, weights), least, most))


def effective_count(weights: np.ndarray) -> float:
    """Return the number of equal weights that make a mean as certain as these do."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def effective_rows(share: float, variance: float, groups: float, rows: float) -> float:
    """Return the number of independent rows that give a share this variance, as Korn and Graubard (1998) do.

    It is lowered where the variance rests on few groups, and it lies between the number of groups and that of rows.
    A perfect score shows nothing of how alike a group's rows are, so each group then counts as one row.
    """
    if not 1e-12 < share < 1 - 1e-12 or groups < 2:
        return groups
    widened = variance * (_student(0.975, groups) / NormalDist().inv_cdf(0.975)) ** 2
    return min(max(share * (1 - share) / widened, groups), rows) if widened else rows


def paired_difference(gains: np.ndarray, groups: np.ndarray, mean: DomainMean, comparisons: int = 1) -> Bounds:
    """Return the interval of the mean of a gain of −1, 0 or 1 for each row, widened for the comparisons.

    The variance of independent rows counts half a row more of each sign, as Agresti and Min advise, so that it is
    never zero. Where rows share groups, the variance between the groups holds if it gives the wider interval.
    """
    level, weights, variance = 1 - 0.025 / comparisons, mean.weights, 0.0
    for rows in mean.parts:
        each, count = gains[rows], len(rows) + 2
        variance += ((np.abs(each).sum() + 1) / count - (each.sum() / count) ** 2) * (weights[rows] ** 2).sum()
    margin = NormalDist().inv_cdf(level) * math.sqrt(variance)
    if len(sums := _sums(weights, groups)) == 1:
        margin = 2.0
    elif len(sums) < len(gains):
        between = _student(level, max(effective_count(sums), 2)) * math.sqrt(_variance_between(groups, gains, weights))
        margin = max(margin, between)
    return {"low": max(mean.of(gains) - margin, -1.0), "high": min(mean.of(gains) + margin, 1.0)}


def _sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def _variance_between(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
    """Return the cluster-robust variance of a weighted mean, corrected for each group's own pull on that mean."""
    deviations = _sums(weights * (values - weights @ values), groups)
    return float((deviations**2 / (1 - _sums(weights, groups)).clip(1e-12)).sum())


def _student(level: float, groups: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(groups - 1, level))
