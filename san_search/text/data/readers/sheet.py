"""`Sheet`, the common form in which the readers of all formats return a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.cells import UnsavedFormula, as_text, excerpt
from san_search.text.data.text_columns import joined

BATCH_ROWS = 2_000
#: The domain of rows that have none. It is not the file's name, so that renaming a file changes no checksum.
ONLY_DOMAIN = "all"

#: A row's line or row number in its file, and its cells.
Row = tuple[int, list[Any]]


@dataclass(frozen=True)
class Batch:
    numbers: Sequence[int]
    #: Arrow arrays where the source is Arrow, and otherwise sequences of Python values.
    columns: Sequence[Any]

    def cells(self, column: int) -> Sequence[Any]:
        cells = self.columns[column]
        return cells.to_pylist() if isinstance(cells, pa.Array) else cells


@dataclass
class Sheet:
    """A table's headings, and batches of its rows that can be read once. `notes` grows while they are read."""

    name: str
    #: The headings as they are written. A column without one has the empty string.
    headings: list[str]
    types: list[pa.DataType]
    batches: Iterator[Batch]
    notes: list[str] = field(default_factory=list)
    #: What a row's number counts, for messages: line, row, item or file.
    unit: str = "line"
    #: A function from a row's number to its split, if the file's name gives the split.
    split_of: Callable[[int], str] | None = None
    #: The domain of the rows, unless a column gives it.
    domain: str = ONLY_DOMAIN
    #: Whether a row whose cells are all empty stays in `batches`. It is set before any of them is read.
    keeps_empty_rows: bool = False

    @cached_property
    def sample(self) -> Batch:
        """Return the first batch, without removing it from `batches`."""
        first = list(islice(self.batches, 1))
        self.batches = chain(first, self.batches)
        return first[0] if first else Batch([], [[] for _ in self.headings])

    def set_split(self, split: str) -> None:
        self.split_of = lambda _: split

    def add_column(self, heading: str, cells_of: Callable[[Batch], Sequence[Any]]) -> None:
        self.batches = (Batch(batch.numbers, [*batch.columns, cells_of(batch)]) for batch in self.batches)
        self.headings, self.types = [*self.headings, heading], [*self.types, pa.string()]
        vars(self).pop("sample", None)

    def fill_column(self, heading: str, cell: str) -> None:
        """Add a column that holds the same value in every row."""
        self.add_column(heading, lambda batch: [cell] * len(batch.numbers))

    def where(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def note_rows(self, numbers: Sequence[int], remark: str) -> None:
        """Add one note about all of these rows, if there are any."""
        if numbers:
            others = f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
            self.notes.append(f"{self.where(numbers[0])}{others}: {remark}")

    def check_saved(self, number: int, cell: Any) -> None:
        if isinstance(cell, UnsavedFormula):
            raise InputError(
                f"{self.where(number)}: the formula {excerpt([cell])} has no saved value; open the file in a "
                "spreadsheet program and save it"
            )

    def texts(self, batch: Batch, columns: Sequence[int]) -> pa.Array:
        """Check some columns of a batch, and return them as the `text` column of a corpus."""
        return joined([self._texts(batch, column) for column in columns])

    def _texts(self, batch: Batch, column: int) -> pa.Array:
        texts = []
        for number, cell in zip(batch.numbers, batch.cells(column), strict=True):
            if isinstance(cell, list | dict):
                raise InputError(
                    f"{self.where(number)}: the text is a list or an object; make it one string, "
                    "or name a field inside it, as in --text data.text"
                )
            self.check_saved(number, cell)
            texts.append(text := as_text(cell))
            if len(text) > limits.MAX_TEXT_CHARACTERS:
                raise InputError(
                    f"{self.where(number)}: the text has {len(text):,} characters, and the limit is "
                    f"{limits.MAX_TEXT_CHARACTERS:,}; shorten it"
                )
        return pa.array(texts, pa.large_string())


def batched(rows: Iterable[Row]) -> Iterator[Batch]:
    """Yield batches of the rows, which must all have the same width."""
    rows = iter(rows)
    while some := list(islice(rows, BATCH_ROWS)):
        numbers, cells = zip(*some, strict=True)
        yield Batch(numbers, list(zip(*cells, strict=True)))


def kind_of(cell: Any) -> type:
    """Return a cell's Python type. An integer that is too large for Arrow counts as a string."""
    return str if isinstance(cell, int) and abs(cell) >= 2**63 else type(cell)


def column_type(kinds: set[type]) -> pa.DataType:
    """Return the Arrow type that holds cells of these Python types, which is string if no other does."""
    kinds = kinds - {type(None)}
    if kinds == {int, float}:
        return pa.float64()
    plain = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), datetime: pa.timestamp("us")}
    return plain.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string()
