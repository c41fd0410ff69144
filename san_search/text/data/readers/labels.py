"""The label cells of a corpus, which hold one label each or several. docs/kinds.md states the rules."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.corpus import NONE
from san_search.text.data.measurements import is_amount
from san_search.text.data.readers.categories import Categories
from san_search.text.data.readers.cells import Disputed, as_text, excerpt, fold, identity, is_blank, items_of
from san_search.text.data.readers.options import WHOLE_LABELS
from san_search.text.data.readers.sheet import Batch, Sheet
from san_search.text.data.target import SeveralLabels, Target

#: These may join labels in a cell, and are tried in this order.
SEPARATORS = ("|", ";", ",")
_NAMED_SEPARATORS = {"space": " ", "tab": "\t", "newline": "\n"}
#: What the cells of a column for one label may hold. With -1, as in Kaggle's test files, the label is unknown.
TICKS: dict[Decimal | str, bool | None] = {Decimal(1): True, Decimal(0): False, Decimal(-1): None}
TICKS |= {"true": True, "yes": True, "y": True, "x": True, "false": False, "no": False, "n": False}

#: The items of each different cell.
Entries = list[list[Any]]


class Ticked(list[str]):
    """The headings of the columns in which a row has a 1."""


def ticked(sheet: Sheet, batch: Batch, columns: Sequence[int]) -> list[Ticked | None]:
    """Return each row's labels from a column for each label, or None if none of those cells says yes or no."""
    names = [sheet.headings[at] or f"column {at + 1}" for at in columns]
    each = [_ticks(sheet, batch, at, name) for at, name in zip(columns, names, strict=True)]
    return [
        None if set(row) == {None} else Ticked(name for name, has in zip(names, row, strict=True) if has)
        for row in zip(*each, strict=True)
    ]


def _ticks(sheet: Sheet, batch: Batch, column: int, name: str) -> list[bool | None]:
    cells, meanings = list(map(as_text, batch.cells(column))), dict[str, bool | None]({"": None})
    for cell in filter(None, dict.fromkeys(cells)):
        if identity(cell) not in TICKS:
            raise InputError(
                f"{sheet.where(batch.numbers[cells.index(cell)])}: the column {name!r} holds {excerpt([cell])}, and "
                "each of several --label columns must hold 0 or 1; for columns of classes, train a model for each"
            )
        meanings[cell] = TICKS[identity(cell)]
    return [meanings[cell] for cell in cells]


class LabelCells:
    """Gives each different cell a provisional code. Only all the cells together show which labels they hold."""

    def __init__(self, separator: str | None) -> None:
        self._is_whole = separator is not None and fold(separator) in WHOLE_LABELS and separator != " "
        self._given = None if self._is_whole or separator is None else _NAMED_SEPARATORS.get(separator, separator)
        self._separators = () if self._is_whole else (self._given,) if self._given else SEPARATORS
        self._codes: dict[tuple[object, ...], int] = {}
        self._entries: Entries = []
        #: For each entry, whether its cell was a list.
        self._is_listed: list[bool] = []
        #: This refuses a bad cell, or too many labels however the cells are split, as soon as they are read.
        self._parts = Categories("label", limits.MAX_CLASSES)
        self._has_row_of_zeros = False

    def encode(self, sheet: Sheet, numbers: Sequence[int], cells: Sequence[Any]) -> np.ndarray:
        """Return the provisional code of each cell, or NONE for an empty one."""
        self._sheet, codes = sheet, np.empty(len(cells), np.int32)
        for at, cell in enumerate(cells):
            # The key includes the cell's type, since True equals 1 in Python.
            key = type(cell), cell if isinstance(cell, str | int) else repr(items_of(cell) or cell)
            if key not in self._codes:
                self._codes[key] = self._add(numbers[at], cell)
            codes[at] = self._codes[key]
        return codes

    def _add(self, number: int, cell: Any) -> int:
        if (items := items_of(cell)) is None and is_blank(cell):
            return NONE
        self._sheet.check_saved(number, cell)
        if isinstance(cell, Disputed):
            raise InputError(
                f"{self._sheet.where(number)}: it has different answers ({excerpt(cell[:3])}); keep one annotation, "
                "or name one question with --label"
            )
        self._has_row_of_zeros |= isinstance(cell, Ticked) and not cell
        items = [cell] if items is None else [it.item() if isinstance(it, np.generic) else it for it in items]
        self._entries.append(items := [it for it in items if not is_blank(it)])
        pattern = "|".join(map(re.escape, self._separators))
        splits = pattern and len(items) == 1 and isinstance(items[0], str) and not is_amount(items[0])
        parts = re.split(pattern, items[0].strip("[]")) if splits else items
        self._parts.encode(self._sheet, [number] * len(parts), parts)
        self._is_listed.append(items_of(cell) is not None)
        return len(self._entries) - 1

    def codes_of(self, value: Decimal) -> list[int]:
        """Return the provisional codes of all spellings of a number."""
        return [code for code, items in enumerate(self._entries) if [*map(identity, items)] == [value]]

    def finish(self, codes: np.ndarray, notes: list[str]) -> tuple[np.ndarray, Target]:
        """Return the final codes, and the target that they belong to."""
        entries, rows = self._split(notes), np.bincount(codes - NONE, minlength=len(self._entries) + 1)[1:]
        names, sizes = Categories("label", limits.MAX_CLASSES), list(map(len, entries))
        flat = (
            names.encode(self._sheet, [0] * sum(sizes), [it for items in entries for it in items])
            if entries
            else codes[:0]
        )
        flat, labels = names.finish(flat, notes, np.repeat(rows, sizes))
        sets = [tuple(sorted(set(it.tolist()) - {NONE})) for it in np.split(flat, np.cumsum(sizes, dtype=int))[:-1]]
        used = sorted({each for each, count in zip(sets, rows, strict=True) if count})
        if not (self._has_row_of_zeros or any(each[1:] for each in used)):
            return np.array([*(each[0] if each else NONE for each in sets), NONE], np.int32)[codes], Target(labels)
        order = {each: code for code, each in enumerate(used)}
        final = np.array([*(order.get(each, NONE) for each in sets), NONE], np.int32)[codes]
        if unlabeled := int((final == NONE).sum()):
            notes.append(
                f"{unlabeled:,} rows are unlabeled, since their labels are empty; if no label applies to a row, "
                "write [] in its cell, or 0 in each label's column"
            )
        if bare := int((final == order.get((), -2)).sum()):
            notes.append(
                f"{bare:,} rows are read as having none of the labels; empty their cells if they are unlabeled"
            )
        return final, SeveralLabels(labels, tuple(used))

    def _split(self, notes: list[str]) -> Entries:
        """Return the labels of each cell. The items of a list are never split."""
        entries = list(self._entries)
        plain = [at for at, items in enumerate(entries) if not self._is_listed[at] and isinstance(items[0], str)]
        cells = [entries[at] for at in plain]
        if self._separators and (lists := _bracketed(cells)) and (len(plain) < len(entries) or _are_lists(lists)):
            cells = lists
        else:
            others = [entries[at] for at in sorted(set(range(len(entries))) - set(plain))]
            for separator in self._separators:
                if (split := _split_at(separator, cells, others, bool(self._given))) != cells:
                    example = next(before for before, after in zip(cells, split, strict=True) if before != after)
                    notes.append(
                        f"read {separator!r} as joining several labels, as in {excerpt(example[:1])}; "
                        "if each cell is one class, give --label-separator none"
                    )
                    cells = split
        for at, items in zip(plain, cells, strict=True):
            entries[at] = items
        if _are_ticks(entries):
            notes.append("read each list of 0 and 1 as saying which of the labels 0, 1, 2 and so on a row has")
            self._has_row_of_zeros = any(not any(map(_is_one, items)) for items in entries)
            return [[at for at, item in enumerate(items) if _is_one(item)] for items in entries]
        return entries


def _is_one(item: Any) -> bool:
    return bool(TICKS[identity(item)])


def _are_ticks(entries: Entries) -> bool:
    """Return whether all entries are equally long lists of 0 and 1."""
    if len(lengths := set(map(len, entries))) != 1 or lengths.pop() < 2:
        return False
    return all(identity(item) in (0, 1, "true", "false") for items in entries for item in items)


def _bracketed(cells: Entries) -> Entries | None:
    """Return the items of cells such as `[3, 12]`, if they all have that form."""
    if not all(re.fullmatch(r"\[[^\[\]]*\]", cell.strip()) for (cell,) in cells):
        return None
    insides = (cell.strip()[1:-1] for (cell,) in cells)
    return [it.replace(",", " ").split() if re.fullmatch(r"[\d\s,.]*", it) else it.split(",") for it in insides]


def _are_lists(entries: Entries) -> bool:
    """Tell lists from ranges such as `[0, 10]`, which all have the same length."""
    return len(set(map(len, entries))) > 1 or _are_ticks(entries)


def _split_at(separator: str, cells: Entries, others: Entries, is_given: bool) -> Entries:
    """Split the items of `cells` at a separator, if it is given or their parts occur apart. `others` count as well."""
    items = dict.fromkeys(item for cell in cells for item in cell)
    parts = {it: [part for part in it.split(separator) if part.strip()] for it in items}
    if not is_given:
        if all(is_amount(item) for item in items if separator in item):
            return cells
        if separator == ",":
            parts = _with_inseparable_parts_joined(parts)
        lists = [*parts.values(), *([item] for other in others for item in other)]
        places = defaultdict(set)
        for each in lists:
            for at, part in enumerate(each):
                places[identity(part)].add(at if each[1:] else "alone")
        # In `Portland, OR` and `Salem, OR` every part keeps its place, so they are one label each.
        if not any(len(found) > 1 for found in places.values()):
            return cells
    return [[part for item in cell for part in (parts[item] if separator in item else [item])] for cell in cells]


def _with_inseparable_parts_joined(parts: dict[str, list[str]]) -> dict[str, list[str]]:
    """Join neighbours again that occur in the very same cells, as those of `Food, Drink` do."""
    cells = defaultdict(set)
    for number, each in enumerate(parts.values()):
        for part in each:
            cells[identity(part)].add(number)
    return {
        item: [",".join(run) for _, run in groupby(each, lambda part: cells[identity(part)])]
        for item, each in parts.items()
    }
