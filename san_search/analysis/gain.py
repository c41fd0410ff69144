"""The interval of a winner's gain over the defaults, which must hold although the winner was picked from many."""

import math
from dataclasses import replace

from san_search.analysis.blocks import ALPHA, Blocks, Estimate
from san_search.analysis.row_noise import RowNoise
from san_search.record.facts import Gain


def lead_of(blocks: Blocks, rows: RowNoise | None, place: int, sign: int) -> Estimate:
    """Estimate by how much a candidate is better than the first, with at least the error that its rows have."""
    lead = blocks.difference(*(place, 0)[::sign])
    least = math.sqrt((rows[place] - rows[0]).least_variance()) if rows else 0
    return replace(lead, error=max(lead.error, least))


def challengers(lead: Estimate, finalists: int, tried: int) -> float:
    """Return the number of challengers for which the interval is widened.

    Fresh seeds do not undo a trial's chance fit to the rows. So as far as the error comes from the rows, all the trials
    that were tried count as challengers.
    """
    return finalists * max(tried / finalists, 1) ** ((lead.row_error / lead.error) ** 2)


def with_interval(lead: Estimate, comparisons: float, optimism: float = 0) -> Gain:
    found = lead.interval(ALPHA / comparisons)
    low = found["low"] - optimism
    return {"mean": found["mean"], "low": low, "high": found["high"], "shown": low > 0}


def without_interval(mean: float) -> Gain:
    return {"mean": mean, "low": None, "high": None, "shown": False}
