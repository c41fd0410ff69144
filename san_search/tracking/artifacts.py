"""Keeping MLflow's absolute paths pointed at the store that they belong to, wherever that is moved."""

import hashlib
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mlflow import MlflowClient

from san_search.record.spec import Spec
from san_search.record.store import Store
from san_search.support.internals import of_mlflow
from san_search.tracking.connection import is_databricks, is_server

#: The tables and columns in which MLflow holds the URIs of artifacts.
URI_COLUMNS = [
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("experiments", "artifact_location"),
]
OWN_LOCATIONS = """
    SELECT DISTINCT artifact_location FROM experiments JOIN runs USING (experiment_id) JOIN tags USING (run_uuid)
    WHERE experiments.name = ? AND tags.key = 'search_id' AND tags.value LIKE ? || '%'
"""


def artifact_root(store: Store) -> str:
    return store.artifacts.as_uri()


def follow_store(store: Store) -> None:
    """Point the database of a moved or copied store at the files beside it. MLflow has no call for this."""
    if not store.database.exists():
        return
    with closing(sqlite3.connect(store.database, timeout=60)) as database, database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        places = database.execute("SELECT artifact_location FROM experiments").fetchall() if "tags" in tables else []
        if not any(_of_another_store(place, store) for (place,) in places):
            return
        specs = [Spec.load(store.folder_of(name)) for name in store.names()]
        # Other stores may log into this database too, and their files stay where they are.
        found = [place for spec in specs for (place,) in database.execute(OWN_LOCATIONS, [spec.experiment, spec.id])]
        for old in {place for place in found if _of_another_store(place, store)}:
            for table, column in (each for each in URI_COLUMNS if each[0] in tables):
                database.execute(_replace_prefix(table, column), {"old": old, "new": artifact_root(store)})
            earlier = Store(Path(unquote(urlsplit(old).path)).parent)
            paths = {"old": str(earlier.searches), "new": str(store.searches)}
            database.execute(f"{_replace_prefix('tags', 'value')} AND key IN ('folder', 'model')", paths)


def _replace_prefix(table: str, column: str) -> str:
    """Return the SQL that replaces the folder `:old` by `:new` at the start of a column's paths."""
    change = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
    return f"{change} WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'"


def experiment_name(client: MlflowClient, spec: Spec, store: Store) -> str:
    """Return the experiment's name, with a suffix if a shared database has one whose files lie in another store.

    On Databricks a name is a path in the workspace.
    """
    if is_databricks(client.tracking_uri):
        user = of_mlflow.databricks_user(client.tracking_uri)
        return f"/Users/{user}/{spec.experiment}" if user else f"/Shared/{spec.experiment}"
    if is_server(client.tracking_uri):
        return spec.experiment
    found = client.get_experiment_by_name(spec.experiment)
    if found and _of_another_store(found.artifact_location, store):
        return f"{spec.experiment} ({hashlib.sha256(os.fsencode(store.root)).hexdigest()[:8]})"
    return spec.experiment


def _of_another_store(place: str | None, store: Store) -> bool:
    return bool(
        place and place.startswith("file://") and place.endswith("/artifacts") and place != artifact_root(store)
    )
