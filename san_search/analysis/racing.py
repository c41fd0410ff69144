"""The sequential design of a search's confirmations: who is repeated further, and at which level the gain is judged."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from san_search.analysis.blocks import ALPHA, Blocks, Estimate
from san_search.analysis.gain import challengers, lead_of
from san_search.analysis.row_noise import RowNoise

#: The numbers of repeats after which the scores are looked at, each with its share of the gain's error rate.
SHARES = {2: 0.25, 3: 0.25, 5: 0.5}
LOOKS = tuple(SHARES)
#: A finalist is dropped once its chance to take the lead in the remaining repeats is below this.
LEAST_CHANCE = 0.1


def share_at(repeats: int) -> float:
    """Return the share of the error rate for an interval after so many repeats."""
    return SHARES[max(look for look in LOOKS if look <= max(repeats, LOOKS[0]))]


def contenders(scores: np.ndarray, rows: RowNoise, sign: int, tried: int, has_defaults: bool) -> list[int]:
    """Return the places of the candidates that are worth repeating. `scores` is [candidate, repeat]."""
    blocks, done = Blocks(scores, rows), (~np.isnan(scores)).sum(1)
    if not blocks.usable:
        return list(range(len(scores)))
    leader = max(blocks.treatments, key=lambda place: sign * blocks.mean(place))
    racing = {place for place in range(len(scores)) if done[place] < LOOKS[0]}
    for place in set(blocks.treatments) - {leader}:
        lead, repeats = blocks.difference(*(leader, place)[::sign]), min(done[leader], done[place])
        # The remaining repeats will move the lead by about this much.
        drift = lead.seed_error * math.sqrt(max(1 - repeats / LOOKS[-1], 0))
        if drift and special.stdtr(blocks.dof, -lead.mean / drift) > LEAST_CHANCE:
            racing.add(place)
        elif drift and place == 0 and has_defaults:
            gain = lead_of(blocks, rows, leader, sign)
            if _is_unsettled(gain, repeats, drift, len(scores) - 1, tried):
                racing.add(place)
    return sorted(racing | {leader}) if racing else []


def _is_unsettled(gain: Estimate, repeats: int, drift: float, finalists: int, tried: int) -> bool:
    """Return whether the gain is not shown now, and might be at the last look."""
    if gain.mean > gain.margin(ALPHA * share_at(repeats) / challengers(gain, finalists, tried)):
        return False
    error = math.hypot(gain.row_error, gain.seed_error * math.sqrt(repeats / LOOKS[-1]))
    last = replace(gain, error=error, dof=gain.dof * (LOOKS[-1] - 1) / max(repeats - 1, 1))
    return gain.mean + drift > last.margin(ALPHA * share_at(LOOKS[-1]) / challengers(last, finalists, tried))
