"""The reader of JSON Lines, and of JSON files that hold one document."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.cells import fold
from san_search.text.data.readers.decoding import choose_encoding, read_lines
from san_search.text.data.readers.documents import UNNAMED, as_record, records_of
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Row, Sheet, batched, column_type, kind_of

_decode = json.JSONDecoder(strict=False).decode
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ADVICE = 'write one object to a line, such as {"text": "...", "label": "..."}'


def open_json(path: Path, options: ReadOptions) -> Sheet:
    """Open a JSON file. Its records are read twice, since any of them may add a column."""
    notes: list[str] = []
    encoding = choose_encoding(path, options.encoding, notes)
    items = None if _has_lines(path, encoding) else _items(path, encoding, options, notes)
    unit = "line" if items is None else "item"
    spellings: dict[str, str] = {}  # A key that other rows write in another letter case is the same column.
    heading_of: dict[str, str] = {}

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, item in _lines(path, encoding) if items is None else enumerate(items, 1):
            if not isinstance(record := as_record(item), dict):
                raise InputError(f"{path}, {unit} {number}: not a JSON object; {_ADVICE}")
            if not record.keys() <= heading_of.keys():
                heading_of.update({key: spellings.setdefault(fold(key), key) for key in record})
                limits.check_columns(path, len(heading_of))
            if len(heading_of) > len(spellings):
                record = {key if heading_of[key] in record else heading_of[key]: cell for key, cell in record.items()}
            yield number, record

    kinds: dict[str, set[type]] = defaultdict(set)
    for _, record in records():
        for key, cell in record.items():
            kinds[key].add(kind_of(cell))
    if not kinds:
        raise InputError(f"{path} is empty")
    rows: Iterator[Row] = ((number, [record.get(key) for key in kinds]) for number, record in records())
    headings = ["" if key.startswith(UNNAMED) else key for key in kinds]
    return Sheet(str(path), headings, [column_type(kind) for kind in kinds.values()], batched(rows), notes, unit)


def _has_lines(path: Path, encoding: str) -> bool:
    """Return whether a file is JSON Lines: its first line is a whole value, and more follow or it is `.jsonl`."""
    with path.open(encoding=encoding, errors="replace") as file:
        lines = (line.strip("\ufeff \t\n") for line in iter(lambda: file.readline(limits.MAX_LINE_CHARACTERS), ""))
        first, second, *_ = *islice(filter(None, lines), 2), "", ""
    if not second:
        return not first or (first.startswith("{") and path.suffix.lower() in (".jsonl", ".ndjson"))
    try:
        _decode(first.removesuffix(","))
    except (ValueError, RecursionError):
        return first.startswith("{") and second.startswith("{") and first.endswith("}")
    return True


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            yield number, _parse(path, number, line.strip().removesuffix(","))


def _items(path: Path, encoding: str, options: ReadOptions, notes: list[str]) -> list[Any]:
    """Return the records of a document. It is often one long line, so the limit on lines does not apply."""
    limits.check_bytes(path, path.stat().st_size)
    document = _parse(path, 1, "".join(read_lines(path, encoding, longest=limits.MAX_BYTES)))
    own_notes: list[str] = []
    try:
        items = records_of(document, options, own_notes)
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply; {_ADVICE}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    notes.extend(f"{path}: {note}" for note in own_notes)
    return items


def _parse(path: Path, first_line: int, source: str) -> Any:
    try:
        value = _decode(source)
    except (ValueError, RecursionError) as error:
        number, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "too deep or too long")
        raise InputError(f"{path}, line {number}: not valid JSON ({cause}); {_ADVICE}") from error
    if _SURROGATE.search(source):  # Half an emoji, left where a text was cut short, becomes U+FFFD.
        return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)))
    return value
