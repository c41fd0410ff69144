"""Scores of predictions. Accuracy and log loss are means over domains, and `least_rows` says which are pooled.

Macro-F1 is taken over all rows. Within domains, one that lacks a rare class would reward never predicting it.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, NotRequired, TypedDict

import numpy as np

from san_search.support.objective import Objective
from san_search.text.training.accuracy import DomainMean

#: By the value of the setting `objective`.
OBJECTIVES = {
    "accuracy": Objective("dev_accuracy", "max", "dev accuracy", percent=True),
    "macro_f1": Objective("dev_macro_f1", "max", "dev macro-F1", percent=True),
    "log_loss": Objective("dev_log_loss", "min", "dev log loss"),
}
_BY_METRIC = {objective.metric: objective for objective in OBJECTIVES.values()}
#: A smaller probability counts as this one, so that a class without training rows gives a finite log loss.
LEAST_PROBABILITY = 1e-15
#: The permutation test shuffles the labels this many times, and needs a p-value below SIGNIFICANCE.
PERMUTATIONS, SIGNIFICANCE = 500, 0.01


class Scores(TypedDict):
    accuracy: float
    accuracy_over_rows: float
    macro_f1: float
    #: Every domain's own accuracy, pooled or not.
    per_domain: dict[str, float]


class Epoch(TypedDict):
    """What every epoch reports. Beside these keys stand the method's own metrics, such as `class_loss`."""

    #: Counted from 0.
    epoch: int
    seconds: float
    dev_accuracy: float
    dev_macro_f1: float
    #: Epochs that release 0.1.0 stored lack it.
    dev_log_loss: NotRequired[float]
    #: Epochs of searches before format 3 lack it.
    dev_accuracy_over_rows: NotRequired[float]
    #: The dev accuracy by domain.
    per_domain: dict[str, float]


class BestEpoch(TypedDict):
    best_epoch: int
    dev_accuracy: float
    dev_macro_f1: float
    #: None for an epoch that release 0.1.0 stored.
    dev_log_loss: float | None
    #: None for an epoch of a search before format 3.
    dev_accuracy_over_rows: float | None
    dev_per_domain: dict[str, float]


class Outcome(BestEpoch):
    #: What `has_learnt` says of the best epoch's predictions on dev.
    learnt: bool


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean F1 of the classes that occur or are predicted."""
    appearances = np.bincount(np.concatenate([truth, predicted]))
    hits = np.bincount(truth[truth == predicted], minlength=len(appearances))
    return float(np.mean(2 * hits[appearances > 0] / appearances[appearances > 0]))


def log_loss(truth: np.ndarray, probabilities: np.ndarray, domain: np.ndarray, least_rows: int) -> float:
    losses = -np.log(probabilities[np.arange(len(truth)), truth].clip(LEAST_PROBABILITY))
    return DomainMean(domain, least_rows).of(losses)


def score(
    truth: np.ndarray, predicted: np.ndarray, domain: np.ndarray, names: Sequence[str], least_rows: int
) -> Scores:
    right = truth == predicted
    return {
        "accuracy": DomainMean(domain, least_rows).of(right),
        "accuracy_over_rows": float(right.mean()),
        "macro_f1": macro_f1(truth, predicted),
        "per_domain": {names[code]: float(right[domain == code].mean()) for code in np.unique(domain)},
    }


def epoch_scores(
    truth: np.ndarray, probabilities: np.ndarray, domain: np.ndarray, names: Sequence[str], least_rows: int
) -> dict[str, Any]:
    """Return the scores of held-out rows under the keys of an `Epoch`."""
    scores = score(truth, probabilities.argmax(1), domain, names, least_rows)
    return {
        "per_domain": scores["per_domain"],
        "dev_accuracy": scores["accuracy"],
        "dev_accuracy_over_rows": scores["accuracy_over_rows"],
        "dev_macro_f1": scores["macro_f1"],
        "dev_log_loss": log_loss(truth, probabilities, domain, least_rows),
    }


def has_learnt(
    truth: np.ndarray,
    probabilities: np.ndarray,
    domain: np.ndarray,
    known: np.ndarray,
    objective: str,
    least_rows: int,
) -> bool:
    """Return whether held-out probabilities show that a model has learnt. `known` holds the training labels.

    It must score better on the objective than a model that ignores the text: one that answers with each class's share
    of the training rows, and so always predicts the commonest. And its answers must follow the labels more closely
    than chance explains, by a permutation test at the 1% level.
    """

    def merit(answers: np.ndarray) -> float:
        if objective == "log_loss":
            return -log_loss(truth, answers, domain, least_rows)
        if objective == "macro_f1":
            return macro_f1(truth, answers.argmax(1))
        return DomainMean(domain, least_rows).of(truth == answers.argmax(1))

    shares = np.bincount(known, minlength=probabilities.shape[1]) / len(known)
    if merit(probabilities) <= merit(np.broadcast_to(shares, probabilities.shape)):
        return False
    random, rows = np.random.default_rng(0), np.arange(len(truth))
    # The margin lets a shuffle tie with the labels although its sum is rounded differently.
    fit = probabilities[rows, truth].mean() - 1e-9
    as_good = sum(bool(probabilities[rows, random.permutation(truth)].mean() >= fit) for _ in range(PERMUTATIONS))
    return as_good / PERMUTATIONS < SIGNIFICANCE


def p_value(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Approximate the permutation test of `has_learnt` by Hoeffding's normal limit, which resolves smaller values."""
    rows, shares = len(truth), np.bincount(truth, minlength=probabilities.shape[1]) / len(truth)
    centred = probabilities - probabilities.mean(0, dtype=np.float64)
    centred -= (centred @ shares)[:, None]
    spread = np.sqrt((centred**2 @ shares).sum() * rows / max(rows - 1, 1))
    return NormalDist().cdf(-centred[np.arange(rows), truth].sum() / spread) if spread > 1e-9 else 1.0


def _rank(epoch: Mapping[str, Any], metric: str) -> tuple[bool, float]:
    """Return a key by which better epochs sort higher.

    An epoch before a left-out domain's turn, or before a committee's linear model has joined, loses to any later one.
    """
    return not (epoch.get("source_stage") or epoch.get("before_vote")), _BY_METRIC[metric].merit(epoch[metric])


def best_of(history: Sequence[Mapping[str, Any]], metric: str) -> BestEpoch:
    """Return the dev scores of the first epoch that has the best value of a metric such as `dev_accuracy`."""
    best = max(history, key=lambda epoch: _rank(epoch, metric))
    return {
        "best_epoch": best["epoch"],
        "dev_accuracy": best["dev_accuracy"],
        "dev_accuracy_over_rows": best.get("dev_accuracy_over_rows"),
        "dev_macro_f1": best["dev_macro_f1"],
        "dev_log_loss": best.get("dev_log_loss"),
        "dev_per_domain": best["per_domain"],
    }
