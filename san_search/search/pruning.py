"""When to give up on a trial. docs/search.md gives the reasons, and benchmarks/pruning.py the evidence."""

from bisect import insort
from collections.abc import Sequence

import numpy as np

#: No trial is stopped until this many have run to their end.
WHOLE_TRIALS = 6
#: Nor is one stopped within this share of its epochs, in which a slow start says little.
GRACE = 1 / 3
#: The best complete trials, whose progress says what a good trial may still gain.
MODELS = 5
#: A trial goes on while it may end among this many best.
PLACES = 3


class Pruner:
    """Compares a trial's best score so far, plus the most that a good trial gained from there, with third place.

    Good trials gain much after the warm-up and through the dip of a fresh start, so nothing is stopped in either
    unless it is far behind.
    """

    def __init__(self) -> None:
        self._seen = 0
        #: Of the best complete trials, the best score up to each epoch.
        self._best: list[np.ndarray] = []

    def add(self, scores: Sequence[float]) -> None:
        """Learn from a complete trial's merit by epoch, which is its score with the sign that makes higher better."""
        self._seen += 1
        insort(self._best, np.maximum.accumulate(scores), key=lambda curve: -curve[-1])
        del self._best[MODELS:]

    def hopeless(self, best: float, epochs: int, total_epochs: int | None) -> bool:
        """`best` is the trial's best merit in its `epochs` so far. One of unknown length is taken to be like the best."""
        if self._seen < WHOLE_TRIALS:
            return False
        total = total_epochs or max(map(len, self._best))
        if not GRACE <= epochs / total < 1:
            return False
        # Where the space varies the number of epochs, trials are compared at the same share of theirs.
        gain = max(curve[-1] - curve[max(epochs * len(curve) // total - 1, 0)] for curve in self._best)
        return bool(best + gain < self._best[PLACES - 1][-1])
