"""Copying records from one store to another through a zip archive, which has a folder for each record."""

import contextlib
import hashlib
import itertools
import shutil
import tempfile
import zipfile
from pathlib import Path

from san_search.record.files import REPORT
from san_search.record.holding import HOLDER, LOCK, is_held
from san_search.record.migrations import OLD_CHECKPOINTS
from san_search.record.mlflow_copy import COPY_LOCK
from san_search.record.record import HISTORY, JOURNAL
from san_search.record.requests import REQUESTS
from san_search.record.store import OWN_ID_FILE, Store, check_name, is_record
from san_search.record.trial_folder import CHECKPOINT, SHARED_START, TRIALS
from san_search.support.files import DRAFT


def digest(folder: Path) -> str:
    """Return a digest of a record that changes whenever a training starts or ends."""
    return hashlib.sha256((folder / JOURNAL).read_bytes()).hexdigest()[:32]


def is_complete(folder: Path) -> bool:
    """Return whether a copy has its report. One taken just before that was written has the final digest too."""
    return (folder / REPORT).exists()


def pack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Add a record to the archive, without its checkpoints and locks.

    The search may be running. The journal is therefore read first, so that it refers to nothing that the copy lacks.
    """
    first = [Path(JOURNAL), Path(HISTORY)]
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    for inside in itertools.chain(first, (path for path in found if path not in first and _is_copied(path))):
        with contextlib.suppress(FileNotFoundError):
            archive.write(folder / inside, f"{folder.name}/{inside}")


def unpack(archive: zipfile.ZipFile, name: str, store: Store) -> Path:
    """Put a record from the archive into the store, and return its folder.

    It replaces only an earlier copy of itself. If another record has its name, it gets a numbered one.
    """
    store.searches.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.root, prefix=DRAFT) as scratch:
        archive.extractall(scratch, [each for each in archive.namelist() if each.startswith(f"{name}/")])
        copy = Path(scratch) / check_name(name)
        journal = (copy / JOURNAL).read_bytes()
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        folder = next(each for each in map(store.folder_of, names) if _may_replace(each, journal))
        if (folder / OWN_ID_FILE).exists():
            shutil.copy(folder / OWN_ID_FILE, copy)
        if folder.exists():
            folder.rename(Path(scratch) / ".earlier")
        return Path(shutil.move(copy, folder))


def _is_copied(inside: Path) -> bool:
    """Return whether a file belongs in a copy. A trial's own files may have any name but that of its checkpoint."""
    if any(part.startswith(DRAFT) for part in inside.parts):
        return False
    top, *below = inside.parts
    if top == TRIALS:
        return below[1:] not in ([CHECKPOINT], [SHARED_START])
    return top not in (LOCK, HOLDER, COPY_LOCK, OLD_CHECKPOINTS, REQUESTS)


def _may_replace(folder: Path, journal: bytes) -> bool:
    if not is_record(folder):
        return not folder.exists()
    return not is_held(folder) and journal.startswith((folder / JOURNAL).read_bytes())
