"""When a sweep with `--seeds auto` looks at its scores, and how much of its error rate each look may spend.

Testing after every repeat at the full rate would sooner or later find something in noise.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize, special

#: Looks after every repeat would save only 3% of the trainings, since each look makes the others stricter.
_LOOKS = (5, 7, 9, 11, 13, 15, 18, 21, 24, 28, 33, 40)
#: `--seeds auto` trains no value more often than this.
MOST_REPEATS = _LOOKS[-1]


@dataclass(frozen=True)
class Look:
    repeats: int
    #: The levels at which this look tests for each verdict.
    matters: float
    flat: float


def auto_looks(most: int = MOST_REPEATS) -> tuple[int, ...]:
    """The numbers of repeats after which to look, of which the last is `most`. Fix them before the first training."""
    later = range(MOST_REPEATS + 10, most, 10)
    return (*(repeats for repeats in (*_LOOKS, *later) if repeats < most), most)


@cache
def spend(looks: tuple[int, ...], alpha: float) -> tuple[Look, ...]:
    """Levels at which each verdict is wrongly given, at any of the looks, with probability `alpha` at most.

    Large effects show early, so the levels for `matters` fall as 1, 1/2, 1/3 and so on, and add up to `alpha`. Flatness
    shows late and costs most of the trainings, so it gets Pocock's level, which allows for the looks' shared scores.
    """
    shares = 1 / np.arange(1, len(looks) + 1)
    flat = alpha if len(looks) == 1 else _pocock_level(looks, alpha)
    levels = (alpha * shares / shares.sum()).tolist()
    return tuple(Look(repeats, matters, flat) for repeats, matters in zip(looks, levels, strict=True))


def _pocock_level(looks: tuple[int, ...], alpha: float) -> float:
    """The one-sided level that a running mean of pure noise passes at one look or more with probability `alpha`."""

    def passing(bound: float) -> float:
        # The distribution, on a grid, of the sums of noise that have stayed under the bound so far.
        sums, mass = np.zeros(1), np.ones(1)
        for before, repeats in zip((0, *looks), looks, strict=False):
            edges = np.linspace(-6, bound, 201) * np.sqrt(repeats)
            mass = np.diff(special.ndtr((edges[:, None] - sums) / np.sqrt(repeats - before)), axis=0) @ mass
            sums = (edges[1:] + edges[:-1]) / 2
        return 1 - mass.sum()

    return float(special.ndtr(-optimize.brentq(lambda bound: passing(bound) - alpha, 0, 6, xtol=1e-3)))
