"""What the user's code reports, as the numbers of an epoch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from san_search.support.errors import SanSearchError
from san_search.support.objective import Epoch, Objective, Outcome

#: Keys that an epoch or an outcome has already. A user's metric of such a name is stored as `reported_NAME`.
RESERVED = (
    "epoch", "time", "seconds", "run", "restart", "per_domain", "best_epoch", "metrics", "host", "reason", "user_attrs",
)  # fmt: skip
ADVICE = "return a number or a dict of metrics, or give one such dict an epoch by yield or tune.report"
#: Deeper mappings hold no metrics, and may hold themselves.
MOST_DEPTH = 8


class BadResult(SanSearchError):
    """The message is what the code gave, in words that can follow "gave"."""


def stored_name(metric: str) -> str:
    return f"reported_{metric}" if metric in RESERVED else metric


def flat(result: Any, label: str) -> dict[str, Any]:
    """Return a result's values by name. Nested names are joined by slashes, or by dots if the objective's is."""
    if not isinstance(result, Mapping):
        return {label: result}
    dotted = dict(_leaves(result, ".")) if "." in label else {}
    return dotted if label in dotted else dict(_leaves(result, "/"))


def numbers_in(given: Mapping[str, Any], label: str) -> dict[str, float]:
    """Return the finite numbers under their stored names. The objective may be missing, but not be anything else."""
    numbers = {name: number for name, value in given.items() if (number := _number(value)) is not None}
    if label in given and label not in numbers:
        raise BadResult(f"{given[label]!r:.300} as {label!r}, which is not a number; {ADVICE}")
    if not math.isfinite(numbers.get(label, 0)):
        raise BadResult(f"{'NaN' if math.isnan(numbers[label]) else 'an infinite value'} as {label!r}")
    return {stored_name(name): number for name, number in numbers.items() if math.isfinite(number)}


def best_of(history: Sequence[Epoch], objective: Objective) -> Outcome:
    """Return the metrics of the first epoch that has the best score, among those that keep to the constraints.

    A further metric that this epoch lacks, such as one that is measured at the end, has its last value.
    """
    last = {key: epoch[key] for key in objective.further_metrics for epoch in history if key in epoch}
    scored = (last | epoch for epoch in history if objective.metric in epoch)
    best = max(scored, key=lambda epoch: (not objective.violation(epoch), objective.merit(epoch[objective.metric])))
    metrics = {name: value for name, value in best.items() if name not in RESERVED}
    return {objective.metric: best[objective.metric], "best_epoch": best["epoch"], "metrics": metrics}


def _leaves(given: Mapping[Any, Any], joint: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    for name, value in given.items():
        if isinstance(value, Mapping) and depth < MOST_DEPTH:
            yield from ((f"{name}{joint}{inner}", it) for inner, it in _leaves(value, joint, depth + 1))
        else:
            yield str(name), value


def _number(value: Any) -> float | None:
    """Convert a number, a NumPy scalar or a tensor with one element to a float. Return None for anything else."""
    try:
        return None if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None
