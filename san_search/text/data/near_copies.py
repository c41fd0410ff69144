"""Detection of texts that are near-copies of each other, in time that grows linearly with their length.

Stored searches compute their split again when they resume. A change to what this module, `wording`, `phrases` or
`spellings` finds therefore needs a new value of the setting `near_copies`.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse

from san_search.text.data.groups import Links, links_by_key, merged, renumbered
from san_search.text.data.phrases import (
    MAX_CUT_WORDS,
    Phrases,
    are_tagged,
    batch_ranges,
    cores_of,
    first_of_each_wording,
    min_hashes,
    phrases_of,
    stock_limit,
    trimmed,
    word_batches,
    wording_hashes,
)
from san_search.text.data.spellings import spelling_links
from san_search.text.data.wording import Words, prefix_sums

#: Edited texts share at least this many phrases, and this share of all the phrases in the two.
_MIN_SHARED, _MIN_SIMILARITY = 8, 0.5
#: MinHash proposes the texts to compare, in this many bands of two hashes.
_BANDS = 10


def near_copy_sets(
    texts: pa.Array | pa.ChunkedArray,
    are_too_large: Callable[[np.ndarray], np.ndarray] = lambda sets: np.zeros(len(sets), bool),
) -> np.ndarray:
    """Return a number for each text, which it shares with its near-copies. A text without words has none.

    Texts are joined in steps, by their words, cores, phrases, tags and spellings. `are_too_large` is given the
    numbers after a step, and marks the texts whose set is a template or a chain of texts that merely resemble each
    other. These keep the sets that they had before that step.
    """
    if not len(texts):
        return np.zeros(0, np.int64)
    batches = word_batches(texts)
    keys = np.concatenate([wording_hashes(words) for words in batches])
    wording = renumbered(np.where(keys == 0, np.arange(len(keys), dtype=np.uint64), keys))
    batches, firsts = first_of_each_wording(batches, wording)
    most = stock_limit(len(firsts))

    sets = np.where(are_too_large(wording), len(texts) + np.arange(len(texts)), wording)
    for one, other in _links(batches, keys[firsts], most):
        joined = merged(sets, (firsts[one], firsts[other]))
        is_chain = np.bincount(joined[firsts], minlength=len(texts))[joined] > most
        sets = renumbered(np.where(is_chain | are_too_large(joined), len(texts) + sets, joined))
    return sets


def _links(batches: list[Words], wordings: np.ndarray, most: int) -> Iterator[Links]:
    """Yield the links of each step after the first."""
    cores, edited, shorter, offset = [], [], [], 0
    for phrases in phrases_of(batches, most):
        cores += [(keys, offset + owners) for keys, owners in cores_of(phrases)]
        matrix, owners, bands = _sketches(phrases)
        edited.append((matrix, offset + owners, bands))
        keys, owners, ends = trimmed(phrases.words)
        shorter.append((keys, offset + owners, ends))
        offset += len(phrases.words.lengths)
    yield links_by_key(*map(np.concatenate, zip(*cores, strict=True)))
    matrices, positions, all_bands = zip(*edited, strict=True)
    one, other = _similar(sparse.vstack(matrices, format="csr"), np.concatenate(all_bands))
    yield np.concatenate(positions)[one], np.concatenate(positions)[other]
    keys, owners, ends = map(np.concatenate, zip(*shorter, strict=True))
    # Two longer texts are joined only through the shorter one, since each may end in a word that matters.
    is_text = are_tagged(ends, np.isin(keys, wordings))
    worded = np.flatnonzero(wordings)
    yield links_by_key(np.r_[wordings[worded], keys[is_text]], np.r_[worded, owners[is_text]])
    yield from spelling_links(batches)


def _sketches(phrases: Phrases) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Return the weighted phrases, the positions and the MinHash bands of the texts that may have an edited copy."""
    owners, count = phrases.words.owners, len(phrases.words.lengths)
    total, recurring = (np.bincount(owners, it, count) for it in (phrases.weights, phrases.weights * phrases.recurs))
    is_possible = recurring >= np.maximum(_MIN_SHARED, _MIN_SIMILARITY * total)
    kept = is_possible[owners] & (phrases.weights > 0)
    columns = (phrases.hashes[kept] >> 34).astype(np.int32)
    bounds = prefix_sums(np.bincount(owners[kept], minlength=count)[is_possible]).astype(np.int32)
    matrix = sparse.csr_array((phrases.weights[kept], columns, bounds), shape=(len(bounds) - 1, 2**30))
    matrix.sum_duplicates()
    # A phrase that occurs once is never shared, so it is left out of the bands.
    least = min_hashes(phrases, kept & phrases.recurs, 2 * _BANDS)
    return matrix, np.flatnonzero(is_possible), least[:, ::2].astype(np.uint64) << 32 | least[:, 1::2]


def _similar(matrix: sparse.csr_array, bands: np.ndarray) -> Links:
    """Compare each row with the next one that has the same band, and return the links between the similar ones."""
    count, sizes = len(bands), matrix.sum(axis=1)
    proposed = (links_by_key(band, np.arange(count)) for band in bands.T)
    one, other = np.divmod(np.unique(np.concatenate([one * count + other for one, other in proposed])), max(count, 1))
    shared = np.zeros(len(one))
    for start, stop in batch_ranges(sizes[one] + sizes[other]):
        shared[start:stop] = matrix[one[start:stop]].minimum(matrix[other[start:stop]]).sum(axis=1)
    similar = shared >= np.maximum(_MIN_SHARED, _MIN_SIMILARITY * (sizes[one] + sizes[other] - shared))
    # Two texts that each have much of their own only share a quotation or a footer.
    similar &= np.minimum(sizes[one], sizes[other]) - shared <= np.maximum(MAX_CUT_WORDS, shared / 3)
    return one[similar], other[similar]
