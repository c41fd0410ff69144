"""The trainings of one hyperparameter's values in a sweep, and their plain means."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from san_search.analysis.blocks import Estimate, sample_mean
from san_search.analysis.findings import Point
from san_search.analysis.row_noise import RowNoise


@dataclass(frozen=True)
class Panel:
    """Each array is [value, repeat]. A training that failed is `lost`, and has NaN like one that has not ended."""

    scores: np.ndarray
    lost: np.ndarray
    collapsed: np.ndarray
    rows: RowNoise

    def up_to(self, repeats: int) -> "Panel":
        first = np.s_[:, :repeats]
        return Panel(self.scores[first], self.lost[first], self.collapsed[first], self.rows[first])

    def mean(self, at: int) -> float | None:
        own = self.scores[at][~np.isnan(self.scores[at])]
        return float(own.mean()) if len(own) else None

    def difference(self, at: int, other: int) -> Estimate | None:
        """Return the mean difference over the repeats that both values have."""
        return sample_mean(self.scores[at] - self.scores[other], self.rows[at] - self.rows[other])

    def point(self, at: int, value: Any, versus_base: Estimate | None, percent: bool) -> Point:
        """The mean and its interval rest on this value's trainings alone, so the base has the same in every panel."""
        estimate = sample_mean(self.scores[at], self.rows[at])
        least, most = (0.0, 1.0) if percent else (-math.inf, math.inf)
        return {
            "value": value,
            "mean": self.mean(at),
            "low": max(estimate.interval()["low"], least) if estimate else None,
            "high": min(estimate.interval()["high"], most) if estimate else None,
            "versus_base": versus_base.interval() if versus_base else None,
            "repeats": int((~np.isnan(self.scores[at])).sum()),
            "collapsed": int(self.collapsed[at].sum()),
            "failed": int(self.lost[at].sum()),
        }
