"""The scores of trials at a few epochs, and how well those foretell their later ones."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

#: Trials are compared after 1, 3, 9, 27 and more scored epochs, counted from the end of their grace period.
GROWTH = 3
#: What is believed of early ranks before any is measured, as Kendall's τ, and the weight of that belief.
PRIOR_AGREEMENT, PRIOR_WEIGHT = 0.7, 1.0
#: What is believed instead if the rung before has misled.
DOUBTFUL_AGREEMENT = 0.05
#: From this τ on, a rung is as strict as it gets. At 0 it lets every trial go on.
ENOUGH_AGREEMENT = 0.3
#: τ is measured on so many of the latest trials.
MEASURED_TRIALS = 60
#: How far a trial keeps to the constraints, as a number up to 0, and then its merit.
Standing = tuple[float, float]
#: A trial lies far behind another if this share of a rung lies between them.
FAR_BEHIND = 1 / 3


@dataclass(frozen=True)
class Trust:
    #: From 0, where a rung's ranks foretell the later ones well enough, to 1, where they do not at all.
    doubt: float
    #: The place of the trial that has since become the best, if it has come from far behind.
    upset: float | None

    @property
    def has_misled(self) -> bool:
        return self.upset is not None or self.doubt > 2 / 3

    def share(self, least: float) -> float:
        """Return the share of the rung's trials that should go on, which is `least` unless it has misled."""
        return min(max(least + (1 - least) * self.doubt, 0 if self.upset is None else self.upset + FAR_BEHIND), 1)


class Rung:
    """The trials that have reached one epoch, or their end."""

    def __init__(self) -> None:
        self.standings: dict[int, Standing] = {}
        #: The numbers of the trials that have been let go on from here.
        self.passed: set[int] = set()
        self._ordered: list[Standing] = []

    def __len__(self) -> int:
        return len(self._ordered)

    def add(self, number: int, standing: Standing) -> None:
        if number not in self.standings:
            self.standings[number] = standing
            insort(self._ordered, standing)

    def remove(self, number: int) -> None:
        if number in self.standings:
            self._ordered.remove(self.standings.pop(number))
            self.passed.discard(number)

    def ahead_of(self, number: int) -> int:
        """Return how many trials are better here."""
        return len(self) - bisect_right(self._ordered, self.standings[number])

    def place_of(self, number: int) -> float:
        """Return the share of the trials that are better here, with half of those that are as good."""
        return (self.ahead_of(number) + len(self) - bisect_left(self._ordered, self.standings[number])) / 2 / len(self)

    def agreement(self, later: "Rung", prior: float) -> float:
        """Estimate Kendall's τ between the ranks here and those at a later rung.

        Mostly the best go on, and near equals often change places. So a pair counts by how far apart it was here.
        """
        both = [number for number in list(later.standings)[-MEASURED_TRIALS:] if number in self.standings]
        here, there = (np.array([rung.place_of(number) for number in both]) for rung in (self, later))
        gaps = (here[:, None] - here) / max(len(both), 1)
        agreeing = (gaps * np.sign(there[:, None] - there)).sum()
        return float((agreeing + prior * PRIOR_WEIGHT) / (np.abs(gaps).sum() + PRIOR_WEIGHT))

    def trust(self, later: Sequence["Rung"], is_suspect: bool = False) -> Trust:
        """Measure how well this rung has foretold the later ones, which are given in order."""
        prior = DOUBTFUL_AGREEMENT if is_suspect else PRIOR_AGREEMENT
        agreement = min((self.agreement(rung, prior) for rung in later if len(rung) > 1), default=prior)
        doubt = min(max(1 - agreement / ENOUGH_AGREEMENT, 0), 1)
        for rung in reversed(later):
            places = {number: self.place_of(number) for number in rung.standings if number in self.standings}
            if len(places) > 1:
                best = places[max(places, key=rung.standings.__getitem__)]
                if best > min(places.values()) + FAR_BEHIND:
                    return Trust(doubt, best)
                if best <= FAR_BEHIND:
                    break
        return Trust(doubt, None)
