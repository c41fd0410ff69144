"""A model folder as an MLflow model. MLflow loads it through the installed package, whose wheel goes along."""

import tempfile
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient

from san_search.tracking import wheel
from san_search.tracking.tasks import Serving, serving_of


def log_model(client: MlflowClient, run: str, folder: Path, serving: Serving) -> None:
    """Log the folder as `runs:/RUN/model`, in which it lies as `data/model`."""
    extras = serving.extras(folder)
    requirement = f"./{wheel.NAME}[{','.join(extras)}]" if extras else f"./{wheel.NAME}"
    with tempfile.TemporaryDirectory() as scratch:
        # MLflow keeps the name of the folder, and the link makes that the same for every model.
        (data := Path(scratch) / "model").symlink_to(folder.resolve())
        # The caller sets the run's status. Ended by an error, the run would show as FAILED with all of its scores.
        mlflow.start_run(run)
        try:
            logged = mlflow.pyfunc.log_model(
                name="model",
                loader_module=__name__,
                data_path=str(data),
                signature=serving.signature(folder),
                pip_requirements=[requirement],
            )
        finally:
            mlflow.end_run()
        client.log_model_artifact(logged.model_id, str(wheel.write_wheel(Path(scratch))))


def _load_pyfunc(path: str) -> Any:
    """Open a logged model. Stored MLflow models name this module and function, so neither may move."""
    # Only this task publishes models, so a logged model does not name its task.
    return serving_of("text").load(Path(path))
