"""When to give up on a trial. docs/search-quality.md gives the reasons and the evidence."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from san_search.record.dimensions import Dimension, is_number

#: No trial is stopped until this many have run to their end.
WHOLE_TRIALS = 6
#: Nor is one stopped within this share of its epochs, in which a slow start says little.
GRACE = 1 / 3
#: The best complete trials, whose progress says what a good trial may still gain.
MODELS = 5
#: A trial goes on while it may end among this many best.
PLACES = 3
#: A margin on the gain that a trial's neighbours speak for.
NEIGHBOUR_FACTOR = 2


@dataclass(frozen=True)
class BestCaseRule:
    """Stops a trial whose best merit so far, plus the most that it may still gain, stays under the bar."""

    #: The most that it may gain after each epoch.
    gains: np.ndarray
    bar: float
    #: It is not judged by so many of its first scores.
    grace_period: int = 0

    def __call__(self, best: float, epochs: int, total_epochs: int | None) -> bool:
        total = len(self.gains)
        if total_epochs not in (None, total) or not GRACE <= epochs / total < 1 or epochs <= self.grace_period:
            return False
        return bool(best + self.gains[epochs - 1] < self.bar)


class Pruner:
    """Learns from complete trials what a trial with the same length and schedule may still gain.

    Good trials gain much after the warm-up and through the dip of a fresh start, so nothing is stopped in either
    unless it is far behind.
    """

    def __init__(self, unknown: Mapping[str, Dimension] = {}) -> None:
        """Start with no trials. Any of the `unknown` hyperparameters may change a training's length or schedule."""
        self._unknown, self._seen, self._lengths = unknown, 0, set[int]()
        #: Of the best complete trials, the best merit up to each epoch.
        self._best: list[np.ndarray] = []
        #: For each unknown hyperparameter, its values in complete trials in order, and the best curve with each value.
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._curves: dict[tuple[str, Any], np.ndarray] = {}

    def add(self, merits: Sequence[float], params: Mapping[str, Any] = {}) -> None:
        """Learn from a complete trial's merit by epoch, which is its score with the sign that makes higher better."""
        curve = np.maximum.accumulate(merits)
        self._seen += 1
        self._lengths.add(len(curve))
        insort(self._best, curve, key=lambda each: -each[-1])
        del self._best[MODELS:]
        for key in self._unknown.keys() & params.keys():
            known = self._curves.get((key, params[key]))
            if known is None and "choices" not in self._unknown[key] and is_number(params[key]):
                insort(self._values[key], params[key])
            if known is None or curve[-1] > known[-1]:
                self._curves[key, params[key]] = curve

    def rule(self, params: Mapping[str, Any] = {}) -> BestCaseRule | None:
        """Return the rule for a trial with these values, or None if the complete trials cannot speak for it.

        They cannot if their lengths differ, or if it has a value that lies beyond all of theirs.
        """
        if self._seen < WHOLE_TRIALS or len(self._lengths) > 1:
            return None
        gains = [curve[-1] - curve for curve in self._best]
        for key in self._unknown.keys() & params.keys():
            if not (neighbours := self._neighbours(key, params[key])):
                return None
            gains += [NEIGHBOUR_FACTOR * self._gains_like(curve) for curve in neighbours]
        return BestCaseRule(np.max(gains, axis=0), float(self._best[PLACES - 1][-1]))

    def _gains_like(self, curve: np.ndarray) -> np.ndarray:
        """Return the gains of a curve of this shape that ends with the best, as other values may have held it back."""
        rise = curve[-1] - curve[0]
        return (curve[-1] - curve) * ((self._best[0][-1] - curve[0]) / rise if rise else 0)

    def _neighbours(self, key: str, value: Any) -> list[np.ndarray]:
        """Return the curve with this very value, or else those with the nearest values on both sides of it."""
        if (key, value) in self._curves:
            return [self._curves[key, value]]
        values = self._values[key]
        if not values or not is_number(value) or not values[0] < value < values[-1]:
            return []
        above = bisect(values, value)
        return [self._curves[key, each] for each in values[above - 1 : above + 1]]
