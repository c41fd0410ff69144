"""The label cells of a corpus, which hold one label each or several. docs/kinds.md states the rules."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations, groupby
from typing import Any

import numpy as np

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.corpus import NONE
from san_search.text.data.measurements import is_amount
from san_search.text.data.readers.categories import Categories
from san_search.text.data.readers.cells import Disputed, as_text, excerpt, fold, identity, is_blank, items_of, row_count
from san_search.text.data.readers.options import WHOLE_LABELS
from san_search.text.data.readers.sheet import Batch, Sheet
from san_search.text.data.target import SeveralLabels, Target

#: These may join labels in a cell, and are tried in this order.
SEPARATORS = ("|", ";", ",")
AT_SEPARATORS = re.compile(f"[{''.join(SEPARATORS)}]")
#: With this `--label-separator`, the data has several labels to a row even if no row shows it.
ANY_SEPARATOR = "any"
#: Cells are split only if at least two rows, or this share of them, show several labels. A single one may be a slip.
_LEAST_SHARE = 0.05
_NAMED_SEPARATORS = {"space": " ", "tab": "\t", "newline": "\n"}
#: What the cells of a column for one label may hold.
TICKS: dict[Decimal | str, bool] = {Decimal(1): True, Decimal(0): False}
TICKS |= {"true": True, "yes": True, "y": True, "x": True, "false": False, "no": False, "n": False}
#: Kaggle's test files have this in all those columns of an unlabeled row.
UNKNOWN = Decimal(-1)

#: The items of each different cell.
Entries = list[list[Any]]


class Ticked(list[str]):
    """The headings of the columns in which a row has a 1."""


def ticked(sheet: Sheet, batch: Batch, columns: Sequence[int]) -> list[Ticked | None]:
    """Return each row's labels from a column for each label, or None if its cells are all empty or all -1."""
    names, found = [sheet.headings[at] or f"column {at + 1}" for at in columns], dict[tuple[str, ...], Ticked | None]()
    rows = list(zip(*(map(as_text, batch.cells(at)) for at in columns), strict=True))
    for row in dict.fromkeys(rows):
        values = {name: identity(cell) for name, cell in zip(names, row, strict=True) if cell}
        is_unlabeled = set(values.values()) <= {UNKNOWN}
        if not is_unlabeled and (odd := [name for name, value in values.items() if value not in TICKS]):
            raise InputError(
                f"{sheet.where(batch.numbers[rows.index(row)])}: the column {odd[0]!r} holds "
                f"{excerpt([row[names.index(odd[0])]])}, and each of several label columns must hold 0 or 1; "
                "for columns of classes, name one with --label"
            )
        found[row] = None if is_unlabeled else Ticked(name for name, value in values.items() if TICKS[value])
    return [found[row] for row in rows]


class LabelCells:
    """Gives each different cell a provisional code. Only all the cells together show which labels they hold."""

    def __init__(self, separator: str | None) -> None:
        name = None if separator is None else separator if separator.isspace() else fold(separator)
        #: Whether the user has said that a row may have several labels, and whether also what joins them.
        self._are_several = name not in (None, *WHOLE_LABELS)
        self._is_given = self._are_several and name != ANY_SEPARATOR
        self._separators: tuple[str, ...] = () if name in WHOLE_LABELS else SEPARATORS
        if self._is_given:
            self._separators = (_NAMED_SEPARATORS.get(str(name), str(separator)),)
        self._codes: dict[tuple[object, ...], int] = {}
        self._entries: Entries = []
        #: For each entry, the type of its cell if that was a list.
        self._kinds: list[type | None] = []
        #: This refuses a bad cell, or too many labels however the cells are split, as soon as they are read.
        self._parts = Categories("label", limits.MAX_CLASSES)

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
        items = [cell] if items is None else [it.item() if isinstance(it, np.generic) else it for it in items]
        self._entries.append(items := [it for it in items if not is_blank(it)])
        pattern = "|".join(map(re.escape, self._separators))
        splits = pattern and len(items) == 1 and isinstance(items[0], str) and not is_amount(items[0])
        parts = re.split(pattern, items[0].strip("[](){}")) if splits else items
        self._parts.encode(self._sheet, [number] * len(parts), parts)
        self._kinds.append(None if items_of(cell) is None else type(cell))
        return len(self._entries) - 1

    def codes_of(self, value: Decimal) -> list[int]:
        """Return the provisional codes of all spellings of a number."""
        return [code for code, items in enumerate(self._entries) if [*map(identity, items)] == [value]]

    def codes_without_labels(self) -> list[int]:
        return [code for code, items in enumerate(self._entries) if not items]

    def finish(self, codes: np.ndarray, notes: list[str]) -> tuple[np.ndarray, Target]:
        """Return the final codes, and the target that they belong to."""
        rows = np.bincount(codes - NONE, minlength=len(self._entries) + 1)[1:]
        entries = self._split(rows, notes)
        if are_ticks := _are_ticks(entries):
            notes.append("read each list of 0 and 1 as saying which of the labels 0, 1, 2 and so on a row has")
            entries = [[at for at, item in enumerate(items) if TICKS[identity(item)]] for items in entries]
        names, sizes = Categories("label", limits.MAX_CLASSES), list(map(len, entries))
        items = [item for each in entries for item in each]
        flat = names.encode(self._sheet, [0] * len(items), items) if items else codes[:0]
        flat, labels = names.finish(flat, notes, np.repeat(rows, sizes))
        sets = [tuple(sorted(set(it.tolist()) - {NONE})) for it in np.split(flat, np.cumsum(sizes, dtype=int))[:-1]]
        used = sorted({each for each, count in zip(sets, rows, strict=True) if count})
        bare = sum(count for each, count in zip(sets, rows.tolist(), strict=True) if not each)
        # Tools for one label to a row write [] for a row that nobody has labelled yet. They write no row of zeros.
        if not (self._are_several or any(each[1:] for each in used) or (bare and (are_ticks or Ticked in self._kinds))):
            if bare:
                notes.append(
                    f"took [] as unlabeled in {row_count(bare)}, since no row has two labels; "
                    f"if it means that no label applies, give --label-separator {ANY_SEPARATOR}"
                )
            return np.array([*(each[0] if each else NONE for each in sets), NONE], np.int32)[codes], Target(labels)
        if unlabeled := int((codes == NONE).sum()):
            notes.append(
                f"took {row_count(unlabeled)} with empty labels as unlabeled; if no label applies to a row, "
                "write [] in its cell, or 0 in each label's column"
            )
        if bare:
            notes.append(f"took {row_count(bare)} as having none of the labels; empty the cells of an unlabeled row")
        order = {each: code for code, each in enumerate(used)}
        final = np.array([*(order.get(each, NONE) for each in sets), NONE], np.int32)
        return final[codes], SeveralLabels(labels, tuple(used))

    def _split(self, rows: np.ndarray, notes: list[str]) -> Entries:
        """Return the labels of each cell, of which there are so many `rows`. The items of a list are never split."""
        entries = list(self._entries)
        plain = [at for at, items in enumerate(entries) if not self._kinds[at] and isinstance(items[0], str)]
        cells = [entries[at] for at in plain]
        others = [entries[at] for at in sorted(set(range(len(entries))) - set(plain))]
        lists = self._separators and _bracketed(cells)
        # Ranges such as `[0, 10]` are no lists, and all have the same length.
        if lists and (others or self._are_several or len(set(map(len, lists))) > 1 or _are_ticks(lists)):
            cells = lists
        else:
            for separator in self._separators:
                split = _split_at(separator, cells, others, self._is_given)
                changed = [at for at, before, after in zip(plain, cells, split, strict=True) if before != after]
                if changed and (self._are_several or rows[changed].sum() >= min(2, _LEAST_SHARE * rows.sum())):
                    cells, example = split, excerpt(entries[changed[0]])
                    advice = "; if each cell is one class, give --label-separator none" * (not self._are_several)
                    notes.append(f"read {separator!r} as joining several labels, as in {example}{advice}")
        for at, items in zip(plain, cells, strict=True):
            entries[at] = items
        return entries


def _are_ticks(entries: Entries) -> bool:
    """Return whether all entries but the empty ones are equally long lists of 0 and 1."""
    if len(lengths := set(map(len, entries)) - {0}) != 1 or lengths.pop() < 2:
        return False
    return all(identity(item) in (0, 1, "true", "false") for items in entries for item in items)


def _bracketed(cells: Entries) -> Entries | None:
    """Return the items of cells such as `[3, 12]`, `('a',)` or `{a,b}`, if they all have such a form."""
    if not all(cell.strip()[0] + cell.strip()[-1] in ("[]", "()", "{}") for (cell,) in cells):
        return None
    insides = (cell.strip()[1:-1] for (cell,) in cells)
    each = (it.replace(",", " ").split() if re.fullmatch(r"[\d\s,.]*", it) else it.split(",") for it in insides)
    return [[item.strip(" '\"") for item in items if item.strip()] for items in each]


def _split_at(separator: str, cells: Entries, others: Entries, is_given: bool) -> Entries:
    """Split the items of `cells` at a separator, if it is given or their parts occur apart. `others` count as well."""
    items = dict.fromkeys(item for cell in cells for item in cell)
    parts = {it: [part for part in it.split(separator) if part.strip()] for it in items}
    if not is_given:
        if all(is_amount(item) for item in items if separator in item):
            return cells
        if separator == ",":
            parts = _with_inseparable_parts_joined(parts)
        places, found_in = defaultdict(set), defaultdict(set)
        for number, each in enumerate([*parts.values(), *([item] for other in others for item in other)]):
            for at, part in enumerate(map(identity, each)):
                places[part].add(at if each[1:] else "alone")
                found_in[part].add(number)

        def shows_labels(item: str) -> bool:
            """In `Portland, OR` and `Salem, OR` no part moves. In `Yes` and `Yes, but` one needs the other."""
            own = list(map(identity, parts[item]))
            are_free = (found_in[a] - found_in[b] and found_in[b] - found_in[a] for a, b in combinations(own, 2))
            is_like_prose = separator != "|" and f"{separator} " in item
            return any(len(places[part]) > 1 for part in own) and (not is_like_prose or any(are_free))

        if not any(shows_labels(item) for item in items if parts[item][1:]):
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
