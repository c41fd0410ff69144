"""Bringing MLflow's copy up to date after the fact."""

from pathlib import Path
from typing import TypedDict

from san_search.record.holding import is_held
from san_search.record.store import Location, Store
from san_search.support.errors import SanSearchError
from san_search.support.progress import Progress
from san_search.tracking.background import REFUSED, start_copier


class Synced(TypedDict):
    synced: list[str]
    running: list[str]


def sync(name: str | None = None, *, store: Location = None) -> Synced:
    """Copy to MLflow what it lacks of one search, or of all. Return the names that are `synced` and `running`.

    A running search is left to its own copying.
    """
    home = Store.at(store)
    done: Synced = {"synced": [], "running": []}
    for folder in [home.existing(name)] if name else map(home.folder_of, home.names()):
        if is_held(folder):
            done["running"].append(folder.name)
        elif error := catch_up(folder, home):
            raise SanSearchError(f"cannot copy {folder.name} to MLflow ({error}); check MLFLOW_TRACKING_URI")
        else:
            done["synced"].append(folder.name)
    return done


def catch_up(folder: Path, store: Store) -> str | None:
    """Copy a record to MLflow once. Return why that failed, or None if it succeeded."""
    copier = start_copier(folder, store)
    said = copier.communicate()[0].strip()
    if said.startswith(REFUSED):
        Progress(False, "").warn(said.removeprefix(REFUSED))
    return (said or "the copying process died") if copier.returncode else None
