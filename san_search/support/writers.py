"""Batches of rows, written as CSV, JSON Lines or Parquet."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import pyarrow as pa

from san_search.support.errors import InputError

#: A batch: for each field of the schema, an Arrow array or a sequence of Python values.
Columns = Sequence[Any]
Writer = Callable[[BinaryIO, pa.Schema, Iterable[Columns]], None]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]*\d(?:[eE][+-]?\d+)?%?\s*")


def write_csv(file: BinaryIO, schema: pa.Schema, batches: Iterable[Columns]) -> None:
    # The csv module quotes a lone CR only if lines end in CRLF, so they are cut to LF afterwards.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2].encode() + b"\n")))
    writer.writerow(map(_spreadsheet_cell, schema.names))
    writer.writerows(map(_spreadsheet_cell, row) for row in _rows(batches))


def write_jsonl(file: BinaryIO, schema: pa.Schema, batches: Iterable[Columns]) -> None:
    names = schema.names
    for row in _rows(batches):
        line = _json(dict(zip(names, row, strict=True)))
        # Many readers take these three for line ends.
        line = line.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
        file.write(line.encode() + b"\n")


def write_parquet(file: BinaryIO, schema: pa.Schema, batches: Iterable[Columns]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema) as writer:
        for columns in batches:
            arrays = [_array(cells, kind) for cells, kind in zip(columns, schema.types, strict=True)]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


_WRITERS: dict[str, Writer] = {
    ".csv": write_csv,
    ".jsonl": write_jsonl,
    ".ndjson": write_jsonl,
    ".parquet": write_parquet,
}


def writer_for(path: Path) -> Writer:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"cannot tell which format to write to {path}; end its name in .csv, .jsonl or .parquet")
    return _WRITERS[path.suffix.lower()]


def values_of(cells: Any) -> Sequence[Any]:
    return cells.to_pylist() if isinstance(cells, pa.Array) else cells


def _rows(batches: Iterable[Columns]) -> Iterator[tuple[Any, ...]]:
    for columns in batches:
        yield from zip(*map(values_of, columns), strict=True)


def _array(cells: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(cells, pa.Array) and cells.type == kind:
        return cells
    if kind == pa.float64():  # Arrow would refuse whole numbers past 2**53 among floats.
        return pa.array([None if cell is None else float(cell) for cell in values_of(cells)], kind)
    if kind == pa.string():
        return pa.array([None if cell is None else _text(cell) for cell in values_of(cells)], kind)
    if kind == pa.list_(pa.string()):
        return pa.array([None if cell is None else list(map(_text, cell)) for cell in values_of(cells)], kind)
    return pa.array(values_of(cells), kind)


def _spreadsheet_cell(cell: Any) -> str:
    """Return the cell as text, behind an apostrophe if a spreadsheet would run it as a formula."""
    if cell is None or cell != cell:
        return ""
    text = _text(cell)
    is_formula = not isinstance(cell, float) and _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    return "'" + text if is_formula else text


def _text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return _json(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def _json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=_text)


def _finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, by None."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
