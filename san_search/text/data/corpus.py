"""A corpus: every row of the user's data in one Arrow table."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.text.data.groups import is_first, links_by_key, merged, renumbered, sizes_of
from san_search.text.data.places import Places
from san_search.text.data.target import Label, Target
from san_search.text.data.text_columns import TextColumns

SPLITS = ("train", "dev", "test")
#: The code, in the `label` and `split` arrays, of a row that has none.
NONE = -1
#: Near-copies are a template, and are not joined, if they are over this share of all the different texts, of the
#: labelled ones, or of those of one class.
_TEMPLATE_SHARE, _TEMPLATE_SHARE_OF_CLASS = 0.1, 0.5
#: A set of at most this many different texts is never a template.
_FEW_TEXTS = 3
#: Shared texts do not chain groups into a set with over this share of the labelled rows, unless it is this small.
CHAIN_SHARE, _FEW_ROWS = 0.2, 4


@dataclass(frozen=True)
class Corpus:
    """Rows, and the names that their codes stand for.

    The table's columns are `domain` (int32, a position in `domains`), `label` (int32, a code of `target`; null on
    unlabeled rows), `split` (int8, a position in SPLITS; null where the data gives none) and the content: either
    `text` (large_string, never null) or `feature_ids` and `counts` (large lists of int32, ascending, and float32).
    Where a column such as the author groups the rows, there is `group` (int32; null where a row has none).
    Amazon also has `sealed_label`: the true labels of its unlabeled rows, which only final scores may read.
    """

    name: str
    table: pa.Table
    domains: tuple[str, ...]
    target: Target
    #: What the reader assumed or skipped, such as a title above the header, in words for the user.
    notes: tuple[str, ...] = ()
    #: The columns that `text` was joined from. A model keeps them.
    columns: TextColumns = field(default_factory=TextColumns)
    #: The heading of the column that the labels came from, if it had one.
    label_heading: str = ""
    #: Whether the groups come from columns that were found by their headings, and not from `--group`.
    groups_guessed: bool = False
    #: Whether near-copies stay in one fold. It is false under `near_copies=apart`.
    joins_near_copies: bool = True
    #: A built-in corpus has none.
    places: Places | None = field(default=None, compare=False, repr=False)

    def described(self, **names: Any) -> "Corpus":
        """Return the same rows with another name, other notes or other names of `columns`, and keep what is cached."""
        other = replace(self, **names)
        vars(other).update(vars(self) | names)
        return other

    @cached_property
    def with_exact_copies_only(self) -> "Corpus":
        """Return a view of the corpus in which near-copies count as different texts."""
        other = replace(self, joins_near_copies=False)
        vars(other)["copy_groups"] = self.copy_groups
        return other

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.target.labels

    @property
    def is_text(self) -> bool:
        return "text" in self.table.column_names

    @property
    def has_groups(self) -> bool:
        return "group" in self.table.column_names

    @property
    def is_empty(self) -> np.ndarray:
        """Mark the rows whose text is empty. Such rows are never scored."""
        if not self.is_text:
            return np.zeros(len(self.table), bool)
        return pc.binary_length(self.table["text"]).to_numpy() == 0

    @property
    def content(self) -> pa.Table:
        """Return the columns that a model reads."""
        return self.table.select(["text"] if self.is_text else ["feature_ids", "counts"])

    def place_of(self, row: int) -> str:
        """Say where a user finds a row."""
        return self.places.of(row) if self.places else f"{self.name}, row {row + 1}"

    def codes(self, column: str) -> np.ndarray:
        """Return the `domain`, `label`, `split` or `group` of every row, with NONE for null."""
        return self.table[column].fill_null(NONE).to_numpy().astype(np.int64)

    @property
    def truth(self) -> np.ndarray:
        """Return every row's label, sealed ones included. Only final scores may use it."""
        labels = self.codes("label")
        return np.maximum(labels, self.codes("sealed_label")) if "sealed_label" in self.table.column_names else labels

    @cached_property
    def copy_hashes(self) -> np.ndarray:
        """Return a hash for each row, which its copies in any corpus share.

        Copies may differ in letter case, spacing, Unicode form and the style of quotes.
        """
        digests = (hashlib.blake2b(content, digest_size=16).digest()[:8] for content in self._contents(fold=True))
        return np.frombuffer(b"".join(digests), "<u8")

    @cached_property
    def copy_groups(self) -> np.ndarray:
        """Return a number for each row, which its copies share."""
        return renumbered(self.copy_hashes)

    @cached_property
    def near_copy_groups(self) -> np.ndarray:
        """Return a number for each row, which its copies and near-copies share. Counts have no near-copies.

        Rows of several texts are near-copies only if each of their texts is.
        """
        if not (self.is_text and self.joins_near_copies):
            return self.copy_groups
        if len(self.columns) > 1:
            each = np.stack([column.near_copy_groups for column in self.by_column], axis=1)
            return renumbered(np.unique(each, axis=0, return_inverse=True)[1])
        from san_search.text.data.near_copies import near_copy_sets

        firsts = np.unique(self.copy_groups, return_index=True)[1]
        labels = np.full(len(firsts), NONE)
        np.maximum.at(labels, self.copy_groups, self.target.strata(self.codes("label")))
        texts = self.table["text"] if len(firsts) == len(self.table) else self.table["text"].take(firsts)
        return near_copy_sets(texts, lambda sets: _are_templates(sets, labels))[self.copy_groups]

    @cached_property
    def by_column(self) -> list["Corpus"]:
        """Return a corpus for each text column, with that column alone as its text."""
        tables = (
            self.table.drop_columns("text").append_column("text", it) for it in self.columns.split(self.table["text"])
        )
        return [replace(self, table=table, columns=TextColumns()) for table in tables]

    @cached_property
    def fold_groups(self) -> np.ndarray:
        """Return a number for each row, shared by rows that stay in one fold: near-copies, groups, and chains."""
        if not self.has_groups:
            return self.near_copy_groups
        # An empty text joins no groups.
        count, groups = len(self.table), self.codes("group")
        texts = np.where(self.is_empty, count + np.arange(count), self.near_copy_groups)
        rows = np.flatnonzero(groups != NONE)
        sets = merged(texts, links_by_key(groups[rows], rows))
        labelled = self.codes("label") != NONE
        too_large = sizes_of(sets, labelled)[rows] > max(_FEW_ROWS, CHAIN_SHARE * labelled.sum())
        if self.joins_near_copies and too_large.any():
            # In such a set, a text that several groups share stays only with the group of its first row.
            rows = rows[is_first(texts[rows]) | ~too_large]
            sets = merged(texts, links_by_key(groups[rows], rows))
        # The order of the numbers decides the folds. It is that of the texts, with the empty ones last.
        order = np.argsort(texts, kind="stable")
        sets[order] = renumbered(sets[order])
        return sets

    @cached_property
    def checksum(self) -> str:
        """Return the SHA-256 of the rows, which does not depend on the file or format that they came from."""
        digest = hashlib.sha256(repr((self.domains, [str(label) for label in self.labels])).encode())
        if self.target.several:
            digest.update(self.target.table.indptr.tobytes() + self.target.table.indices.tobytes())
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


def _are_templates(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Mark the texts whose set is so large that a model could not do without it, or a fold could not hold it."""
    labelled, found = labels != NONE, np.zeros(len(sets), bool)
    for counted in (np.ones(len(sets), bool), labelled):
        found |= sizes_of(sets, counted) > max(_FEW_TEXTS, _TEMPLATE_SHARE * counted.sum())
    sets_and_classes = renumbered(labels * (sets.max() + 1) + sets)
    most = np.maximum(_FEW_TEXTS, _TEMPLATE_SHARE_OF_CLASS * sizes_of(labels - NONE, labelled))
    return found | np.isin(sets, sets[sizes_of(sets_and_classes, labelled) > most])


def _folded(text: str) -> str:
    if not text.isascii():
        text = re.sub("[“”]", '"', re.sub("[‘’]", "'", unicodedata.normalize("NFKC", text)))
    return "".join(text.casefold().split())
