"""Scores of several treatments on shared repeats, as a randomised block design: score = treatment + repeat + noise.

The effect that a repeat has on all of its scores is removed, and the remaining noise is pooled over the treatments.
Where some treatments are noisier than others, pooling understates their error, so they are judged by their own noise.
The sampling error of the rows that all repeats share is added to every standard error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy import special

from san_search.analysis.row_noise import RowNoise, add_row_error

#: Intervals cover with probability 1 − ALPHA.
ALPHA = 0.05
#: Scores that never vary are given this much variance, relative to the square of the largest, so that equal means are
#: equal and unequal ones differ.
LEAST_VARIANCE = 1e-24


class Interval(TypedDict):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error and that error's degrees of freedom."""

    mean: float
    error: float
    dof: float
    #: The part of the error that comes from the rows, and that more repeats do not reduce.
    row_error: float = 0

    @staticmethod
    def of(mean: float, seed_error: float, dof: float, row_variance: float, row_dof: float) -> "Estimate":
        """Return the estimate whose error combines those of the seeds and the rows."""
        error, dof = add_row_error(seed_error, dof, row_variance, row_dof)
        return Estimate(float(mean), float(error), float(dof), math.sqrt(row_variance))

    @property
    def seed_error(self) -> float:
        return math.sqrt(max(self.error**2 - self.row_error**2, 0))

    def margin(self, alpha: float = ALPHA) -> float:
        """Return half the width of the two-sided t interval."""
        return float(-special.stdtrit(self.dof, alpha / 2) * self.error)

    def interval(self, alpha: float = ALPHA) -> Interval:
        margin = self.margin(alpha)
        return {"mean": self.mean, "low": self.mean - margin, "high": self.mean + margin}


def sample_mean(sample: np.ndarray, rows: RowNoise) -> Estimate | None:
    """Estimate the mean of the numbers that are not NaN. Return None if there are fewer than two."""
    rows, sample = rows[~np.isnan(sample)], sample[~np.isnan(sample)]
    if len(sample) < 2:
        return None
    error = sample.std(ddof=1) / math.sqrt(len(sample))
    return Estimate.of(sample.mean(), error, len(sample) - 1, float(rows.variance()), rows.dof)


def sphericity(residuals: np.ndarray, contrasts: int) -> float:
    """Return Box's ε for [treatment, repeat] residuals. It is 1 if all differences are equally noisy, and else less.

    With few repeats Greenhouse and Geisser's estimate is too low and Huynh and Feldt's too high, so this is their mean.
    """
    repeats, products = residuals.shape[1], residuals @ residuals.T
    if np.trace(products) < LEAST_VARIANCE:
        return 1.0
    rank = np.trace(products) ** 2 / np.square(products).sum()
    unbiased = (repeats * rank - 2) / max(repeats - 1 - rank, 1e-9) if repeats > 2 else rank
    return float(np.clip([rank, unbiased], 1, contrasts).mean() / contrasts)


@dataclass(frozen=True)
class _Contrasts:
    means: np.ndarray
    #: The errors from the seeds, by the pooled noise and by each contrast's own.
    pooled: np.ndarray
    own: np.ndarray
    own_dof: np.ndarray
    #: The variances from the rows.
    rows: np.ndarray

    @property
    def seeds(self) -> np.ndarray:
        return np.maximum(self.pooled, self.own)


class Blocks:
    """A least-squares fit of `scores`, which are [treatment, repeat] on any scale, with NaN for a missing one.

    Its tests and bounds are of the differences between any two treatments, or else of the given `contrasts`. Those are
    weights, as [contrast, treatment], and must be linearly independent.
    """

    def __init__(self, scores: np.ndarray, rows: RowNoise | None = None, contrasts: np.ndarray | None = None) -> None:
        present = ~np.isnan(scores)
        self._rows = (rows or RowNoise.none(scores.shape)).where(present)[present.any(1)]
        if contrasts is None:
            (first, second), each = np.triu_indices(len(scores), 1), np.eye(len(scores))
            contrasts = each[first] - each[second]
        self._contrasts = contrasts[~contrasts[:, ~present.any(1)].any(1)][:, present.any(1)]
        #: The treatments that have any score. Others have no estimate.
        self.treatments: list[int] = np.flatnonzero(present.any(1)).tolist()
        scores = scores[self.treatments][:, present.any(0)]
        self._present = present = ~np.isnan(scores)
        count, self.repeats = scores.shape
        # With the repeats' effects eliminated, these are the normal equations of the treatments' offsets from their
        # average. They have rank count − 1 if shared repeats link all the treatments.
        self._shares = present / present.sum(0)
        normal = np.diag(present.sum(1)) - self._shares @ present.T
        self._residual_dof = int(present.sum()) - count - self.repeats + 1
        #: False where too few scores are shared between treatments to tell anything from noise.
        self.usable = bool(len(self._contrasts) and self._residual_dof > 0 and np.linalg.eigvalsh(normal)[1] > 1e-9)
        if not self.usable:
            return
        # Attributes with an underscore are in this unit, so that no threshold depends on the scores' scale.
        self._unit = float(np.nanmax(np.abs(scores))) or 1e-30
        scaled = np.where(present, scores / self._unit, 0)
        repeat_means = (scaled * self._shares).sum(0)
        self._inverse = np.linalg.inv(normal + 1 / count) - 1 / count
        self._offsets = self._inverse @ ((scaled - repeat_means) * present).sum(1)
        self._levels = repeat_means - self._offsets @ self._shares
        self._residuals = (scaled - self._offsets[:, None] - self._levels) * present
        # Of all pairs, the first ones compare the first treatment with each other, and so imply the rest.
        self._basis = basis = self._contrasts[: count - 1]
        # Noise that no contrast sees, such as what a whole row of a grid shares, is not pooled.
        seen = self._residuals if len(basis) == count - 1 else np.linalg.pinv(basis) @ (basis @ self._residuals)
        self._pooled_dof = self._residual_dof * len(basis) / (count - 1)
        self._variance = max(float(np.square(seen).sum()) / self._pooled_dof, LEAST_VARIANCE)
        self.variance = self._variance * self._unit**2
        self.sphericity = sphericity(seen, len(basis))
        self.dof = max(self._pooled_dof * self.sphericity, 1)
        self.row_dof = self._rows.dof
        self._measured = self._measure(self._contrasts)

    def difference(self, treatment: int, other: int) -> Estimate:
        """Estimate `treatment` minus `other`."""
        return self.contrast([treatment, other], [1, -1])

    def contrast(self, treatments: Sequence[int], weights: Sequence[int]) -> Estimate:
        """Estimate a weighted sum of treatments. The seeds' error is the pooled one, or its own if that is larger."""
        spread = np.bincount(list(map(self.treatments.index, treatments)), weights, len(self.treatments))
        it, unit = self._measure(spread[None]), self._unit
        return Estimate.of(it.means[0] * unit, it.seeds[0] * unit, self.dof, it.rows[0] * unit**2, self.row_dof)

    def gaps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the size of each contrast, its error from the seeds, and that from the rows."""
        it = self._measured
        return np.abs(it.means) * self._unit, it.seeds * self._unit, np.sqrt(it.rows) * self._unit

    def mean(self, treatment: int) -> float:
        """Return the fitted mean over all repeats, also those in which this treatment has no score."""
        return float(self._levels.mean() + self._offsets[self.treatments.index(treatment)]) * self._unit

    def range_at_most(self, alpha: float) -> float:
        """Return an upper bound on the size of the largest contrast, which fails with probability `alpha`.

        It fails only if the one-sided interval of that very contrast does, so their number needs no correction. Each
        takes its paired t interval, which holds for any noise, or the pooled one if that is wider.
        """
        it = self._measured

        def margins(seed_errors: np.ndarray, dof: np.ndarray | float) -> np.ndarray:
            errors, dof = add_row_error(seed_errors, dof, it.rows, self.row_dof)
            return -special.stdtrit(dof, alpha) * errors

        pooled, own = margins(it.pooled, self._pooled_dof), margins(it.own, it.own_dof)
        return float((np.abs(it.means) + np.maximum(pooled, own)).max()) * self._unit

    def p_value(self) -> float:
        """Return the p-value of the test that all contrasts are zero, allowing for uneven or correlated noise.

        It is Wald's test, in which each principal direction of the noise has its own variance, or the pooled one if
        that is larger. If j directions carry all the noise, the statistic is about j times an F with j degrees of
        freedom. As few repeats cannot tell j, the least favourable one counts. Two treatments give the paired t test.
        """
        basis, contrasts = self._basis, len(self._basis)
        dof = self._pooled_dof / contrasts
        variances, directions = np.linalg.eigh(self._residuals @ self._residuals.T / dof)
        noise = directions * np.maximum(variances, self._variance) @ directions.T
        # How the scores of each repeat move the contrasts: [repeat, contrast, treatment].
        weights, means = basis @ self._inverse, basis @ self._offsets
        influence = (weights - (weights @ self._shares).T[:, :, None]) * self._present.T[:, None]
        covariance = (influence @ noise @ influence.transpose(0, 2, 1)).sum(0)
        wald = means @ np.linalg.solve(covariance, means)
        noisy = np.arange(1, contrasts + 1)
        tail = special.fdtrc(noisy, noisy * dof, max(wald, 0) / noisy).max()
        # In simulations of 3 to 14 treatments, the least favourable noise reaches the tail about this much too often.
        allowance = max(contrasts / 3, 1.2) if contrasts > 1 else 1
        return min(max(float(tail) * allowance, self._p_value_with_rows()), 1.0)

    def _p_value_with_rows(self) -> float:
        """Return the Bonferroni p-value that some contrast exceeds seed and row noise, or 0 without row noise."""
        if not self._measured.rows.any():
            return 0.0
        gaps, seeds, rows = self.gaps()
        errors, dof = add_row_error(seeds, self.dof, rows**2, self.row_dof)
        return 2 * len(gaps) * float(special.stdtr(dof, -gaps / errors).min())

    def _measure(self, weights: np.ndarray) -> _Contrasts:
        pooled = np.sqrt(self._variance * (weights @ self._inverse * weights).sum(1).clip(0))
        shared = np.abs(weights) @ ~self._present == 0
        gaps, repeats = weights @ self._residuals * shared, np.maximum(shared.sum(1), 1)
        squares = (np.square(gaps).sum(1) - gaps.sum(1) ** 2 / repeats).clip(0)
        own_dof, rows = np.maximum(repeats - 1, 1), np.zeros(len(weights))
        if self._rows:
            rows = self._rows.combined(weights).variance() * weights.any(1) / self._unit**2
        return _Contrasts(weights @ self._offsets, pooled, np.sqrt(squares / own_dof / repeats), own_dof, rows)
