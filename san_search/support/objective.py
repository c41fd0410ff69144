"""What trainings are ranked by: a metric's name and direction, and how its values are shown."""

from dataclasses import dataclass
from typing import Any, Literal

Mode = Literal["max", "min"]
#: One epoch's metrics by name, with `epoch`, counted from 0, and `seconds`. Each task has metrics of its own.
Epoch = dict[str, Any]
#: How a training ended: the `reason` of a failure, or else `best_epoch` and that epoch's scores.
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Objective:
    #: The metric's key in each epoch and in a training's outcome, such as `dev_accuracy`.
    metric: str
    mode: Mode = "max"
    #: The metric in a sentence, such as `dev accuracy`.
    label: str = "score"
    #: Whether its values are fractions that people read as percentages, and its differences as points.
    percent: bool = False

    @property
    def sign(self) -> int:
        """A score times this is the higher, the better the score is."""
        return 1 if self.mode == "max" else -1

    @property
    def scale(self) -> int:
        """From a score to the number that people read and type."""
        return 100 if self.percent else 1

    def merit(self, score: float | None) -> float:
        """A key that sorts scores from worst to best. A missing score is the worst."""
        return -float("inf") if score is None else self.sign * score

    def show(self, score: float | None) -> str:
        if score is None:
            return "–"
        return f"{score:.2%}" if self.percent else f"{score:.4g}"

    def number(self, difference: float, sign: str = "") -> str:
        """A difference between scores, without its unit. `sign` is `+` to show the sign of a positive one too."""
        return f"{100 * difference:{sign}.2f}" if self.percent else f"{difference:{sign}.3g}"

    def amount(self, difference: float, sign: str = "") -> str:
        """A difference between scores, with its unit if it has one."""
        return self.number(difference, sign) + " points" * self.percent
