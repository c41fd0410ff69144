"""What one hyperparameter's scores show at one look: the tests, the points, and the value to recommend."""

from typing import Any

import numpy as np
from scipy import special

from san_search.analysis.blocks import ALPHA, Estimate, sample_mean
from san_search.analysis.collapses import breaks_p_value, seeds_to_show_breaks
from san_search.analysis.findings import Finding, Point, are_numbers, is_broken, mostly_collapses
from san_search.analysis.looks import Look, more_seeds
from san_search.analysis.verdicts import Evidence, Panel
from san_search.support.objective import Objective


class OneHyperparameter(Evidence[Finding]):
    def __init__(
        self, panel: Panel, repeats: int, values: list[Any], base: Any, tolerance: float, objective: Objective
    ) -> None:
        super().__init__(panel, repeats, values.index(base), tolerance, objective)
        self.values = values

    def is_final(self, look: Look) -> bool:
        # One bad value makes a hyperparameter matter at once, long before a small gain of another can be shown.
        return self.settles(look) and not (self.verdict(look) == "matters" and self._has_open_lead(look))

    def _has_open_lead(self, look: Look) -> bool:
        """Return whether a value leads the base by more than the tolerance, and more seeds may yet show it better."""
        ranked = self._ranked(self._points())
        if not ranked or any(gain > 0 for gain in self._shown_gains(look.matters).values()):
            return False
        if ranked[0] == self.base or not (lead := self._difference(ranked[0], self.base)):
            return False
        ahead, level = self.objective.sign * lead.mean, look.matters / (len(self.values) - 1)
        least = -special.stdtrit(self.panel.rows.dof, level) * lead.row_error
        return bool(ahead > self.tolerance and ahead + lead.seed_error > least)

    def finding(self, look: Look, decide: bool = True) -> Finding:
        values, points = self.values, self._points()
        verdict = self.verdict(look) if decide or self.mattered else "unclear"
        ranked = self._ranked(points)
        gains = self._shown_gains(look.matters) if verdict == "matters" and decide else {}
        better = [at for at in ranked if gains.get(at, 0) > 0 and not is_broken(points[at])]
        recommended = self._recommended(points, ranked, better)
        compared = bool(self.fitted or (verdict == "matters" and ranked))
        means = self._means()
        return {
            **self._judgement(look, decide, float(np.ptp(means)) if compared and len(means) > 1 else None),
            "recommended": values[recommended],
            "base": values[self.base],
            "points": points,
            "best": values[ranked[0]] if compared and ranked else None,
            "as_good": [values[at] for at in sorted(ranked) if self._as_good(at, ranked[0])] if compared else None,
            "worse": [values[at] for at, gain in gains.items() if gain < -self.tolerance],
            "identical": self._identical(),
            "at_edge": recommended in better and self._rises_to_an_end(recommended),
        }

    def _breaks_p_value(self) -> float | None:
        return breaks_p_value(self.panel.broken, self.panel.ended) if self.panel.broken.any() else None

    def _more_seeds(self, look: Look) -> int | None:
        if self.panel.broken.any():
            return seeds_to_show_breaks(self.panel.broken, self.panel.ended, look.matters)
        is_whole = len(self.fitted) == len(self.values)
        return more_seeds(self._means(), self.blocks, self.tolerance, look) if is_whole else None

    def _means(self) -> np.ndarray:
        return np.array([mean for at in range(len(self.values)) if (mean := self.panel.mean(at)) is not None])

    def _identical(self) -> list[list[Any]]:
        """Group the values by their scores. One repeat is too few, and equal collapses are no sign of anything."""
        seen, groups = self.panel, dict[tuple[float, ...], list[Any]]()
        scores = seen.scores[:, seen.ended.all(0)]
        for at in np.flatnonzero(~np.isnan(scores).any(1) & ~seen.collapsed.all(1)) if scores.shape[1] > 1 else ():
            groups.setdefault(tuple(scores[at]), []).append(self.values[at])
        return [values for values in groups.values() if len(values) > 1]

    def _rises_to_an_end(self, at: int) -> bool:
        """Return whether the value lies at an end of a range and is shown to beat its neighbour."""
        if len(self.values) < 3 or at not in (0, len(self.values) - 1) or not are_numbers(self.values):
            return False
        step = self._difference(at, 1 if at == 0 else at - 1)
        return bool(step and self.objective.sign * step.mean > step.margin())

    def _difference(self, at: int, other: int) -> Estimate | None:
        """Return the difference as it is tested, without stray collapses."""
        if at in self.fitted and other in self.fitted:
            return self.blocks.difference(at, other)
        return sample_mean(self.tested[at] - self.tested[other], self.panel.rows[at] - self.panel.rows[other])

    def _points(self) -> list[Point]:
        """Summarise each value from all of its trainings, also those that the base has had since this look."""
        percent = self.objective.percent
        return [self._all.point(at, value, self._versus_base(at), percent) for at, value in enumerate(self.values)]

    def _ranked(self, points: list[Point]) -> list[int]:
        """Return the values that can be the best, from the best mean down. The base wins ties."""
        means = {at: self.panel.mean(at) for at, point in enumerate(points) if not mostly_collapses(point)}
        scored = [at for at, mean in means.items() if mean is not None]
        reliable = [at for at in scored if points[at]["failed"] < points[at]["repeats"]] or scored
        merits = {at: float(f"{self.objective.merit(means[at]):.12g}") for at in reliable}
        return sorted(reliable, key=lambda at: (-merits[at], at != self.base))

    def _shown_gains(self, alpha: float) -> dict[int, float]:
        """Return each value's gain over the base, where it is significant and its collapses do not reverse it."""
        shown, others = {}, [at for at in range(len(self.values)) if at != self.base]
        for at in others:
            gap, plain = self._difference(at, self.base), self._versus_base(at)
            if gap and plain and abs(gap.mean) > gap.margin(2 * alpha / len(others)) and gap.mean * plain.mean > 0:
                shown[at] = self.objective.sign * plain.mean
        return shown

    def _recommended(self, points: list[Point], ranked: list[int], better: list[int]) -> int:
        """Choose the best of the `better` values, preferring one that always trains. Any such beats a broken base."""
        base = points[self.base]
        if is_broken(base) and base["failed"] + base["collapsed"] > 1:
            better = [at for at in ranked if not is_broken(points[at])]
        return min(better, key=lambda at: bool(points[at]["failed"] or points[at]["collapsed"]), default=self.base)

    def _as_good(self, at: int, best: int) -> bool:
        """Return whether the value is not shown to lose to the best, or loses less than the tolerance."""
        if at == best or (gap := self._difference(best, at)) is None:
            return True
        behind, margin = self.objective.sign * gap.mean, gap.margin(2 * ALPHA / max(len(self.fitted) - 1, 1))
        return behind <= margin or behind + margin < self.tolerance
