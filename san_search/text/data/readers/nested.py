"""Flags that name a field inside a cell, as `--text data.text` does."""

from typing import Any

from san_search.text.data.readers.cells import fold
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Sheet


def add_nested_fields(sheet: Sheet, options: ReadOptions) -> None:
    """Add a column for each nested field that a flag names, with the flag's value as its heading."""
    for name in options.names:
        headings = [fold(heading) for heading in sheet.headings]
        first, *steps = fold(name).split(".")
        if steps and fold(name) not in headings and first in headings:
            _add(sheet, name, headings.index(first), steps)


def _add(sheet: Sheet, name: str, column: int, steps: list[str]) -> None:
    if any(_field(cell, steps) not in (None, []) for cell in sheet.sample.cells(column)):
        sheet.add_column(name, lambda batch: [_field(cell, steps) for cell in batch.cells(column)])


def _field(value: Any, steps: list[str]) -> Any:
    """Return the field at a path. In a list, a number picks an item from 0, and a name applies to every item."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(value, dict):
        return next((_field(item, rest) for key, item in value.items() if fold(str(key)) == step), None)
    if not isinstance(value, list):
        return None
    if step.isdecimal():
        return _field(value[int(step)], rest) if int(step) < len(value) else None
    found = [field for item in value if (field := _field(item, steps)) is not None]
    return found[0] if len(found) == 1 else found or None
