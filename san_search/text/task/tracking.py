"""The text task in MLflow: the names of its runs and metrics, and its models as MLflow serves them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema

from san_search.support.errors import InputError
from san_search.text.inference.folder import may_hold_texts, signature_of
from san_search.tracking.tasks import TaskTracking

if TYPE_CHECKING:
    from san_search.text.inference.model import Model


class TextServing:
    def signature(self, folder: Path) -> ModelSignature:
        """Describe the text columns and perhaps `domain`. A model of counts takes a matrix instead."""
        found = signature_of(folder)
        labels = found.target.labels
        outputs = infer_signature(
            model_output=_predictions(labels, [found.target.answer([0])], np.ones((1, len(labels))))
        ).outputs
        if found.count_features is not None:
            # A schema of the inputs would hold the matrix to one type of number.
            return ModelSignature(outputs=outputs)
        names = dict.fromkeys(["domain", found.columns.domain or "domain"] if found.uses_domains else [])
        domain = [ColSpec("string", name, required=False) for name in names]
        texts = [ColSpec("string", name, required=len(found.columns) == 1) for name in found.columns.headings]
        return ModelSignature(Schema([*texts, *domain]), outputs)

    def extras(self, folder: Path) -> list[str]:
        return ["pretrained"] if signature_of(folder).needs_encoder else []

    def objection(self, folder: Path) -> str | None:
        if not may_hold_texts(folder):
            return None
        return (
            "an earlier release saved it, and it can give away training texts. Train one that you can share with "
            f"`san-search train --from {shlex.quote(str(folder))} --data FILE`"
        )

    def load(self, folder: Path) -> "ServedModel":
        # The process that copies a search to MLflow never predicts, and so need not import torch.
        from san_search.text.inference.model import load

        return ServedModel(load(folder), signature_of(folder).count_features)


class ServedModel:
    def __init__(self, model: "Model", count_features: int | None) -> None:
        self.model, self.count_features = model, count_features

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        if self.model.is_text:
            # In JSON an empty cell is often left out, so none of several texts is required.
            headings = self.model.columns.headings
            if not set(headings) & set(model_input):
                raise InputError(f"this model reads {', '.join(headings)}, and was given none of those columns")
            texts = model_input.reindex(columns=headings) if headings[1:] else model_input["text"]
            probabilities = self.model.predict_proba(texts, self.model.domains_in(model_input))
        else:
            probabilities = self.model.probabilities(self._counts(model_input))
        return _predictions(self.model.labels, self.model.answers(probabilities), probabilities)

    def _counts(self, matrix: Any) -> pa.Table:
        rows = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float32)
        if rows.ndim != 2 or rows.shape[1] < (self.count_features or 0):
            raise InputError(
                f"this model takes a matrix of counts with {self.count_features} columns, not {rows.shape}"
            )
        ids = pa.array([np.flatnonzero(row) for row in rows], pa.large_list(pa.int32()))
        counts = pa.array([row[row != 0] for row in rows], pa.large_list(pa.float32()))
        return pa.table({"feature_ids": ids, "counts": counts})


def _predictions(labels: Sequence[Any], predicted: list[Any], probabilities: np.ndarray) -> pd.DataFrame:
    """Tabulate the predictions. A column has one type, so labels that mix words and numbers all become strings."""
    typed = np.array([str(it) for it in labels] if any(isinstance(it, str) for it in labels) else labels).tolist()
    as_typed = dict(zip(map(str, labels), typed, strict=True))
    predicted = [
        [as_typed[str(it)] for it in row] if isinstance(row, list) else as_typed[str(row)] for row in predicted
    ]
    columns = {f"probability_{label}": column for label, column in zip(labels, probabilities.T, strict=True)}
    return pd.DataFrame({"predicted_label": predicted} | columns)


TRACKING = TaskTracking("linear baseline", {"per_domain": "dev_accuracy_by_domain"}, TextServing())
