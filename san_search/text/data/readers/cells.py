"""Interpretation of a single cell, whether it comes as text or as a typed value."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from san_search.text.data.target import Label

_WHOLE_WITH_POINT = re.compile(r"([+-]?\d+)(?:\.0*|,00?)")
_NUMBER = re.compile(r"[+-]?(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?")
#: A list as Python, NumPy or JSON prints it, of words or of one number.
_PRINTED_LIST = re.compile(r"""\[\s*(?:(?:(?:'[^']*'|"[^"]*")[,\s]*)*|-?\d+\s*)\]""")
LOOK_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?"}


class UnsavedFormula(str):
    """The source of a spreadsheet's formula whose value the file does not hold."""


class Disputed(list[Any]):
    """The different answers that a row was given by several people, or to several questions."""


def fold(name: str) -> str:
    """Normalise the letter case, the spacing and the Unicode form of a name, so that it can be compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").replace("\u200b", "").split())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, np.ndarray):
        return not cell.size
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def items_of(cell: Any) -> list[Any] | None:
    """Return the items of a list, or of a list that was saved as text. Return None for any other cell."""
    if isinstance(cell, list | tuple | set | np.ndarray):
        return list(cell)
    if isinstance(cell, str) and _PRINTED_LIST.fullmatch(cell.strip()):
        return [item.strip("'\"") for item in re.findall(r"""'[^']*'|"[^"]*"|-?\d+""", cell)]
    return None


def tidy(cell: Any) -> Label:
    """Return a non-empty cell without outer spaces, and a whole number without the `.0` that pandas adds."""
    if isinstance(cell, float | Decimal):
        return int(cell) if float(cell).is_integer() else float(cell)
    if isinstance(cell, int):
        return cell
    written = unicodedata.normalize("NFC", as_text(cell))
    return whole[1] if (whole := _WHOLE_WITH_POINT.fullmatch(written)) else written


def identity(cell: Any) -> Decimal | str:
    """Return the key that all spellings of a label or domain share: its number, or else its normalised text."""
    folded = fold(str(tidy(cell)))
    signed = folded.replace("\N{MINUS SIGN}", "-")
    return Decimal(signed) if _NUMBER.fullmatch(signed) else folded


def as_text(cell: Any) -> str:
    """Return a cell as the text that a model reads, without outer spaces and with LF as the line end."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return (cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell).strip()
    if is_blank(cell):
        return ""
    return str(tidy(cell) if isinstance(cell, float) else cell)


def excerpt(cells: Iterable[Any], length: int = 40) -> str:
    """Quote and shorten cells for a message."""
    texts = (as_text(cell) for cell in cells)
    return ", ".join(repr(text if len(text) <= length else text[:length] + "…") for text in texts if text)


def row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
