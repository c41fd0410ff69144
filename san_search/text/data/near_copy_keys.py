"""Hashes by which the near-copies of some texts are found in another corpus, without the texts themselves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from san_search.text.data.groups import renumbered
from san_search.text.data.phrases import (
    Phrases,
    are_tagged,
    batches_of,
    cores_of,
    first_of_each_wording,
    phrases_of,
    stock_limit,
    trimmed,
    word_weights,
    wording_hashes,
)
from san_search.text.data.wording import mixed, running

#: Hashes, and the position of each one's text.
Keys = tuple[np.ndarray, np.ndarray]

_WORDING, _TRIMMED, _CORE, _START, _CUT_START, _BAND = range(6)
#: A text that was cut off is known by this many first words.
_START_WORDS = 8
#: No texts are compared after a band matches, so bands are long, and only texts with this many phrases have them.
_BANDS, _BAND_HASHES, _LEAST_PHRASES = 10, 6, 14


@dataclass(frozen=True)
class NearCopyKeys:
    """A text is a near-copy of another if it looks for a key that the other leaves. Keys belong to wordings."""

    #: The number of each text's wording.
    wording: np.ndarray
    left: Keys
    sought: Keys
    #: The keys that count only if they differ by a tag, with the word in which they differ.
    tagged: tuple[np.ndarray, np.ndarray, np.ndarray]

    def find(self, left: np.ndarray) -> np.ndarray:
        """Mark the texts that are near-copies of those that left these keys."""
        (sought, seekers), (keys, owners, ends) = self.sought, self.tagged
        found = np.r_[seekers[np.isin(sought, left)], owners[are_tagged(ends, np.isin(keys, left))]]
        return np.isin(self.wording, found)


def near_copy_keys(texts: pa.Array | pa.ChunkedArray) -> NearCopyKeys:
    batches = batches_of(texts)
    wording = renumbered(np.concatenate([wording_hashes(words) for words in batches]))
    batches, firsts = first_of_each_wording(batches, wording)
    left, sought, tagged, offset = list[Keys](), list[Keys](), [], 0
    for phrases in phrases_of(batches, stock_limit(len(firsts))):
        for (keys, owners), left_as, sought_as in _keys(phrases):
            left += [(_sealed(keys, kind), offset + owners) for kind in left_as]
            sought += [(_sealed(keys, kind), offset + owners) for kind in sought_as]
        keys, owners, ends = trimmed(phrases.words)
        left.append((_sealed(keys, _TRIMMED), offset + owners))
        tagged.append((_sealed(keys, _WORDING), offset + owners, ends))
        # Where the other corpus has the tags, it is unknown which they are, so they all count as one.
        whole = _sealed(wording_hashes(phrases.words), _TRIMMED)
        tagged.append((whole, offset + np.arange(len(whole)), np.full(len(whole), -1)))
        offset += len(whole)
    keys, owners, ends = map(np.concatenate, zip(*tagged, strict=True))
    return NearCopyKeys(wording, _joined(left), _joined(sought), (keys, owners, ends))


def _keys(phrases: Phrases) -> Iterator[tuple[Keys, list[int], list[int]]]:
    """Yield keys, with the kinds under which they are left and the kinds under which they are looked for."""
    words = phrases.words
    owners = np.flatnonzero(words.lengths)
    yield (wording_hashes(words)[owners], owners), [_WORDING], [_WORDING]

    # Any phrase may recur in the other corpus, and a stock phrase of one corpus need not be one in the other.
    phrases = replace(phrases, recurs=np.ones_like(phrases.recurs))
    yield (np.diff(running(phrases.hashes)[running(words.lengths)])[owners], owners), [_CORE], []
    yield _joined(list(cores_of(phrases))), [_CORE], [_CORE]
    yield _joined(list(cores_of(replace(phrases, weights=word_weights(words))))), [], [_CORE]

    starts, is_long = wording_hashes(words, stop=_START_WORDS), words.lengths > _START_WORDS
    yield (starts[is_long], np.flatnonzero(is_long)), [_START], [_CUT_START]
    yield (starts[is_long & words.is_cut], np.flatnonzero(is_long & words.is_cut)), [_CUT_START], [_START]
    yield _bands(phrases), [_BAND], [_BAND]


def _bands(phrases: Phrases) -> Keys:
    """Return the MinHash bands of the phrases that are no stock phrases."""
    owners, count = phrases.words.owners, len(phrases.words.lengths)
    is_long = np.bincount(owners, phrases.weights, count) >= _LEAST_PHRASES
    kept = is_long[owners] & (phrases.weights > 0)
    hashes = phrases.hashes[kept].astype(np.uint32)
    starts = running(np.bincount(owners[kept], minlength=count)[is_long])
    bands = np.zeros((_BANDS, len(starts) - 1), np.uint64)
    for seed in range(_BANDS * _BAND_HASHES):
        bands[seed % _BANDS] = mixed(bands[seed % _BANDS] + np.minimum.reduceat(mixed(hashes + seed), starts[:-1]))
    return bands.ravel(), np.tile(np.flatnonzero(is_long), _BANDS)


def _sealed(keys: np.ndarray, kind: int) -> np.ndarray:
    """Keys are sums, so the difference of two would be the hash of a single word or clause. That of these is not."""
    return mixed(mixed(keys) + np.uint64(kind)) + mixed(~keys)


def _joined(parts: list[Keys]) -> Keys:
    return np.concatenate([keys for keys, _ in parts]), np.concatenate([owners for _, owners in parts])
