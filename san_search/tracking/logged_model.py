"""A model folder as an MLflow model. It holds no code: MLflow loads it through the installed package."""

import json
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.models import infer_signature
from mlflow.types import ColSpec, Schema

from san_search.inference.folder import signature_of

if TYPE_CHECKING:
    from san_search.inference.model import Model


def log_model(run: str, folder: Path) -> None:
    """A text model takes the columns `text` and perhaps `domain`. One of counts takes a column for each feature."""
    found = signature_of(folder)
    inputs = pd.DataFrame({"text": [""]}) if found.count_features is None else np.zeros((1, found.count_features))
    signature = infer_signature(inputs, _answers(found.labels, np.eye(len(found.labels))))
    if found.count_features is None and found.uses_domains:
        signature.inputs = Schema([ColSpec("string", "text"), ColSpec("string", "domain", required=False)])
    with mlflow.start_run(run):
        mlflow.pyfunc.log_model(
            name="model",
            loader_module=__name__,
            data_path=str(folder),
            signature=signature,
            pip_requirements=[_source("[pretrained]" if found.needs_encoder else "")],
        )


class Served:
    def __init__(self, model: "Model") -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        if self.model.is_text:
            return _answers(self.model.labels, self.model.predict_proba(model_input["text"], model_input.get("domain")))
        rows = np.asarray(model_input, np.float32)
        ids = pa.array([np.flatnonzero(row) for row in rows], pa.large_list(pa.int32()))
        counts = pa.array([row[row != 0] for row in rows], pa.large_list(pa.float32()))
        return _answers(self.model.labels, self.model.probabilities(pa.table({"feature_ids": ids, "counts": counts})))


def _load_pyfunc(path: str) -> Served:
    """Stored MLflow models name this module and function, so neither may move."""
    from san_search.inference.model import load

    return Served(load(path))


def _answers(labels: list[Any], probabilities: np.ndarray) -> pd.DataFrame:
    """A column has one type, so labels that mix words and numbers are all given as words."""
    mixed = any(isinstance(label, str) for label in labels)
    predicted = np.array([str(label) if mixed else label for label in labels])[probabilities.argmax(1)]
    columns = {f"probability_{label}": column for label, column in zip(labels, probabilities.T, strict=True)}
    return pd.DataFrame({"predicted_label": predicted} | columns)


def _source(extra: str) -> str:
    """The requirement that installs this package from where it came, and not a namesake from an index."""
    package = metadata.distribution("san-search")
    if not (origin := json.loads(package.read_text("direct_url.json") or "null")):
        return f"san-search{extra}=={package.version}"
    vcs = origin.get("vcs_info")
    return f"san-search{extra} @ " + (f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"])
