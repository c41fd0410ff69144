"""Assembly of the opened sheets into a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.corpus import NONE, SPLITS, Corpus
from san_search.text.data.places import Places, in_file, own_file
from san_search.text.data.readers.categories import Categories
from san_search.text.data.readers.cells import as_text, excerpt, fold, is_blank
from san_search.text.data.readers.columns import (
    Roles,
    columns_of,
    find_all_columns,
    has_label,
    label_missing_from_test,
)
from san_search.text.data.readers.formats import COUNT_COLUMNS
from san_search.text.data.readers.grouping import GroupColumn, is_group_heading, with_groups, with_guessed_groups
from san_search.text.data.readers.labels import LabelCells, ticked
from san_search.text.data.readers.names import EVAL, SPLIT_NAMES, stem_of
from san_search.text.data.readers.options import DEFAULTS, NEVER_GROUPED, ReadOptions
from san_search.text.data.readers.remarks import remarks, where_labels_may_be
from san_search.text.data.readers.sheet import Batch, Sheet
from san_search.text.data.readers.sources import Source, open_source, reading
from san_search.text.data.readers.tasks import TASK_FILE, open_task
from san_search.text.data.splits import DEV, TEST
from san_search.text.data.text_columns import TextColumns

_SPLIT_CODES = {name: code for code, name in enumerate([*SPLITS, EVAL])} | {"": NONE}
#: With fewer test rows than this, chance could give them all the label -1.
_MIN_HIDDEN_LABELS = 10


def read_corpus(source: Any, options: ReadOptions = DEFAULTS) -> Corpus:
    """Read a file, a folder, a table in memory, or a mapping from splits to such tables."""
    with open_source(source, options.of_columns) as found, reading(found.name):
        corpus = _assemble(found, options)
    return corpus.described(notes=(*found.notes, *corpus.notes))


def read_task_folder(folder: Path, name: str, encoding_of: Callable[[Path], str | None]) -> Corpus:
    """Read the `.task.*` files of a folder. Bytes that break a declared encoding are replaced, with a note."""
    with reading(folder):
        encodings = {file: encoding_of(file) for file in sorted(folder.iterdir()) if TASK_FILE.fullmatch(file.name)}
        sheets = [
            replace(open_task(file, ReadOptions(encoding=encoding), encoding is not None), domain=stem_of(file))
            for file, encoding in encodings.items()
        ]
        corpus = _assemble(Source(name, sheets), DEFAULTS)
    return corpus.described(notes=(*(note for sheet in sheets for note in sheet.notes), *corpus.notes))


def _assemble(source: Source, options: ReadOptions) -> Corpus:
    """Return the corpus of a source's sheets, with the notes that concern all of its rows."""
    asked, options = options, options.of_columns
    sheets, rows, notes = source.sheets, _Rows(options), []
    if source.counts and options.group is not None:
        raise InputError(f"{source.name} holds svmlight counts, which have no column for --group")
    if options.label is None and (headings := label_missing_from_test(sheets)):
        options = replace(options, label=headings)
        notes.append(f"took the column {excerpt(headings)} as the label, since it is the one that some files lack")
    labelled = {fold(heading) for sheet in sheets if has_label(sheet, options) for heading in sheet.headings}
    each = [{"label": [0]}] * len(sheets) if source.counts else find_all_columns(sheets, options, labelled)
    text_headings, label_heading, starts = [], "", []
    for sheet, roles in zip(sheets, each, strict=True):
        starts.append(rows.count)
        rows.add(sheet, roles)
        text_headings.append([sheet.headings[at] for at in roles.get("text", ())])
        if "label" in roles and not source.counts:
            label_heading = label_heading or sheet.headings[roles["label"][0]]
    if not rows.count:
        raise InputError(f"{sheets[0].name if len(sheets) == 1 else source.name} has no rows of data")
    corpus = rows.finish(source.name, _text_columns(text_headings, options), notes)
    if options.group is not None:
        corpus = with_groups(corpus, rows.groups[""].codes(rows.count))
    elif not asked.refuses_groups and rows.groups:
        corpus = with_guessed_groups(corpus, list(rows.groups.values()), notes)
    elif asked.group == NEVER_GROUPED and rows.groups:
        heading = next(iter(rows.groups.values())).heading
        notes.append(f"kept the earlier search's split, which ignores the column {heading!r}; see --group")
    if not corpus.labels:
        notes += where_labels_may_be(corpus, sheets)
    places = Places(starts, _wordings(source), np.concatenate(rows.numbers))
    return corpus.described(notes=(*notes, *remarks(corpus, options)), label_heading=label_heading, places=places)


def _wordings(source: Source) -> list[Callable[[int], str]]:
    """Name each sheet by its path inside the folder or archive, so that a page holds no path of this machine."""
    found: list[Callable[[int], str]] = []
    for sheet, part in zip_longest(source.sheets, source.parts):
        if part and part.texts:
            names = [Path(part.name, file.relative_to(part.path)).as_posix() for file in part.texts]
            found.append(partial(own_file, names))
        else:
            name = part.name + sheet.name.removeprefix(str(part.path)) if part else Path(sheet.name).name
            found.append(partial(in_file, name, sheet.unit))
    return found


def _text_columns(headings: list[list[str]], options: ReadOptions) -> TextColumns:
    """Name each text column as its flag does, or else as the first sheet that gives it a heading."""
    each = zip_longest(options.given("text"), zip(*headings, strict=True))
    names = tuple(given if given in options.names else next(filter(None, found or ()), given) for given, found in each)
    return TextColumns(
        names or (None,),
        str(options.domain) if options.domain in options.names else None,
        options.label_separator or None,
    )


class _Rows:
    """Collects the rows of the sheets that have been read so far."""

    def __init__(self, options: ReadOptions) -> None:
        self.count, guesses_groups = 0, options.group is None
        #: The columns that may group the rows, by normalised heading. The key of `--group`'s column is empty.
        self.groups = {} if guesses_groups else {"": GroupColumn("", guessed=False)}
        self._guesses_groups = guesses_groups
        self._labels = LabelCells(options.label_separator)
        self._domains = Categories("domain", limits.MAX_DOMAINS)
        #: The rows' numbers in their sheets, batch by batch.
        self.numbers: list[np.ndarray] = []
        self._tables: list[pa.Table] = []
        self._first_without_split: str | None = None

    def add(self, sheet: Sheet, roles: Roles) -> None:
        before = self.count
        empty: list[int] = []
        group_columns = self._group_columns(sheet, roles)
        for batch in sheet.batches:
            if "text" in roles:
                batch = _without_empty(batch, roles["text"][0], empty)
                content = {"text": sheet.texts(batch, roles["text"])}
            else:
                content = dict(zip(COUNT_COLUMNS, batch.columns[1:3], strict=True))
            numbers = batch.numbers
            cells = {role: batch.cells(at) for role, (at, *_) in roles.items() if role not in ("text", "group")}
            if roles.get("label", [])[1:]:
                cells["label"] = ticked(sheet, batch, roles["label"])
            labels = self._labels.encode(sheet, numbers, cells.get("label", [None] * len(numbers)))
            domains = self._domains.encode(sheet, numbers, cells.get("domain", [sheet.domain] * len(numbers)))
            if (domains == NONE).any():
                raise InputError(
                    f"{sheet.where(numbers[int(domains.argmin())])}: the domain is empty; give every row one"
                )
            splits = _split_codes(sheet, numbers, cells.get("split"))
            if self._first_without_split is None and (lacking := (splits == NONE) & (labels != NONE)).any():
                self._first_without_split = sheet.where(numbers[lacking.argmax()])
            for column, at in group_columns.items():
                column.add(self.count, batch.cells(at))
            self._tables.append(pa.table({"domain": domains, "label": labels, "split": splits, **content}))
            self.numbers.append(np.array(numbers, np.int32))
            self.count += len(numbers)
            if self.count > limits.MAX_ROWS:
                raise InputError(f"{sheet.name}: over {limits.MAX_ROWS:,} rows, the limit; use a part of the data")
        sheet.note_rows(empty, "skipped as empty")
        if self.count == before:
            sheet.notes.append(f"{sheet.name} has no rows")

    def _group_columns(self, sheet: Sheet, roles: Roles) -> dict[GroupColumn, int]:
        if not self._guesses_groups:
            return {self.groups[""]: roles["group"][0]} if "group" in roles else {}
        return {
            self.groups.setdefault(fold(heading), GroupColumn(heading, guessed=True)): at
            for at, heading in enumerate(sheet.headings)
            if at not in columns_of(roles) and is_group_heading(heading)
        }

    def finish(self, name: str, columns: TextColumns, notes: list[str]) -> Corpus:
        table = pa.concat_tables(self._tables)
        label, split = table["label"].to_numpy(), table["split"].to_numpy()
        if self._first_without_split and (split != NONE).any():
            raise InputError(f"{self._first_without_split}: a labelled row with no split; write train, dev or test")
        if (evaluated := split == _SPLIT_CODES[EVAL]).any():
            meant = TEST if DEV in split and TEST not in split else DEV
            split = np.where(evaluated, np.int8(meant), split)
            notes.append(f"took the rows for evaluation as {SPLITS[meant]}")
        hidden = np.isin(label, self._labels.codes_of(Decimal(-1)))
        if _MIN_HIDDEN_LABELS <= hidden.sum() < len(hidden) and np.array_equal(hidden, split == TEST):
            label = np.where(hidden, np.int32(NONE), label)
            notes.append("every test row, and no other, has the label -1, so it stands for no label")
        in_test, bare = split == TEST, np.isin(label, self._labels.codes_without_labels())
        if in_test.sum() >= _MIN_HIDDEN_LABELS and bare[in_test].all() and not bare.all():
            label = np.where(in_test, np.int32(NONE), label)
            notes.append("no test row has any label, so they are taken as unlabeled")
        domain, domains = self._domains.finish(table["domain"].to_numpy(), notes)
        label, target = self._labels.finish(label, notes)
        for at, (column, codes) in enumerate({"domain": domain, "label": label, "split": split}.items()):
            table = table.set_column(at, column, pa.array(codes, mask=codes == NONE))
        return Corpus(name, table, tuple(map(str, domains)), target, columns=columns)


def _without_empty(batch: Batch, text: int, empty: list[int]) -> Batch:
    """Leave out rows with nothing in any cell, as the readers of CSV and xlsx do, and add their numbers to `empty`."""
    if not any(map(is_blank, batch.cells(text))):
        return batch
    columns = [batch.cells(at) for at in range(len(batch.columns))]
    filled = [not all(map(is_blank, row)) for row in zip(*columns, strict=True)]
    empty.extend(number for number, keep in zip(batch.numbers, filled, strict=True) if not keep)
    return Batch(list(compress(batch.numbers, filled)), [list(compress(cells, filled)) for cells in columns])


def _split_codes(sheet: Sheet, numbers: Sequence[int], cells: Sequence[Any] | None) -> np.ndarray:
    if cells is None:
        splits = map(sheet.split_of, numbers) if sheet.split_of else [""] * len(numbers)
        return np.fromiter(map(_SPLIT_CODES.__getitem__, splits), np.int8, len(numbers))
    names = list(map(as_text, cells))
    codes = {"": NONE}
    for name in dict.fromkeys(filter(None, names)):
        if (split := SPLIT_NAMES.get(fold(name))) is None:
            raise InputError(
                f"{sheet.where(numbers[names.index(name)])}: the split is {excerpt([name])}; write train, dev or test, "
                "leave it empty on an unlabeled row, or rename the column"
            )
        codes[name] = _SPLIT_CODES[split]
    return np.array([codes[name] for name in names], np.int8)
