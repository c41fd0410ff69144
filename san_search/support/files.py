"""Atomic writes, and checks of output paths and of stored formats' versions."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from san_search.support.errors import InputError

#: The prefix of the temporary folder of a write that is under way or was killed.
DRAFT = ".partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a folder, which replaces `path` only if the block raises nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _naming(path), tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT) as scratch:
        draft = Path(scratch) / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        elif path.is_dir():
            shutil.rmtree(path)
        draft.replace(path)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Write a file atomically."""
    with atomic(path) as draft:
        draft.write_bytes(content)


def append(path: Path, content: bytes, durable: bool = False) -> None:
    """Append all of the content or none, so that a full disk leaves no broken line. `durable` also syncs it."""
    with _naming(path), path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while content:
                content = content[file.write(content) :]
        except OSError:
            file.truncate(size)
            raise
        if durable:
            os.fsync(file.fileno())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make an OSError name `path`, where it would name no file or the temporary one."""
    try:
        yield
    except OSError as error:
        if not error.filename or DRAFT in str(error.filename) or DRAFT in str(error.filename2):
            error.filename = str(path)
        raise


def html_output(output: str | os.PathLike[str]) -> Path:
    """Return the absolute path for an `--output` that must name an HTML file."""
    path = Path(output).expanduser().resolve()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output} must name a file that ends in .html")
    return path


def export_folder(export: str | os.PathLike[str] | None, by_domain: bool) -> Path | None:
    """Return the absolute path for an `--export`, if there is one."""
    if export is None:
        if by_domain:
            raise InputError("--by-domain goes with --export FOLDER")
        return None
    path = Path(export).expanduser().resolve()
    if not os.fspath(export) or any(it.is_file() for it in (path, *path.parents)):
        raise InputError(f"--export '{export}' must name a folder, and not a file")
    return path


def check_format(what: object, found: object, newest: int) -> None:
    """Refuse a stored format whose version this release cannot read."""
    if found not in range(1, newest + 1):
        raise InputError(
            f"{what} has format version {found}, and this release reads up to {newest}; upgrade san-search"
        )
