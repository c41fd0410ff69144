"""What one hyperparameter's scores show at one look: the tests, the points, and the value to recommend."""

import math
from typing import Any

import numpy as np
from scipy import special

from san_search.analysis.advice import advise, advise_to_wait, are_numbers
from san_search.analysis.blocks import ALPHA, Blocks, Estimate, sample_mean
from san_search.analysis.collapses import collapses_p_value, find_collapses
from san_search.analysis.findings import Finding, Point, Verdict, is_broken, mostly_collapses
from san_search.analysis.looks import Look
from san_search.objective import Objective

#: An estimate of the seeds still needed stops here.
MOST_SEEDS = 1000


class Evidence:
    """The scores up to one look, fitted without the trainings that collapsed. Values are named by their position."""

    def __init__(
        self, scores: np.ndarray, lost: np.ndarray, values: list[Any], base: Any, tolerance: float, objective: Objective
    ) -> None:
        self.scores, self.lost, self.values, self.base = scores, lost, values, values.index(base)
        self.tolerance, self.objective, self.present = tolerance, objective, ~np.isnan(scores)
        self.collapsed = find_collapses(objective.sign * scores, self.base, tolerance, objective.percent)
        mostly = (2 * self.collapsed.sum(1) > self.present.sum(1))[:, None]
        #: What each value's mean is taken over. A value that mostly collapses keeps all its scores and leaves the fit.
        self.counted = np.where(self.collapsed & ~mostly, np.nan, scores)
        self.blocks = Blocks(np.where(mostly, np.nan, self.counted))
        self.fitted = self.blocks.treatments if self.blocks.usable else []
        self.whole = len(self.fitted) == len(values) and not (lost.any() or self.collapsed.any())
        tests = [self.blocks.p_value()] if self.fitted else []
        if self.collapsed.any():
            tests.append(collapses_p_value(self.collapsed, self.present))
        #: Whether an earlier look has shown that the hyperparameter matters.
        self.mattered = False
        self.p_value = min(min(tests) * len(tests), 1.0) if tests else None

    def verdict(self, look: Look) -> Verdict:
        if self.mattered:
            return "matters"
        if self.whole and self._within_tolerance(look):
            return "flat"
        return "matters" if self.p_value is not None and self.p_value < look.matters else "unclear"

    def settles(self, look: Look) -> bool:
        """More repeats are of no use where only failures or collapses stand in the way of a verdict."""
        broken = 2 * (self.lost | self.collapsed).sum(1) > self.scores.shape[1]
        return self.verdict(look) != "unclear" or self._within_tolerance(look) or int((~broken).sum()) < 2

    def has_open_lead(self, look: Look) -> bool:
        """Whether a value leads the base by more than the tolerance, and none is shown to beat the base yet."""
        ranked = self._ranked([self._point(at) for at in range(len(self.values))])
        if not ranked or any(gain > 0 for gain in self._shown_gains(look.matters).values()):
            return False
        lead = self._difference(ranked[0], self.base) if ranked[0] != self.base else None
        return bool(lead and self.objective.sign * lead.mean > self.tolerance)

    def finding(self, look: Look, decide: bool = True) -> Finding:
        """Between looks, nothing new is decided."""
        values, points = self.values, [self._point(at) for at in range(len(self.values))]
        verdict, settled = (self.verdict(look), self.settles(look)) if decide else (self._so_far(), False)
        ranked = self._ranked(points)
        gains = self._shown_gains(look.matters) if verdict == "matters" and decide else {}
        better = [at for at in ranked if gains.get(at, 0) > 0 and not is_broken(points[at])]
        recommended = self._recommended(points, ranked, better)
        compared = bool(self.fitted or (verdict == "matters" and ranked))
        means = np.array([point["mean"] for point in points if point["repeats"] and not mostly_collapses(point)])
        found: Finding = {
            "verdict": verdict,
            "advice": "",
            "recommended": values[recommended],
            "base": values[self.base],
            "points": points,
            "best": values[ranked[0]] if compared else None,
            "as_good": [values[at] for at in sorted(ranked) if self._as_good(at, ranked[0])] if compared else None,
            "effect": float(np.ptp(means)) if compared else None,
            "effect_at_most": self.blocks.range_at_most(look.flat) if self.fitted else None,
            "p_value": self.p_value,
            "more_seeds": _more_seeds(means, self.blocks, self.tolerance, look) if self.whole and not settled else None,
            "at_edge": recommended in better and self._rises_to_an_end(recommended),
            "seeds": self.scores.shape[1],
            "settled": settled,
            "next_look": None,
        }
        worse = [values[at] for at, gain in gains.items() if gain < -self.tolerance]
        found["advice"] = advise(found, worse, self.tolerance, self.objective)
        if not decide:
            found["advice"] = advise_to_wait(found, look.repeats)
        return found

    def _so_far(self) -> Verdict:
        return "matters" if self.mattered else "unclear"

    def _rises_to_an_end(self, at: int) -> bool:
        """Whether the value lies at an end of a range and is shown to beat its neighbour."""
        if len(self.values) < 3 or at not in (0, len(self.values) - 1) or not are_numbers(self.values):
            return False
        step = self._difference(at, 1 if at == 0 else at - 1)
        return bool(step and self.objective.sign * step.mean > step.margin())

    def _within_tolerance(self, look: Look) -> bool:
        return bool(self.fitted) and self.blocks.range_at_most(look.flat) < self.tolerance

    def _difference(self, at: int, other: int) -> Estimate | None:
        if at in self.fitted and other in self.fitted:
            return self.blocks.difference(at, other)
        return sample_mean(self.counted[at] - self.counted[other])

    def _point(self, at: int) -> Point:
        own, versus = self.counted[at][~np.isnan(self.counted[at])], self._difference(at, self.base)
        point: Point = {
            "value": self.values[at],
            "mean": float(own.mean()) if len(own) else None,
            "low": None,
            "high": None,
            "versus_base": versus.interval() if versus else None,
            "repeats": int(self.present[at].sum()),
            "collapsed": int(self.collapsed[at].sum()),
            "failed": int(self.lost[at].sum()),
        }
        if estimate := self.blocks.mean(at) if at in self.fitted else sample_mean(own):
            least, most = (0.0, 1.0) if self.objective.percent else (-math.inf, math.inf)
            mean, margin = estimate.mean, estimate.margin()
            point["mean"], point["low"], point["high"] = (
                min(max(mean + side * margin, least), most) for side in (0, -1, 1)
            )
        return point

    def _ranked(self, points: list[Point]) -> list[int]:
        """The values that can be the best, from the best mean down. Of equals the base comes first."""
        scored = [at for at, point in enumerate(points) if point["repeats"] and not mostly_collapses(point)]
        reliable = [at for at in scored if points[at]["failed"] < points[at]["repeats"]] or scored
        merits = {at: float(f"{self.objective.merit(points[at]['mean']):.12g}") for at in reliable}
        return sorted(reliable, key=lambda at: (-merits[at], at != self.base))

    def _shown_gains(self, alpha: float) -> dict[int, float]:
        """How much better than the base each value is, for those where the difference is shown."""
        gaps = {at: self._difference(at, self.base) for at in range(len(self.values)) if at != self.base}
        shown = {at: gap for at, gap in gaps.items() if gap and abs(gap.mean) > gap.margin(2 * alpha / len(gaps))}
        return {at: self.objective.sign * gap.mean for at, gap in shown.items()}

    def _recommended(self, points: list[Point], ranked: list[int], better: list[int]) -> int:
        """Any value that trains beats a base that mostly does not, and values that always train come first."""
        base = points[self.base]
        if is_broken(base) and base["failed"] + base["collapsed"] > 1:
            better = [at for at in ranked if not is_broken(points[at])]
        return min(better, key=lambda at: bool(points[at]["failed"] or points[at]["collapsed"]), default=self.base)

    def _as_good(self, at: int, best: int) -> bool:
        if at == best or (gap := self._difference(best, at)) is None:
            return True
        behind, margin = self.objective.sign * gap.mean, gap.margin(2 * ALPHA / max(len(self.fitted) - 1, 1))
        return behind <= margin or behind + margin < self.tolerance


def _more_seeds(means: np.ndarray, blocks: Blocks, tolerance: float, look: Look) -> int:
    """How many more repeats would give even odds of a verdict, if the noise and the shrunken effects are as seen."""
    count, variance = len(means), blocks.variance
    # The means seen are spread by noise too. What is left without it is the guess at the true effects.
    spread = max(0.0, means.var(ddof=1) - variance / blocks.repeats)
    repeats = blocks.repeats + np.unique(np.geomspace(1, MOST_SEEDS, 100).round().astype(int))
    contrasts = (count - 1) * blocks.evenness
    freedom = contrasts * (repeats - 1)
    matters = special.fdtrc(contrasts, freedom, 1 + repeats * spread / variance) < look.matters
    expected_range = 2 * special.ndtri((count - 0.375) / (count + 0.25)) * np.sqrt(spread + variance / repeats)
    flat = expected_range - special.stdtrit(repeats - 1, look.flat) * np.sqrt(2 * variance / repeats) < tolerance
    return int(repeats[np.argmax(matters | flat)]) - blocks.repeats if (matters | flat).any() else MOST_SEEDS
