"""The id by which MLflow knows a record. A copied folder has its original's id, and must not write over its runs."""

import contextlib
import json
import uuid
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from san_search.record.spec import Spec
from san_search.record.store import OWN_ID_FILE
from san_search.support.errors import InputError
from san_search.support.files import check_format, write_bytes
from san_search.tracking.connection import web_address

FORMAT = 1
#: The key of the run that stands for the whole record.
PARENT = "parent"
#: The parent run's tag that names the folder which last logged to it, and its value once `delete` has been there.
FOLDER, ERASED = "folder", "deleted"


def as_logged(client: MlflowClient, experiment: str, spec: Spec, folder: Path) -> Spec:
    """The folder's spec, with a new id if the runs under its id belong to another folder or were erased by one."""
    folder, search_id = folder.resolve(), _logged_id(spec, folder)
    query = f"tags.search_id = '{search_id}' and tags.key = '{PARENT}'"
    on_server = bool(web_address(client.tracking_uri))
    if any(_is_taken(it, folder, search_id, on_server) for it in client.search_runs([experiment], query, ViewType.ALL)):
        search_id = f"{spec.id}-{uuid.uuid4().hex[:8]}"
        write_bytes(folder / OWN_ID_FILE, json.dumps({"format": FORMAT, "id": search_id}).encode())
    return replace(spec, id=search_id)


def _logged_id(spec: Spec, folder: Path) -> str:
    if not (path := folder / OWN_ID_FILE).exists():
        return spec.id
    stored = json.loads(path.read_bytes())
    check_format(path, stored["format"], FORMAT)
    return stored["id"]


def _is_taken(parent: Run, folder: Path, search_id: str, on_server: bool) -> bool:
    """In a database each store has experiments of its own, so there only a folder beside this one can be the owner.

    A parent run without the tag is named after its folder.
    """
    if (tagged := parent.data.tags.get(FOLDER)) == ERASED:
        return True
    beside = folder.parent / (Path(tagged).name if tagged else parent.info.run_name)
    for other in [beside, *([Path(tagged)] if tagged and on_server else [])]:
        with contextlib.suppress(OSError, InputError):
            if not folder.samefile(other) and _logged_id(Spec.load(other), other) == search_id:
                return True
    return False
