"""What a classifier reads: one text to a row, or several.

A row's texts are held as one string, so whatever only stores, hashes or counts rows need not know how many there are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.text.data.tokens import tokenize

#: It stands between a row's texts. Unicode reserves this code point for a program's own use.
SEPARATOR = "\ufdd0"
#: How many texts `comparisons` returns.
COMPARISONS = 3
#: The share of one text's words that the other has is told in this many steps.
_OVERLAP_STEPS = 10

Texts: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class TextColumns:
    #: For each column its heading, or else its position if one was given.
    names: tuple[str | int | None, ...] = (None,)
    #: The heading that `--domain` named, if it did.
    domain: str | None = None
    #: The `--label-separator` that the labels were read with, if one was given.
    label_separator: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_pair(self) -> bool:
        return len(self) == 2

    @property
    def are_named(self) -> bool:
        return all(isinstance(name, str) and not name.isdecimal() for name in self.names)

    def advice(self) -> str:
        """Return what to tell a user who gives a model another number of texts."""
        if len(self) == 1:
            return "the model reads one text; name its column with --text"
        return f"the model reads {len(self)} texts ({', '.join(self.headings)}); give --text for each, in that order"

    @property
    def flag(self) -> Any:
        """Return the value of `text=` that names these columns. A model stores it."""
        return self.names if len(self) > 1 else self.names[0]

    @staticmethod
    def of_flag(flag: Any, domain: str | None = None, label_separator: str | None = None) -> "TextColumns":
        return TextColumns(tuple(flag) if isinstance(flag, list | tuple) else (flag,), domain, label_separator)

    @property
    def headings(self) -> list[str]:
        """Return the names under which a table gives the texts to a model."""
        if len(self) == 1:
            return ["text"]
        return [str(name) if self.are_named else f"text_{at}" for at, name in enumerate(self.names, 1)]

    def split(self, texts: Texts) -> list[Texts]:
        """Return each column of texts that `joined` has made."""
        if len(self) == 1:
            return [texts]
        parts = pc.split_pattern(pc.if_else(pc.equal(texts, ""), SEPARATOR * (len(self) - 1), texts), SEPARATOR)
        return [pc.list_element(parts, at) for at in range(len(self))]


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Return each row's texts as one string, which is empty if they all are."""
    if len(columns) == 1:
        return columns[0]
    clean = (pc.replace_substring(column, SEPARATOR, " ") for column in columns)
    whole = pc.binary_join_element_wise(*clean, pa.scalar(SEPARATOR, pa.large_string()))
    return pc.if_else(pc.equal(whole, SEPARATOR * (len(columns) - 1)), "", whole)


def readable(text: str) -> str:
    return text.replace(SEPARATOR, " ¶ ")


def comparisons(first: Texts, second: Texts) -> list[pa.Array]:
    """Return texts that compare the two of a pair: the words that only each has, and words for how much they share.

    Saved models depend on these rules, so a change needs a new model format.
    """
    found: list[list[str]] = [[] for _ in range(COMPARISONS)]
    for pair in zip(_words(first), _words(second), strict=True):
        overlap = []
        for side, (own, other) in enumerate((pair, pair[::-1])):
            found[side].append(" ".join(only := sorted(own - other)))
            steps = _OVERLAP_STEPS * (len(own) - len(only)) // max(len(own), 1)
            # Similar shares have most of these words in common.
            overlap += [f"{'ab'[side]}{'under' if steps <= it else 'over'}{it}" for it in range(_OVERLAP_STEPS)]
        found[2].append(" ".join(overlap))
    return [pa.array(texts, pa.large_string()) for texts in found]


def _words(texts: Texts) -> Iterator[set[str]]:
    for start in range(0, len(texts), 2_000):
        some = pa.array(texts[start : start + 2_000].to_pylist(), pa.large_string())
        tokens, owners = tokenize(some)
        offsets = np.searchsorted(owners, np.arange(len(some) + 1))
        yield from map(set, pa.LargeListArray.from_arrays(offsets, tokens).to_pylist())
