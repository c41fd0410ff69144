"""The mean over domains, and the 95% intervals of an accuracy and of the difference between two on the same rows.

Rows with the same number in `groups`, such as copies of a text or the posts of an author, may be right or wrong
together. An interval treats the groups as independent, not the rows.
"""

import math
from statistics import NormalDist

import numpy as np

from san_search.analysis.intervals import (
    Bounds,
    clustered_variance,
    effective_count,
    effective_rows,
    group_sums,
    t_quantile,
    wilson,
)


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
        """Return the mean of `values`, which holds one value for each row."""
        return float(np.average([values[rows].mean() for rows in self.parts], weights=self._relative_weights))

    @property
    def weights(self) -> np.ndarray:
        """Return each row's weight in the mean. The weights add up to 1."""
        weights = np.empty(sum(map(len, self.parts)))
        for rows, weight in zip(self.parts, self._relative_weights, strict=True):
            weights[rows] = weight / len(rows)
        return weights / sum(self._relative_weights)


def accuracy_interval(right: np.ndarray, groups: np.ndarray, mean: DomainMean | None = None) -> Bounds:
    """Return Wilson's interval of the accuracy over rows, or of `mean`, for the effective number of rows."""
    weights = mean.weights if mean else np.full(len(right), 1 / len(right))
    accuracy = mean.of(right) if mean else float(right.mean())
    most, least = effective_count(weights), effective_count(group_sums(weights, groups))
    return wilson(accuracy, effective_rows(accuracy, clustered_variance(right, weights, groups), least, most))


def paired_difference(gains: np.ndarray, groups: np.ndarray, mean: DomainMean, comparisons: int = 1) -> Bounds:
    """Return the interval of the mean of a gain of −1, 0 or 1 for each row, with Bonferroni's correction.

    The variance of independent rows counts half a row more of each sign, as Agresti and Min advise, so that it is
    never zero. Where rows share groups, the variance between the groups is used if it gives the wider interval.
    """
    level, weights, variance = 1 - 0.025 / comparisons, mean.weights, 0.0
    for rows in mean.parts:
        each, count = gains[rows], len(rows) + 2
        variance += ((np.abs(each).sum() + 1) / count - (each.sum() / count) ** 2) * (weights[rows] ** 2).sum()
    margin = NormalDist().inv_cdf(level) * math.sqrt(variance)
    if len(group_weights := group_sums(weights, groups)) == 1:
        margin = 2.0
    elif len(group_weights) < len(gains):
        quantile = t_quantile(level, max(effective_count(group_weights), 2) - 1)
        margin = max(margin, quantile * math.sqrt(clustered_variance(gains, weights, groups)))
    return {"low": max(mean.of(gains) - margin, -1.0), "high": min(mean.of(gains) + margin, 1.0)}
