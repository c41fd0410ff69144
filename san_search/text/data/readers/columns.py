"""Detection of the columns that hold the text, the label, the domain and the split."""

import re
from itertools import pairwise

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.cells import as_text, excerpt, fold, is_blank, items_of
from san_search.text.data.readers.grouping import is_group_heading
from san_search.text.data.readers.options import ROLES, ReadOptions
from san_search.text.data.readers.sheet import Sheet

_LISTED_COLUMNS = 20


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


def find_text(sheet: Sheet, given: str | int | None, taken: set[int]) -> int:
    """Return the position of the column that is given, or is called `text`, or alone reads like text."""
    found = _find(sheet, "text", given)
    if found is not None and found not in taken:
        return found
    free = _unassigned(sheet, taken)
    prose = free if len(free) == 1 and not _is_numeric(sheet, free[0]) else [at for at in free if _is_prose(sheet, at)]
    if len(prose := _without_junk(sheet, prose)) != 1:
        raise unclear(sheet, "cannot tell which column is the text; give its name or position with --text")
    if len(sheet.headings) > 1:
        sheet.notes.append(f"{sheet.name}: took {_title(sheet, prose[0])} as the text")
    return prose[0]


def find_columns(sheet: Sheet, options: ReadOptions, labelled_headings: set[str]) -> dict[str, int]:
    """Return the position of the column for each role that the sheet has.

    `labelled_headings` are the headings of the folder's files that have a label column. If there are such files, this
    sheet may lack one.
    """
    given = {"text": options.text, "label": options.label, "domain": options.domain, "split": None}
    given["group"] = options.group
    if labelled_headings and not has_label(sheet, options):
        given["label"] = None
        if options.group is not None and lookup(sheet, options.group) is None:
            given["group"] = None
            sheet.notes.append(f"{sheet.name}: no column {options.group!r}, so each of its rows is a group of its own")
    roles = {
        role: at for role in ROLES if given[role] is not None and (at := _find(sheet, role, given[role])) is not None
    }
    if len(set(roles.values())) < len(roles):
        raise unclear(sheet, "--text, --label and --domain must be different columns")
    for role in ROLES:
        if role not in roles and (at := named(sheet, role)) is not None and at not in roles.values():
            roles[role] = at
    if given["group"] is not None and (at := _find(sheet, "group", given["group"])) is not None:
        if at == roles.get("label"):
            raise unclear(sheet, "--group cannot be the label; give a column such as the author or the thread")
        roles["group"] = at
    if "text" not in roles:
        roles["text"] = find_text(sheet, None, set(roles.values()))
    free = _unassigned(sheet, set(roles.values()))
    if "label" not in roles and labelled_headings:
        if any(fold(sheet.headings[at]) not in labelled_headings and _repeats(sheet, at) for at in free):
            raise unclear(sheet, "it lacks the label column of the other files; add or rename one, even if it is empty")
    elif "label" not in roles and free:
        if len(likely := _possible_labels(sheet, free)) > 1 or not _repeats(sheet, likely[0]):
            raise unclear(sheet, "cannot tell which column is the label; give its name or position with --label")
        roles["label"] = free.pop(free.index(likely[0]))
        sheet.notes.append(f"{sheet.name}: took {_title(sheet, roles['label'])} as the label")
    if "label" not in roles and sheet.headings != ["text"]:
        sheet.notes.append(f"{sheet.name}: no label column, so its rows are unlabeled")
    if options.group is None:  # The corpus has its own note on a column that may group the rows.
        free = [at for at in free if not is_group_heading(sheet.headings[at])]
    if free:
        unused = ", ".join(_title(sheet, at) for at in free[:_LISTED_COLUMNS])
        sheet.notes.append(f"{sheet.name}: did not use {unused}" + ("" if "domain" in roles else "; see --domain"))
    return roles


def has_label(sheet: Sheet, options: ReadOptions) -> bool:
    return lookup(sheet, "label" if options.label is None else options.label) is not None


def label_missing_from_test(sheets: list[Sheet]) -> str | None:
    """Return the only heading that the training file has and the test file lacks, as on Kaggle."""
    by_split = {sheet.split_of(0): sheet for sheet in sheets if sheet.split_of}
    if not {"train", "test"} <= by_split.keys() or not any(by_split["test"].headings):
        return None
    train, test = by_split["train"], by_split["test"]
    shared = set(map(fold, test.headings))
    extra = [at for at, heading in enumerate(train.headings) if heading and fold(heading) not in shared]
    if len(extra) != 1 or "label" in shared or len(train.headings) <= len(test.headings):
        return None
    heading = train.headings[extra[0]]
    return heading if fold(heading) not in ROLES and _repeats(train, extra[0]) else None


def describes_data(sheet: Sheet, options: ReadOptions, by_name: bool) -> bool:
    """Return whether a sheet only describes the data, as a list of classes does.

    `by_name` is true if the file's name suggests that it does.
    """
    if any(fold(heading) in ("text", fold(str(options.text))) for heading in sheet.headings):
        return False
    columns = range(len(sheet.headings))
    has_prose = any(_is_prose(sheet, at) for at in columns)
    has_repeats = any(len(set(values := _values(sheet, at))) < len(values) for at in columns)
    if by_name:
        lengths = [len(value) for value in _values(sheet, 0)]
        has_sentences = len(columns) == 1 and sum(lengths) > 25 * len(lengths)
        return not (has_prose and (has_repeats or has_sentences))
    return not has_prose and not has_repeats and 0 < len(sheet.sample.numbers) <= limits.MAX_CLASSES


def has_texts(sheet: Sheet) -> bool:
    """Return whether a column is called `text` or reads like text."""
    columns = enumerate(sheet.headings)
    return any(_values(sheet, at) if fold(heading) == "text" else _is_prose(sheet, at) for at, heading in columns)


def repeated_values(sheet: Sheet) -> set[str]:
    """Return the normalised values of the columns whose values repeat, as labels do."""
    columns = (_values(sheet, at) for at in range(len(sheet.headings)) if _repeats(sheet, at))
    return {fold(value) for values in columns if len(set(values)) < len(values) for value in values}


def unclear(sheet: Sheet, problem: str) -> InputError:
    """Return an error that states the problem and lists the columns, with a sample of each."""
    lines = [f"{sheet.name}: {problem}. The columns are:"]
    for at, heading in enumerate(sheet.headings[:_LISTED_COLUMNS]):
        values = list(dict.fromkeys(_values(sheet, at)))[:3]
        lines.append(f"  {at + 1}. {heading[:60] or '(no heading)'}: {excerpt(values, 30) or '(empty)'}")
    if len(sheet.headings) > _LISTED_COLUMNS:
        lines.append(f"  and {len(sheet.headings) - _LISTED_COLUMNS} more")
    return InputError("\n".join(lines))


def _find(sheet: Sheet, role: str, given: str | int | None) -> int | None:
    if given is None:
        return named(sheet, role)
    if (found := lookup(sheet, given)) is None:
        raise unclear(sheet, f"there is no column {given!r} for --{role}")
    return found


def _title(sheet: Sheet, column: int) -> str:
    return f"column {sheet.headings[column]!r}" if sheet.headings[column] else f"column {column + 1}"


def _values(sheet: Sheet, column: int) -> list[str]:
    cells = (items[0] if (items := items_of(cell)) and len(items) == 1 else cell for cell in sheet.sample.cells(column))
    return [as_text(cell) for cell in cells if not is_blank(cell)]


def _unassigned(sheet: Sheet, taken: set[int]) -> list[int]:
    """Return the columns that have no role yet, except those with neither a heading nor a value."""
    return [at for at, heading in enumerate(sheet.headings) if at not in taken and (heading or _values(sheet, at))]


def _without_junk(sheet: Sheet, columns: list[int]) -> list[int]:
    """Leave out the columns that hold objects, or have no heading and almost no content, unless that leaves none."""

    def is_junk(at: int) -> bool:
        cells = sheet.sample.cells(at)
        if re.fullmatch(r"(Unnamed: \d+)?", sheet.headings[at]):
            return 10 * len(_values(sheet, at)) <= len(cells)
        return any(isinstance(item, dict) for cell in cells for item in items_of(cell) or [cell])

    return [at for at in columns if not is_junk(at)] or columns


def _possible_labels(sheet: Sheet, columns: list[int]) -> list[int]:
    """Leave out junk, row numbers, and then columns such as the author, as long as another column is left."""
    columns = _without_junk(sheet, columns)
    columns = [at for at in columns if not _is_row_number(sheet, at)] or columns
    return [at for at in columns if not is_group_heading(sheet.headings[at])] or columns


def _is_row_number(sheet: Sheet, column: int) -> bool:
    if not _is_numeric(sheet, column) or len(values := _values(sheet, column)) < 3:
        return False
    return all(float(one) < float(following) for one, following in pairwise(values))


def _repeats(sheet: Sheet, column: int) -> bool:
    values = _values(sheet, column)
    return len(set(values)) <= max(2, len(values) * 2 // 3)


def _is_numeric(sheet: Sheet, column: int) -> bool:
    values = _values(sheet, column)
    return bool(values) and all(value.isdecimal() for value in values)


def _is_prose(sheet: Sheet, column: int) -> bool:
    """Return whether most values have spaces or non-ASCII letters, and are too long or varied to be labels."""
    if any(isinstance(cell, list | dict) for cell in sheet.sample.cells(column)):
        return False
    values = _values(sheet, column)
    worded = sum((" " in value or not value.isascii()) and any(map(str.isalpha, value)) for value in values)
    return 2 * worded > len(values) and (2 * len(set(values)) > len(values) or sum(map(len, values)) > 25 * len(values))
