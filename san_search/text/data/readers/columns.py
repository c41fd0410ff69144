"""Detection of the columns that hold the text, the label, the domain and the split."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import product

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.headings import heading_words
from san_search.text.data.readers.cells import excerpt, fold
from san_search.text.data.readers.contents import (
    are_joined_labels,
    are_ticks,
    has_repeats,
    is_numeric,
    is_prose,
    is_row_number,
    values_in,
    without_junk,
)
from san_search.text.data.readers.grouping import is_group_heading
from san_search.text.data.readers.options import ROLES, Column, ReadOptions
from san_search.text.data.readers.sheet import Sheet
from san_search.text.data.text_columns import TextColumns

_LISTED_COLUMNS = 20
#: Headings in lower case, without spaces or underscores.
_USUAL_PAIRS = [
    ("premise", "hypothesis"),
    *((stem + one, stem + other) for stem in ("text", "sentence", "question") for one, other in ("12", "ab")),
    *product(("title", "headline", "subject"), ("body", "content", "description", "message", "abstract")),
]

#: The positions of the columns, by their role.
Roles = dict[str, list[int]]


def named(sheet: Sheet, name: str) -> int | None:
    """Return the position of the column with this heading, in any letter case."""
    found = [at for at, heading in enumerate(sheet.headings) if fold(heading) == fold(name)]
    if len(found) > 1 and sheet.headings.count(name) == 1 and name not in ROLES:
        return sheet.headings.index(name)
    if len(found) > 1:
        raise unclear(sheet, f"{len(found)} columns are called {name!r}; rename one, or give a position")
    return found[0] if found else None


def lookup(sheet: Sheet, column: str | int) -> int | None:
    """Return the position of a column that is given by its heading, or else by its number from 1."""
    found = named(sheet, column) if isinstance(column, str) else None
    if found is None and str(column).isdecimal() and 1 <= int(column) <= len(sheet.headings):
        return int(column) - 1
    return found


def find_texts(sheet: Sheet, given: Sequence[Column], taken: set[int]) -> list[int]:
    """Return the positions of the columns that are given, or of one that is called `text` or alone reads like text.

    Failing that, they are those of a usual pair.
    """
    if given:
        return [_find(sheet, "text", column) for column in given]
    if (found := named(sheet, "text")) is not None and found not in taken:
        return [found]
    free = _unassigned(sheet, taken)
    prose = free if len(free) == 1 and not is_numeric(sheet, free[0]) else [at for at in free if is_prose(sheet, at)]
    prose = [at for at in prose if not are_joined_labels(values_in(sheet, at))] or prose
    if len(prose := without_junk(sheet, prose)) != 1 and not (prose := usual_pair(sheet, taken)):
        raise unclear(sheet, "cannot tell which column is the text; give --text its name or position, once for each")
    if len(sheet.headings) > 1:
        sheet.notes.append(f"{sheet.name}: took {_titles(sheet, prose)} as the text")
    return prose


def trained_texts(sheet: Sheet, trained: TextColumns) -> tuple[Column, ...]:
    """Return a model's text columns if the sheet has them. Positions say nothing about a sheet that has headings."""
    names = tuple(name for name in trained.names if name is not None and lookup(sheet, name) is not None)
    return names if len(names) == len(trained) and (trained.are_named or not any(sheet.headings)) else ()


def usual_pair(sheet: Sheet, taken: set[int]) -> list[int]:
    """Return the positions of two text columns that have usual names, or none."""
    places = {"".join(heading_words(heading)): at for at, heading in enumerate(sheet.headings) if at not in taken}
    return next(([places[name] for name in pair] for pair in _USUAL_PAIRS if places.keys() >= {*pair}), [])


def find_all_columns(sheets: list[Sheet], options: ReadOptions, labelled_headings: set[str]) -> list[Roles]:
    """Return the positions of the columns for each role in each sheet. Only texts and labels have several.

    `labelled_headings` are the headings of the folder's files that have a label column. If there are such files, a
    sheet may lack one.
    """
    before = [len(sheet.notes) for sheet in sheets]
    can_be_pairs = options.text is None and all(usual_pair(sheet, set()) for sheet in sheets)
    # A short subject is not taken for a text by itself, and may then pass for a second label.
    with suppress(InputError) if can_be_pairs else nullcontext():
        each = [_find_columns(sheet, options, labelled_headings) for sheet in sheets]
        if odd := [it for it, roles in zip(sheets, each, strict=True) if len(roles["text"]) != len(each[0]["text"])]:
            raise unclear(odd[0], f"its text columns are not those of {sheets[0].name}; name them with --text")
        return each
    each = []
    for sheet, notes in zip(sheets, before, strict=True):
        sheet.notes[notes:] = [f"{sheet.name}: took {_titles(sheet, pair := usual_pair(sheet, set()))} as the text"]
        each.append(
            _find_columns(sheet, replace(options, text=tuple(sheet.headings[at] for at in pair)), labelled_headings)
        )
    return each


def _find_columns(sheet: Sheet, options: ReadOptions, labelled_headings: set[str]) -> Roles:
    given = {role: options.given(role) for role in (*ROLES, "group")}
    if labelled_headings and not has_label(sheet, options):
        given["label"] = ()
        if options.group is not None and lookup(sheet, options.group) is None:
            given["group"] = ()
            sheet.notes.append(f"{sheet.name}: no column {options.group!r}, so each of its rows is a group of its own")
    roles = {role: [_find(sheet, role, column) for column in given[role]] for role in ROLES if given[role]}
    if len(columns_of(roles)) < sum(map(len, roles.values())):
        raise unclear(sheet, "--text, --label and --domain must be different columns")
    for role in ROLES:
        if role not in roles and (at := named(sheet, role)) is not None and at not in columns_of(roles):
            roles[role] = [at]
    for column in given["group"]:
        if (at := _find(sheet, "group", column)) in roles.get("label", ()):
            raise unclear(sheet, "--group cannot be the label; give a column such as the author or the thread")
        roles["group"] = [at]
    if "text" not in roles:
        roles["text"] = find_texts(sheet, (), columns_of(roles))
    free = _unassigned(sheet, columns_of(roles))
    if "label" not in roles and labelled_headings:
        if any(fold(sheet.headings[at]) not in labelled_headings and has_repeats(sheet, at) for at in free):
            raise unclear(sheet, "it lacks the label column of the other files; add or rename one, even if it is empty")
    elif "label" not in roles and free:
        roles["label"] = _find_labels(sheet, free)
        sheet.notes.append(f"{sheet.name}: took {_titles(sheet, roles['label'])} as the label")
    if "label" not in roles and sheet.headings != ["text"]:
        sheet.notes.append(f"{sheet.name}: no label column, so its rows are unlabeled")
    _note_unused(sheet, roles, options)
    return roles


def columns_of(roles: Roles) -> set[int]:
    return {at for columns in roles.values() for at in columns}


def _find_labels(sheet: Sheet, free: list[int]) -> list[int]:
    """Return the only column that can be the label, or all those that can if each holds only 0 and 1."""
    likely = _possible_labels(sheet, free)
    if len(likely) == 1 and has_repeats(sheet, likely[0]):
        return likely
    if are_ticks(sheet, repeating := [at for at in likely if has_repeats(sheet, at)]):
        return repeating
    raise unclear(sheet, "cannot tell which column is the label; give its name or position with --label")


def _note_unused(sheet: Sheet, roles: Roles, options: ReadOptions) -> None:
    # The corpus has its own note on a column that may group the rows.
    free = _unassigned(sheet, columns_of(roles))
    free = [at for at in free if options.group is not None or not is_group_heading(sheet.headings[at])]
    if free:
        advice = "" if "domain" in roles else "; see --domain"
        sheet.notes.append(f"{sheet.name}: did not use {_titles(sheet, free)}{advice}")
    pair, unread = usual_pair(sheet, set()), [at for at in roles.get("group", []) if at not in roles["text"]]
    others = [at for at in free if at in pair or is_prose(sheet, at)] + [at for at in unread if at in pair]
    if others and options.text is None:
        flags = [
            f"--text {shlex.quote(sheet.headings[at] or str(at + 1))}" for at in sorted([*roles["text"], others[0]])
        ]
        sheet.notes.append(f"{sheet.name}: to read {_titles(sheet, others[:1])} as a text too, give {' '.join(flags)}")


def has_label(sheet: Sheet, options: ReadOptions) -> bool:
    return any(lookup(sheet, column) is not None for column in options.given("label") or ["label"])


def label_missing_from_test(sheets: list[Sheet]) -> tuple[str, ...]:
    """Return the label's heading, or those of 0 and 1, if only these are missing from the test file, as on Kaggle."""
    by_split = {sheet.split_of(0): sheet for sheet in sheets if sheet.split_of}
    if not {"train", "test"} <= by_split.keys() or not any(by_split["test"].headings):
        return ()
    train, test = by_split["train"], by_split["test"]
    shared = set(map(fold, test.headings))
    extra = [at for at, heading in enumerate(train.headings) if heading and fold(heading) not in shared]
    if (
        not (len(extra) == 1 or are_ticks(train, extra))
        or "label" in shared
        or len(train.headings) <= len(test.headings)
    ):
        return ()
    fits = all(fold(train.headings[at]) not in ROLES and has_repeats(train, at) for at in extra)
    return tuple(train.headings[at] for at in extra) if fits else ()


def describes_data(sheet: Sheet, options: ReadOptions, by_name: bool) -> bool:
    """Return whether a sheet only describes the data, as a list of classes does.

    `by_name` is true if the file's name suggests that it does.
    """
    if any(fold(heading) in ("text", *map(fold, map(str, options.given("text")))) for heading in sheet.headings):
        return False
    columns = range(len(sheet.headings))
    has_prose = any(is_prose(sheet, at) for at in columns)
    any_repeats = any(len(set(values := values_in(sheet, at))) < len(values) for at in columns)
    if by_name:
        lengths = [len(value) for value in values_in(sheet, 0)]
        has_sentences = len(columns) == 1 and sum(lengths) > 25 * len(lengths)
        return not (has_prose and (any_repeats or has_sentences))
    return not has_prose and not any_repeats and 0 < len(sheet.sample.numbers) <= limits.MAX_CLASSES


def has_texts(sheet: Sheet) -> bool:
    """Return whether a column is called `text` or reads like text."""
    columns = enumerate(sheet.headings)
    return any(values_in(sheet, at) if fold(heading) == "text" else is_prose(sheet, at) for at, heading in columns)


def repeated_values(sheet: Sheet) -> set[str]:
    """Return the normalised values of the columns whose values repeat, as labels do."""
    columns = (values_in(sheet, at) for at in range(len(sheet.headings)) if has_repeats(sheet, at))
    return {fold(value) for values in columns if len(set(values)) < len(values) for value in values}


def unclear(sheet: Sheet, problem: str) -> InputError:
    """Return an error that states the problem and lists the columns, with a sample of each."""
    lines = [f"{sheet.name}: {problem}. The columns are:"]
    for at, heading in enumerate(sheet.headings[:_LISTED_COLUMNS]):
        values = list(dict.fromkeys(values_in(sheet, at)))[:3]
        lines.append(f"  {at + 1}. {heading[:60] or '(no heading)'}: {excerpt(values, 30) or '(empty)'}")
    if len(sheet.headings) > _LISTED_COLUMNS:
        lines.append(f"  and {len(sheet.headings) - _LISTED_COLUMNS} more")
    return InputError("\n".join(lines))


def _find(sheet: Sheet, role: str, given: Column) -> int:
    if (found := lookup(sheet, given)) is None:
        raise unclear(sheet, f"there is no column {given!r} for --{role}")
    return found


def _titles(sheet: Sheet, columns: list[int]) -> str:
    names = (repr(sheet.headings[at]) if sheet.headings[at] else at + 1 for at in columns[:_LISTED_COLUMNS])
    return ", ".join(f"column {name}" for name in names)


def _unassigned(sheet: Sheet, taken: set[int]) -> list[int]:
    """Return the columns that have no role yet, except those with neither a heading nor a value."""
    return [at for at, heading in enumerate(sheet.headings) if at not in taken and (heading or values_in(sheet, at))]


def _possible_labels(sheet: Sheet, columns: list[int]) -> list[int]:
    """Leave out junk, row numbers, and then columns such as the author, as long as another column is left."""
    columns = without_junk(sheet, columns)
    columns = [at for at in columns if not is_row_number(sheet, at)] or columns
    return [at for at in columns if not is_group_heading(sheet.headings[at])] or columns
