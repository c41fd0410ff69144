"""What a column seems to hold, judged from the first rows of its sheet."""

import re
from itertools import pairwise

from san_search.text.data.readers.cells import as_text, identity, is_blank, items_of
from san_search.text.data.readers.labels import AT_SEPARATORS, TICKS, UNKNOWN
from san_search.text.data.readers.sheet import Sheet


def values_in(sheet: Sheet, column: int) -> list[str]:
    cells = (items[0] if (items := items_of(cell)) and len(items) == 1 else cell for cell in sheet.sample.cells(column))
    return [as_text(cell) for cell in cells if not is_blank(cell)]


def without_junk(sheet: Sheet, columns: list[int]) -> list[int]:
    """Leave out the columns that hold objects, or have no heading and almost no content, unless that leaves none."""

    def is_junk(at: int) -> bool:
        cells = sheet.sample.cells(at)
        if re.fullmatch(r"(Unnamed: \d+)?", sheet.headings[at]):
            return 10 * len(values_in(sheet, at)) <= len(cells)
        return any(isinstance(item, dict) for cell in cells for item in items_of(cell) or [cell])

    return [at for at in columns if not is_junk(at)] or columns


def is_row_number(sheet: Sheet, column: int) -> bool:
    if not is_numeric(sheet, column) or len(values := values_in(sheet, column)) < 3:
        return False
    return all(float(one) < float(following) for one, following in pairwise(values))


def has_repeats(sheet: Sheet, column: int) -> bool:
    """Return whether the values repeat, or else the items that they list or join."""
    values = values_in(sheet, column)
    return len(set(values)) <= max(2, len(values) * 2 // 3) or are_joined_labels(values)


def are_joined_labels(values: list[str]) -> bool:
    """Return whether many values are lists of short items, which repeat far more than the values themselves."""
    parts = [part.strip(" '\"") for value in values for part in AT_SEPARATORS.split(value.strip("[]"))]
    different = set(parts)
    are_short = sum(len(part.split()) for part in different) <= 3 * len(different)
    return len(parts) > 1.2 * len(values) and 3 * len(different) <= len(parts) and are_short


def are_ticks(sheet: Sheet, columns: list[int]) -> bool:
    """Return whether the columns hold 0 and 1. A stray cell does not count, so that reading it can name its line."""
    each = [[identity(value) in (*TICKS, UNKNOWN) for value in values_in(sheet, at)] for at in columns]
    return sum(map(bool, each)) > 1 and all(sum(fits) >= 0.9 * len(fits) for fits in each)


def is_numeric(sheet: Sheet, column: int) -> bool:
    values = values_in(sheet, column)
    return bool(values) and all(value.isdecimal() for value in values)


def is_prose(sheet: Sheet, column: int) -> bool:
    """Return whether most values have spaces or non-ASCII letters, and are too long or varied to be labels."""
    if any(isinstance(cell, list | dict) for cell in sheet.sample.cells(column)):
        return False
    values = values_in(sheet, column)
    worded = sum((" " in value or not value.isascii()) and any(map(str.isalpha, value)) for value in values)
    return 2 * worded > len(values) and (2 * len(set(values)) > len(values) or sum(map(len, values)) > 25 * len(values))
