"""Whether two hyperparameters act together: whether changing both differs from what each change alone adds up to."""

from itertools import product
from typing import Any

import numpy as np

from san_search.analysis.collapses import breaks_p_value
from san_search.analysis.findings import Cell, PairFinding, Verdict, is_broken
from san_search.analysis.looks import Look, more_seeds_for_contrasts
from san_search.analysis.verdicts import Evidence, Panel
from san_search.support.objective import Objective

#: Of the point that changes both, the two that change one, and the base.
WEIGHTS = [1, -1, -1, 1]


def corners(grids: list[list[Any]], base: list[Any]) -> dict[int, list[int]]:
    """Return the four points of each interaction, by the first of them. The grid is numbered row by row."""
    places = np.arange(len(grids[0]) * len(grids[1])).reshape(len(grids[0]), -1).tolist()
    row, column = (values.index(value) for values, value in zip(grids, base, strict=True))
    return {
        places[down][across]: [places[down][across], places[down][column], places[row][across], places[row][column]]
        for down, across in product(range(len(grids[0])), range(len(grids[1])))
        if down != row and across != column
    }


class TwoHyperparameters(Evidence[PairFinding]):
    def __init__(
        self,
        panel: Panel,
        repeats: int,
        grids: dict[str, list[Any]],
        base: list[Any],
        tolerance: float,
        objective: Objective,
    ) -> None:
        self.grids, self.values = grids, [list(it) for it in product(*grids.values())]
        #: All the trainings, whereas `panel` lacks those that are set aside.
        self.seen = seen = panel[:, :repeats]
        fours = corners(list(grids.values()), base)
        #: For each point that changes both, the p-value of the test that it breaks as its two neighbours predict.
        self._odd = {at: _odd_breaks(seen[it]) for at, it in fours.items()}
        # A value that breaks most trainings, alone and with the other, has no scores in which they could interact.
        mostly = 2 * seen.broken.sum(1) > seen.ended.sum(1)
        self.corners = {at: it for at, it in fours.items() if not (mostly[at] and mostly[it[1:3]].any())}
        contrasts = np.array([np.bincount(it, WEIGHTS, len(self.values)) for it in self.corners.values()])
        # Breaks that also happen without the second change belong to a single hyperparameter's verdict.
        aside = seen.broken & [[at not in fours or seen.broken[fours[at][1:]].any()] for at in range(len(self.values))]
        kept = Panel(np.where(aside, np.nan, seen.scores), seen.failed & ~aside, seen.collapsed & ~aside, seen.rows)
        super().__init__(
            kept, repeats, self.values.index(base), tolerance, objective, contrasts.reshape(-1, len(self.values))
        )

    def verdict(self, look: Look) -> Verdict:
        return "matters" if self._breaks_oddly(look) else super().verdict(look)

    def finding(self, look: Look, decide: bool = True) -> PairFinding:
        cells = list(map(self._cell, range(len(self.values))))
        sizes = [abs(it["interaction"]["mean"]) for it in cells if it["interaction"]]
        tested = {
            at: self.blocks.contrast(it, WEIGHTS) for at, it in self.corners.items() if set(it) <= set(self.fitted)
        }
        strongest = max(tested, key=lambda at: abs(tested[at].mean), default=None)
        if breaks := self._breaks_oddly(look):
            strongest = min(self._odd, key=self._odd.__getitem__)
        sound = [it for it in cells if it["versus_base"] and not is_broken(it)]
        best = max(sound, key=lambda it: self.objective.sign * dict[str, Any](it)["versus_base"]["mean"], default=None)
        return {
            **self._judgement(look, decide, max(sizes, default=None)),
            "hyperparameters": list(self.grids),
            "values": list(self.grids.values()),
            "base": self.values[self.base],
            "points": cells,
            "strongest": None if strongest is None else self.values[strongest],
            "by_breaks": breaks,
            "best": best["value"] if best else None,
        }

    def _cell(self, at: int) -> Cell:
        # The fit has pooled only the noise of the interactions, which says little of a plain difference's.
        versus_base = self._versus_base(at) if at == self.base else self.seen.contrast([at, self.base], [1, -1])
        point = self.seen.point(at, self.values[at], versus_base, self.objective.percent)
        found = self._reported(self.corners[at], WEIGHTS) if at in self.corners else None
        return {**point, "interaction": found.interval() if found else None}

    def _breaks_p_value(self) -> float | None:
        return min(min(self._odd.values()) * len(self._odd), 1.0) if self.seen.broken.any() else None

    def _breaks_oddly(self, look: Look) -> bool:
        """Return whether the test of breaks decides, at its half of the error rate."""
        return (found := self._breaks_p_value()) is not None and 2 * found < look.matters

    def _more_seeds(self, look: Look) -> int | None:
        is_whole = len(self.fitted) == self.counted.sum() > 0 and not self.panel.broken[self.counted].any()
        return more_seeds_for_contrasts(self.blocks, self.tolerance, look) if is_whole else None


def _odd_breaks(corner: Panel) -> float:
    """Test whether two changes break more trainings together than either does, or fewer than one does alone."""
    (both, first, second, _), ended = corner.broken, np.tile(corner.ended.all(0), (2, 1))
    rivals = [(both, first | second), (first, both), (second, both)]
    found = [
        breaks_p_value(np.array(it), ended) for it in rivals if (it[0] & ended[0]).sum() > (it[1] & ended[0]).sum()
    ]
    return min(len(rivals) * min(found, default=1.0), 1.0)
