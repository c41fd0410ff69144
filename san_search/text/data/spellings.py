"""Detection of truncated and mistyped copies. A text is compared only with its neighbours in alphabetical order."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.text.data.groups import Links
from san_search.text.data.wording import SPELLING_LENGTH, Words

#: A text needs this many characters to be found with a typing error, and this many to be found when it is cut off.
_MIN_MISTYPED, _MIN_CUT = 10, 16
#: Each of two copies may have a typing error of its own.
_MAX_ERRORS = 2
#: A text is compared with this many of the following ones, in the order of their starts and in that of their ends.
_NEIGHBOURS = 3
#: A word may be a misspelling if it occurs at most this often, or if the right word is this many times as common.
_RARE, _RARER = 2, 5
#: Two copies may each lack a character of one word, if this many characters remain.
_MIN_TWICE_MISSPELLING_LENGTH = 6
_OPPOSITES = ({b"can", b"cant"}, {b"won", b"wont"}, {b"now", b"not"})


def spelling_links(batches: list[Words]) -> Iterator[Links]:
    """Yield the links of the texts that were cut off, and then those of the mistyped ones."""
    spellings = pa.concat_arrays([words.spellings.cast(pa.large_binary()) for words in batches])
    sizes = pc.binary_length(spellings).to_numpy()
    order = pc.sort_indices(spellings).to_numpy().astype(np.int64)
    one, other = order[:-1], order[1:]
    is_cut = np.concatenate([words.is_cut for words in batches])
    # What is left is over a third of the whole text, or of the start that `spellings` holds.
    possible = is_cut[one] & (sizes[one] >= _MIN_CUT) & (3 * sizes[one] > sizes[other])
    one, other = one[possible], other[possible]
    found = np.array([whole.startswith(start[:-1]) for start, whole in _pairs(spellings, one, other)], bool)
    yield one[found], other[found]

    # Longer texts are found by their phrases.
    short = order[(sizes[order] > _MIN_MISTYPED) & (sizes[order] < SPELLING_LENGTH)]
    yield _mistyped(spellings, sizes, short)


def _mistyped(spellings: pa.Array, sizes: np.ndarray, short: np.ndarray) -> Links:
    """Link the texts that differ by typing errors. `short` holds the positions to compare, alphabetically."""
    texts, counts = spellings.take(short), Counter[bytes]()
    for start in range(0, len(texts), 50_000):
        counted = pc.value_counts(pc.split_pattern(texts[start : start + 50_000], " ").flatten())
        counts.update(dict(zip(counted.field(0).to_pylist(), counted.field(1).to_pylist(), strict=True)))
    orders, steps = (short, short[pc.sort_indices(pc.binary_reverse(texts)).to_numpy()]), range(1, _NEIGHBOURS + 1)
    one = np.concatenate([order[:-step] for order in orders for step in steps])
    other = np.concatenate([order[step:] for order in orders for step in steps])
    possible = np.abs(sizes[one] - sizes[other]) <= _MAX_ERRORS + 1
    one, other = one[possible], other[possible]
    pairs = _pairs(spellings, one, other)
    found = np.array([_are_mistyped(first.split(), second.split(), counts) for first, second in pairs], bool)
    return one[found], other[found]


def _pairs(spellings: pa.Array, one: np.ndarray, other: np.ndarray) -> Iterator[tuple[bytes, bytes]]:
    for start in range(0, len(one), 50_000):
        first, second = (spellings.take(it[start : start + 50_000]).to_pylist() for it in (one, other))
        yield from zip(first, second, strict=True)


def _are_mistyped(one: list[bytes], other: list[bytes], counts: Counter[bytes], errors: int = _MAX_ERRORS) -> bool:
    """Return whether two lists of words differ only by so many typing errors."""
    if one == other:
        return True
    if not errors or len(set(one).symmetric_difference(other)) > 3 * errors:
        return False
    same = _shared_start(one, other)
    for first, second in ((one[same:], other[same:]), (other[same:], one[same:])):
        taken = [(1, 0)] if first[:1] in ([b"a"], [b"i"]) else []
        if len(first) > 1 and second and _lacks_space(first[0], first[1], second[0]):
            taken.append((2, 1))
        if first and second and first[0] < second[0] and _is_misspelt(first[0], second[0], counts):
            taken.append((1, 1))
        if any(_are_mistyped(first[here:], second[there:], counts, errors - 1) for here, there in taken):
            return True
        if errors > 1 and first and second and _each_lacks_one(first, second, counts):
            return True
    return False


def _each_lacks_one(one: list[bytes], other: list[bytes], counts: Counter[bytes]) -> bool:
    """Return whether the lists start with two misspellings of the same words, and are otherwise the same."""
    if counts[other[0]] > _RARE or len(other[0]) < _MIN_TWICE_MISSPELLING_LENGTH or not other[0].isalpha():
        return False
    if one[1:] == other[1:]:
        return counts[one[0]] <= _RARE and not _shortened(one[0]).isdisjoint(_shortened(other[0]))
    return one[2:] == other[1:] and b"".join(one[:2]) in _shortened(other[0])


def _shortened(word: bytes) -> set[bytes]:
    return {word[:at] + word[at + 1 :] for at in range(len(word))}


def _lacks_space(first: bytes, second: bytes, joined: bytes) -> bool:
    return len(joined) - len(first) - len(second) in (0, 1) and joined.startswith(first) and joined.endswith(second)


def _is_misspelt(one: bytes, other: bytes, counts: Counter[bytes]) -> bool:
    """Return whether one letter is missing, wrong or swapped with the next, and that gives no usual word."""
    short, long = sorted((one, other), key=len)
    at = _shared_start(short, long)
    if len(long) < 2 or short[at : at + 1].isdigit() or long[at : at + 1].isdigit() or {one, other} in _OPPOSITES:
        return False
    is_missing = short[at:] == long[at + 1 :]
    is_wrong = len(short) == len(long) and short[at + 1 :] == long[at + 1 :]
    is_swapped = short[at:] == long[at : at + 2][::-1] + long[at + 2 :]
    if not (is_missing or is_wrong or is_swapped):
        return False
    rarer, commoner = sorted((counts[one], counts[other]))
    # Most words of two or three letters are usual words without one of them, too.
    return rarer <= max(_RARE, commoner / _RARER) or (is_missing and len(short) <= 2)


def _shared_start(one: bytes | list[bytes], other: bytes | list[bytes]) -> int:
    shortest = min(len(one), len(other))
    return next((at for at in range(shortest) if one[at] != other[at]), shortest)
