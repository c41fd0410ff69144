"""Printing results. Names from users' files are printed as they are, never read as markup or terminal codes."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from san_search.reports.words import plain

Result = TypeVar("Result")


def emit(result: Result, as_json: bool, for_people: Callable[[Result], None]) -> None:
    """Print the result as JSON, or hand it to `for_people` to print."""
    if as_json:
        print(json.dumps(result), flush=True)
    else:
        for_people(result)


def facts(pairs: Iterable[tuple[str, object]]) -> None:
    """Print names and values in two columns. No line is wrapped, so that paths and links can be copied whole."""
    for name, fact in pairs:
        print(f"{plain(name):<13} {plain(fact)}".rstrip())


def table(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print rows in aligned columns, allowing for characters of double width."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
        )
    print()
