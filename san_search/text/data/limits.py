"""Limits on the size of the input. Each is well above real use, so input past one is nearly always a mistake."""

from pathlib import Path

from san_search.support.errors import InputError

#: Of all the files of a corpus together, and of any one file that is unpacked or held in memory whole.
MAX_BYTES = 4 * 10**9
MAX_ROWS = 20_000_000
MAX_TEXT_CHARACTERS = 1_000_000
#: A line holds a text and its other cells, and JSON may spend twelve characters on one.
MAX_LINE_CHARACTERS = 16 * MAX_TEXT_CHARACTERS
MAX_COLUMNS = 2_000
MAX_CLASSES = 1_000
MAX_DOMAINS = 500
MAX_FEATURE_INDEX = 2**24


def check_bytes(source: Path | str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} holds {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:g} GB; use a part of it"
        )


def check_columns(source: Path | str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{source} has over {MAX_COLUMNS:,} columns, the limit; it should hold one text to a row")
