"""Which texts are near-copies of each other, in time that grows linearly with their length.

Stored searches compute their split again when they resume. A change to what this module or `wording` finds therefore
needs a new value of the setting `near_copies`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from san_search.data.groups import Links, chained, links_by_key, renumbered
from san_search.data.wording import Words, mixed, words_of

#: Texts are read in batches of about this many bytes.
_BATCH_BYTES = 2**20
#: Three words in a row are a stock phrase if they occur in over this share of the texts, within these bounds.
_STOCK_SHARE, _STOCK_BOUNDS = 0.05, (10, 100)
#: A text's core is what is left without up to this many clauses at each end.
_MOST_CUT_CLAUSES = 3
#: At most this many words are cut, or a quarter as many as the core has. The core is this many times as long.
_MOST_CUT_WORDS, _CORE_RATIO = 6, 1.5
#: Edited texts share at least this many phrases, and this share of all the phrases in the two.
_LEAST_SHARED, _LEAST_SIMILARITY = 8, 0.5
#: MinHash proposes the texts to compare, in this many bands of two hashes.
_BANDS = 10


def near_copy_sets(
    texts: pa.Array | pa.ChunkedArray,
    are_too_large: Callable[[np.ndarray], np.ndarray] = lambda sets: np.zeros(len(sets), bool),
) -> np.ndarray:
    """Return a number for each text, which it shares with its near-copies. A text without words has none.

    Texts are joined in three steps: those with the same words, those with the same core, and those with nearly the
    same phrases. `are_too_large` is given the numbers after a step, and marks the texts whose set is a template
    or a chain of texts that merely resemble each other. These keep the sets that they had before that step.
    """
    if not len(texts):
        return np.zeros(0, np.int64)
    cuts = _cuts(pc.binary_length(texts).to_numpy() + 1)
    batches = [words_of(texts[start:stop]) for start, stop in pairwise(cuts)]
    keys = np.concatenate([_wording_hashes(words) for words in batches])
    wording = renumbered(np.where(keys == 0, np.arange(len(keys), dtype=np.uint64), keys))
    is_first = np.r_[True, np.diff(np.maximum.accumulate(wording)) > 0]
    for at, wanted in enumerate(np.split(is_first, cuts[1:-1])):
        batches[at] = batches[at].of_texts(wanted)
    firsts = np.flatnonzero(is_first)
    most = int(np.clip(_STOCK_SHARE * len(firsts), *_STOCK_BOUNDS))

    sets = np.where(are_too_large(wording), len(texts) + np.arange(len(texts)), wording)
    for one, other in _links(batches, most):
        joined = chained(sets, (firsts[one], firsts[other]))
        is_chain = np.bincount(joined[firsts], minlength=len(texts))[joined] > most
        sets = renumbered(np.where(is_chain | are_too_large(joined), len(texts) + sets, joined))
    return sets


def wording_hashes(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return a hash of each text's words in their order, which is the same in any corpus. It is 0 without words."""
    if not len(texts):
        return np.zeros(0, np.uint64)
    cuts = _cuts(pc.binary_length(texts).to_numpy() + 1)
    return np.concatenate([_wording_hashes(words_of(texts[start:stop])) for start, stop in pairwise(cuts)])


def _cuts(sizes: np.ndarray) -> list[int]:
    """Return the bounds of the batches for items of these sizes."""
    return [0, *(np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_BYTES)) + 1).tolist(), len(sizes)]


def _wording_hashes(words: Words) -> np.ndarray:
    bounds = np.r_[0, np.cumsum(words.lengths)]
    places = (np.arange(bounds[-1]) - np.repeat(bounds[:-1], words.lengths)).astype(np.uint64)
    return np.diff(_running(mixed(places << 32 | words.hashes))[bounds])


@dataclass(frozen=True)
class _Phrases:
    """For each word of a batch, the phrase that it forms with the two words before it in its clause."""

    words: Words
    hashes: np.ndarray
    #: How many words it counts for: 0 in a stock phrase, a half for a single sign, and otherwise 1.
    weights: np.ndarray
    #: False if it certainly occurs only once.
    recurs: np.ndarray


def _links(batches: list[Words], most: int) -> Iterator[Links]:
    """Yield the links between texts with the same core, and then those between edited texts."""
    # Phrases are counted by their hashes. The table is so large that collisions add less than one to a typical count.
    counts = np.zeros(max(2**16, sum(len(words.hashes) for words in batches)) * 2 + 1, np.uint8)
    for words in batches:
        cells, times = np.unique(_phrase_hashes(words) % len(counts), return_counts=True)
        counts[cells] = np.minimum(counts[cells] + times, most + 1)
    cores, edited, offset = [], [], 0
    for words in batches:
        found = counts[(hashes := _phrase_hashes(words)) % len(counts)]
        weights = np.where(words.is_sign, np.float32(0.5), np.float32(1)) * (found <= most)
        phrases = _Phrases(words, hashes, weights, found > 1)
        cores += [(keys, offset + owners) for keys, owners in _cores(phrases)]
        matrix, owners, bands = _sketches(phrases)
        edited.append((matrix, offset + owners, bands))
        offset += len(words.lengths)
    yield links_by_key(*map(np.concatenate, zip(*cores, strict=True)))
    matrices, owners, bands = zip(*edited, strict=True)
    one, other = _similar(sparse.vstack(matrices, format="csr"), np.concatenate(bands))
    yield np.concatenate(owners)[one], np.concatenate(owners)[other]


def _phrase_hashes(words: Words) -> np.ndarray:
    before = np.roll(words.hashes, 1) * ~words.opens
    both_before = before + mixed(np.roll(before, 1) * ~words.opens)
    return mixed(both_before.astype(np.uint64) << 32 | words.hashes)


def _cores(phrases: _Phrases) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the hashes of cores, and the position of each one's text. Clauses of stock phrases alone are skipped."""
    bounds = np.r_[np.flatnonzero(phrases.words.opens), len(phrases.hashes)]
    weights = np.diff(_running(phrases.weights.astype(np.float64))[bounds])
    kept = weights > 0
    weight, content = _running(weights[kept]), _running(np.diff(_running(phrases.hashes)[bounds])[kept])
    unique = _running(np.diff(_running((~phrases.recurs).astype(np.int64))[bounds])[kept])
    clauses = _running(np.bincount(phrases.words.owners[bounds[:-1]][kept], minlength=len(phrases.words.lengths)))
    for front, back in product(range(_MOST_CUT_CLAUSES + 1), repeat=2):
        owners = np.flatnonzero(np.diff(clauses) > front + back)
        start, stop = clauses[owners] + front, clauses[owners + 1] - back
        core = weight[stop] - weight[start]
        cut = weight[stop + back] - weight[start - front] - core
        fits = (core >= np.maximum(2, _CORE_RATIO * cut)) & (cut <= np.maximum(_MOST_CUT_WORDS, core / 4))
        fits &= unique[stop] == unique[start]
        yield (content[stop] - content[start])[fits], owners[fits]


def _sketches(phrases: _Phrases) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """For the texts that may have an edited copy, return their weighted phrases, their positions and their bands."""
    owners, count = phrases.words.owners, len(phrases.words.lengths)
    total, recurring = (np.bincount(owners, it, count) for it in (phrases.weights, phrases.weights * phrases.recurs))
    is_possible = recurring >= np.maximum(_LEAST_SHARED, _LEAST_SIMILARITY * total)
    kept = is_possible[owners] & (phrases.weights > 0)
    columns = (phrases.hashes[kept] >> 34).astype(np.int32)
    bounds = _running(np.bincount(owners[kept], minlength=count)[is_possible]).astype(np.int32)
    matrix = sparse.csr_array((phrases.weights[kept], columns, bounds), shape=(len(bounds) - 1, 2**30))
    matrix.sum_duplicates()
    # A phrase that occurs once is never shared, so it is left out of the bands.
    kept &= phrases.recurs
    hashes = phrases.hashes[kept].astype(np.uint32)
    starts = _running(np.bincount(owners[kept], minlength=count)[is_possible])[:-1]
    least = np.stack([np.minimum.reduceat(mixed(hashes + seed), starts) for seed in range(2 * _BANDS)], axis=1)
    return matrix, np.flatnonzero(is_possible), least[:, ::2].astype(np.uint64) << 32 | least[:, 1::2]


def _similar(matrix: sparse.csr_array, bands: np.ndarray) -> Links:
    """Compare each row with the next one that has the same band, and return the links between the similar ones."""
    count, sizes = len(bands), matrix.sum(axis=1)
    proposed = (links_by_key(band, np.arange(count)) for band in bands.T)
    one, other = np.divmod(np.unique(np.concatenate([one * count + other for one, other in proposed])), max(count, 1))
    shared = np.zeros(len(one))
    for start, stop in pairwise(_cuts(sizes[one] + sizes[other])):
        shared[start:stop] = matrix[one[start:stop]].minimum(matrix[other[start:stop]]).sum(axis=1)
    similar = shared >= np.maximum(_LEAST_SHARED, _LEAST_SIMILARITY * (sizes[one] + sizes[other] - shared))
    # Two texts that each have much of their own only share a quotation or a footer.
    similar &= np.minimum(sizes[one], sizes[other]) - shared <= np.maximum(_MOST_CUT_WORDS, shared / 3)
    return one[similar], other[similar]


def _running(values: np.ndarray) -> np.ndarray:
    """Return the sums of the first 0, 1, 2, ... values. Those of hashes wrap around."""
    return np.cumulative_sum(values, include_initial=True)
