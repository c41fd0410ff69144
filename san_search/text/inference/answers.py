"""From a model's probabilities to the columns and rows that `predict` writes."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from san_search.support.writers import Columns, values_of
from san_search.text.data.readers.sheet import BATCH_ROWS, column_type, kind_of
from san_search.text.inference.model import Model

#: A batch of the input's columns, and the probabilities of its rows.
Scored = tuple[Columns, np.ndarray]


def answer_fields(model: Model, top: int | None) -> list[tuple[str, pa.DataType]]:
    """Return the names and types of the columns that `answers` gives."""
    labels, label_type = model.labels, column_type({kind_of(label) for label in model.labels})
    fields = [("predicted_label", pa.list_(label_type) if model.target.several else label_type)]
    if top is None:
        return fields + [(f"probability_{label}", pa.float64()) for label in labels]
    for rank in range(1, min(top, len(labels)) + 1):
        fields += [(f"top_{rank}_label", label_type), (f"top_{rank}_probability", pa.float64())]
    return fields


def answers(probabilities: np.ndarray, model: Model, top: int | None) -> Columns:
    """Return the predicted label, and then every label's probability or the `top` likeliest labels with theirs."""
    columns: list[Any] = [model.answers(probabilities)]
    if top is None:
        return [*columns, *map(pa.array, probabilities.T)]
    for codes in np.argsort(-probabilities, axis=1, kind="stable").T[:top]:
        columns += [[model.labels[code] for code in codes], pa.array(probabilities[np.arange(len(codes)), codes])]
    return columns


def least_sure_rows(batches: Iterable[Scored], model: Model, wanted: int) -> Iterator[Scored]:
    """Yield the rows that are predicted with the lowest confidence, lowest first. Ties go to the earlier row.

    Only those rows and one batch are held in memory.
    """
    positions = count()

    def rows() -> Iterator[tuple[float, int, tuple[Any, ...], np.ndarray]]:
        for columns, probabilities in batches:
            cells = zip(*map(values_of, columns), strict=True)
            # A row is copied, since a view would keep its whole batch alive.
            confidence = model.target.confidence(probabilities, model.thresholds)
            yield from zip(confidence.tolist(), positions, cells, map(np.copy, probabilities), strict=False)

    chosen = heapq.nsmallest(wanted, rows())
    for start in range(0, len(chosen), BATCH_ROWS):
        *_, cells, probabilities = zip(*chosen[start : start + BATCH_ROWS], strict=True)
        yield list(zip(*cells, strict=True)), np.stack(probabilities)
