"""The id by which MLflow knows a record. A copied folder has its original's id, and must not write over its runs."""

import contextlib
import uuid
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from san_search.record.mlflow_copy import logged_id, write_own_id
from san_search.record.spec import Spec
from san_search.support.errors import InputError
from san_search.tracking import old_runs
from san_search.tracking.connection import is_server

#: The key of the run that stands for the whole record.
PARENT = "parent"
#: The parent run's tag that names the folder which last logged to it, and its value once `delete` has been there.
FOLDER, ERASED = "folder", "deleted"


def as_logged(client: MlflowClient, experiment: str, spec: Spec, folder: Path) -> Spec:
    """Return the spec with the id of the folder's runs. It gets a new id if another folder owns or erased them."""
    folder, search_id = folder.resolve(), logged_id(folder, spec)
    query = f"tags.search_id = '{search_id}' and tags.key = '{PARENT}'"
    on_server = is_server(client.tracking_uri)
    if any(_is_taken(it, folder, search_id, on_server) for it in client.search_runs([experiment], query, ViewType.ALL)):
        search_id = f"{spec.id}-{uuid.uuid4().hex[:8]}"
        write_own_id(folder, search_id)
    return replace(spec, id=search_id)


def _is_taken(parent: Run, folder: Path, search_id: str, on_server: bool) -> bool:
    """Return whether another folder owns a parent run, or has erased it.

    In a database each store has experiments of its own, so there only a folder beside this one can be the owner.
    """
    if (tagged := parent.data.tags.get(FOLDER)) == ERASED:
        return True
    beside = folder.parent / (Path(tagged).name if tagged else old_runs.folder_name(parent))
    for other in [beside, *([Path(tagged)] if tagged and on_server else [])]:
        with contextlib.suppress(OSError, InputError):
            if not folder.samefile(other) and logged_id(other, Spec.load(other)) == search_id:
                return True
    return False
