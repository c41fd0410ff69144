"""The process that removes one record's runs from MLflow."""

import contextlib
import shutil
import sys
from pathlib import Path

import filelock
from mlflow import MlflowClient, MlflowException

from san_search.errors import cause_of
from san_search.record.spec import Spec
from san_search.record.store import Store
from san_search.tracking.artifacts import experiment_name, follow_store
from san_search.tracking.connection import tracking_uri
from san_search.tracking.identity import ERASED, FOLDER, PARENT, as_logged
from san_search.tracking.mirror import runs_of
from san_search.tracking.view import view_tag_name


def erase(folder: Path, store: Store) -> None:
    """The experiment goes too, unless it holds other runs. A model that the user registered keeps its files.

    MLflow only marks runs as deleted, so their files are removed here if they lie in the store.
    """
    spec, client = Spec.load(folder), MlflowClient(tracking_uri(store))
    follow_store(store)
    name = experiment_name(client, spec, store)
    if not (experiment := client.get_experiment_by_name(name)):
        return
    place = experiment.experiment_id
    spec = as_logged(client, place, spec, folder)
    runs = runs_of(client, place, spec)
    ids = {run.info.run_id for run in runs}
    registered = {version.run_id for version in client.search_model_versions()} & ids
    for run in runs:
        if run.info.lifecycle_stage == "active":
            if run.data.tags["key"] == PARENT:
                # A copy of the folder may be left somewhere unseen. This tells it to log all of its runs anew.
                client.set_tag(run.info.run_id, FOLDER, ERASED)
            client.delete_run(run.info.run_id)
    models = []
    # A server older than MLflow 3 has no logged models.
    with contextlib.suppress(MlflowException):
        models = [it.model_id for it in client.search_logged_models([place]) if it.source_run_id in ids - registered]
    for model in models:
        client.delete_logged_model(model)
    if experiment.lifecycle_stage == "active":
        if client.search_runs([place], max_results=1):
            if view_tag_name(spec) in experiment.tags:
                client.delete_experiment_tag(place, view_tag_name(spec))
        else:
            # A new search of the same name would otherwise restore it, with all of its runs.
            client.rename_experiment(place, f"{name} (deleted {spec.id[-8:]})")
            client.delete_experiment(place)
    for name in (*(ids - registered), *(f"models/{model}" for model in models)):
        shutil.rmtree(store.root / "artifacts" / name, ignore_errors=True)


if __name__ == "__main__":
    folder, home = Path(sys.argv[1]), Store(Path(sys.argv[2]))
    # The search's last copy may still be under way.
    with filelock.FileLock(folder / "mlflow.lock"):
        try:
            erase(folder, home)
        except Exception as error:
            sys.exit(cause_of(error))
