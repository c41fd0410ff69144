"""Opening of a file, a folder or tables in memory as sheets, each with its domain and split."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.archives import Unpacker, is_packed, unpacked_name
from san_search.text.data.readers.arrow import open_table
from san_search.text.data.readers.columns import describes_data, named
from san_search.text.data.readers.formats import holds_counts, open_file
from san_search.text.data.readers.layouts import Part, find_parts
from san_search.text.data.readers.lines import open_texts
from san_search.text.data.readers.names import SIDE_FILE, doubtful_split, find_split, splits_of, stem_of, without_shard
from san_search.text.data.readers.nested import add_nested_fields
from san_search.text.data.readers.options import FILE, ReadOptions, is_file
from san_search.text.data.readers.sheet import ONLY_DOMAIN, Sheet

_MAX_NESTED_ARCHIVES = 3


@dataclass
class Source:
    name: str
    sheets: list[Sheet]
    notes: list[str] = field(default_factory=list)
    #: Whether the sheets hold svmlight counts rather than text.
    counts: bool = False
    #: For a folder or an archive of several files, the part that each sheet was read from.
    parts: list[Part] = field(default_factory=list)


def list_files(source: Path, notes: list[str]) -> list[Path]:
    """Return the file itself, or all the files under a folder that are needed to read it."""
    return [file for part in _parts_of(source, notes) for file in part.files]


@contextmanager
def open_source(source: Any, options: ReadOptions, streamed: bool = False) -> Iterator[Source]:
    """Open a path, a table in memory, or a mapping from splits to tables. Its sheets can be read until exit.

    On exit the sheets' notes join the source's. Those, and any error, name an archive rather than its unpacked copy.
    The limits on size and domains do not apply to files that are `streamed` rather than kept. Those also keep their
    empty rows, so that each row in has a row out.
    """
    with Unpacker() as unpacker:
        try:
            with reading(source):
                if isinstance(source, str | Path):
                    found = _open_path(Path(source).expanduser(), options, unpacker, streamed)
                else:
                    found = _open_tables(source)
                for sheet in found.sheets:
                    add_nested_fields(sheet, options)
            yield found
        except InputError as error:
            error.args = (unpacker.as_given(str(error)),)
            raise
        notes = [*found.notes, *(note for sheet in found.sheets for note in sheet.notes)]
        found.notes = [unpacker.as_given(note) for note in notes]


@contextmanager
def reading(source: Any) -> Iterator[None]:
    """Report what the operating system refuses as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {error.strerror or error}") from error


def _open_tables(tables: Any) -> Source:
    if not isinstance(tables, Mapping):
        return Source("table", [open_table(tables)])
    sheets = []
    for key, table in tables.items():
        if not (found := find_split(str(key))):
            raise InputError(f"{key!r} is no split; give one table, or tables under the keys train, dev and test")
        sheets.append(sheet := replace(open_table(table), name=f"the table {key!r}"))
        if len(tables) > 1:
            sheet.set_split(found[0])
    return Source("table", sheets)


def _parts_of(source: Path, notes: list[str]) -> list[Part]:
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if not (source.is_file() or source.is_dir()):
        raise InputError(f"{source} is not a file or a folder; save the data to a file first")
    return [Part(source)] if source.is_file() else find_parts(source, notes)


def _with_splits_of_archives(parts: list[Part], notes: list[str]) -> list[Part]:
    """Give the parts the splits in names such as `train.zip`, which are lost when the archive is unpacked."""
    names = [unpacked_name(part.path).stem for part in parts]
    splits = {name: split for name, (split, rest) in splits_of(set(names)).items() if not rest}
    has_bare_archive = any(is_packed(part.path) and not unpacked_name(part.path).suffix for part in parts)
    if not has_bare_archive or len(splits) < 2:
        return parts
    notes.append(f"{parts[0].path.parent}: took the archives' names as splits")
    return [replace(part, split=splits.get(name, part.split)) for part, name in zip(parts, names, strict=True)]


def _unpacked_parts(source: Path, unpacker: Unpacker, notes: list[str], depth: int = 0) -> Iterator[Part]:
    for part in _with_splits_of_archives(_parts_of(source, notes), notes):
        if part.texts or not is_packed(part.path):
            yield replace(part, name=part.path.relative_to(source).as_posix() if source.is_dir() else source.name)
            continue
        if depth == _MAX_NESTED_ARCHIVES:
            raise InputError(f"{part.path} is an archive inside {depth} others; unpack it first")
        for inner in _unpacked_parts(unpacker.unpack(part.path), unpacker, notes, depth + 1):
            yield inner if part.split is None else replace(inner, split=part.split)


def _open_path(path: Path, options: ReadOptions, unpacker: Unpacker, streamed: bool) -> Source:
    notes: list[str] = []
    parts = list(_unpacked_parts(path, unpacker, notes))
    if not streamed:
        limits.check_bytes(path, sum(file.stat().st_size for part in parts for file in part.files))
        if len({_name_of(part) for part in parts}) > limits.MAX_DOMAINS:
            raise InputError(f"{path} has files for over {limits.MAX_DOMAINS} domains, the limit; join some of them")
    name = path.resolve().name if path.is_dir() else unpacked_name(path).stem
    counts = holds_counts([part.path for part in parts])
    sheets = {}
    for part in parts:
        opened = {"": open_texts(part.path, part.texts, options)} if part.texts else open_file(part.path, options)
        for title, sheet in opened.items():
            sheet.keeps_empty_rows = streamed
            sheets[replace(part, title=title)] = sheet
    if len(sheets) == 1 and not path.is_dir():
        return Source(name, list(sheets.values()), notes, counts)
    if not counts:
        sheets = _without_side_files(sheets, options, notes)
    _name_sheets(path, sheets, options, notes, streamed)
    return Source(name, list(sheets.values()), notes, counts, list(sheets))


def _without_side_files(sheets: dict[Part, Sheet], options: ReadOptions, notes: list[str]) -> dict[Part, Sheet]:
    """Leave out what only describes the other files, such as a list of their classes."""
    tables = [part for part, sheet in sheets.items() if len(sheet.headings) > 1]
    side = [
        part
        for part, sheet in sheets.items()
        if (by_name := bool(SIDE_FILE.fullmatch(part.path.stem))) or tables not in ([], [part])
        if describes_data(sheet, options, by_name)
    ]
    if len(side) == len(sheets):
        return sheets
    notes.extend(f"{part.path}: set aside, since it holds no texts to classify" for part in side)
    return {part: sheet for part, sheet in sheets.items() if part not in side}


def _name_of(part: Part) -> str:
    """Return the piece of a part's name that may give its domain or split."""
    name = "" if part.texts else without_shard(stem_of(part.path))
    return "" if part.split is not None and name.isdecimal() else name


def _name_sheets(
    folder: Path, sheets: dict[Part, Sheet], options: ReadOptions, notes: list[str], streamed: bool
) -> None:
    """Give each sheet the split, and the domain or label, that its name stands for."""
    is_one_file = len({part.path for part in sheets}) == 1
    names = {part: "_".join(filter(None, [_name_of(part), part.title])) for part in sheets}
    names |= {part: part.title for part in sheets if part.title and is_one_file}
    several = len(set(names.values())) > 1
    by_file, as_domains = (
        is_file(flag) and all(named(sheet, FILE) is None for sheet in sheets.values())
        for flag in (options.label, options.domain)
    )
    splits = splits_of(set(names.values())) if several and not as_domains else {}
    if splits:
        notes.append(f"{folder}: took the {'sheets' if is_one_file else 'files'}' names as splits")
    elif not (by_file or as_domains or streamed):
        _check_no_split(folder, {names[it] for it, sheet in sheets.items() if _lacks_split(it, sheet)})
    # Numbers that count from 0, as in `train_0` and `train_1`, are those of shards.
    rests = [rest for _, rest in splits.values() if rest]
    if rests and all(map(str.isdecimal, rests)) and min(map(int, rests)) == 0:
        splits = {name: (split, "") for name, (split, _) in splits.items()}
    # If each split's folder holds one table, the tables' names are not domains.
    nameless = len({(part.split, names[part]) for part in sheets}) == len({part.split for part in sheets} - {None})
    for part, sheet in sheets.items():
        split, name = splits.get(names[part], (None, names[part]))
        if part.split is not None or split is not None:
            sheet.set_split((split if part.split is None else part.split) or "")
        elif several and not as_domains and (unsure := find_split(name)) and unsure[0]:
            notes.append(f"{sheet.name}: took its name as a domain, not as a split")
        if part.label is not None:
            sheet.fill_column(FILE if by_file else "label", part.label)
        elif by_file:  # Where the files share a name, as `reviews.pos` and `reviews.neg` do, the suffix is the class.
            sheet.fill_column(FILE, name if several or part.texts else part.path.suffix[1:])
        else:
            is_whole = not several and name != stem_of(part.path)
            sheet.domain = ONLY_DOMAIN if nameless or is_whole or not name else name
        if as_domains:
            sheet.fill_column(FILE, sheet.domain)


def _lacks_split(part: Part, sheet: Sheet) -> bool:
    """Return whether a sheet may hold labelled rows that have no split."""
    return part.split is None and not sheet.split_of and len(sheet.headings) > 1 and named(sheet, "split") is None


def _check_no_split(folder: Path, names: set[str]) -> None:
    """Refuse names that may stand for a split, since a new split would train on the user's test rows."""
    if doubtful := doubtful_split(names):
        raise InputError(
            f"{folder}: {doubtful[0]!r} is named like a split, and {doubtful[1]!r} is not; put train, dev or test "
            "into each name, or give --domain file if the names are those of domains"
        )
