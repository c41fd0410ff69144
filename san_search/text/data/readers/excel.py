"""The reader of Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.cells import UnsavedFormula
from san_search.text.data.readers.grid import open_grid, width
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Row, Sheet, column_type, kind_of
from san_search.text.data.readers.worksheets import choose_worksheets

NAMESPACES = {
    b"spreadsheetml/main": b"spreadsheetml/2006/main",
    b"officeDocument/relationships": b"officeDocument/2006/relationships",
}
#: The start of a real formula. Some programs also save a text such as "=) thanks" as one.
_FORMULA = re.compile(r"=[-+(]*(?:[\w.]+[(!\[]|'[^']+'!|\$?[A-Z]{1,3}\$?\d+\b)")


def open_workbook(path: Path, options: ReadOptions) -> dict[str, Sheet]:
    """Return the sheets that hold the data, by their titles."""
    try:
        filled, hidden = _load(path)
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"{path} is not an xlsx workbook, or has a password; save it again as xlsx or CSV") from error
    if not filled:
        raise InputError(f"{path} is empty")
    titles = choose_worksheets(path, filled, hidden, options)
    sheets = {it: _open(f"{path}, sheet {it!r}" if titles[1:] else str(path), filled[it], options) for it in titles}
    if ignored := [title for title in filled if title not in titles]:
        read, others = (", ".join(map(repr, names)) for names in (titles, ignored))
        sheets[titles[0]].notes.insert(0, f"{path}: read {read} and ignored {others} among its sheets")
    return sheets


def _open(name: str, filled: list[Row], options: ReadOptions) -> Sheet:
    columns, cells = max(len(row) for _, row in filled), dict(filled)
    limits.check_columns(name, columns)

    def rows() -> Iterator[Row]:
        for number in range(filled[0][0], filled[-1][0] + 1):
            row = cells.get(number, [])
            yield number, row + [None] * (columns - len(row))

    sheet = open_grid(name, rows(), options, [], "row", columns)
    kinds: list[set[type]] = [set() for _ in range(columns)]
    for batch in open_grid(name, rows(), options, [], "row", columns).batches:
        for known, column in zip(kinds, batch.columns, strict=True):
            known.update(map(kind_of, column))
    sheet.types = list(map(column_type, kinds))
    return sheet


def _load(path: Path) -> tuple[dict[str, list[Row]], set[str]]:
    """Return the non-empty rows of each sheet, and the hidden sheets. A formula gives its last saved value."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()))
    sheets, formulas, hidden = defaultdict(list), {}, set()
    for sheet, number, cells in _cells(path, values=False):
        sheets[sheet.title].append((number, row := [_plain(cell.value) for cell in cells]))
        if columns := [at for at, cell in enumerate(cells) if cell.data_type == "f"]:
            formulas[sheet.title, number] = row, columns
        if sheet.sheet_state != "visible":
            hidden.add(sheet.title)
    for sheet, number, cells in _cells(path, values=True) if formulas else ():
        row, columns = formulas.get((sheet.title, number), ([], []))
        for at in columns:
            if cells[at].value is not None or cells[at].data_type != "n":
                row[at] = _plain(cells[at].value)
            elif _FORMULA.match(written := str(getattr(row[at], "text", row[at]))):
                row[at] = UnsavedFormula(written)
    filled = {title: [(n, row[:used]) for n, row in rows if (used := width(row))] for title, rows in sheets.items()}
    return {title: rows for title, rows in filled.items() if rows}, hidden


def _cells(path: Path, values: bool) -> Iterator[tuple[Any, int, Any]]:
    """Yield each row with its sheet and its number."""
    from openpyxl import load_workbook

    # openpyxl's warnings are about styles and extensions.
    with _as_transitional(path) as file, warnings.catch_warnings(action="ignore"):
        for sheet in load_workbook(file, read_only=True, data_only=values).worksheets:
            sheet.reset_dimensions()  # Some writers state them wrongly.
            yield from ((sheet, number, row) for number, row in enumerate(sheet.iter_rows(), 1))


def _as_transitional(path: Path) -> BinaryIO:
    """Open a workbook, and rename the namespaces of "Strict Open XML", under which openpyxl finds no sheet."""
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
