"""FDU-MTL's layout: DOMAIN.task.train and .test hold LABEL<TAB>text, and DOMAIN.task.unlabel bare text."""

import re
from pathlib import Path

import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data.readers.decoding import broken_lines, choose_encoding, read_lines
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Row, Sheet, batched, tally

TASK_FILE = re.compile(r"(?P<domain>.+)\.task\.(?P<part>train|dev|test|unlabel)", re.IGNORECASE)
#: The end of `.train` is dev: this many rows, and at most a fifth of the file.
DEV_ROWS = 200


def open_task(path: Path, options: ReadOptions, keep_broken: bool = False) -> Sheet:
    """`keep_broken` is for an encoding that is known to be right: bytes that break it become U+FFFD."""
    notes: list[str] = []
    encoding = choose_encoding(path, options.encoding, notes)
    if keep_broken and (broken := list(broken_lines(path, encoding))):
        notes.append(f"{path}, {tally(broken, 'line')}: replaced bytes that are not {encoding} with U+FFFD")
    numbered = enumerate(read_lines(path, encoding, "replace" if keep_broken else "strict"), 1)
    lines = [(number, line.removesuffix("\n")) for number, line in numbered if line.strip()]
    part = path.suffix.lower().removeprefix(".")
    if part == "unlabel":
        return Sheet(str(path), ["text"], [pa.string()], batched((number, [line]) for number, line in lines), notes)
    rows: list[Row] = [(number, line.split("\t", 1)) for number, line in lines]
    for number, row in rows:
        if len(row) < 2:
            raise InputError(f"{path}, line {number}: no tab; write the label, a tab and then the text")
    dev = set()
    if part == "train" and not path.with_suffix(".dev").exists():
        dev = {number for number, _ in rows[len(rows) - min(DEV_ROWS, len(rows) // 5) :]}
        if len(dev) < DEV_ROWS:
            notes.append(f"{path}: too short to spare {DEV_ROWS} rows for dev, so its last {len(dev)} are dev")
    sheet = Sheet(str(path), ["label", "text"], [pa.string()] * 2, batched(rows), notes)
    sheet.split_of = lambda number: "dev" if number in dev else part
    return sheet
