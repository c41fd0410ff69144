"""The sequential design of a sweep: when it looks at its scores, at which levels, and what more repeats could show.

Testing after every repeat at the full error rate would sooner or later find something in noise. More repeats reduce the
noise of the seeds, and leave that of the rows as it is.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from san_search.analysis.blocks import Blocks

#: Looks after every repeat would save only 3% of the trainings, since each look makes the others stricter.
_LOOKS = (5, 7, 9, 11, 13, 15, 18, 21, 24, 28, 33, 40)
#: `--seeds auto` trains no value more often than this.
MOST_REPEATS = _LOOKS[-1]
#: An estimate of the seeds still needed stops here.
MOST_SEEDS = 1000
_FURTHER = np.unique(np.geomspace(1, MOST_SEEDS, 100).round().astype(int))


@dataclass(frozen=True)
class Look:
    """One interim analysis, after this many repeats."""

    repeats: int
    #: The levels at which this look tests for each verdict.
    matters: float
    flat: float


def auto_looks(most: int = MOST_REPEATS) -> tuple[int, ...]:
    """Return the numbers of repeats after which to look, ending at `most`. Fix them before the first training."""
    later = range(MOST_REPEATS + 10, most, 10)
    return (*(repeats for repeats in (*_LOOKS, *later) if repeats < most), most)


@cache
def spend_alpha(looks: tuple[int, ...], alpha: float) -> tuple[Look, ...]:
    """Return levels for the looks such that each verdict is wrongly given with probability `alpha` at most in all.

    Large effects show early, so the levels for `matters` fall as 1, 1/2, 1/3 and so on, and add up to `alpha`. Flatness
    shows late and costs most of the trainings, so it gets Pocock's level, which allows for the looks' shared scores.
    """
    shares = 1 / np.arange(1, len(looks) + 1)
    flat = alpha if len(looks) == 1 else _pocock_level(looks, alpha)
    levels = (alpha * shares / shares.sum()).tolist()
    return tuple(Look(repeats, matters, flat) for repeats, matters in zip(looks, levels, strict=True))


def _pocock_level(looks: tuple[int, ...], alpha: float) -> float:
    """Return the one-sided level that a running mean of pure noise passes at some look with probability `alpha`."""
    from scipy.optimize import brentq

    def passing(bound: float) -> float:
        # The distribution, on a grid, of the sums of noise that have stayed under the bound so far.
        sums, mass = np.zeros(1), np.ones(1)
        for before, repeats in zip((0, *looks), looks, strict=False):
            edges = np.linspace(-6, bound, 201) * np.sqrt(repeats)
            mass = np.diff(special.ndtr((edges[:, None] - sums) / np.sqrt(repeats - before)), axis=0) @ mass
            sums = (edges[1:] + edges[:-1]) / 2
        return 1 - mass.sum()

    return float(special.ndtr(-brentq(lambda bound: passing(bound) - alpha, 0, 6, xtol=1e-3)))


def rows_prevent_verdict(blocks: Blocks, tolerance: float, look: Look) -> bool:
    """Return whether endless repeats would give no verdict, even if each contrast moved one seed error towards it."""
    gaps, seeds, rows = blocks.gaps()
    may_matter = gaps + seeds >= -special.stdtrit(blocks.row_dof, look.matters / len(gaps) / 2) * rows
    may_be_flat = (gaps - seeds).clip(0) - special.stdtrit(blocks.row_dof, look.flat) * rows < tolerance
    return not (may_matter.any() or may_be_flat.all())


def more_seeds(means: np.ndarray, blocks: Blocks, tolerance: float, look: Look) -> int | None:
    """Estimate how many more repeats would give even odds of a verdict, given the noise and the shrunken effects.

    Return None if the rows are too few for any number to do so.
    """
    count, variance, (gaps, _, rows) = len(means), blocks.variance, blocks.gaps()
    # The means seen are spread by noise too. What is left without it is the guess at the true effects.
    spread = max(0.0, means.var(ddof=1) - variance / blocks.repeats)
    repeats = blocks.repeats + _FURTHER
    contrasts = (count - 1) * blocks.sphericity
    dof = contrasts * (repeats - 1)
    matters = special.fdtrc(contrasts, dof, 1 + repeats * spread / variance) < look.matters
    errors = np.sqrt(2 * variance / repeats[:, None] + rows**2)
    if rows.any():
        matters &= (gaps > -special.stdtrit(blocks.row_dof, look.matters / len(gaps) / 2) * errors).any(1)
    expected_range = 2 * special.ndtri((count - 0.375) / (count + 0.25)) * np.sqrt(spread + variance / repeats)
    flat = expected_range - special.stdtrit(repeats - 1, look.flat) * errors.max(1) < tolerance
    if (matters | flat).any():
        return int(repeats[np.argmax(matters | flat)]) - blocks.repeats
    return None if rows.any() else MOST_SEEDS


def more_seeds_for_contrasts(blocks: Blocks, tolerance: float, look: Look) -> int | None:
    """Estimate the same for an interaction, from its contrasts one by one."""
    gaps, seeds, rows = blocks.gaps()
    true = gaps * np.sqrt(max(1 - np.square(seeds).sum() / (np.square(gaps).sum() or np.inf), 0))
    repeats = blocks.repeats + _FURTHER
    errors, dof = np.sqrt(seeds**2 * blocks.repeats / repeats[:, None] + rows**2), repeats[:, None] - 1
    matters = (true > -special.stdtrit(dof, look.matters / len(gaps) / 2) * errors).any(1)
    by_chance = special.ndtri(1 - 0.25 / len(gaps)) * np.sqrt(errors**2 - rows**2)
    flat = (np.hypot(true, by_chance) - special.stdtrit(dof, look.flat) * errors < tolerance).all(1)
    return int(_FURTHER[np.argmax(matters | flat)]) if (matters | flat).any() else None
