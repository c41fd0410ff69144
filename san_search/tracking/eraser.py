"""The process that removes one record's runs from MLflow."""

import contextlib
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import filelock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import LoggedModel, ViewType

from san_search.record.spec import Spec
from san_search.record.store import Store
from san_search.support.errors import cause_of
from san_search.support.internals import of_mlflow
from san_search.tracking.artifacts import experiment_name, follow_store
from san_search.tracking.connection import given_uri, own_uri
from san_search.tracking.identity import ERASED, FOLDER, PARENT, as_logged
from san_search.tracking.mirror import runs_of
from san_search.tracking.view import view_tag_name


def erase(folder: Path, store: Store) -> None:
    """Erase it from the store's database, and from the place that `MLFLOW_TRACKING_URI` names."""
    follow_store(store)
    for uri in filter(None, [own_uri(store) if store.database.exists() else None, given_uri()]):
        _erase(client := MlflowClient(uri), folder, store)
        of_mlflow.compact(client)


def _erase(client: MlflowClient, folder: Path, store: Store) -> None:
    """The experiment goes too, unless it holds other runs. A model that the user registered keeps its files."""
    spec = Spec.load(folder)
    name = experiment_name(client, spec, store)
    if not (experiment := client.get_experiment_by_name(name)):
        return
    place = experiment.experiment_id
    specs = [as_logged(client, place, spec, folder), *_failed_starts(client, place, spec)]
    runs = [run for each in specs for run in runs_of(client, place, each)]
    ids = {run.info.run_id for run in runs}
    registered = {version.run_id for version in client.search_model_versions()} & ids
    models = [model for model in _logged_models(client, place) if model.source_run_id in ids - registered]
    for model in models:
        of_mlflow.delete_files(client, model.artifact_location)
        client.delete_logged_model(model.model_id)
    for run in runs:
        is_parent = run.data.tags["key"] == PARENT
        if is_parent and run.info.run_id not in registered:
            of_mlflow.delete_files(client, run.info.artifact_uri)
        if run.info.lifecycle_stage == "active":
            if is_parent:
                # A copy of the folder may be left somewhere unseen. This tells it to log all of its runs anew.
                client.set_tag(run.info.run_id, FOLDER, ERASED)
            client.delete_run(run.info.run_id)
    for each in (*(ids - registered), *(f"models/{model.model_id}" for model in models)):
        shutil.rmtree(store.root / "artifacts" / each, ignore_errors=True)
    of_mlflow.remove_for_good(client, ids, [model.model_id for model in models])
    if experiment.lifecycle_stage == "active":
        for tag in set(map(view_tag_name, specs)) & experiment.tags.keys():
            client.delete_experiment_tag(place, tag)
        if client.search_runs([place], max_results=1):
            return
        # A new search of the same name would otherwise restore it, with all of its runs.
        client.rename_experiment(place, f"{name} (deleted {specs[0].id[-8:]})")
        client.delete_experiment(place)
    if not (client.search_runs([place], run_view_type=ViewType.ALL, max_results=1) or _logged_models(client, place)):
        of_mlflow.remove_experiment_for_good(client, place)


def _failed_starts(client: MlflowClient, experiment: str, spec: Spec) -> list[Spec]:
    """A record whose trainings all failed starts over under a new id. Its earlier runs have its time of creation."""
    query = f"tags.key = '{PARENT}' and attributes.start_time = {int(spec.created * 1000)}"
    parents = client.search_runs([experiment], f"{query} and attributes.status = 'FAILED'", ViewType.ALL)
    ids = (parent.data.tags["search_id"] for parent in parents)
    return [replace(spec, id=each) for each in ids if not each.startswith(spec.id)]


def _logged_models(client: MlflowClient, experiment: str) -> list[LoggedModel]:
    models: list[LoggedModel] = []
    # A server older than MLflow 3 has no logged models.
    with contextlib.suppress(MlflowException):
        models += (page := client.search_logged_models([experiment]))
        while page.token:
            models += (page := client.search_logged_models([experiment], page_token=page.token))
    return models


if __name__ == "__main__":
    folder, home = Path(sys.argv[1]), Store(Path(sys.argv[2]))
    # The search's last copy may still be under way.
    with filelock.FileLock(folder / "mlflow.lock"):
        try:
            erase(folder, home)
        except Exception as error:
            sys.exit(cause_of(error))
