"""What more repeats could still show. They reduce the noise of the seeds, and leave that of the rows as it is."""

import numpy as np
from scipy import special

from san_search.analysis.blocks import Blocks
from san_search.analysis.looks import Look

#: An estimate of the seeds still needed stops here.
MOST_SEEDS = 1000


def rows_prevent_verdict(blocks: Blocks, tolerance: float, look: Look) -> bool:
    """Whether endless repeats would give no verdict, even if each difference moved by its seeds' error towards one."""
    gaps, seeds, rows = blocks.pairs()
    may_matter = gaps + seeds >= -special.stdtrit(blocks.row_freedom, look.matters / len(gaps) / 2) * rows
    may_be_flat = (gaps - seeds).clip(0) - special.stdtrit(blocks.row_freedom, look.flat) * rows < tolerance
    return not (may_matter.any() or may_be_flat.all())


def more_seeds(means: np.ndarray, blocks: Blocks, tolerance: float, look: Look) -> int | None:
    """How many more repeats would give even odds of a verdict, if the noise and the shrunken effects are as seen.

    Return None if the rows are too few for any number to do so.
    """
    count, variance, (gaps, _, rows) = len(means), blocks.variance, blocks.pairs()
    # The means seen are spread by noise too. What is left without it is the guess at the true effects.
    spread = max(0.0, means.var(ddof=1) - variance / blocks.repeats)
    repeats = blocks.repeats + np.unique(np.geomspace(1, MOST_SEEDS, 100).round().astype(int))
    contrasts = (count - 1) * blocks.evenness
    freedom = contrasts * (repeats - 1)
    matters = special.fdtrc(contrasts, freedom, 1 + repeats * spread / variance) < look.matters
    errors = np.sqrt(2 * variance / repeats[:, None] + rows**2)
    if rows.any():
        matters &= (gaps > -special.stdtrit(blocks.row_freedom, look.matters / len(gaps) / 2) * errors).any(1)
    expected_range = 2 * special.ndtri((count - 0.375) / (count + 0.25)) * np.sqrt(spread + variance / repeats)
    flat = expected_range - special.stdtrit(repeats - 1, look.flat) * errors.max(1) < tolerance
    if (matters | flat).any():
        return int(repeats[np.argmax(matters | flat)]) - blocks.repeats
    return None if rows.any() else MOST_SEEDS
