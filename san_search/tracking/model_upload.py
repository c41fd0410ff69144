"""Uploading a search's model to MLflow, once."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from mlflow import MlflowClient, MlflowException
from mlflow.entities import LoggedModelOutput

from san_search.record.spec import Spec
from san_search.tracking.connection import uploads_texts
from san_search.tracking.logged_model import log_model
from san_search.tracking.old_runs import drop_second_copy
from san_search.tracking.tasks import serving_of

#: The parent run's tag that names the model which MLflow has. It is set only after the upload has succeeded.
MODEL_KEY = "model_key"


def upload_model(client: MlflowClient, parent: str, spec: Spec, folder: Path, stays_in_store: bool) -> str | None:
    """Log the model to the parent run, unless that has it already. Return a warning if MLflow did not get it."""
    if client.get_run(parent).data.tags.get(MODEL_KEY) == folder.name:
        return None
    serving = serving_of(spec.task)
    if not stays_in_store and not uploads_texts() and (objection := serving.objection(folder)):
        return (
            f"MLflow has the scores of {spec.name} but not its model: {objection}, or upload this one with "
            "SAN_SEARCH_UPLOAD_TEXTS=1"
        )
    try:
        log_model(client, parent, folder, serving)
    except MlflowException as error:
        cause = str(error).partition("\n")[0][:150]
        return (
            f"MLflow has the scores but refused the model ({cause}). A server needs MLflow 3 for that; the "
            "model's folder works without it"
        )
    drop_second_copy(client, parent)
    client.set_tag(parent, MODEL_KEY, folder.name)
    return None


def show_model_on(client: MlflowClient, parent: str, winners: Sequence[str]) -> None:
    """Name the parent's newest model as an output of the winners' runs too, so that their pages link to it."""

    def models_of(run: str) -> list[str]:
        outputs = client.get_run(run).outputs
        return [it.model_id for it in outputs.model_outputs] if outputs else []

    # The user may have deleted it, and a server older than MLflow 3 has none.
    with contextlib.suppress(MlflowException, ValueError):
        models = map(client.get_logged_model, models_of(parent))
        newest = max(models, key=lambda model: model.creation_timestamp).model_id
        for run in winners:
            if newest not in models_of(run):
                client.log_outputs(run, [LoggedModelOutput(newest, 0)])
