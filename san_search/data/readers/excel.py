"""Excel workbooks."""

import io
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from san_search.data import limits
from san_search.data.readers.grid import named_header, open_grid, width
from san_search.data.readers.options import ReadOptions
from san_search.data.readers.sheet import Row, Sheet, column_type, kind_of, tally
from san_search.errors import InputError

NAMESPACES = {
    b"spreadsheetml/main": b"spreadsheetml/2006/main",
    b"officeDocument/relationships": b"officeDocument/2006/relationships",
}


def open_workbook(path: Path, options: ReadOptions) -> Sheet:
    """The first sheet with a known heading, or else the longest."""
    notes: list[str] = []
    try:
        sheets = {title: rows for title, rows in _load(path, notes).items() if rows}
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"{path} is not an xlsx workbook, or has a password; save it again as xlsx or CSV") from error
    if not sheets:
        raise InputError(f"{path} is empty")
    named = (title for title, rows in sheets.items() if named_header([row for _, row in rows], options) is not None)
    title = next(named, max(sheets, key=lambda title: len(sheets[title])))
    notes += [f"{path}: read the sheet {title!r} and ignored {other!r}" for other in sheets if other != title]
    columns = max(len(row) for _, row in sheets[title])
    limits.check_columns(path, columns)
    rows = [(number, row + [None] * (columns - len(row))) for number, row in sheets[title]]
    sheet = open_grid(str(path), rows, options, notes, "row", columns)
    batches = list(sheet.batches)
    sheet.batches = iter(batches)
    sheet.types = [column_type({kind_of(cell) for b in batches for cell in b.cells(at)}) for at in range(columns)]
    return sheet


def _load(path: Path, notes: list[str]) -> dict[str, list[Row]]:
    """The filled rows of each sheet. A formula gives the value that Excel last showed, or else stays as written."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()))
    sheets, formulas = defaultdict(list), {}
    for title, number, cells in _cells(path, values=False):
        sheets[title].append((number, row := [_plain(cell.value) for cell in cells]))
        if columns := [at for at, cell in enumerate(cells) if cell.data_type == "f"]:
            formulas[title, number] = row, columns
    unsaved = []
    for title, number, cells in _cells(path, values=True) if formulas else ():
        row, columns = formulas.get((title, number), ([], []))
        for at in columns:
            if cells[at].value is None and cells[at].data_type == "n":
                unsaved.append(number)
            else:
                row[at] = _plain(cells[at].value)
    if unsaved:
        notes.append(
            f"{path}, {tally(unsaved, 'row')}: a formula with no saved value is kept as written; save it in Excel"
        )
    return {title: [(n, row[:used]) for n, row in rows if (used := width(row))] for title, rows in sheets.items()}


def _cells(path: Path, values: bool) -> Iterator[tuple[str, int, Any]]:
    """Each row with its sheet's title and its number, visible sheets first."""
    from openpyxl import load_workbook

    # openpyxl's warnings are about styles and extensions.
    with _as_transitional(path) as file, warnings.catch_warnings(action="ignore"):
        book = load_workbook(file, read_only=True, data_only=values)
        for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
            sheet.reset_dimensions()  # Some writers state them wrongly.
            yield from ((sheet.title, number, row) for number, row in enumerate(sheet.iter_rows(), 1))


def _as_transitional(path: Path) -> BinaryIO:
    """Excel's "Strict Open XML" has other names for the same namespaces, under which openpyxl finds no sheet."""
    with zipfile.ZipFile(path) as archive:
        if b"purl.oclc.org/ooxml/" not in archive.read("_rels/.rels"):
            return path.open("rb")
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as renamed:
            for name in archive.namelist():
                content = archive.read(name)
                for strict, usual in NAMESPACES.items():
                    content = content.replace(
                        b'"http://purl.oclc.org/ooxml/' + strict, b'"http://schemas.openxmlformats.org/' + usual
                    )
                renamed.writestr(name, content)
    return copy


def _plain(cell: Any) -> Any:
    if not (isinstance(cell, str) and "_x00" in cell):
        return cell
    from openpyxl.utils.escape import unescape

    return unescape(cell)
