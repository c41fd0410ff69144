"""Scores of predictions. Accuracy is taken within each domain that has rows, and then averaged.

Macro-F1 is taken over all rows. Within domains, one that lacks a rare class would reward never predicting it.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from san_search.objective import Objective

#: By the value of the setting `objective`.
OBJECTIVES = {
    "accuracy": Objective("dev_accuracy", "max", "dev accuracy", percent=True),
    "macro_f1": Objective("dev_macro_f1", "max", "dev macro-F1", percent=True),
}


class Scores(TypedDict):
    accuracy: float
    macro_f1: float
    per_domain: dict[str, float]


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 of the classes that occur or are predicted."""
    appearances = np.bincount(np.concatenate([truth, predicted]))
    hits = np.bincount(truth[truth == predicted], minlength=len(appearances))
    return float(np.mean(2 * hits[appearances > 0] / appearances[appearances > 0]))


def score(truth: np.ndarray, predicted: np.ndarray, domain: np.ndarray, names: Sequence[str]) -> Scores:
    masks = {names[code]: domain == code for code in np.unique(domain)}
    per_domain = {name: float(np.mean(truth[mask] == predicted[mask])) for name, mask in masks.items()}
    return {
        "accuracy": float(np.mean(list(per_domain.values()))),
        "macro_f1": macro_f1(truth, predicted),
        "per_domain": per_domain,
    }


def standing(epoch: dict[str, Any], objective: str) -> tuple[bool, float]:
    """An epoch in which a left-out domain has not had its turn yet loses to any in which it has."""
    return not epoch.get("source_stage"), epoch[objective]


def best_of(history: Sequence[dict[str, Any]], objective: str) -> dict[str, Any]:
    """The dev scores of the first epoch that has the best one."""
    best = max(history, key=lambda epoch: standing(epoch, objective))
    return {
        "best_epoch": best["epoch"],
        "dev_accuracy": best["dev_accuracy"],
        "dev_macro_f1": best["dev_macro_f1"],
        "dev_per_domain": best["per_domain"],
    }
