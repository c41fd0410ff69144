"""The sampling error of the held-out rows. Repeats share their rows, so their spread does not show it.

Any task that scores a sample of rows may put a jackknife into its outcomes: how the score shifts when each of some
fixed blocks of rows is left out. What the shifts of different repeats have in common comes from the rows. The rest
comes from the seeds, and is already in the spread of the repeats. Nadeau and Bengio (2003) give this split of the
variance, but only approximate the rows' part.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from san_search.support.objective import Outcome

#: The key under which an outcome holds its `Jackknife`, if it has one.
JACKKNIFE = "jackknife"


class Jackknife(TypedDict):
    """How one training's score depends on the rows that it was scored on."""

    #: By block, scaled so that the sum of their squares is the score's variance. An empty block has 0.
    shifts: list[float]
    #: The effective number of blocks among the rows that the repeats are scored on.
    blocks: float
    #: How far one of those rows moves a score that is a proportion. It is 0 for a continuous score, such as a loss.
    step: float


@dataclass(frozen=True)
class RowNoise:
    """The jackknives of an array of trainings. It is indexed like their scores, and is false if it holds none."""

    #: The last axes are [repeat, block]. A training without a jackknife has NaN.
    shifts: np.ndarray
    dof: float = math.inf
    step: float = 0

    @staticmethod
    def none(shape: tuple[int, ...]) -> "RowNoise":
        """Return the noise of scores that have no rows behind them, such as those of a user's function."""
        return RowNoise(np.zeros((*shape, 0)))

    @staticmethod
    def of(outcomes: Sequence[Sequence[Outcome]]) -> "RowNoise":
        """Collect the jackknives of `outcomes`, which are [treatment, repeat]."""
        found: list[list[Jackknife | None]] = [[each.get(JACKKNIFE) for each in line] for line in outcomes]
        if not (known := [each for line in found for each in line if each]):
            return RowNoise.none(np.shape(np.array(found, object)))
        missing = [math.nan] * len(known[0]["shifts"])
        shifts = np.array([[each["shifts"] if each else missing for each in line] for line in found])
        return RowNoise(shifts, max(min(it["blocks"] for it in known) - 1, 1), max(it["step"] for it in known))

    def __bool__(self) -> bool:
        return bool(self.shifts.shape[-1])

    def __getitem__(self, index: Any) -> "RowNoise":
        return replace(self, shifts=self.shifts[index])

    def __sub__(self, other: "RowNoise") -> "RowNoise":
        """Return the noise of the paired differences."""
        return RowNoise(self.shifts - other.shifts, min(self.dof, other.dof), max(self.step, other.step))

    def combined(self, weights: np.ndarray) -> "RowNoise":
        """Return the noise of weighted sums of the treatments. `weights` are [sum, treatment]."""
        is_missing = np.abs(weights) @ np.isnan(self.shifts).any(-1) > 0
        return replace(self, shifts=np.tensordot(weights, np.nan_to_num(self.shifts), 1)).where(~is_missing)

    def where(self, counted: np.ndarray) -> "RowNoise":
        """Keep only the jackknives of the trainings in the mask."""
        return replace(self, shifts=np.where(counted[..., None], self.shifts, np.nan))

    def variance(self) -> np.ndarray:
        """Return what the rows add to the variance of the mean over the repeats.

        One more row is taken to differ, as Agresti and Min advise, since a few rows that agree prove little.
        """
        repeats = (~np.isnan(self.shifts).any(-1)).sum(-1)
        own = np.nansum(np.square(self.shifts), (-2, -1))
        shared = (np.square(np.nansum(self.shifts, -2)).sum(-1) - own) / np.maximum(repeats * (repeats - 1), 1)
        return np.where(repeats > 1, shared.clip(0), own) + self.step**2

    def least_variance(self) -> float:
        """Return the jackknife variance of one mean over the repeats, which also has the rows that they do not share.

        The spread of the repeats estimates that part too, but a few repeats may agree by chance.
        """
        known = self.shifts[~np.isnan(self.shifts).any(-1)]
        return float(np.square(known.mean(0)).sum()) + self.step**2 if known.size else 0


def add_row_error(errors: Any, dof: Any, row_variances: Any, row_dof: float) -> tuple[Any, Any]:
    """Return the errors of seeds and rows together, and their degrees of freedom by Satterthwaite's rule."""
    variances = np.square(errors) + row_variances
    share = row_variances / np.where(variances > 0, variances, 1)
    return np.sqrt(variances), 1 / ((1 - share) ** 2 / dof + share**2 / row_dof)
