"""The sequential design of a search's confirmations: who is repeated further, and at which level the gain is judged."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from san_search.analysis.blocks import ALPHA, Blocks, Estimate
from san_search.analysis.gain import challengers, lead_of
from san_search.analysis.row_noise import RowNoise

#: No finalist is repeated more often than this.
MOST_REPEATS = 5
#: The numbers of repeats after which the race may end early, each with its share of the gain's error rate.
EARLY_SHARES = {2: 0.1, 3: 0.2}
#: A finalist is dropped once its chance to take the lead in the remaining repeats is below this.
LEAST_CHANCE = 0.1


def looks_up_to(most: int) -> list[int]:
    return [*(look for look in EARLY_SHARES if look < most), most]


def share_at(repeats: int, most: int) -> float:
    """Return the share of the error rate for an interval after so many repeats. The last look has all that is left."""
    if repeats >= most:
        return 1 - sum(EARLY_SHARES[look] for look in looks_up_to(most)[:-1])
    return EARLY_SHARES[min(max(repeats, min(EARLY_SHARES)), max(EARLY_SHARES))]


def contenders(scores: np.ndarray, rows: RowNoise, sign: int, tried: int, has_defaults: bool) -> list[int]:
    """Return the places of the candidates that are worth repeating: the leader, the defaults, and then the best first.

    `scores` is [candidate, repeat], with a column for each repeat that there may be.
    """
    blocks, done, most = Blocks(scores, rows), (~np.isnan(scores)).sum(1), scores.shape[1]
    if not blocks.usable:
        return list(range(len(scores)))
    leader, *others = sorted(blocks.treatments, key=lambda place: -sign * blocks.mean(place))
    racing = []
    for place in sorted(others, key=lambda place: place > 0 or not has_defaults):
        lead, repeats = blocks.difference(*(leader, place)[::sign]), min(done[leader], done[place])
        # The remaining repeats will move the lead by about this much.
        if not (drift := lead.seed_error * math.sqrt(1 - repeats / most)):
            continue
        if repeats < 2 or special.stdtr(blocks.dof, -lead.mean / drift) > LEAST_CHANCE:
            racing.append(place)
        elif place == 0 and has_defaults:
            gain = lead_of(blocks, rows, leader, sign)
            racing += [place] * _is_unsettled(gain, repeats, most, drift, len(others), tried)
    racing += [place for place in range(len(scores)) if place not in blocks.treatments]
    return [leader, *racing] if racing else []


def _is_unsettled(gain: Estimate, repeats: int, most: int, drift: float, finalists: int, tried: int) -> bool:
    """Return whether the gain is not shown now, and might be at the last look."""
    if gain.mean > gain.margin(ALPHA * share_at(repeats, most) / challengers(gain, finalists, tried)):
        return False
    error = math.hypot(gain.row_error, gain.seed_error * math.sqrt(repeats / most))
    last = replace(gain, error=error, dof=gain.dof * (most - 1) / (repeats - 1))
    return bool(gain.mean + drift > last.margin(ALPHA * share_at(most, most) / challengers(last, finalists, tried)))
