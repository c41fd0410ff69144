"""How good a classifier's predictions are and where they go wrong, from its probabilities for labelled rows.

The rows may be a user's file or a search's held-out predictions. docs/evaluate.md defines the figures.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from san_search.analysis.intervals import Bounds
from san_search.text.data.target import Label, Target
from san_search.text.data.text_columns import readable
from san_search.text.evaluation.wrong_labels import chance_of_a_wrong_label
from san_search.text.methods.calibration import confidence_bins, confidence_gap
from san_search.text.training.accuracy import DomainMean, accuracy_interval
from san_search.text.training.f1_interval import f1_interval
from san_search.text.training.judged import Judged, LabelScores, label_scores

#: The confidence thresholds at which coverage is always given, besides one at every second percentile.
THRESHOLDS = (0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_MISTAKES, MOST_MISLABELLED, LONGEST_TEXT = 20, 50, 500
#: A row is listed if its label is wrong with at least this chance. benchmarks/mislabelled.py tests the threshold.
LEAST_DOUBT = 0.7


class Origins(NamedTuple):
    #: The position in its corpus of each row that is assessed, and the function that says where a user finds that.
    rows: np.ndarray
    place_of: Callable[[int], str]


class DomainScores(TypedDict):
    accuracy: float
    accuracy_interval: Bounds
    micro_f1: float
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
    #: Counted from 1 among the rows that were read, and as the user finds it, such as `reviews.csv, line 12`.
    row: int
    where: str
    label: Label | list[Label]
    predicted: Label | list[Label]
    confidence: float
    text: str | None


class Assessment(TypedDict):
    rows: int
    #: If a row may have several labels, it counts as right if they all are.
    several_labels: bool
    #: Over all rows, whatever their domain.
    accuracy: float
    accuracy_interval: Bounds
    #: The mean over domains, in which the `pooled_domains` count together by their share of the rows.
    accuracy_over_domains: float
    accuracy_over_domains_interval: Bounds
    pooled_domains: list[str]
    micro_f1: float
    micro_f1_interval: Bounds
    macro_f1: float
    macro_f1_interval: Bounds
    #: Over the rows whose label the model knows, if there are any.
    log_loss: float | None
    calibration_error: float
    #: By the label as text, for the classes that occur or are predicted.
    per_class: dict[str, LabelScores]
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
    judged: Judged,
    target: Target,
    domains: Sequence[str] | np.ndarray,
    texts: Sequence[object] | None = None,
    origins: Origins | None = None,
    groups: np.ndarray | None = None,
    least_domain_rows: int = 0,
    known_labels: int | None = None,
) -> Assessment:
    """Return the scores and mistakes of one row or more.

    `domains` holds each row's domain by name. The model never saw the target's labels past the first `known_labels`.
    `texts` may be an Arrow column. `origins` say which rows of which corpus these are.
    Rows with the same number in `groups` do not count as independent in the intervals.
    """
    right, confidence, labels = judged.right, judged.confidence, target.labels
    unseen = range(len(labels) if known_labels is None else known_labels, len(labels))
    known, per_class = judged.given[:, unseen.start :].sum(1) == 0, label_scores(judged, labels)
    groups = np.arange(len(judged)) if groups is None else groups
    places: dict[str, int] = {}
    codes = np.fromiter((places.setdefault(str(name), len(places)) for name in domains), np.int64, len(judged))
    names, mean = list(places), DomainMean(codes, least_domain_rows)
    by_domain = _domain_scores(judged, groups, codes, names)
    wrong = np.flatnonzero(~right)
    surest = wrong[np.argsort(-confidence[wrong], kind="stable")[:MOST_MISTAKES]]
    return {
        "rows": len(judged),
        "several_labels": target.several,
        "accuracy": float(right.mean()),
        "accuracy_interval": accuracy_interval(right, groups),
        "accuracy_over_domains": mean.of(right),
        "accuracy_over_domains_interval": accuracy_interval(right, groups, mean),
        "pooled_domains": sorted(names[code] for code in mean.pooled),
        "micro_f1": judged.f1("micro_f1"),
        "micro_f1_interval": f1_interval("micro_f1", judged, groups),
        "macro_f1": judged.f1("macro_f1"),
        "macro_f1_interval": f1_interval("macro_f1", judged, groups),
        "log_loss": float(judged.losses[known].mean()) if known.any() else None,
        "calibration_error": confidence_gap(confidence, right),
        "per_class": per_class,
        "per_domain": {name: scores["accuracy"] for name, scores in by_domain.items()},
        "domain_scores": by_domain,
        "unseen_labels": {name: per_class[name]["rows"] for at in unseen if (name := str(labels[at])) in per_class},
        "confusions": _confusions(judged, labels),
        "reliability": _reliability(confidence, right, groups),
        "coverage": _coverage(confidence, right),
        "mistakes": _mistakes(surest, judged, target, texts, origins),
    }


def probably_mislabelled(
    judged: Judged,
    probabilities: np.ndarray,
    target: Target,
    texts: Sequence[object] | None = None,
    origins: Origins | None = None,
) -> list[Mistake]:
    """Return the rows whose label is most in doubt, surest first. The predictions must be held-out ones.

    Rows of a class that the model never gets right are left out, as it knows nothing of their labels.
    """
    learnt = np.flatnonzero(judged.given @ (judged.hits.sum(0) == 0) == 0)
    doubt = np.zeros(len(judged))
    if len(learnt):
        doubt[learnt] = chance_of_a_wrong_label(
            probabilities[learnt], judged.given[learnt].toarray() > 0, target.several
        )
    doubted = np.flatnonzero(~judged.right & (doubt > LEAST_DOUBT))
    return _mistakes(
        doubted[np.argsort(-doubt[doubted], kind="stable")[:MOST_MISLABELLED]], judged, target, texts, origins
    )


def weakest_classes(found: Assessment) -> list[tuple[str, LabelScores]]:
    """Return the classes that have rows, from the lowest F1 up."""
    having = (it for it in found["per_class"].items() if it[1]["rows"])
    return sorted(having, key=lambda it: (it[1]["f1"], -it[1]["rows"]))


def _confusions(judged: Judged, labels: Sequence[Label]) -> list[Confusion]:
    """Count the rows in which one label was missed and another was predicted wrongly."""
    cells = ((judged.given - judged.hits).T @ (judged.predicted - judged.hits)).tocoo()
    return [
        {"label": labels[cells.row[at]], "predicted": labels[cells.col[at]], "rows": int(cells.data[at])}
        for at in np.lexsort((cells.col, cells.row, -cells.data))
    ]


def _domain_scores(
    judged: Judged, groups: np.ndarray, codes: np.ndarray, names: Sequence[str]
) -> dict[str, DomainScores]:
    return {
        name: {
            "accuracy": float(judged.right[own].mean()),
            "accuracy_interval": accuracy_interval(judged.right[own], groups[own]),
            "micro_f1": judged.f1("micro_f1", own),
            "macro_f1": judged.f1("macro_f1", own),
            "rows": int(own.sum()),
        }
        for name, own in ((name, codes == names.index(name)) for name in sorted(names))
    }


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
    judged: Judged,
    target: Target,
    texts: Sequence[object] | None,
    origins: Origins | None,
) -> list[Mistake]:
    return [
        {
            "row": 1 + (at if origins is None else int(origins.rows[at])),
            "where": f"row {at + 1}" if origins is None else origins.place_of(int(origins.rows[at])),
            "label": target.answer(judged.given[[at]].indices),
            "predicted": target.answer(judged.predicted[[at]].indices),
            "confidence": float(judged.confidence[at]),
            "text": None if texts is None else _shortened(readable(str(texts[at]))),
        }
        for at in rows.tolist()
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
