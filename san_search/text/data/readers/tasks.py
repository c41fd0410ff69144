"""FDU-MTL's layout: DOMAIN.task.train and .test hold LABEL<TAB>text, and DOMAIN.task.unlabel bare text."""

import re
from pathlib import Path

import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data.readers.decoding import broken_lines, choose_encoding, read_lines
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Sheet, batched

TASK_FILE = re.compile(r"(?P<domain>.+)\.task\.(?P<part>train|dev|test|unlabel)", re.IGNORECASE)
#: The end of `.train` is dev: this many rows, and at most a fifth of the file.
DEV_ROWS = 200


def open_task(path: Path, options: ReadOptions, keep_broken: bool = False) -> Sheet:
    """Open a `.task` file. `keep_broken` is for an encoding known to be right: invalid bytes become U+FFFD."""
    part = path.suffix.lower().removeprefix(".")
    headings = ["text"] if part == "unlabel" else ["label", "text"]
    sheet = Sheet(str(path), headings, [pa.string()] * len(headings), iter(()))
    encoding = choose_encoding(path, options.encoding, sheet.notes)
    if keep_broken:
        sheet.note_rows(list(broken_lines(path, encoding)), f"replaced bytes that are not {encoding} with U+FFFD")
    numbered = enumerate(read_lines(path, encoding, "replace" if keep_broken else "strict"), 1)
    rows = [(number, line.rstrip("\n").split("\t", len(headings) - 1)) for number, line in numbered if line.strip()]
    sheet.batches = batched(rows)
    if part == "unlabel":
        return sheet
    for number, row in rows:
        if len(row) < 2:
            raise InputError(f"{path}, line {number}: no tab; write the label, a tab and then the text")
    dev = set()
    if part == "train" and not path.with_suffix(".dev").exists():
        dev = {number for number, _ in rows[len(rows) - min(DEV_ROWS, len(rows) // 5) :]}
        if len(dev) < DEV_ROWS:
            sheet.notes.append(f"{path}: too short to spare {DEV_ROWS} rows for dev, so its last {len(dev)} are dev")
    sheet.split_of = lambda number: "dev" if number in dev else part
    return sheet
