"""What one hyperparameter's scores show at one look: the tests, the points, and the value to recommend."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from san_search.analysis.blocks import ALPHA, Blocks, Estimate, sample_mean
from san_search.analysis.collapses import collapses_p_value
from san_search.analysis.findings import Finding, Point, Verdict, are_numbers, is_broken, mostly_collapses
from san_search.analysis.looks import Look, more_seeds, rows_prevent_verdict
from san_search.analysis.row_noise import RowNoise
from san_search.support.objective import Objective


@dataclass(frozen=True)
class Panel:
    """One hyperparameter's trainings, as [value, repeat] arrays. A failed or unfinished one has the score NaN."""

    scores: np.ndarray
    failed: np.ndarray
    collapsed: np.ndarray
    rows: RowNoise

    def up_to(self, repeats: int) -> "Panel":
        first = np.s_[:, :repeats]
        return Panel(self.scores[first], self.failed[first], self.collapsed[first], self.rows[first])

    def mean(self, at: int) -> float | None:
        own = self.scores[at][~np.isnan(self.scores[at])]
        return float(own.mean()) if len(own) else None

    def difference(self, at: int, other: int) -> Estimate | None:
        """Return the mean difference over the repeats that both values have."""
        return sample_mean(self.scores[at] - self.scores[other], self.rows[at] - self.rows[other])

    def point(self, at: int, value: Any, versus_base: Estimate | None, percent: bool) -> Point:
        """Summarise a value. Its mean and interval use only its own trainings, so the base's agree in all panels."""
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
            "failed": int(self.failed[at].sum()),
        }


class Evidence:
    """The scores up to one look. Values are named by their position.

    Every figure that is reported counts the collapses. Only the tests set them apart, because one collapse would
    otherwise pass for so much noise that nothing could be shown of any value. `mattered` says that an earlier look has
    already shown that the hyperparameter matters.
    """

    def __init__(
        self,
        panel: Panel,
        repeats: int,
        values: list[Any],
        base: Any,
        tolerance: float,
        objective: Objective,
        mattered: bool,
    ) -> None:
        self.panel = seen = panel.up_to(repeats)
        self._all, self.mattered = panel, mattered
        self.values, self.base, self.tolerance, self.objective = values, values.index(base), tolerance, objective
        present = ~np.isnan(seen.scores)
        mostly = (2 * seen.collapsed.sum(1) > present.sum(1))[:, None]
        #: The scores that are tested. A value that mostly collapses keeps all of its own, and leaves the fit.
        self.tested = np.where(seen.collapsed & ~mostly, np.nan, seen.scores)
        self.blocks = Blocks(np.where(mostly, np.nan, self.tested), seen.rows)
        self.fitted = self.blocks.treatments if self.blocks.usable else []
        #: Whether every value is in the fit, and no training failed or collapsed.
        self.whole = len(self.fitted) == len(values) and not (seen.failed.any() or seen.collapsed.any())
        tests = [self.blocks.p_value()] if self.fitted else []
        if seen.collapsed.any():
            tests.append(collapses_p_value(seen.collapsed, present))
        self.p_value = min(min(tests) * len(tests), 1.0) if tests else None

    def verdict(self, look: Look) -> Verdict:
        if self.mattered:
            return "matters"
        if self.whole and self._within_tolerance(look):
            return "flat"
        return "matters" if self.p_value is not None and self.p_value < look.matters else "unclear"

    def settles(self, look: Look) -> bool:
        """Return whether there is a verdict, or only failures, collapses or too few rows stand in the way of one."""
        broken = 2 * (self.panel.failed | self.panel.collapsed).sum(1) > self.tested.shape[1]
        decided = self.verdict(look) != "unclear" or self._within_tolerance(look)
        return decided or int((~broken).sum()) < 2 or self._lacks_rows(look)

    def has_open_lead(self, look: Look) -> bool:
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
        """Return what is found at this look. Without `decide`, the look is still to come and nothing new is decided."""
        values, points, seen = self.values, self._points(), self.panel
        verdict = self.verdict(look) if decide or self.mattered else "unclear"
        settled = decide and self.settles(look)
        ranked = self._ranked(points)
        gains = self._shown_gains(look.matters) if verdict == "matters" and decide else {}
        better = [at for at in ranked if gains.get(at, 0) > 0 and not is_broken(points[at])]
        recommended = self._recommended(points, ranked, better)
        compared = bool(self.fitted or (verdict == "matters" and ranked))
        means = np.array([mean for at in range(len(values)) if (mean := seen.mean(at)) is not None])
        plain = Blocks(seen.scores, seen.rows) if seen.collapsed.any() else self.blocks
        return {
            "verdict": verdict,
            "recommended": values[recommended],
            "base": values[self.base],
            "points": points,
            "best": values[ranked[0]] if compared and ranked else None,
            "as_good": [values[at] for at in sorted(ranked) if self._as_good(at, ranked[0])] if compared else None,
            "worse": [values[at] for at, gain in gains.items() if gain < -self.tolerance],
            "effect": float(np.ptp(means)) if compared else None,
            "effect_at_most": plain.range_at_most(look.flat) if plain.usable else None,
            "p_value": self.p_value,
            "more_seeds": more_seeds(means, self.blocks, self.tolerance, look) if self.whole and not settled else None,
            "lacks_rows": decide and verdict == "unclear" and self._lacks_rows(look),
            "at_edge": recommended in better and self._rises_to_an_end(recommended),
            "seeds": seen.scores.shape[1],
            "settled": settled,
            "next_look": None if decide else look.repeats,
        }

    def _rises_to_an_end(self, at: int) -> bool:
        """Return whether the value lies at an end of a range and is shown to beat its neighbour."""
        if len(self.values) < 3 or at not in (0, len(self.values) - 1) or not are_numbers(self.values):
            return False
        step = self._difference(at, 1 if at == 0 else at - 1)
        return bool(step and self.objective.sign * step.mean > step.margin())

    def _within_tolerance(self, look: Look) -> bool:
        return bool(self.fitted) and self.blocks.range_at_most(look.flat) < self.tolerance

    def _lacks_rows(self, look: Look) -> bool:
        # More repeats may still show that a value which has collapsed does so more often than the others.
        if not self.fitted or self.panel.collapsed.any():
            return False
        return rows_prevent_verdict(self.blocks, self.tolerance, look)

    def _difference(self, at: int, other: int) -> Estimate | None:
        """Return the difference as it is tested, without stray collapses."""
        if at in self.fitted and other in self.fitted:
            return self.blocks.difference(at, other)
        return sample_mean(self.tested[at] - self.tested[other], self.panel.rows[at] - self.panel.rows[other])

    def _versus_base(self, at: int) -> Estimate | None:
        """Return the plain paired difference. If neither value misses a score, the fit gives it a better error."""
        if at == self.base:
            return sample_mean(self.panel.scores[at] * 0, RowNoise.none(self.tested.shape[1:]))
        pair = [at, self.base]
        if self.panel.collapsed[pair].any() or np.isnan(self.panel.scores[pair]).any():
            return self.panel.difference(at, self.base)
        return self._difference(at, self.base)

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
