"""What trainings are ranked by: a metric's name and direction, how its values are shown, and any further goals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Mode = Literal["max", "min"]
#: One epoch's metrics by name, with `epoch`, counted from 0, and `seconds`. Each task has metrics of its own.
Epoch = dict[str, Any]
#: How a training ended: the `reason` of a failure, or else `best_epoch` and that epoch's scores. It may also
#: hold a jackknife of the score, as analysis/row_noise.py describes.
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Objective:
    #: The metric's key in each epoch and in a training's outcome, such as `val_loss`.
    metric: str
    mode: Mode = "max"
    #: The metric in a sentence, such as `validation loss`.
    label: str = "score"
    #: Whether its values are fractions that people read as percentages, and its differences as points.
    percent: bool = False
    #: Further objectives. The front is made of them all, and the winner is picked by this one.
    others: Sequence["Objective"] = ()
    #: The `min` and the `max` that a winner's metrics must keep to, by the metrics' keys.
    constraints: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Objective":
        return replace(Objective(**stored), others=tuple(map(Objective.from_json, stored.get("others", ()))))

    @property
    def further_metrics(self) -> list[str]:
        """Return the keys of the other metrics that a complete training must have."""
        named = [*(it.metric for it in self.others), *self.constraints]
        return [key for key in dict.fromkeys(named) if key != self.metric]

    def excesses(self, outcome: Outcome) -> dict[str, float]:
        """Return by which share of each limit an outcome or an epoch passes it. Within the limit, that is 0 or less."""
        return {
            f"{key} {side}": (1 if side == "max" else -1) * (value - limit) / (abs(limit) or 1)
            for key, limits in self.constraints.items()
            if (value := metric_of(outcome, key)) is not None
            for side, limit in limits.items()
        }

    def violation(self, outcome: Outcome) -> float:
        """Return how far the constraints are broken in all, which is 0 if they hold."""
        return sum(max(excess, 0) for excess in self.excesses(outcome).values())

    @property
    def sign(self) -> int:
        """Return 1 if higher scores are better, and −1 if lower ones are."""
        return 1 if self.mode == "max" else -1

    @property
    def scale(self) -> int:
        """Return the factor from a score to the number that people read and type."""
        return 100 if self.percent else 1

    def merit(self, score: float | None) -> float:
        """Return a key that sorts scores from worst to best. A missing score is the worst."""
        return -float("inf") if score is None else self.sign * score

    def merits(self, history: Sequence[Epoch]) -> list[float]:
        """Return the merit of each epoch that has a score."""
        return [self.merit(epoch[self.metric]) for epoch in history if self.metric in epoch]

    def show(self, score: float | None) -> str:
        """Format a score, or a dash for a missing one."""
        if score is None:
            return "–"
        return f"{score:.2%}" if self.percent else f"{score:.4g}"

    def number(self, difference: float, sign: str = "") -> str:
        """Format a difference between scores without its unit. Give `sign` as `+` to show a plus sign too."""
        return f"{100 * difference:{sign}.2f}" if self.percent else f"{difference:{sign}.3g}"

    def amount(self, difference: float, sign: str = "") -> str:
        """Format a difference between scores, with its unit if it has one."""
        number = self.number(difference, sign)
        return f"{number} points" if self.percent else number


def metric_of(outcome: Outcome, key: str) -> float | None:
    """Return one of an outcome's metrics. Those of the user's own code stand under `metrics`."""
    return outcome.get("metrics", outcome).get(key)
