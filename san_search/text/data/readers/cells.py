"""What a single cell means, whether it comes as text or as a typed value."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from san_search.text.data.corpus import Label

_WHOLE_WITH_POINT = re.compile(r"([+-]?\d+)(?:\.0*|,00?)")
_NUMBER = re.compile(r"[+-]?(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?")
#: A list as Python, NumPy or JSON prints it, of words or of one number.
_PRINTED_LIST = re.compile(r"""\[\s*(?:(?:(?:'[^']*'|"[^"]*")[,\s]*)*|-?\d+\s*)\]""")
LOOK_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?"}


class UnsavedFormula(str):
    """A spreadsheet's formula as it is written, where the file does not hold its value."""


def fold(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").replace("\u200b", "").split())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, np.ndarray):
        return not cell.size
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def items_of(cell: Any) -> list[Any] | None:
    """The items of a cell that is a list, or a list that was saved as text."""
    if isinstance(cell, list | tuple | set | np.ndarray):
        return list(cell)
    if isinstance(cell, str) and _PRINTED_LIST.fullmatch(cell.strip()):
        return [item.strip("'\"") for item in re.findall(r"""'[^']*'|"[^"]*"|-?\d+""", cell)]
    return None


def tidy(cell: Any) -> Label:
    """A filled cell without its outer spaces, and a whole number without the point that pandas and Excel add."""
    if isinstance(cell, float | Decimal):
        return int(cell) if float(cell).is_integer() else float(cell)
    if isinstance(cell, int):
        return cell
    written = unicodedata.normalize("NFC", as_text(cell))
    return whole[1] if (whole := _WHOLE_WITH_POINT.fullmatch(written)) else written


def identity(cell: Any) -> Decimal | str:
    """What the spellings of one label or domain share: its value if it is a number, or else its folded form."""
    folded = fold(str(tidy(cell)))
    signed = folded.replace("\N{MINUS SIGN}", "-")
    return Decimal(signed) if _NUMBER.fullmatch(signed) else folded


def as_text(cell: Any) -> str:
    """A cell as a model reads it: without outer spaces, and with one kind of line end."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return (cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell).strip()
    if is_blank(cell):
        return ""
    return str(tidy(cell) if isinstance(cell, float) else cell)


def excerpt(cells: Iterable[Any], length: int = 40) -> str:
    """Cells, quoted and cut short for a message."""
    texts = (as_text(cell) for cell in cells)
    return ", ".join(repr(text if len(text) <= length else text[:length] + "…") for text in texts if text)
