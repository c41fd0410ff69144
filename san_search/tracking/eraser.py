"""The process that removes one record's runs from MLflow."""

import contextlib
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient, MlflowException
from mlflow.entities import LoggedModel, ViewType

from san_search.record.mlflow_copy import copy_lock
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
    """Erase a record's runs from the store's database, and from the place that `MLFLOW_TRACKING_URI` names."""
    follow_store(store)
    for uri in filter(None, [own_uri(store) if store.database.exists() else None, given_uri()]):
        _erase(client := MlflowClient(uri), folder, store)
        of_mlflow.compact(client)


def _erase(client: MlflowClient, folder: Path, store: Store) -> None:
    """Erase the runs, and the experiment unless it holds others. A model that the user registered keeps its files."""
    spec = Spec.load(folder)
    name = experiment_name(client, spec, store)
    if not (experiment := client.get_experiment_by_name(name)):
        return
    experiment_id = experiment.experiment_id
    specs = [as_logged(client, experiment_id, spec, folder), *_failed_starts(client, experiment_id, spec)]
    runs = [run for each in specs for run in runs_of(client, experiment_id, each)]
    ids = {run.info.run_id for run in runs}
    registered = {version.run_id for version in client.search_model_versions()} & ids
    models = [model for model in _logged_models(client, experiment_id) if model.source_run_id in ids - registered]
    for model in models:
        of_mlflow.delete_files(client, model.artifact_location)
        client.delete_logged_model(model.model_id)
    for run in runs:
        is_parent = run.data.tags["key"] == PARENT
        if run.info.run_id not in registered:
            of_mlflow.delete_files(client, run.info.artifact_uri)
        if run.info.lifecycle_stage == "active":
            if is_parent:
                # A copy of the folder may be left somewhere unseen. This tells it to log all of its runs anew.
                client.set_tag(run.info.run_id, FOLDER, ERASED)
            client.delete_run(run.info.run_id)
    for each in (*(ids - registered), *(f"models/{model.model_id}" for model in models)):
        shutil.rmtree(store.artifacts / each, ignore_errors=True)
    of_mlflow.remove_for_good(client, ids, [model.model_id for model in models])
    if experiment.lifecycle_stage == "active":
        for tag in set(map(view_tag_name, specs)) & experiment.tags.keys():
            client.delete_experiment_tag(experiment_id, tag)
        if client.search_runs([experiment_id], max_results=1):
            return
        # A new search of the same name would otherwise restore it, with all of its runs.
        client.rename_experiment(experiment_id, f"{name} (deleted {specs[0].id[-8:]})")
        client.delete_experiment(experiment_id)
    if not (
        client.search_runs([experiment_id], run_view_type=ViewType.ALL, max_results=1)
        or _logged_models(client, experiment_id)
    ):
        of_mlflow.remove_experiment_for_good(client, experiment_id)


def _failed_starts(client: MlflowClient, experiment: str, spec: Spec) -> list[Spec]:
    """Return the specs of the earlier starts in which every training failed. They share the time of creation."""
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
    with copy_lock(folder):
        try:
            erase(folder, home)
        except Exception as error:
            sys.exit(cause_of(error))
