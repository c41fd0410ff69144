"""The folder that holds everything, and the names of what is in it."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from san_search.support.errors import InputError, unknown

Location = str | os.PathLike[str] | None
SPEC_FILE = "search.json"
#: This file exists only in a copy of a search that has runs of its own in MLflow.
OWN_ID_FILE = "mlflow-id.json"
#: The prefix of a path that lies on a cluster's head.
ON_HEAD = "head:"


@dataclass(frozen=True)
class Store:
    root: Path

    @staticmethod
    def at(location: Location) -> "Store":
        root = Path(location or os.environ.get("SAN_SEARCH_STORE") or "san-search-store").expanduser().resolve()
        if root.exists() and not root.is_dir():
            raise InputError(f"the store {root} is a file; give --store a folder")
        return Store(root)

    @property
    def cache(self) -> Path:
        """Return the cache of rows and features, by content. It may be deleted whenever nothing runs."""
        return self.root / "cache"

    @property
    def searches(self) -> Path:
        return self.root / "searches"

    @property
    def schedules(self) -> Path:
        return self.root / "schedules"

    def schedule_names(self) -> list[str]:
        return sorted(path.stem for path in self.schedules.glob("*.json"))

    def schedule_file(self, name: str) -> Path:
        return self.schedules / f"{name}.json"

    def schedule_lock(self, name: str) -> Path:
        return self.schedules / f"{name}.lock"

    @property
    def tick_log(self) -> Path:
        return self.schedules / "tick.log"

    @property
    def secrets(self) -> Path:
        """Return the user's own file of variables, for schedules and for resumed searches."""
        return self.schedules / "secrets.env"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def database(self) -> Path:
        """Return MLflow's database, which is used unless `MLFLOW_TRACKING_URI` names another."""
        return self.root / "mlflow.db"

    @property
    def database_lock(self) -> Path:
        return self.root / "mlflow.lock"

    @property
    def artifacts(self) -> Path:
        """Return the folder for the files of MLflow's runs and models, unless a server keeps them."""
        return self.root / "artifacts"

    @property
    def server_log(self) -> Path:
        return self.root / "mlflow-server.log"

    @property
    def uploads(self) -> Path:
        """Return the folder in which a cluster's head keeps the files that came with jobs."""
        return self.root / "uploads"

    def check_writable(self) -> None:
        """Raise InputError if the store cannot be written to. The check leaves nothing behind."""
        try:
            tempfile.TemporaryFile(dir=self.nearest_folder).close()
        except OSError as error:
            advice = "give --store another folder"
            raise InputError(f"cannot write to the store {self.root}: {error.strerror}; {advice}") from error

    @property
    def nearest_folder(self) -> Path:
        """Return the store, or the folder in which it would be made."""
        return next(folder for folder in (self.root, *self.root.parents) if folder.exists())

    def names(self) -> list[str]:
        """Return the names of the searches, sweeps and tables, oldest first."""
        specs = sorted(self.searches.glob(f"*/{SPEC_FILE}"), key=lambda path: path.stat().st_mtime)
        return [path.parent.name for path in specs]

    def folder_of(self, name: str) -> Path:
        """Return the folder that a record of this name has, or would have."""
        return self.searches / name

    def has(self, name: str) -> bool:
        return is_record(self.folder_of(name))

    def existing(self, name: str) -> Path:
        """Return the folder of a record, or raise InputError if the store has none of that name."""
        if name not in (names := self.names()):
            raise InputError(f"{self.root}: {unknown('search', name, names)}")
        return self.folder_of(name)


def is_record(folder: Path) -> bool:
    """Return whether a folder holds a record. Its spec is written last and removed first."""
    return (folder / SPEC_FILE).exists()


def remove_record(folder: Path) -> None:
    """Delete a record's folder. If that is interrupted, what is left is no record."""
    (folder / SPEC_FILE).unlink()
    shutil.rmtree(folder)


def copy_id(folder: Path) -> str:
    """Return a name that stays when a record's folder is moved on its disk, and that differs for each copy of it."""
    status = (folder / SPEC_FILE).stat()
    return f"{status.st_ino:x}-{status.st_ctime_ns:x}"


def check_name(name: str, longest: int = 120) -> str:
    if not re.fullmatch(r"\w[\w.+@ -]*(?<![ .])", name) or len(name.encode()) > longest:
        raise InputError(f"{name!r} cannot be a name; use up to {longest} letters, digits, spaces and . _ - + @")
    return name


def dated_name(stem: str) -> str:
    return "-".join([*re.findall(r"\w+", stem[:24]), f"{datetime.now():%Y%m%d-%H%M%S}"])


def new_dated_folder(parent: Path, stem: str) -> Path:
    """Make a folder that nobody else has, named by the stem and the time."""
    parent.mkdir(parents=True, exist_ok=True)
    name = dated_name(stem)
    for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
        try:
            (parent / (name + suffix)).mkdir()
            break
        except FileExistsError:
            continue
    return parent / (name + suffix)


@contextmanager
def new_model_folder(store: Store, stem: str) -> Iterator[Path]:
    """Yield a new folder for a model, and remove it again if the block fails before it holds anything."""
    folder = new_dated_folder(store.models, stem)
    try:
        yield folder
    except BaseException:
        if folder.exists() and not any(folder.iterdir()):
            folder.rmdir()
        raise
