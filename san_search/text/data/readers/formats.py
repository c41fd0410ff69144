"""The choice of a reader for a file."""

from collections.abc import Callable
from pathlib import Path

from san_search.support.errors import InputError
from san_search.text.data.readers.arrow import open_arrow, open_parquet, open_svmlight
from san_search.text.data.readers.delimited import open_delimited
from san_search.text.data.readers.excel import open_workbook
from san_search.text.data.readers.jsonl import open_json
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Sheet
from san_search.text.data.readers.tasks import TASK_FILE, open_task

#: A reader returns one sheet, except that a workbook's returns its sheets by their titles.
Opener = Callable[[Path, ReadOptions], Sheet | dict[str, Sheet]]

#: The columns of an svmlight file that a model reads. They follow its `label`.
COUNT_COLUMNS = ["feature_ids", "counts"]
FORMATS = ".csv, .tsv, .txt, .jsonl, .parquet, .xlsx or .svmlight"

_OPENERS: dict[str, Opener] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], open_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], open_json),
    **dict.fromkeys([".parquet", ".pq"], open_parquet),
    **dict.fromkeys([".xlsx", ".xlsm"], open_workbook),
    **dict.fromkeys([".svmlight", ".svm", ".libsvm"], open_svmlight),
    ".arrow": open_arrow,
}
#: Documents, code and formats that we cannot read, some of which would pass for lines of text.
_NOT_TABLES = {".md", ".rst", ".html", ".htm", ".xml", ".rtf", ".pdf", ".doc", ".docx", ".xls", ".ods", ".arff", ".png"}
_NOT_TABLES |= {".jpg", ".py", ".ipynb", ".sh", ".yaml", ".yml", ".toml", ".lock", ".log", ".bib", ".names", ".vocab"}


def opener_of(path: Path) -> Opener | None:
    """Return the reader for a file's name, or None if the name does not give the format."""
    return open_task if TASK_FILE.fullmatch(path.name) else _OPENERS.get(path.suffix.lower())


def may_be_table(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_TABLES


def open_file(path: Path, options: ReadOptions) -> dict[str, Sheet]:
    """Return a file's sheets by their titles. The title of a lone sheet is empty."""
    opened = (opener_of(path) or _opener_by_content(path))(path, options)
    if isinstance(opened, Sheet):
        return {"": opened}
    return opened if len(opened) > 1 else {"": next(iter(opened.values()))}


def _opener_by_content(path: Path) -> Opener:
    with path.open("rb") as file:
        start = file.read(1000).removeprefix(b"\xef\xbb\xbf")
    if start.startswith(b"PAR1"):
        return open_parquet
    if not may_be_table(path) or (b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))):
        raise InputError(f"{path} is in no format that can be read; save it as {FORMATS}")
    return open_json if b"".join(start.split()).startswith((b'{"', b"[{", b"[[", b'["')) else open_delimited


def holds_counts(files: list[Path]) -> bool:
    """Return whether the files hold svmlight counts rather than text, and refuse a mixture."""
    counts = [file for file in files if opener_of(file) is open_svmlight]
    if counts and (texts := [file for file in files if file not in counts]):
        raise InputError(f"{counts[0]} holds counts and {texts[0].name} text; keep one kind in the folder")
    return bool(counts)
