"""Detection of the sheets of a workbook that hold the data, by their content."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.cells import as_text, excerpt, fold
from san_search.text.data.readers.columns import has_texts, repeated_values
from san_search.text.data.readers.grid import SAMPLE_ROWS, open_grid
from san_search.text.data.readers.names import splits_of
from san_search.text.data.readers.options import ReadOptions, is_file
from san_search.text.data.readers.sheet import Row

#: A sheet of at most this many rows, beside one that is `_SIDE_RATIO` times as long, holds remarks or examples.
_SIDE_ROWS = 30
_SIDE_RATIO = 5


@dataclass(frozen=True)
class _Worksheet:
    title: str
    rows: int
    headings: list[str]
    has_texts: bool
    #: The normalised values of its columns that could hold labels.
    labels: set[str]
    #: The normalised values of each column in which none repeats.
    keys: list[set[str]]

    @classmethod
    def of(cls, title: str, rows: list[Row], options: ReadOptions) -> "_Worksheet":
        columns = min(max(len(row) for _, row in rows), limits.MAX_COLUMNS)
        head = [(number, (row + [None] * columns)[:columns]) for number, row in rows[:SAMPLE_ROWS]]
        sheet = open_grid(title, head, options, [], "row", columns)
        values = [list(filter(None, (fold(as_text(cell)) for cell in cells))) for cells in sheet.sample.columns]
        keys = [set(column) for column in values if len(set(column)) == len(column)]
        headings = [fold(heading) for heading in sheet.headings if heading]
        has_words = any(sum(map(str.isalpha, column)) > _SIDE_ROWS for column in map(set, values))
        texts = has_words or has_texts(sheet)
        return cls(title, len(rows) - bool(headings), headings, texts, repeated_values(sheet), keys)

    def explains(self, other: "_Worksheet") -> bool:
        """Return whether this is a legend, with a row for each of the other sheet's columns or labels."""
        if self.is_like(other) or (self.labels and self.rows > _SIDE_ROWS):
            return False
        words = [word for word in (*other.headings, *other.labels) if not word.isdecimal()]
        return any(2 * len(keys.intersection(words)) > len(keys) > 1 for keys in self.keys)

    def is_like(self, other: "_Worksheet") -> bool:
        """Return whether this could hold more of the other sheet's rows, perhaps without their labels."""
        return self is other or (bool(self.headings) and set(self.headings) <= set(other.headings))

    def is_aside(self, longest: "_Worksheet") -> bool:
        """Return whether this holds only remarks or examples, compared with the longest sheet of texts."""
        if self.is_like(longest):
            return False
        if bool(self.labels) != bool(longest.labels):
            return not self.labels
        if longest.headings and not self.headings:
            return self.rows <= _SIDE_ROWS
        return self.rows <= min(_SIDE_ROWS, longest.rows / _SIDE_RATIO)


def choose_worksheets(path: Path, filled: dict[str, list[Row]], hidden: set[str], options: ReadOptions) -> list[str]:
    """Return the titles of the sheets to read. Several are read only as splits, or where a flag says what they are."""
    if len(filled) == 1:
        return list(filled)
    every = [_Worksheet.of(title, rows, options) for title, rows in filled.items()]
    named = set(map(fold, options.names))
    kept = _best(every, lambda it: len(named.intersection(it.headings)))
    kept = _best(kept, lambda it: not any(map(it.explains, every)))
    kept = _best(kept, lambda it: it.has_texts)
    kept = _best(kept, lambda it: it.title not in hidden)
    longest = max(kept, key=lambda it: it.rows)
    kept = _best(kept, lambda it: not it.is_aside(longest))
    if is_file(options.label) or is_file(options.domain):
        return [it.title for it in kept]
    splits = splits_of({it.title for it in every if it.title not in hidden})
    if all(it.title in splits for it in kept):
        return [it.title for it in every if it.title in splits]
    if len(kept) > 1:
        raise InputError(
            f"{path}: cannot tell which sheet holds the data. Hide the others, or give --text a heading that only one "
            "has; to read them all as domains, give --domain file. The sheets are:"
            + "".join(f"\n  {it.title}: {it.rows:,} rows, {excerpt(it.headings[:5]) or 'no headings'}" for it in kept)
        )
    return [kept[0].title]


def _best(sheets: list[_Worksheet], score: Callable[[_Worksheet], int]) -> list[_Worksheet]:
    most = max(map(score, sheets))
    return [sheet for sheet in sheets if score(sheet) == most]
