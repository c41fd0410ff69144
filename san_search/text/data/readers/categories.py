"""Encoding of labels and domains, where several spellings may stand for one value."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from san_search.support.errors import InputError
from san_search.text.data.corpus import NONE
from san_search.text.data.measurements import measurement_problem
from san_search.text.data.readers.cells import as_text, excerpt, identity, is_blank, items_of, tidy
from san_search.text.data.readers.sheet import Sheet
from san_search.text.data.target import Label

_DOTTED = re.compile(r"\d+(?:\.\d+)+")
_JOINED = ", or say what joins several labels in a cell with --label-separator"


class Categories:
    """Gives each spelling a provisional code as it appears. `finish` then merges the spellings of each value."""

    def __init__(self, role: str, limit: int) -> None:
        self._role, self._limit = role, limit
        #: The key includes the cell's type, since True equals 1 in Python.
        self._codes: dict[tuple[type, Any], int] = {}
        self._values: set[Decimal | str] = set()

    def encode(self, sheet: Sheet, numbers: Sequence[int], cells: Sequence[Any]) -> np.ndarray:
        """Return the provisional code of each cell, or NONE for an empty one."""
        if any(issubclass(kind, list | tuple | set | dict | np.ndarray) for kind in set(map(type, cells))):
            cells = [self._single(sheet, number, cell) for number, cell in zip(numbers, cells, strict=True)]
        typed = list(zip(map(type, cells), cells, strict=True))
        codes = {cell: self._code(sheet, number, cell[1]) for cell, number in _firsts(typed, numbers).items()}
        return np.fromiter(map(codes.__getitem__, typed), np.int32, len(typed))

    def _single(self, sheet: Sheet, number: int, cell: Any) -> Any:
        """Return the only item of a list, None for an empty list, and any other cell as it is."""
        if isinstance(cell, dict):
            raise InputError(
                f"{sheet.where(number)}: the {self._role} is an object; name a field inside it, as in "
                f"--{self._role} {self._role}.{next(iter(cell), 'name')}"
            )
        if (items := items_of(cell)) is None:
            return cell
        if len(items) > 1:
            raise InputError(
                f"{sheet.where(number)}: the {self._role} is a list ({excerpt(items[:3])}); write one word or number"
            )
        item = items[0].item() if items and isinstance(items[0], np.generic) else next(iter(items), None)
        return self._single(sheet, number, item)

    def _code(self, sheet: Sheet, number: int, cell: Any) -> int:
        if is_blank(cell := self._single(sheet, number, cell)):
            return NONE
        sheet.check_saved(number, cell)
        self._values.add(identity(cell))
        if len(self._values) > self._limit:
            seen = [known for _, known in self._codes]
            if self._role == "label" and (problem := measurement_problem(seen, [1] * len(seen))):
                raise InputError(f"{sheet.name}: {problem}")
            raise InputError(
                f"{sheet.name}: over {self._limit:,} different {self._role}s, the limit "
                f"({excerpt(known for _, known in list(self._codes)[:3])}, …); "
                f"choose another column with --{self._role}{_JOINED if self._role == 'label' else ''}"
            )
        return self._codes.setdefault((type(cell), cell), len(self._codes))

    def finish(
        self, codes: np.ndarray, notes: list[str], rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, tuple[Label, ...]]:
        """Return the final codes and each value's commonest spelling. Numbers are sorted first, then words.

        `rows` says how many rows each of the codes stands for, if that is not one.
        """
        cells = [cell for _, cell in self._codes]
        counts = np.bincount(codes - NONE, rows, len(cells) + 1)[1:].astype(int).tolist()
        if evidence := _codes_among(cells):
            notes.append(f"the {self._role}s are codes, as {excerpt(evidence)} shows, so each stays as it is written")
        spellings: dict[tuple[bool, Decimal | str, str], Counter[Label]] = defaultdict(Counter)
        keys = {}
        for code in np.flatnonzero(counts):
            value = identity(cell := cells[code])
            spelling = (
                as_text(cell) if evidence and isinstance(value, Decimal) and isinstance(cell, str) else tidy(cell)
            )
            keys[code] = isinstance(value, str), value, str(spelling) if evidence and isinstance(value, Decimal) else ""
            spellings[keys[code]][spelling] += counts[code]
        order = {key: place for place, key in enumerate(sorted(spellings))}
        names = []
        for counted in map(spellings.__getitem__, order):
            name, *others = sorted(counted, key=lambda spelling: (-counted[spelling], str(spelling)))
            names.append(name)
            if others := [other for other in others if str(other) != str(name)]:
                notes.append(f"read the {self._role} {excerpt(others[:5])} as {name!r}")
        final = np.full(len(cells) + 1, NONE, np.int32)  # NONE, as an index, finds the extra place at the end.
        final[list(keys)] = [order[key] for key in keys.values()]
        return final[codes], tuple(names)


def _firsts(cells: list[Any], numbers: Sequence[int]) -> dict[Any, int]:
    """Return the number of the first row in which each cell occurs, in the order of the rows."""
    first = dict(zip(reversed(cells), reversed(numbers), strict=True))
    return dict(sorted(first.items(), key=lambda pair: pair[1]))


def _codes_among(cells: list[Any]) -> list[str]:
    """Return values which show that the cells are codes, not numbers: `1.2.3`, `E11.9`, or `1.1` and `1.10`."""
    if lettered := sorted(written for written in map(as_text, cells) if re.fullmatch(r"[A-Z]\d+\.\d+", written)):
        return lettered[:1]
    seen: dict[Decimal, str] = {}
    for written in sorted({written for written in map(as_text, cells) if _DOTTED.fullmatch(written)}):
        if written.count(".") > 1:
            return [written]
        if written.split(".")[1].strip("0") and (other := seen.setdefault(Decimal(written), written)) != written:
            return [other, written]
    return []
