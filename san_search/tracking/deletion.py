"""Deleting a record together with its copy in MLflow."""

import subprocess
import sys
from typing import TypedDict

from san_search.record.holding import is_held, writing
from san_search.record.store import Location, Store, remove_record
from san_search.support.errors import InputError, SanSearchError
from san_search.tracking.connection import environment


class Deleted(TypedDict):
    deleted: str


def delete(name: str, *, store: Location = None) -> Deleted:
    """Remove a search, a sweep or a table with its models and its MLflow copy. One that is running is refused.

    Unlike the command, this does not ask first.
    """
    home = Store.at(store)
    check_deletable(name, home)
    with writing(folder := home.existing(name)):
        command = [sys.executable, "-P", "-m", "san_search.tracking.eraser", str(folder), str(home.root)]
        erased = subprocess.run(command, capture_output=True, text=True, env=environment())
        if erased.returncode:
            cause = (erased.stderr.strip().splitlines() or ["no reason is known"])[-1]
            raise SanSearchError(
                f"{name} is kept, as its MLflow copy cannot be deleted ({cause}); check MLFLOW_TRACKING_URI"
            )
        remove_record(folder)
    return {"deleted": name}


def check_deletable(name: str, store: Store) -> None:
    if is_held(store.existing(name)):
        raise InputError(f"{name} is running; stop it with Ctrl-C, or wait for its end, and then delete it")
