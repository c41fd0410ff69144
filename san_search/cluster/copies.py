"""Records on their way from the head's store into the user's."""

import contextlib
import hashlib
import itertools
import shutil
import tempfile
import zipfile
from pathlib import Path

from san_search.record.record import HISTORY, HOLDER, JOURNAL, is_held
from san_search.record.store import OWN_ID_FILE, SPEC_FILE, Store, check_name
from san_search.record.trial_folder import CHECKPOINT
from san_search.support.files import DRAFT

#: In the archive, beside a folder for each record.
ANSWER = ".answer.json"


def digest(folder: Path) -> str:
    """Changes whenever a training starts or ends."""
    return hashlib.sha256((folder / JOURNAL).read_bytes()).hexdigest()[:32]


def pack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Without checkpoints. The search may be running, so the journal goes first and lags behind the rest."""
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("lock", HOLDER))]
    for path in sorted(files, key=lambda path: (path.name != JOURNAL, path.name != HISTORY)):
        inside = path.relative_to(folder)
        if not any(part in (CHECKPOINT, "checkpoints") or part.startswith(DRAFT) for part in inside.parts):
            with contextlib.suppress(FileNotFoundError):
                archive.write(path, f"{folder.name}/{inside}")


def unpack(archive: zipfile.ZipFile, name: str, store: Store) -> Path:
    """It replaces an earlier copy of itself, and nothing else: beside another search it gets a number."""
    store.searches.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.root, prefix=DRAFT) as scratch:
        archive.extractall(scratch, [each for each in archive.namelist() if each.startswith(f"{name}/")])
        copy = Path(scratch) / check_name(name)
        journal = (copy / JOURNAL).read_bytes()
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        folder = next(each for each in map(store.searches.joinpath, names) if _may_replace(each, journal))
        if (folder / OWN_ID_FILE).exists():
            shutil.copy(folder / OWN_ID_FILE, copy)
        if folder.exists():
            folder.rename(Path(scratch) / ".earlier")
        return Path(shutil.move(copy, folder))


def _may_replace(folder: Path, journal: bytes) -> bool:
    if not (folder / SPEC_FILE).exists():
        return not folder.exists()
    return not is_held(folder) and journal.startswith((folder / JOURNAL).read_bytes())
