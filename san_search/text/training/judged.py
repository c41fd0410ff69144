"""Predictions beside the true labels, and the thresholds that turn several labels' probabilities into predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np
from scipy import sparse

from san_search.text.data.target import Label, Target

#: A smaller probability counts as this one, so that a class without training rows gives a finite log loss.
LEAST_PROBABILITY = 1e-15
#: Thresholds are tried at which so many labels are predicted for each true one. Of equals the first is taken.
_PREDICTED_PER_TRUE = sorted(np.geomspace(0.6, 1 / 0.6, 21).tolist(), key=lambda it: abs(np.log(it)))
#: The odds at a label's threshold are multiplied by its share of the rows to one of these powers.
_SHARE_POWERS = (0.0, 0.25, 0.5)


@dataclass(frozen=True)
class Judged:
    #: The rows' true labels and their predicted ones, as ones in [row, label].
    given: sparse.csr_array
    predicted: sparse.csr_array
    #: For each row, the probability that its whole prediction is right, and its log loss.
    confidence: np.ndarray
    losses: np.ndarray

    @staticmethod
    def of(
        target: Target, given: sparse.csr_array, probabilities: np.ndarray, thresholds: np.ndarray | None
    ) -> "Judged":
        """Judge a model's probabilities. `given` may have further columns, for labels that the model does not know."""
        predicted = target.decide(probabilities, thresholds)
        losses = target.losses(given[:, : predicted.shape[1]], probabilities, LEAST_PROBABILITY)
        predicted.resize(given.shape)
        # A blend's probabilities can pass 1 by rounding.
        return Judged(given, predicted, target.confidence(probabilities, thresholds).astype(float).clip(0, 1), losses)

    @staticmethod
    def joined(parts: Sequence["Judged"]) -> "Judged":
        given, predicted, confidence, losses = zip(
            *((it.given, it.predicted, it.confidence, it.losses) for it in parts), strict=True
        )
        return Judged(
            sparse.vstack(given, "csr"),
            sparse.vstack(predicted, "csr"),
            np.concatenate(confidence),
            np.concatenate(losses),
        )

    def __len__(self) -> int:
        return len(self.confidence)

    @cached_property
    def hits(self) -> sparse.csr_array:
        return self.given.multiply(self.predicted)

    @cached_property
    def appearances(self) -> sparse.csr_array:
        """Return how often each label appears in each row, as given and as predicted."""
        return self.given + self.predicted

    @cached_property
    def right(self) -> np.ndarray:
        """Mark the rows whose prediction has all their labels and no other."""
        return 2 * self.hits.sum(1) == self.appearances.sum(1)

    def f1(self, name: str, rows: np.ndarray | None = None) -> float:
        """Return one of `F1_SCORES`, over the rows of a mask or over all."""
        weights = np.ones(len(self)) if rows is None else rows.astype(float)
        return F1_SCORES[name](weights @ self.hits, weights @ self.appearances)


def micro_f1(hits: np.ndarray, appearances: np.ndarray) -> float:
    """Return the F1 of all labels together. With one label to a row, that is the accuracy over rows."""
    return float(2 * hits.sum() / appearances.sum()) if appearances.any() else 1.0


def macro_f1(hits: np.ndarray, appearances: np.ndarray) -> float:
    """Return the mean F1 of the labels that occur or are predicted."""
    return float(np.mean(2 * hits[appearances > 0] / appearances[appearances > 0])) if appearances.any() else 1.0


F1_SCORES = {"micro_f1": micro_f1, "macro_f1": macro_f1}


class LabelScores(TypedDict):
    precision: float
    recall: float
    f1: float
    rows: int


def label_scores(judged: Judged, labels: Sequence[Label]) -> dict[str, LabelScores]:
    """Return the scores of the labels that occur or are predicted, by the label as text."""
    hits, rows, predicted = (np.ones(len(judged)) @ it for it in (judged.hits, judged.given, judged.predicted))
    return {
        str(labels[at]): {
            "precision": float(hits[at] / max(predicted[at], 1)),
            "recall": float(hits[at] / max(rows[at], 1)),
            "f1": float(2 * hits[at] / (rows[at] + predicted[at])),
            "rows": int(rows[at]),
        }
        for at in np.flatnonzero(rows + predicted).tolist()
    }


def choose_thresholds(
    target: Target, truth: np.ndarray, probabilities: np.ndarray, objective: str
) -> np.ndarray | None:
    """Return each label's threshold under which held-out rows score best, or None if a row has one label.

    All labels share two parameters, since a rare label has too few rows to choose its own threshold.
    """
    if not target.several:
        return None
    given, scores = target.marks(truth).toarray() > 0, target.unlink(probabilities, LEAST_PROBABILITY)
    counts = given.sum(0)
    rarity = np.log(counts.clip(1) / counts.clip(1).max())
    each = ((*_best_cut(given, scores - power * rarity, objective), power) for power in _SHARE_POWERS)
    _, cut, power = max(each, key=lambda found: found[0])
    return target.link(cut + power * rarity)


def _best_cut(given: np.ndarray, scores: np.ndarray, objective: str) -> tuple[float, float]:
    """Return the best score that one threshold gives, and that threshold. Only the highest scores can pass it."""
    flat, counts, sizes = np.round(scores, 4).ravel(), given.sum(0), given.sum(1)
    lowest = np.partition(flat, place := max(len(flat) - 2 * int(counts.sum()) - 2, 0))[place]
    rows, labels = np.divmod(top := np.flatnonzero(flat >= lowest), len(counts))
    values, ties = np.unique(flat[top], return_counts=True)
    # A threshold lies midway between two different scores, so that rounding cannot move a row across it.
    cuts = np.r_[values[0] - 1e-3, (values[1:] + values[:-1]) / 2, values[-1] + 1e-3]
    above, is_hit = np.r_[np.cumsum(ties[::-1])[::-1], 0], given[rows, labels]

    def merit(cut: float) -> float:
        passed = flat[top] > cut
        if objective == "accuracy":
            errors = np.bincount(rows[passed], np.where(is_hit[passed], -1, 1), len(sizes))
            return float((errors == -sizes).mean())
        hits, predicted = (np.bincount(labels[it], minlength=len(counts)) for it in (passed & is_hit, passed))
        return F1_SCORES.get(objective, micro_f1)(hits, counts + predicted)

    tried = (float(cuts[np.abs(above - share * counts.sum()).argmin()]) for share in _PREDICTED_PER_TRUE)
    return max(((merit(cut), cut) for cut in dict.fromkeys(tried)), key=lambda found: found[0])
