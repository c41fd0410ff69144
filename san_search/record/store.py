"""The folder that holds everything, and the names of what is in it."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from san_search.support.errors import InputError, unknown

Location = str | os.PathLike[str] | None
SPEC_FILE = "search.json"
#: Only in a copy of a search that has runs of its own in MLflow.
OWN_ID_FILE = "mlflow-id.json"
#: Begins a path that a cluster's head has already.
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
        """Rows and features by content. It may be deleted whenever nothing runs."""
        return self.root / "cache"

    @property
    def searches(self) -> Path:
        return self.root / "searches"

    @property
    def schedules(self) -> Path:
        return self.root / "schedules"

    @property
    def secrets(self) -> Path:
        """The user's own file of variables, for schedules and for resumed searches."""
        return self.schedules / "secrets.env"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def database(self) -> Path:
        """MLflow's, unless `MLFLOW_TRACKING_URI` names another."""
        return self.root / "mlflow.db"

    def check_writable(self) -> None:
        """Before any work is done. It leaves nothing behind."""
        try:
            tempfile.TemporaryFile(dir=self.nearest_folder).close()
        except OSError as error:
            advice = "give --store another folder"
            raise InputError(f"cannot write to the store {self.root}: {error.strerror}; {advice}") from error

    @property
    def nearest_folder(self) -> Path:
        """The store, or the folder in which it would be made."""
        return next(folder for folder in (self.root, *self.root.parents) if folder.exists())

    def names(self) -> list[str]:
        """Of the searches and sweeps, oldest first."""
        specs = sorted(self.searches.glob(f"*/{SPEC_FILE}"), key=lambda path: path.stat().st_mtime)
        return [path.parent.name for path in specs]

    def existing(self, name: str) -> Path:
        if name not in (names := self.names()):
            raise InputError(f"{self.root}: {unknown('search', name, names)}")
        return self.searches / name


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
    """It is removed again if the block fails."""
    folder = new_dated_folder(store.models, stem)
    try:
        yield folder
    except BaseException:
        if folder.exists() and not any(folder.iterdir()):
            folder.rmdir()
        raise
