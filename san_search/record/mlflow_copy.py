"""What a record's folder keeps about its copy in MLflow."""

import json
from pathlib import Path
from typing import TypedDict

import filelock

from san_search.record.spec import Spec
from san_search.record.store import OWN_ID_FILE
from san_search.support.files import check_format, write_bytes

LINKS, COPY_LOCK = "mlflow.json", "mlflow.lock"
OWN_ID_FORMAT = 1


class Links(TypedDict):
    """Where a record's copy is in MLflow. Both are None until the first copy is made, and some services get no link."""

    link: str | None
    mlflow_run: str | None


def read_links(folder: Path) -> Links:
    path = folder / LINKS
    return json.loads(path.read_bytes()) if path.exists() else {"link": None, "mlflow_run": None}


def write_links(folder: Path, links: Links) -> None:
    write_bytes(folder / LINKS, json.dumps(links).encode())


def logged_id(folder: Path, spec: Spec) -> str:
    """Return the id of the record's runs in MLflow. It is the spec's, unless the folder is a copy with its own."""
    if not (path := folder / OWN_ID_FILE).exists():
        return spec.id
    stored = json.loads(path.read_bytes())
    check_format(path, stored["format"], OWN_ID_FORMAT)
    return stored["id"]


def write_own_id(folder: Path, search_id: str) -> None:
    write_bytes(folder / OWN_ID_FILE, json.dumps({"format": OWN_ID_FORMAT, "id": search_id}).encode())


def copy_lock(folder: Path) -> filelock.BaseFileLock:
    """Return the lock that a process holds while it changes the record's runs in MLflow."""
    return filelock.FileLock(folder / COPY_LOCK)
