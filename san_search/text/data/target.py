"""What a classifier predicts: one label to a row, or any number of them.

Either way a row's answer is one code, so splits, folds and groups need not know which it is. Scores and probabilities
are [row, label].
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Label = str | int | float | bool


@dataclass(frozen=True, eq=False)
class Target:
    """One label to a row. A row's code is the position of its label."""

    labels: tuple[Label, ...]
    several: ClassVar[bool] = False
    #: What a search aims at unless it is told otherwise.
    objective: ClassVar[str] = "accuracy"

    @cached_property
    def table(self) -> "csr_array":
        """Return the labels that each code stands for, as ones in [code, label]."""
        return _ones([(code,) for code in range(len(self.labels))], len(self.labels))

    def marks(self, codes: np.ndarray) -> "csr_array":
        """Return the labels of rows that have these codes, as ones in [row, label]."""
        return self.table[codes]

    def counts(self, codes: np.ndarray) -> np.ndarray:
        """Return how many of the rows have each label."""
        return (np.bincount(codes, minlength=self.table.shape[0]) @ self.table).astype(np.int64)

    def strata(self, codes: np.ndarray) -> np.ndarray:
        """Return a class for each row, by which folds are balanced. A negative code stays as it is."""
        return codes

    def answer(self, positions: Sequence[int] | np.ndarray) -> Any:
        """Return what the user gets for a row that has the labels at these positions."""
        return self.labels[positions[0]]

    def to_train_on(self, codes: np.ndarray) -> np.ndarray:
        """Return the rows' answers as a network's loss takes them."""
        return codes

    def link(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores into probabilities."""
        odds = np.exp(scores - scores.max(-1, keepdims=True))
        return odds / odds.sum(-1, keepdims=True)

    def unlink(self, probabilities: np.ndarray, least: float) -> np.ndarray:
        """Turn probabilities into scores. One that is below `least` counts as that."""
        return np.log(probabilities.astype(np.float64).clip(least))

    def normaliser(self, scores: np.ndarray) -> np.ndarray:
        """Return what a row's log loss is before the scores of its own labels are subtracted."""
        highest = scores.max(1)
        return highest + np.log(np.exp(scores - highest[:, None]).sum(1))

    def losses(self, marks: "csr_array", probabilities: np.ndarray, least: float) -> np.ndarray:
        """Return each row's log loss."""
        return -np.log(marks.multiply(probabilities).sum(1).astype(np.float64).clip(least, 1))

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | None = None) -> "csr_array":
        """Return the labels that are predicted, as `marks` does."""
        return self.table[probabilities.argmax(1)]

    def confidence(self, probabilities: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        """Return the probability that all of a row's prediction is right."""
        return probabilities.max(1)


@dataclass(frozen=True, eq=False)
class SeveralLabels(Target):
    """Any number of labels to a row, each with its own probability. A row's code is the position of its set."""

    #: The sets of labels that the rows have, as positions. A saved model has none.
    sets: tuple[tuple[int, ...], ...] = ()
    several: ClassVar[bool] = True
    objective: ClassVar[str] = "micro_f1"

    @cached_property
    def table(self) -> "csr_array":
        return _ones(self.sets, len(self.labels))

    def strata(self, codes: np.ndarray) -> np.ndarray:
        """Return each row's rarest label, and one further class for the rows that have none."""
        counts = self.counts(codes[codes >= 0])
        rarest = np.array([min(each, key=counts.__getitem__, default=len(counts)) for each in self.sets])
        return np.where(codes < 0, codes, rarest[codes])

    def answer(self, positions: Sequence[int] | np.ndarray) -> list[Label]:
        return [self.labels[position] for position in positions]

    def to_train_on(self, codes: np.ndarray) -> np.ndarray:
        return self.marks(codes).toarray()

    def link(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-scores.clip(-80, 80)))

    def unlink(self, probabilities: np.ndarray, least: float) -> np.ndarray:
        return super().unlink(probabilities, least) - super().unlink(1 - probabilities, least)

    def normaliser(self, scores: np.ndarray) -> np.ndarray:
        return (scores.clip(0) + np.log1p(np.exp(-np.abs(scores)))).sum(1)

    def losses(self, marks: "csr_array", probabilities: np.ndarray, least: float) -> np.ndarray:
        return -super().unlink(np.where(marks.toarray(), probabilities, 1 - probabilities), least).sum(1)

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | None = None) -> "csr_array":
        from scipy.sparse import csr_array

        return csr_array(probabilities > thresholds, dtype=np.float32)

    def confidence(self, probabilities: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        """Multiply the probabilities of the single decisions, as if they were independent."""
        return np.where(probabilities > thresholds, probabilities, 1 - probabilities).prod(1)


def _ones(sets: Sequence[Sequence[int]], width: int) -> "csr_array":
    from scipy.sparse import csr_array

    positions = np.array([position for each in sets for position in each], np.int32)
    offsets = np.cumsum([0, *map(len, sets)], dtype=np.int32)
    return csr_array((np.ones(len(positions), np.float32), positions, offsets), shape=(len(sets), width))
