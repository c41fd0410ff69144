"""Scores of predictions. Accuracy and log loss are means over domains, and `least_rows` says which are pooled.

An F1 is taken over all rows. Within domains, one that lacks a rare class would reward never predicting it. With several
labels to a row, accuracy is the share of the rows whose labels are all right.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NotRequired, TypedDict

import numpy as np

from san_search.support.objective import Objective
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import Corpus
from san_search.text.data.examples import Examples
from san_search.text.data.splits import SplitSettings
from san_search.text.data.target import Target
from san_search.text.training.accuracy import DomainMean
from san_search.text.training.judged import Judged, choose_thresholds

#: By the value of the setting `objective`.
OBJECTIVES = {
    "accuracy": Objective("dev_accuracy", "max", "dev accuracy", percent=True),
    "micro_f1": Objective("dev_micro_f1", "max", "dev micro-F1", percent=True),
    "macro_f1": Objective("dev_macro_f1", "max", "dev macro-F1", percent=True),
    "log_loss": Objective("dev_log_loss", "min", "dev log loss"),
}
_BY_METRIC = {objective.metric: objective for objective in OBJECTIVES.values()}
#: The permutation test shuffles the labels this many times, and needs a p-value below SIGNIFICANCE.
PERMUTATIONS, SIGNIFICANCE = 500, 0.01


class Scores(TypedDict):
    accuracy: float
    accuracy_over_rows: float
    micro_f1: float
    macro_f1: float
    log_loss: float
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
    #: Epochs of searches before format 7 lack it.
    dev_micro_f1: NotRequired[float]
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
    dev_micro_f1: float | None
    dev_per_domain: dict[str, float]


class Outcome(BestEpoch):
    #: What `has_learnt` says of the best epoch's predictions on dev.
    learnt: bool


@dataclass(frozen=True)
class Scoring:
    """How the rows of some data are scored. `truth` holds codes of the target, and `domain` those of the domains."""

    target: Target
    domains: Sequence[str]
    least_rows: int
    objective: str

    @staticmethod
    def of(data: Corpus | Examples, settings: Settings) -> "Scoring":
        return Scoring(
            data.target, data.domains, pick(SplitSettings, settings).least_domain_rows, settings["objective"]
        )

    def thresholds(self, truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray | None:
        return choose_thresholds(self.target, truth, probabilities, self.objective)

    def held_out(self, truth: np.ndarray, probabilities: np.ndarray) -> Judged:
        """Judge held-out rows, under the thresholds that suit them best. Test rows get a saved model's thresholds."""
        return Judged.of(self.target, self.target.marks(truth), probabilities, self.thresholds(truth, probabilities))

    def scores(self, judged: Judged, domain: np.ndarray) -> Scores:
        mean, right = DomainMean(domain, self.least_rows), judged.right
        return {
            "accuracy": mean.of(right),
            "accuracy_over_rows": float(right.mean()),
            "micro_f1": judged.f1("micro_f1"),
            "macro_f1": judged.f1("macro_f1"),
            "log_loss": mean.of(judged.losses),
            "per_domain": {self.domains[code]: float(right[domain == code].mean()) for code in np.unique(domain)},
        }

    def of_epoch(self, truth: np.ndarray, probabilities: np.ndarray, domain: np.ndarray) -> dict[str, Any]:
        """Return the scores of held-out rows under the keys of an `Epoch`."""
        scores = self.scores(self.held_out(truth, probabilities), domain)
        return {name if name == "per_domain" else f"dev_{name}": value for name, value in scores.items()}

    def score(self, truth: np.ndarray, probabilities: np.ndarray, domain: np.ndarray) -> float:
        """Return the objective on held-out rows."""
        return self.of_epoch(truth, probabilities, domain)[OBJECTIVES[self.objective].metric]

    def has_learnt(self, truth: np.ndarray, probabilities: np.ndarray, domain: np.ndarray, known: np.ndarray) -> bool:
        """Return whether held-out probabilities show that a model has learnt. `known` holds the training labels.

        It must score better on the objective than a model that ignores the text: one that answers with each label's
        share of the training rows. And its answers must follow the labels more closely than chance explains, by a
        permutation test at the 1% level.
        """
        shares = np.broadcast_to(self.target.counts(known) / len(known), probabilities.shape)
        ours, blind = (
            OBJECTIVES[self.objective].merit(self.score(truth, it, domain)) for it in (probabilities, shares)
        )
        if ours <= blind:
            return False
        random, (rows, labels) = np.random.default_rng(0), self.target.marks(truth).nonzero()
        # The margin lets a shuffle tie with the labels although its sum is rounded differently.
        fit = probabilities[rows, labels].sum(dtype=float) - 1e-9 * len(rows)
        shuffles = (random.permutation(len(truth))[rows] for _ in range(PERMUTATIONS))
        as_good = sum(bool(probabilities[each, labels].sum(dtype=float) >= fit) for each in shuffles)
        return as_good / PERMUTATIONS < SIGNIFICANCE

    def p_value(self, truth: np.ndarray, probabilities: np.ndarray) -> float:
        """Approximate the test of `has_learnt` by Hoeffding's normal limit, which resolves smaller values."""
        marks, centred = self.target.marks(truth), probabilities - probabilities.mean(0, dtype=np.float64)
        together = marks.T @ marks
        squares = ((centred @ together) * centred).sum() - np.square(centred @ together.diagonal()).sum() / len(truth)
        spread = np.sqrt(max(squares, 0) / max(len(truth) - 1, 1))
        return NormalDist().cdf(-marks.multiply(centred).sum() / spread) if spread > 1e-6 else 1.0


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
        "dev_micro_f1": best.get("dev_micro_f1", best.get("dev_accuracy_over_rows")),
        "dev_macro_f1": best["dev_macro_f1"],
        "dev_log_loss": best.get("dev_log_loss"),
        "dev_per_domain": best["per_domain"],
    }
