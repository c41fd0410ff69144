"""A corpus: every row of the user's data in one Arrow table."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Label = str | int | float | bool

SPLITS = ("train", "dev", "test")
#: The code, in the `label` and `split` arrays, of a row that has none.
NONE = -1


@dataclass(frozen=True)
class Corpus:
    """Rows, and the names that their codes stand for.

    The table's columns are `domain` (int32, a position in `domains`), `label` (int32, a position in `labels`; null on
    unlabeled rows), `split` (int8, a position in SPLITS; null where the data gives none) and the content: either
    `text` (large_string, never null) or `feature_ids` and `counts` (large lists of int32, ascending, and float32).
    With `--group` there is `group` (int32; null where a row has none).
    Amazon also has `sealed_label`: the true labels of its unlabeled rows, which only final scores may read.
    """

    name: str
    table: pa.Table
    domains: tuple[str, ...]
    labels: tuple[Label, ...]
    #: What the reader assumed or set aside, such as a title above the header, in words for the user.
    notes: tuple[str, ...] = ()
    #: The heading of the column that the texts came from, or else its position if one was given. A model keeps it.
    text_column: str | int | None = None

    @property
    def is_text(self) -> bool:
        return "text" in self.table.column_names

    @property
    def has_groups(self) -> bool:
        return "group" in self.table.column_names

    @property
    def is_empty(self) -> np.ndarray:
        """For each row, whether its text is empty. Such a row is never scored."""
        if not self.is_text:
            return np.zeros(len(self.table), bool)
        return pc.binary_length(self.table["text"]).to_numpy() == 0

    @property
    def content(self) -> pa.Table:
        """The columns that a model reads."""
        return self.table.select(["text"] if self.is_text else ["feature_ids", "counts"])

    def codes(self, column: str) -> np.ndarray:
        """The `domain`, `label`, `split` or `group` of every row, with NONE for null."""
        return self.table[column].fill_null(NONE).to_numpy().astype(np.int64)

    @property
    def truth(self) -> np.ndarray:
        """Every label that a final score may be taken against."""
        labels = self.codes("label")
        return np.maximum(labels, self.codes("sealed_label")) if "sealed_label" in self.table.column_names else labels

    @cached_property
    def copy_groups(self) -> np.ndarray:
        """A number per row, shared by its copies. These may differ in case, spacing, Unicode form and quotes."""
        first_seen: dict[bytes, int] = {}
        digests = (hashlib.blake2b(content, digest_size=16).digest() for content in self._contents(fold=True))
        return np.fromiter((first_seen.setdefault(digest, len(first_seen)) for digest in digests), np.int64)

    @cached_property
    def fold_groups(self) -> np.ndarray:
        """A number per row, shared by the rows that must stay in one fold: copies, groups, and chains of both."""
        if not self.has_groups:
            return self.copy_groups
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        # A graph of texts and groups, with an edge for each row. An empty text joins no groups.
        count, groups = len(self.table), self.codes("group")
        texts = np.where(self.is_empty, count + np.arange(count), self.copy_groups)
        edges = texts[groups != NONE], 2 * count + groups[groups != NONE]
        graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(3 * count, 3 * count))
        return np.unique(connected_components(graph, directed=False)[1][texts], return_inverse=True)[1]

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the rows, whatever file or format they came from."""
        digest = hashlib.sha256(repr((self.domains, [str(label) for label in self.labels])).encode())
        for column in ("domain", "label", "split", *(["group"] if self.has_groups else [])):
            digest.update(self.codes(column).tobytes())
        for content in self._contents(fold=False):
            digest.update(len(content).to_bytes(8, "little") + content)
        return digest.hexdigest()

    def _contents(self, fold: bool) -> Iterator[bytes]:
        for batch in self.content.to_batches(10_000):
            if self.is_text:
                for text in batch["text"].to_pylist():
                    yield (_folded(text) if fold else text).encode()
            else:
                for ids, counts in zip(batch["feature_ids"], batch["counts"], strict=True):
                    yield ids.values.to_numpy().tobytes() + counts.values.to_numpy().tobytes()


def _folded(text: str) -> str:
    if not text.isascii():
        text = re.sub("[“”]", '"', re.sub("[‘’]", "'", unicodedata.normalize("NFKC", text)))
    return "".join(text.casefold().split())
