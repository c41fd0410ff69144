"""Hashes by which the near-copies of some texts are found in another corpus, without the texts themselves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from san_search.text.data.groups import renumbered
from san_search.text.data.phrases import (
    Phrases,
    are_tagged,
    cores_of,
    first_of_each_wording,
    min_hashes,
    phrases_of,
    stock_limit,
    trimmed,
    word_batches,
    word_weights,
    wording_hashes,
)
from san_search.text.data.wording import mix_bits, prefix_sums

#: Hashes, and the position of each one's text.
Keys = tuple[np.ndarray, np.ndarray]

_WORDING, _TRIMMED, _CORE, _START, _CUT_START, _BAND = range(6)
#: A text that was cut off is identified by this many first words.
_START_WORDS = 8
#: No texts are compared after a band matches, so bands are long, and only texts with this many phrases have them.
_BANDS, _BAND_HASHES, _MIN_PHRASES = 10, 6, 14


@dataclass(frozen=True)
class NearCopyKeys:
    """The keys of each wording. A text is a near-copy of another if it looks up a key that the other stores."""

    #: The number of each text's wording.
    wording: np.ndarray
    #: The keys that a model stores.
    left: Keys
    #: The keys that are looked up among another corpus's stored ones.
    sought: Keys
    #: The keys that count only if the texts differ by a tag, with the word in which they differ.
    tagged: tuple[np.ndarray, np.ndarray, np.ndarray]

    def find(self, left: np.ndarray) -> np.ndarray:
        """Mark the texts that are near-copies of the texts that stored these keys."""
        (sought, seekers), (keys, owners, ends) = self.sought, self.tagged
        found = np.r_[seekers[np.isin(sought, left)], owners[are_tagged(ends, np.isin(keys, left))]]
        return np.isin(self.wording, found)


def near_copy_keys(texts: pa.Array | pa.ChunkedArray) -> NearCopyKeys:
    batches = word_batches(texts)
    wording = renumbered(np.concatenate([wording_hashes(words) for words in batches]))
    batches, firsts = first_of_each_wording(batches, wording)
    left, sought, tagged, offset = list[Keys](), list[Keys](), [], 0
    for phrases in phrases_of(batches, stock_limit(len(firsts))):
        for (keys, owners), stored_as, sought_as in _keys(phrases):
            left += [(_rehashed(keys, kind), offset + owners) for kind in stored_as]
            sought += [(_rehashed(keys, kind), offset + owners) for kind in sought_as]
        keys, owners, ends = trimmed(phrases.words)
        left.append((_rehashed(keys, _TRIMMED), offset + owners))
        tagged.append((_rehashed(keys, _WORDING), offset + owners, ends))
        # Where the other corpus has the tags, it is unknown which they are, so they all count as one.
        whole = _rehashed(wording_hashes(phrases.words), _TRIMMED)
        tagged.append((whole, offset + np.arange(len(whole)), np.full(len(whole), -1)))
        offset += len(whole)
    keys, owners, ends = map(np.concatenate, zip(*tagged, strict=True))
    return NearCopyKeys(wording, _joined(left), _joined(sought), (keys, owners, ends))


def _keys(phrases: Phrases) -> Iterator[tuple[Keys, list[int], list[int]]]:
    """Yield keys, with the kinds under which they are stored and the kinds under which they are looked up."""
    words = phrases.words
    owners = np.flatnonzero(words.lengths)
    yield (wording_hashes(words)[owners], owners), [_WORDING], [_WORDING]

    # Any phrase may recur in the other corpus, and a stock phrase of one corpus need not be one in the other.
    phrases = replace(phrases, recurs=np.ones_like(phrases.recurs))
    yield (np.diff(prefix_sums(phrases.hashes)[prefix_sums(words.lengths)])[owners], owners), [_CORE], []
    yield _joined(list(cores_of(phrases))), [_CORE], [_CORE]
    yield _joined(list(cores_of(replace(phrases, weights=word_weights(words))))), [], [_CORE]

    starts, is_long = wording_hashes(words, stop=_START_WORDS), words.lengths > _START_WORDS
    yield (starts[is_long], np.flatnonzero(is_long)), [_START], [_CUT_START]
    yield (starts[is_long & words.is_cut], np.flatnonzero(is_long & words.is_cut)), [_CUT_START], [_START]
    yield _bands(phrases), [_BAND], [_BAND]


def _bands(phrases: Phrases) -> Keys:
    """Return the MinHash bands of the phrases that are not stock phrases."""
    owners, count = phrases.words.owners, len(phrases.words.lengths)
    is_long = np.bincount(owners, phrases.weights, count) >= _MIN_PHRASES
    least = min_hashes(phrases, is_long[owners] & (phrases.weights > 0), _BANDS * _BAND_HASHES)
    bands = np.zeros((_BANDS, len(least)), np.uint64)
    for seed, hashes in enumerate(least.T):
        bands[seed % _BANDS] = mix_bits(bands[seed % _BANDS] + hashes)
    return bands.ravel(), np.tile(np.flatnonzero(is_long), _BANDS)


def _rehashed(keys: np.ndarray, kind: int) -> np.ndarray:
    """Hash the keys again. They are sums, so the difference of two would reveal the hash of a word or clause."""
    return mix_bits(mix_bits(keys) + np.uint64(kind)) + mix_bits(~keys)


def _joined(parts: list[Keys]) -> Keys:
    return np.concatenate([keys for keys, _ in parts]), np.concatenate([owners for _, owners in parts])
