"""The reader of rows of cells as people lay them out, perhaps with a title, a header and empty rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import dropwhile, islice, tee
from typing import Any

import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.cells import LOOK_MISSING, as_text, excerpt, fold, identity, is_blank
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Row, Sheet, batched

#: The header is looked for among this many non-empty rows, and compared with the first SAMPLE_ROWS.
HEADER_ROWS = 30
SAMPLE_ROWS = 500
_HEADING_CHARACTERS = 30
_EXCEL_ERROR = re.compile(r"#\S+[!?]$")
_USUAL_HEADINGS = re.compile(r"(body|comment|content|description|feedback|message|review|sentence|tweet)s?")


def open_grid(
    name: str, rows: Iterable[Row], options: ReadOptions, notes: list[str], unit: str = "line", min_width: int = 1
) -> Sheet:
    """Find the header, and return a sheet of the rows below it. All columns are typed as text."""
    ahead, rows = tee(rows)
    head = list(islice((row for row in ahead if width(row[1])), SAMPLE_ROWS))
    if not head:
        raise InputError(f"{name} is empty")
    cells = [row for _, row in head]
    header = None if options.header is False else named_header(cells, options)
    if header is None and options.header:
        header = _first_full(cells) or 0
    elif header is None and options.header is None and (header := _unnamed_header(cells, options)) is not None:
        notes.append(f"{name}: took {unit} {head[header][0]} as the header; if it is data, give --no-header")
    if header is None:
        top = start = _titles(head)
        headings, room = [""] * _usual_width(cells[start:]), 0
        if options.header is None:
            notes.append(f"{name}: found no header, so {unit} {head[start][0]} is data; if not, give --header")
    else:
        top, start = header, header + 1
        room = len(cells[header])
        headings = [
            as_text(cell) for cell in cells[header][: max(width(row) for row in cells[header:] if len(row) <= room)]
        ]
    headings += [""] * (min_width - len(headings))
    limits.check_columns(name, len(headings))
    notes.extend(f"{name}, {unit} {number}: set aside as a title: {excerpt(row)}" for number, row in head[:top])
    sheet = Sheet(name, headings, [pa.string()] * len(headings), iter(()), notes, unit)
    above = head[start - 1][0] if start else 0
    body = _with_cells(sheet, dropwhile(lambda row: row[0] <= above, rows), len(headings))
    sheet.batches = batched(_rectangular(sheet, body, headings, room))
    return sheet


def width(row: Sequence[Any]) -> int:
    """Return the number of cells up to the last non-empty one."""
    return next((count for count in range(len(row), 0, -1) if not is_blank(row[count - 1])), 0)


def known_headings(row: Sequence[Any], options: ReadOptions) -> int:
    return len(options.headings.intersection(fold(cell) for cell in row if isinstance(cell, str)))


def named_header(rows: Sequence[Sequence[Any]], options: ReadOptions) -> int | None:
    """Return the first row with the most known headings. A single one below an equally full row is just data."""
    counts = [known_headings(row, options) for row in rows[:HEADER_ROWS]]
    if not any(counts):
        return None
    at = counts.index(max(counts))
    return at if counts[at] > 1 or all(_filled(row) < _filled(rows[at]) for row in rows[:at]) else None


def _first_full(rows: list[list[Any]]) -> int | None:
    """Return the first row that fills the columns, ignoring last columns that almost no row fills."""
    full = min(_usual_width(rows), max(2, sorted(map(width, rows))[-1 - len(rows) // 10]))
    return next(
        (at for at, row in enumerate(rows[:HEADER_ROWS]) if width(row) >= full and _filled(row) >= min(full, 2)), None
    )


def _unnamed_header(rows: list[list[Any]], options: ReadOptions) -> int | None:
    """Return the first full row if it has a usual heading, or differs from the numbers or labels below it."""
    at = _first_full(rows)
    if at is None or any(_filled(row) > 2 for row in rows[:at]):
        return None
    wordy = options.by_position and any(len(as_text(cell)) > _HEADING_CHARACTERS for cell in rows[at])
    stands_out = False
    for column, cell in enumerate(rows[at]):
        below = [identity(row[column]) for row in rows[at + 1 :] if column < len(row) and not is_blank(row[column])]
        if is_blank(cell) or not below:
            continue
        heading = identity(cell)
        if isinstance(heading, Decimal) or heading in {*below, *LOOK_MISSING} or _EXCEL_ERROR.match(heading):
            return None
        stands_out |= bool(_USUAL_HEADINGS.fullmatch(heading)) or all(isinstance(value, Decimal) for value in below)
        stands_out |= not wordy and 3 * len(set(below)) <= len(below)
    return at if stands_out else None


def _titles(head: list[Row]) -> int:
    """Return how many first rows of a table without a header are a title: single cells above an empty row."""
    lone = next((at for at, (_, row) in enumerate(head) if _filled(row) > 1), 0)
    return lone if lone and head[lone][0] > head[lone - 1][0] + 1 else 0


def _filled(row: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in row)


def _usual_width(rows: list[list[Any]]) -> int:
    """Return the number of columns, ignoring rows that a stray separator has made too wide."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    return min(max(map(width, rows)), lengths.most_common(1)[0][0]) if lengths else 1


def _with_cells(sheet: Sheet, rows: Iterable[Row], columns: int) -> Iterator[Row]:
    """Skip blank lines, and rows of empty cells unless the sheet keeps them.

    In a table of one column, a blank line is such a row too, unless only blank lines follow it.
    """
    skipped = 0
    undecided: list[int] = []
    for number, row in rows:
        if all(map(is_blank, row)):
            if not sheet.keeps_empty_rows or len(row) < 2 <= columns:
                skipped += 1
                continue
            if not row:
                undecided.append(number)
                continue
        if undecided:
            yield from ((blank, [""]) for blank in undecided)
            undecided = []
        yield number, row
    if skipped := skipped + len(undecided):
        sheet.notes.append(f"{sheet.name}: skipped {skipped:,} empty {sheet.unit}{'s' if skipped > 1 else ''}")


def _rectangular(sheet: Sheet, rows: Iterable[Row], headings: list[str], room: int) -> Iterator[Row]:
    """Yield rows with exactly one cell for each column. `room` counts the header's cells, empty ones included."""
    columns, folded = len(headings), [heading.lower() for heading in headings]
    has_header = columns > 1 and any(headings)
    short, repeats, strays = [], [], []
    for number, row in rows:
        if len(row) < columns:
            short.append(number)
            row = row + [None] * (columns - len(row))
        elif len(row) > columns:
            if columns < width(row) <= len(row) <= room:
                strays.append(number)
            elif width(row) > columns:
                raise InputError(
                    f"{sheet.where(number)}: {width(row)} cells where the table has {columns}; "
                    "put double quotes around a text that holds the separator, or name another with --separator"
                )
            row = row[:columns]
        if has_header and str(row[0]).lower() == folded[0] and [str(cell).lower() for cell in row] == folded:
            repeats.append(number)
        else:
            yield number, row
    sheet.note_rows(short, f"fewer than {columns} cells; took the last ones as empty")
    sheet.note_rows(strays, "did not use the cells in columns that have no heading")
    sheet.note_rows(repeats, "set aside as a repeat of the header")
