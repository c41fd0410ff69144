"""How good a classifier's predictions are and where they go wrong, from its probabilities for labelled rows.

The rows may be a user's file or a search's held-out predictions. docs/evaluate.md defines the figures.
"""

from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np
from sklearn import metrics

from san_search.analysis.intervals import Bounds
from san_search.text.data.corpus import Label
from san_search.text.evaluation.f1_interval import macro_f1_interval
from san_search.text.methods.calibration import confidence_bins, confidence_gap
from san_search.text.training.accuracy import DomainMean, accuracy_interval

#: The confidence thresholds at which coverage is always given, besides one at every second percentile.
THRESHOLDS = (0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_MISTAKES, MOST_MISLABELLED, LONGEST_TEXT = 20, 50, 500


class ClassScores(TypedDict):
    precision: float
    recall: float
    f1: float
    rows: int


class DomainScores(TypedDict):
    accuracy: float
    accuracy_interval: Bounds
    macro_f1: float
    rows: int


class Confusion(TypedDict):
    label: Label
    predicted: Label
    rows: int


class ReliabilityBin(TypedDict):
    """The rows whose confidence falls into one bin: its mean, and how often they were right."""

    confidence: float
    accuracy: float
    accuracy_interval: Bounds
    rows: int


class Coverage(TypedDict):
    """The rows that have at least this confidence."""

    confidence: float
    share: float
    accuracy: float


class Mistake(TypedDict):
    #: Counted from 1.
    row: int
    label: Label
    predicted: Label
    confidence: float
    text: str | None


class Assessment(TypedDict):
    rows: int
    #: Over all rows, whatever their domain.
    accuracy: float
    accuracy_interval: Bounds
    #: The mean over domains, in which the `pooled_domains` count together by their share of the rows.
    accuracy_over_domains: float
    accuracy_over_domains_interval: Bounds
    pooled_domains: list[str]
    macro_f1: float
    macro_f1_interval: Bounds
    #: Over the rows whose label the model knows, if there are any.
    log_loss: float | None
    calibration_error: float
    #: By the label as text, for the classes that occur or are predicted.
    per_class: dict[str, ClassScores]
    #: Each domain's accuracy.
    per_domain: dict[str, float]
    domain_scores: dict[str, DomainScores]
    #: The rows of each label that the model cannot predict.
    unseen_labels: dict[str, int]
    #: Every kind of mistake, the commonest first.
    confusions: list[Confusion]
    reliability: list[ReliabilityBin]
    coverage: list[Coverage]
    #: The wrong predictions with the highest confidence.
    mistakes: list[Mistake]


def assess(
    truth: np.ndarray,
    probabilities: np.ndarray | Iterable[np.ndarray],
    domains: Sequence[str] | np.ndarray,
    labels: Sequence[Label],
    texts: Sequence[object] | None = None,
    numbers: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    least_domain_rows: int = 0,
) -> Assessment:
    """Return the scores and mistakes of one row or more.

    `truth` holds positions in `labels`, and `domains` each row's domain by name.
    `probabilities` is [row, class], whole or as blocks of rows. Labels past its last column are those that the model
    never saw. `texts` may be an Arrow column. `numbers` are the row numbers to report, by default from 1.
    Rows with the same number in `groups` do not count as independent in the intervals.
    """
    predicted, confidence, likelihood, classes = _top_predictions(truth, probabilities)
    right, known = predicted == truth, truth < classes
    occurring = np.union1d(truth, predicted)
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)
    kinds, counts = np.unique(truth * len(labels) + predicted, return_counts=True)
    cells = np.stack(np.divmod(kinds, len(labels)), 1)
    groups = np.arange(len(truth)) if groups is None else groups
    places: dict[str, int] = {}
    codes = np.fromiter((places.setdefault(str(name), len(places)) for name in domains), np.int64, len(truth))
    names, mean = list(places), DomainMean(codes, least_domain_rows)
    by_domain = _domain_scores(truth, predicted, groups, codes, names)
    wrong = np.flatnonzero(~right)
    surest = wrong[np.argsort(-confidence[wrong], kind="stable")[:MOST_MISTAKES]]
    # A row's loss depends only on the probability of its true label.
    loss = metrics.log_loss(np.ones(known.sum()), likelihood[known], labels=[0, 1]) if known.any() else None
    return {
        "rows": len(truth),
        "accuracy": float(metrics.accuracy_score(truth, predicted)),
        "accuracy_interval": accuracy_interval(right, groups),
        "accuracy_over_domains": mean.of(right),
        "accuracy_over_domains_interval": accuracy_interval(right, groups, mean),
        "pooled_domains": sorted(names[code] for code in mean.pooled),
        "macro_f1": float(f1.mean()),
        "macro_f1_interval": macro_f1_interval(truth, predicted, groups),
        "log_loss": None if loss is None else float(loss),
        "calibration_error": confidence_gap(confidence, right),
        "per_class": {
            str(labels[code]): {
                "precision": float(precision[at]),
                "recall": float(recall[at]),
                "f1": float(f1[at]),
                "rows": int(rows[at]),
            }
            for at, code in enumerate(occurring)
        },
        "per_domain": {name: scores["accuracy"] for name, scores in by_domain.items()},
        "domain_scores": by_domain,
        "unseen_labels": {str(labels[code]): int(rows[at]) for at, code in enumerate(occurring) if code >= classes},
        "confusions": [
            {"label": labels[cells[at, 0]], "predicted": labels[cells[at, 1]], "rows": int(counts[at])}
            for at in np.argsort(-counts, kind="stable")
            if cells[at, 0] != cells[at, 1]
        ],
        "reliability": _reliability(confidence, right, groups),
        "coverage": _coverage(confidence, right),
        "mistakes": _mistakes(surest, truth, predicted, confidence, labels, texts, numbers),
    }


def probably_mislabelled(
    truth: np.ndarray,
    probabilities: np.ndarray,
    labels: Sequence[Label],
    texts: Sequence[object] | None = None,
    numbers: np.ndarray | None = None,
) -> list[Mistake]:
    """Return the rows whose label is most in doubt, surest first. The probabilities must be held-out ones.

    As in confident learning (Northcutt, Jiang and Chuang 2021), the model must be at least as sure of another class
    as it is on average on that class's own rows. It must also find that class far likelier than the given one, and
    know the given class well enough to predict some of its rows.
    """
    predicted, confidence, likelihood, classes = _top_predictions(truth, probabilities)
    sizes = np.bincount(truth, minlength=classes)
    usual = np.bincount(truth, likelihood, classes) / np.maximum(sizes, 1)
    learnt = np.isin(truth, truth[predicted == truth])
    doubted = np.flatnonzero(learnt & (confidence >= usual[predicted]) & (confidence > 10 * likelihood))
    surest = doubted[np.argsort((likelihood - confidence)[doubted], kind="stable")[:MOST_MISLABELLED]]
    return _mistakes(surest, truth, predicted, confidence, labels, texts, numbers)


def weakest_classes(found: Assessment) -> list[tuple[str, ClassScores]]:
    """Return the classes that have rows, from the lowest F1 up."""
    having = (it for it in found["per_class"].items() if it[1]["rows"])
    return sorted(having, key=lambda it: (it[1]["f1"], -it[1]["rows"]))


def _top_predictions(
    truth: np.ndarray, probabilities: np.ndarray | Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return each row's prediction, confidence and probability of the true label, and the model's class count."""
    parts, done, classes = [], 0, 0
    for block in [probabilities] if isinstance(probabilities, np.ndarray) else probabilities:
        own, classes = truth[done : done + len(block)], block.shape[1]
        likelihood = np.where(own < classes, block[np.arange(len(block)), np.minimum(own, classes - 1)], 0)
        parts.append((block.argmax(1), block.max(1), likelihood))
        done += len(block)
    predicted, confidence, likelihood = map(np.concatenate, zip(*parts, strict=True))
    # A blend's probabilities can pass 1 by rounding.
    return predicted, confidence.astype(float).clip(0, 1), likelihood.astype(float).clip(0, 1), classes


def _domain_scores(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, codes: np.ndarray, names: Sequence[str]
) -> dict[str, DomainScores]:
    found: dict[str, DomainScores] = {}
    for name, code in sorted((name, code) for code, name in enumerate(names)):
        own = codes == code
        accuracy, rows = float(metrics.accuracy_score(truth[own], predicted[own])), int(own.sum())
        found[name] = {
            "accuracy": accuracy,
            "accuracy_interval": accuracy_interval(truth[own] == predicted[own], groups[own]),
            "macro_f1": float(metrics.f1_score(truth[own], predicted[own], average="macro")),
            "rows": rows,
        }
    return found


def _reliability(confidence: np.ndarray, right: np.ndarray, groups: np.ndarray) -> list[ReliabilityBin]:
    bins = confidence_bins(confidence)
    return [
        {
            "confidence": float(confidence[own].mean()),
            "accuracy": float(right[own].mean()),
            "accuracy_interval": accuracy_interval(right[own], groups[own]),
            "rows": int(own.sum()),
        }
        for own in (bins == each for each in np.unique(bins))
    ]


def _coverage(confidence: np.ndarray, right: np.ndarray) -> list[Coverage]:
    """Return, for a range of thresholds, the share of rows that are at least that confident and their accuracy."""
    order = np.argsort(-confidence)
    quantiles = np.quantile(confidence, np.arange(50) / 50, method="lower")
    thresholds = np.union1d(quantiles, THRESHOLDS)
    kept, hits = np.searchsorted(-confidence[order], -thresholds, "right"), right[order].cumsum()
    return [
        {"confidence": threshold, "share": rows / len(right), "accuracy": float(hits[rows - 1] / rows)}
        for threshold, rows in zip(thresholds.tolist(), kept.tolist(), strict=True)
        if rows
    ]


def _mistakes(
    rows: np.ndarray,
    truth: np.ndarray,
    predicted: np.ndarray,
    confidence: np.ndarray,
    labels: Sequence[Label],
    texts: Sequence[object] | None,
    numbers: np.ndarray | None,
) -> list[Mistake]:
    return [
        {
            "row": at + 1 if numbers is None else int(numbers[at]),
            "label": labels[truth[at]],
            "predicted": labels[predicted[at]],
            "confidence": float(confidence[at]),
            "text": None if texts is None else _shortened(str(texts[at])),
        }
        for at in rows.tolist()
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
