"""A model folder as an MLflow model. MLflow loads it through the installed package, whose wheel goes along."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow import MlflowClient
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema

from san_search.support.errors import InputError
from san_search.text.inference.folder import signature_of
from san_search.tracking import wheel

if TYPE_CHECKING:
    from san_search.text.inference.model import Model


def log_model(client: MlflowClient, run: str, folder: Path) -> None:
    """A text model takes the columns `text` and perhaps `domain`. One of counts takes a column for each feature."""
    found = signature_of(folder)
    signature = infer_signature(pd.DataFrame({"text": [""]}), _answers(found.labels, np.eye(len(found.labels))))
    if found.count_features is not None:
        # MLflow would hold a matrix to one type of number.
        signature = ModelSignature(outputs=signature.outputs)
    elif found.uses_domains:
        signature.inputs = Schema([ColSpec("string", "text"), ColSpec("string", "domain", required=False)])
    requirement = f"./{wheel.NAME}" + "[pretrained]" * found.needs_encoder
    # The caller sets the run's status. Ended by an error, it would show as FAILED with all of its scores.
    mlflow.start_run(run)
    try:
        logged = mlflow.pyfunc.log_model(
            name="model",
            loader_module=__name__,
            data_path=str(folder),
            signature=signature,
            pip_requirements=[requirement],
        )
    finally:
        mlflow.end_run()
    with tempfile.TemporaryDirectory() as scratch:
        client.log_model_artifact(logged.model_id, str(wheel.write_wheel(Path(scratch))))


class Served:
    def __init__(self, model: "Model", count_features: int | None) -> None:
        self.model, self.count_features = model, count_features

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        if self.model.is_text:
            return _answers(self.model.labels, self.model.predict_proba(model_input["text"], model_input.get("domain")))
        rows = np.asarray(model_input.toarray() if hasattr(model_input, "toarray") else model_input, np.float32)
        if rows.ndim != 2 or rows.shape[1] < (self.count_features or 0):
            raise InputError(
                f"this model takes a matrix of counts with {self.count_features} columns, not {rows.shape}"
            )
        ids = pa.array([np.flatnonzero(row) for row in rows], pa.large_list(pa.int32()))
        counts = pa.array([row[row != 0] for row in rows], pa.large_list(pa.float32()))
        return _answers(self.model.labels, self.model.probabilities(pa.table({"feature_ids": ids, "counts": counts})))


def _load_pyfunc(path: str) -> Served:
    """Stored MLflow models name this module and function, so neither may move."""
    from san_search.text.inference.model import load

    return Served(load(path), signature_of(Path(path)).count_features)


def _answers(labels: list[Any], probabilities: np.ndarray) -> pd.DataFrame:
    """A column has one type, so labels that mix words and numbers are all given as words."""
    mixed = any(isinstance(label, str) for label in labels)
    predicted = np.array([str(label) if mixed else label for label in labels])[probabilities.argmax(1)]
    columns = {f"probability_{label}": column for label, column in zip(labels, probabilities.T, strict=True)}
    return pd.DataFrame({"predicted_label": predicted} | columns)
