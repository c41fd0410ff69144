"""The hashes by which texts are compared.

A text's *wording* is the sequence of its words. A *phrase* is three words in a row, and a *stock phrase* is one that
many texts share. A *core* is a text without a few clauses at its ends, and a *tag* is one word added at an end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.text.data.groups import batch_bounds, is_first
from san_search.text.data.wording import Words, mix_bits, prefix_sums, words_of

#: Texts are read in batches of about this many bytes.
_BATCH_BYTES = 2**20
#: Three words in a row are a stock phrase if they occur in over this share of the texts, within these bounds.
_STOCK_SHARE, _STOCK_BOUNDS = 0.05, (10, 100)
#: A text's core is what is left without up to this many clauses at each end.
_MAX_CUT_CLAUSES = 3
#: At most this many words are cut, or a quarter as many as the core has. The core is this many times as long.
MAX_CUT_WORDS, _CORE_RATIO = 6, 1.5
#: A word at one end is a tag if the rest is a text of its own in this many of the texts with it, and in this share.
_MIN_TAGGED, _TAGGED_SHARE = 3, 0.4
#: The rest has at least this many words.
_MIN_REST = 3
_NEGATIONS = "no not never dont cannot cant non nicht kein keine nie pas nunca não не"


def word_batches(texts: pa.Array | pa.ChunkedArray) -> list[Words]:
    return [words_of(texts[start:stop]) for start, stop in batch_ranges(pc.binary_length(texts).to_numpy() + 1)]


def batch_ranges(sizes: np.ndarray) -> list[tuple[int, int]]:
    """Return the bounds of the batches for items of these sizes."""
    return batch_bounds(sizes, _BATCH_BYTES)


def first_of_each_wording(batches: list[Words], wording: np.ndarray) -> tuple[list[Words], np.ndarray]:
    """Return the first text of each wording and its position. Wordings are numbered in the order of those texts."""
    firsts = is_first(wording)
    wanted = np.split(firsts, np.cumsum([len(words.lengths) for words in batches])[:-1])
    return [words.of_texts(each) for words, each in zip(batches, wanted, strict=True)], np.flatnonzero(firsts)


def wording_hashes(words: Words, start: int = 0, stop: np.ndarray | int | None = None) -> np.ndarray:
    """Return a hash of each text's words from `start` to `stop`, in their order. It is 0 without words."""
    bounds = prefix_sums(words.lengths)
    places = (np.arange(bounds[-1]) - np.repeat(bounds[:-1] + start, words.lengths)).astype(np.uint64)
    sums = prefix_sums(mix_bits(places << 32 | words.hashes))
    ends = words.lengths if stop is None else np.clip(stop, 0, words.lengths)
    return sums[bounds[:-1] + ends] - sums[bounds[:-1] + np.minimum(start, ends)]


def trimmed(words: Words) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the hashes of the texts without their first or last word, their positions, and a hash of that word."""
    owners, bounds = np.flatnonzero(words.lengths > _MIN_REST), prefix_sums(words.lengths)
    keys = np.r_[wording_hashes(words, start=1)[owners], wording_hashes(words, stop=words.lengths - 1)[owners]]
    cut = np.r_[bounds[owners], bounds[owners + 1] - 1]
    fits = ~words.is_sign[cut] & ~np.isin(words.hashes[cut], _negations())
    ends = words.hashes[cut].astype(np.int64) * 2 + np.repeat([0, 1], len(owners))
    return keys[fits], np.tile(owners, 2)[fits], ends[fits]


@cache
def _negations() -> np.ndarray:
    return words_of(pa.array(_NEGATIONS.split())).hashes


def are_tagged(ends: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Mark the `trimmed` texts that are known, and that lack a word which is often added to known texts."""
    _, word, counts = np.unique(ends, return_inverse=True, return_counts=True)
    return is_known & (np.bincount(word, is_known) >= np.maximum(_MIN_TAGGED, _TAGGED_SHARE * counts))[word]


@dataclass(frozen=True)
class Phrases:
    """The phrases of a batch: one for each word, together with the two words before it in its clause."""

    words: Words
    hashes: np.ndarray
    #: How many words each phrase counts for: 0 in a stock phrase, a half for a single sign, and otherwise 1.
    weights: np.ndarray
    #: Whether a phrase may recur. It is false only if it certainly occurs once.
    recurs: np.ndarray


def min_hashes(phrases: Phrases, kept: np.ndarray, count: int) -> np.ndarray:
    """Return `count` MinHash values for each text that has one of the `kept` phrases."""
    hashes = phrases.hashes[kept].astype(np.uint32)
    starts = np.flatnonzero(np.diff(phrases.words.owners[kept], prepend=-1))
    return np.stack([np.minimum.reduceat(mix_bits(hashes + seed), starts) for seed in range(count)], axis=1)


def stock_limit(texts: int) -> int:
    """Return how often a phrase may occur among so many texts without being a stock phrase."""
    return int(np.clip(_STOCK_SHARE * texts, *_STOCK_BOUNDS))


def phrases_of(batches: list[Words], most: int) -> Iterator[Phrases]:
    """Yield the phrases of each batch. Those that occur more than `most` times in all are stock phrases."""
    # Phrases are counted by their hashes. The table is so large that collisions add less than one to a typical count.
    counts = np.zeros(max(2**16, sum(len(words.hashes) for words in batches)) * 2 + 1, np.uint8)
    for words in batches:
        cells, times = np.unique(_phrase_hashes(words) % len(counts), return_counts=True)
        counts[cells] = np.minimum(counts[cells] + times, most + 1)
    for words in batches:
        found = counts[(hashes := _phrase_hashes(words)) % len(counts)]
        yield Phrases(words, hashes, word_weights(words) * (found <= most), found > 1)


def word_weights(words: Words) -> np.ndarray:
    return np.where(words.is_sign, np.float32(0.5), np.float32(1))


def _phrase_hashes(words: Words) -> np.ndarray:
    before = np.roll(words.hashes, 1) * ~words.opens
    both_before = before + mix_bits(np.roll(before, 1) * ~words.opens)
    return mix_bits(both_before.astype(np.uint64) << 32 | words.hashes)


def cores_of(phrases: Phrases) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the hashes of cores, and the position of each one's text. Clauses of stock phrases alone are skipped."""
    bounds = np.r_[np.flatnonzero(phrases.words.opens), len(phrases.hashes)]
    weights = np.diff(prefix_sums(phrases.weights.astype(np.float64))[bounds])
    kept = weights > 0
    weight, content = prefix_sums(weights[kept]), prefix_sums(np.diff(prefix_sums(phrases.hashes)[bounds])[kept])
    unique = prefix_sums(np.diff(prefix_sums((~phrases.recurs).astype(np.int64))[bounds])[kept])
    clauses = prefix_sums(np.bincount(phrases.words.owners[bounds[:-1]][kept], minlength=len(phrases.words.lengths)))
    for front, back in product(range(_MAX_CUT_CLAUSES + 1), repeat=2):
        owners = np.flatnonzero(np.diff(clauses) > front + back)
        start, stop = clauses[owners] + front, clauses[owners + 1] - back
        core = weight[stop] - weight[start]
        cut = weight[stop + back] - weight[start - front] - core
        fits = (core >= np.maximum(2, _CORE_RATIO * cut)) & (cut <= np.maximum(MAX_CUT_WORDS, core / 4))
        fits &= unique[stop] == unique[start]
        yield (content[stop] - content[start])[fits], owners[fits]
