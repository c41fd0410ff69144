"""How trainings come to a verdict, whether it is on one hyperparameter or on a pair."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from san_search.analysis.blocks import Blocks, Estimate, sample_mean
from san_search.analysis.collapses import find_collapses
from san_search.analysis.findings import Judgement, Point, Verdict
from san_search.analysis.looks import Look, rows_prevent_verdict, spend_alpha
from san_search.analysis.row_noise import RowNoise
from san_search.support.objective import Objective

Found = TypeVar("Found", bound=Judgement)
#: `flat` allows one failure in so many of a value's trainings.
TRAININGS_PER_FAILURE = 20


@dataclass(frozen=True)
class Panel:
    """The trainings of some points, as [point, repeat] arrays. A failed or unfinished one has the score NaN."""

    scores: np.ndarray
    failed: np.ndarray
    collapsed: np.ndarray
    rows: RowNoise

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        base: int,
        tolerance: float,
        objective: Objective,
        failed: np.ndarray | None = None,
        rows: RowNoise | None = None,
    ) -> "Panel":
        """Find the collapses among the scores. `failed` is a mask like them, and an infinite score has failed too."""
        failed = np.isinf(scores) if failed is None else failed | np.isinf(scores)
        scores = np.where(np.isfinite(scores), scores, np.nan)
        collapsed = find_collapses(objective.sign * scores, base, tolerance, objective.percent)
        return cls(scores, failed, collapsed, rows or RowNoise.none(scores.shape))

    def __getitem__(self, index: Any) -> "Panel":
        return Panel(self.scores[index], self.failed[index], self.collapsed[index], self.rows[index])

    @property
    def ended(self) -> np.ndarray:
        return ~np.isnan(self.scores) | self.failed

    @property
    def broken(self) -> np.ndarray:
        return self.failed | self.collapsed

    def mean(self, at: int) -> float | None:
        own = self.scores[at][~np.isnan(self.scores[at])]
        return float(own.mean()) if len(own) else None

    def contrast(self, places: Sequence[int], weights: Sequence[int]) -> Estimate | None:
        """Return the mean of a weighted sum of points, over the repeats that all of them have."""
        own, by = self[list(places)], np.array([weights])
        return sample_mean((by @ own.scores)[0], own.rows.combined(by)[0])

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


class Evidence(ABC, Generic[Found]):
    """The scores up to one look. Points are named by their position, and `base` is one of those.

    Every figure that is reported counts the collapses. Only the test for `matters` sets them apart, because one
    collapse would otherwise pass for so much noise that nothing could be shown of any value.
    """

    def __init__(
        self,
        panel: Panel,
        repeats: int,
        base: int,
        tolerance: float,
        objective: Objective,
        contrasts: np.ndarray | None = None,
    ) -> None:
        self._all, self.base, self.tolerance, self.objective = panel, base, tolerance, objective
        self.panel = seen = panel[:, :repeats]
        #: Whether an earlier look has already shown that it matters.
        self.mattered = False
        #: The points that the verdict rests on.
        self.counted = np.full(len(seen.scores), True if contrasts is None else contrasts.any(0))
        scores = np.where(self.counted[:, None], seen.scores, np.nan)
        mostly = (2 * seen.collapsed.sum(1) > (~np.isnan(scores)).sum(1))[:, None]
        #: The scores that are tested. A value that mostly collapses keeps all of its own, and leaves the fit.
        self.tested = np.where(seen.collapsed & ~mostly, np.nan, scores)
        self.blocks = Blocks(np.where(mostly, np.nan, self.tested), seen.rows, contrasts)
        #: The fit that counts the collapses.
        self.plain = Blocks(scores, seen.rows, contrasts) if seen.collapsed.any() else self.blocks
        self.fitted = self.blocks.treatments if self.blocks.usable else []
        tests = [self.blocks.p_value()] if self.fitted else []
        tests += [] if (of_breaks := self._breaks_p_value()) is None else [of_breaks]
        self.p_value = min(min(tests) * len(tests), 1.0) if tests else None

    @abstractmethod
    def finding(self, look: Look, decide: bool = True) -> Found:
        """Return what is found at this look. Without `decide`, the look is still to come and nothing new is decided."""

    @abstractmethod
    def _breaks_p_value(self) -> float | None:
        """Return the p-value of the test on which trainings have collapsed or failed, or None if none has."""

    @abstractmethod
    def _more_seeds(self, look: Look) -> int | None:
        """Estimate how many more repeats would give even odds of a verdict."""

    def verdict(self, look: Look) -> Verdict:
        if self.mattered:
            return "matters"
        is_whole = self.plain.usable and len(self.plain.treatments) == self.counted.sum()
        if is_whole and not self._fails_often() and self.plain.range_at_most(look.flat) < self.tolerance:
            return "flat"
        return "matters" if self.p_value is not None and self.p_value < look.matters else "unclear"

    def settles(self, look: Look) -> bool:
        """Return whether there is a verdict, or more repeats could bring none."""
        is_hopeless = int(self.counted.sum()) < 2 or bool(np.isnan(self.panel.scores).all()) or self._lacks_rows(look)
        return self.verdict(look) != "unclear" or is_hopeless

    def is_final(self, look: Look) -> bool:
        """Return whether the repeats end at this look."""
        return self.settles(look)

    def _judgement(self, look: Look, decide: bool, effect: float | None) -> Judgement:
        verdict = self.verdict(look) if decide or self.mattered else "unclear"
        settled, most = decide and self.settles(look), 1.0 if self.objective.percent else math.inf
        return {
            "verdict": verdict,
            "tolerance": self.tolerance,
            "effect": effect,
            "effect_at_most": min(self.plain.range_at_most(look.flat), most) if self.plain.usable else None,
            "p_value": self.p_value,
            "more_seeds": None if settled else self._more_seeds(look),
            "lacks_rows": decide and verdict == "unclear" and self._lacks_rows(look),
            "fails_often": self._fails_often(),
            "seeds": self.tested.shape[1],
            "settled": settled,
            "next_look": None if decide else look.repeats,
        }

    def _fails_often(self) -> bool:
        return TRAININGS_PER_FAILURE * int(self.panel.failed[self.counted].sum(1).max(initial=0)) > self.tested.shape[1]

    def _lacks_rows(self, look: Look) -> bool:
        # More repeats may still show that a value which has broken does so more often than the others.
        if not self.fitted or self.panel.broken[self.counted].any():
            return False
        return rows_prevent_verdict(self.blocks, self.tolerance, look)

    def _reported(self, places: list[int], weights: list[int]) -> Estimate | None:
        """Return a plain paired contrast. If none of its points misses a score, the fit gives it a better error."""
        is_whole = not (self.panel.collapsed[places].any() or np.isnan(self.panel.scores[places]).any())
        return (self.blocks if is_whole and set(places) <= set(self.fitted) else self.panel).contrast(places, weights)

    def _versus_base(self, at: int) -> Estimate | None:
        if at == self.base:
            return sample_mean(self.panel.scores[at] * 0, RowNoise.none(self.tested.shape[1:]))
        return self._reported([at, self.base], [1, -1])


def judged(
    up_to: Callable[[int], Evidence[Found]],
    ended: np.ndarray,
    own: np.ndarray,
    alpha: float,
    looks: Sequence[int] | None,
) -> Found:
    """Return the finding, given the evidence `up_to` a number of repeats, and a mask of the trainings that have ended.

    Without `looks`, all the scores are tested once. With them, a verdict is given only at a look up to which every
    training has ended. The first look that settles is final: later scores only join the points' means. The `own` points
    are those that are trained for this finding alone, whereas the others may be far ahead.
    """
    if looks is None:
        return up_to(ended.shape[1]).finding(Look(ended.shape[1], alpha, alpha))
    mattered = False
    for look in spend_alpha(tuple(looks), alpha):
        if look.repeats > ended.shape[1] or not ended[:, : look.repeats].all():
            break
        evidence = up_to(look.repeats)
        evidence.mattered = mattered
        if evidence.is_final(look) or look.repeats == looks[-1]:
            return evidence.finding(look)
        mattered = evidence.verdict(look) == "matters"
    begun = np.flatnonzero(ended[own].any(0))
    evidence = up_to(min(begun[-1] + 1, look.repeats) if len(begun) else look.repeats)
    evidence.mattered = mattered
    return evidence.finding(look, decide=False)
