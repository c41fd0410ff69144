"""Detection of a folder's layout: which files hold data, and what their paths say. No file is opened here."""

from dataclasses import dataclass, replace
from pathlib import Path

from san_search.support.errors import InputError
from san_search.text.data.readers.archives import is_packed, unpacked_name
from san_search.text.data.readers.formats import FORMATS, may_be_table, opener_of
from san_search.text.data.readers.names import NOT_DATA, SIDE_FILE, SPLIT_NAMES, find_split, splits_of, stem_of

_LISTED_NAMES = 10
#: Files of these names are read only where there is nothing else, or beside other tables.
_ABOUT_DATA = ("config", "notes", "requirements")


@dataclass(frozen=True)
class Part:
    """A file of rows, or a folder with a file for each text."""

    path: Path
    texts: tuple[Path, ...] = ()
    label: str | None = None
    #: The split that a folder's name gives. It is empty for unlabeled rows.
    split: str | None = None
    #: The part's path inside the folder or archive.
    name: str = ""
    #: The title of the part's sheet, if several sheets of a workbook are read.
    title: str = ""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.texts or (self.path,)

    def file_of(self, row: int) -> str:
        """Return the path, inside the folder or archive, of the file that a row is from."""
        inner = self.texts[row - 1].name if self.texts else self.title
        return f"{self.name}/{inner}" if inner else self.name


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = sorted(each for each in path.iterdir() if not each.name.startswith((".", "~$", "__MACOSX")))
        self.folders = [each for each in self.entries if each.is_dir()]
        self.files = [each for each in self.entries if each.is_file() and not NOT_DATA.fullmatch(_stem(each))]
        #: The files whose format is known by name. An archive is skipped if it lies unpacked beside them.
        self.tables = [file for file in self.files if opener_of(file)]
        stems = {file.stem for file in self.tables}
        self.tables += [
            file
            for file in self.files
            if is_packed(file)
            and (opener_of(unpacked_name(file)) or _stem(file).lower() in SPLIT_NAMES)
            and _stem(file) not in stems
        ]
        #: The tables whose names do not suggest that they merely describe the data.
        self.main_tables = [
            file for file in self.tables if not SIDE_FILE.fullmatch(file.stem) and file.stem.lower() not in _ABOUT_DATA
        ]
        #: Whether the data may be in subfolders. A few loose lists, such as of addresses, may stand beside those.
        self.has_only_lists = all(file.suffix == ".txt" and not splits_of({file.stem}) for file in self.main_tables)

    @property
    def texts(self) -> tuple[Path, ...]:
        """Return the folder's files if each could be one text rather than a table, and otherwise none."""
        texts = [
            file
            for file in self.files
            if file.suffix.lower() == ".txt" or (may_be_table(file) and not opener_of(file) and not is_packed(file))
        ]
        is_split = 5 * sum(stem_of(file).lower() in SPLIT_NAMES for file in texts) >= len(texts)
        return () if is_split or 2 * len(texts) <= len(self.files) else tuple(texts)

    def outweighed_by(self, parts: list[Part]) -> bool:
        return 5 * len(self.main_tables) <= sum(len(part.texts) for part in parts)


def find_parts(folder: Path, notes: list[str]) -> list[Part]:
    """Return the parts of a folder, by the first layout that fits."""
    if parts := _parts(folder, notes):
        return parts
    if inner := [each.name for each in _Folder(folder).folders]:
        raise InputError(f"{folder} holds no data files of its own; give one of its subfolders: {_listed(inner)}")
    raise InputError(f"{folder} holds no data files; put a file for each domain in it, as {FORMATS}")


def _parts(path: Path, notes: list[str]) -> list[Part]:
    folder = _Folder(path)
    for layout in (_folder_for_each_class, _folder_for_each_split, _tables, _one_subfolder, _other_files):
        own_notes: list[str] = []
        if parts := layout(folder, own_notes):
            used = {part.path.relative_to(path).parts[0] for part in parts}
            if ignored := [each.name for each in folder.entries if each.name not in used]:
                notes.append(f"{path}: ignored {_listed(ignored)}")
            notes += own_notes
            return parts
    return []


def _folder_for_each_class(folder: _Folder, notes: list[str]) -> list[Part]:
    """Read the layout `pos/001.txt`, `neg/002.txt`. The texts in `unlabeled/` or `unsup/` have no label.

    A class may be called `training` or `development`. Such names are splits only if no other name stands beside them,
    or if they hold folders.
    """
    if not folder.has_only_lists:
        return []
    splits = splits_of({each.name for each in folder.folders})
    if any(_Folder(folder.path / name).folders for name in splits):
        return []
    parts = [
        Part(each, texts, split="") if find_split(each.name) == ("", "") else Part(each, texts, each.name)
        for each in folder.folders
        if (texts := _Folder(each).texts)
    ]
    notes.append(f"{folder.path}: took each file as a text, and its folder's name as the label")
    for part in parts:
        if skipped := sorted(set(_Folder(part.path).entries) - set(part.texts)):
            notes.append(f"{part.path}: ignored {_listed([each.name for each in skipped])}")
    has_classes = len(parts) > 1 and any(part.path.name not in splits for part in parts)
    return parts if has_classes and folder.outweighed_by(parts) else []


def _folder_for_each_split(folder: _Folder, notes: list[str]) -> list[Part]:
    """Read `train/` and `test/`, each with a layout of its own. Beside class folders, loose files are texts."""
    splits = splits_of({each.name for each in folder.folders})
    if len({split for split, _ in splits.values()}) < 2 or not folder.has_only_lists:
        return []
    inner = {name: _parts(folder.path / name, notes) for name in sorted(splits)}
    if any(part.texts for parts in inner.values() for part in parts):
        for name, parts in inner.items():
            if not any(part.texts for part in parts) and (texts := _Folder(folder.path / name).texts):
                inner[name] = [Part(folder.path / name, texts)]
    parts = [
        replace(part, split=splits[name][0]) if part.split is None else part for name in inner for part in inner[name]
    ]
    notes.append(f"{folder.path}: took the folders' names as splits")
    return parts if folder.outweighed_by(parts) else []


def _tables(folder: _Folder, notes: list[str]) -> list[Part]:
    """Read the layout with a file for each domain, split or shard."""
    return [Part(file) for file in sorted(folder.tables)] if folder.main_tables else []


def _one_subfolder(folder: _Folder, notes: list[str]) -> list[Part]:
    """Read the Hugging Face Hub's `data/`, or the only folder that an archive unpacks to."""
    inner = [each for each in folder.folders if each.name.lower() == "data"] or folder.folders
    is_data = len(inner) == 1 and (inner[0].name.lower() == "data" or not _other_files(folder, notes))
    return _parts(inner[0], notes) if is_data else []


def _other_files(folder: _Folder, notes: list[str]) -> list[Part]:
    """Return the archives and the files of any suffix that may hold a table, as a last resort."""
    return [Part(file) for file in folder.files if may_be_table(file)]


def _stem(file: Path) -> str:
    return unpacked_name(file).stem


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED_NAMES]) + (" and more" if len(names) > _LISTED_NAMES else "")
