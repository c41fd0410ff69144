"""The folder that holds everything, and the names of what is in it."""

import itertools
import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from san_search.errors import InputError, unknown

Location = str | os.PathLike[str] | None
SPEC_FILE = "search.json"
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
    def models(self) -> Path:
        return self.root / "models"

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
