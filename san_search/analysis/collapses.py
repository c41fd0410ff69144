"""Trainings that collapsed: they ended with a score, but one far worse than noise or a gradual effect explains."""

import math

import numpy as np

from san_search.analysis.blocks import Blocks

#: A collapse loses this share of the score that its value usually reaches, or that share of the base's score.
#: A loss, which has no bound, must be twice the base's.
SHARE_OF_OWN, SHARE_OF_BASE = 0.1, 0.25
#: It loses at least five points or, in a metric that is no percentage, this many tolerances.
LEAST_FRACTION, LEAST_TOLERANCES = 0.05, 10
#: It loses more than this many standard deviations of the other trainings' noise.
LEAST_DEVIATIONS = 6
#: A metric that is no percentage can worsen a lot by degrees, so a collapse lies this many times as far out as the
#: other scores spread.
CLIFF = 5
#: An estimate of the repeats that would show uneven breaks looks this far ahead.
MOST_FURTHER = 60


def find_collapses(merits: np.ndarray, base: int, tolerance: float, percent: bool) -> np.ndarray:
    """Return a mask of the collapses in `merits`, which are [value, repeat], higher is better, and NaN if missing."""
    present = ~np.isnan(merits)
    if not present.any():
        return present
    least = LEAST_FRACTION if percent else LEAST_TOLERANCES * tolerance
    bests = np.fmax.reduce(merits, 1, keepdims=True)
    # A hard repeat lowers all of a repeat's scores, so what even its least affected value loses does not count.
    expected = bests + np.fmax.reduce(merits - bests, 0)
    below_base = expected[base] - merits
    far_below_base = below_base > max(SHARE_OF_BASE * bests[base, 0], -bests[base, 0], least)
    if not percent and far_below_base.any():
        far_below_base &= _beyond_cliff(below_base, far_below_base)
    # NaN sorts last. Of two middle scores this takes the better, so that half of a value's trainings can collapse.
    medians = np.take_along_axis(np.sort(merits), present.sum(1, keepdims=True) // 2, 1)
    below_own = np.minimum(expected, medians) - merits
    suspects = far_below_base | (below_own > np.maximum(SHARE_OF_OWN * np.abs(medians), least))
    if not suspects.any():
        return suspects
    others = Blocks(np.where(suspects, np.nan, merits))
    if not (others.usable or percent):
        # So few scores tell nothing of the noise, and a tenth of a loss may be no more than that.
        suspects = far_below_base
    noise = math.sqrt(others.variance) if others.usable else float(merits[present & ~suspects].std())
    # The best of many scores is biased upwards, so the distance in deviations is taken from the base's usual score.
    usual = merits[base, present[base] & ~suspects[base]].mean() if present[base].any() else np.nan
    return suspects & (np.where(far_below_base, usual - merits, below_own) > LEAST_DEVIATIONS * noise)


def _beyond_cliff(losses: np.ndarray, large: np.ndarray) -> np.ndarray:
    """Mark the losses past the first gap that dwarfs the spread of the smaller ones, if those span several values."""
    smallest = np.nanmin(losses)
    for edge in np.sort(losses[large]):
        smaller = losses < edge
        if smaller.any(1).sum() > 1 and edge - smallest > CLIFF * (losses[smaller].max() - smallest):
            return losses >= edge
    return np.zeros_like(large)


def breaks_p_value(broken: np.ndarray, ended: np.ndarray) -> float:
    """Return the p-value of the test that trainings collapse or fail equally often at every value.

    Fisher's exact test finds a value that breaks often in many repeats, and the test of means one that breaks in every
    one of a few. Each gets half of the error rate.
    """
    shares = Blocks(np.where(ended, broken, np.nan))
    return min(2 * _exact_p_value(broken.sum(1), ended.sum(1)), 2 * shares.p_value() if shares.usable else 1.0, 1.0)


def seeds_to_show_breaks(broken: np.ndarray, ended: np.ndarray, alpha: float) -> int | None:
    """Return how many more repeats would show that the values break unevenly, if they went on at these rates."""
    rates, seen = broken.sum(1) / ended.sum(1).clip(1), broken.shape[1]
    further = (it for it in range(seen + 1, seen + MOST_FURTHER) if (rates * it).max() >= 2)
    enough = (it for it in further if 4 * _exact_p_value((rates * it).round(), np.full(len(rates), it)) < alpha)
    return next((it - seen for it in enough), None)


def _exact_p_value(counts: np.ndarray, repeats: np.ndarray) -> float:
    from scipy import stats

    return float(stats.hypergeom.sf(counts - 1, repeats.sum(), counts.sum(), repeats).min() * len(counts))
