"""What may change as a record is extended: its budget and its result."""

from typing import Any, TypedDict


class Gain(TypedDict):
    """How much better the winner is than the defaults. It is positive for a lower loss too."""

    mean: float
    low: float | None
    high: float | None
    #: Whether the interval lies above zero.
    shown: bool


class Candidate(TypedDict):
    trial: int
    #: Its score over its `repeats` on fresh seeds.
    mean: float | None
    repeats: int


class Choice(TypedDict):
    trial: int
    gain: Gain | None
    candidates: list[Candidate]


class Result(Choice):
    #: Whether the baseline ran to its end.
    baseline: bool


class Shift(TypedDict):
    before: float
    after: float
    #: The interval of the change.
    low: float
    high: float
    moved: bool


class VerdictChange(TypedDict):
    before: str
    after: str
    beyond_noise: bool


class Changes(TypedDict):
    """How a sweep differs from the `previous` one."""

    previous: str
    changed: bool
    data_changed: bool
    score: Shift | None
    #: By hyperparameter, the values that were as good as the best `before` and `after`.
    best_ranges: dict[str, dict[str, list[Any]]]
    verdicts: dict[str, VerdictChange]
    #: Whether the scores are read as percentages.
    percent: bool


class Facts(TypedDict, total=False):
    #: stopped, finished or failed.
    state: str
    #: A search's budget. `space_trials` is what its space asked for, to tell when the file has been changed.
    trials: int
    space_trials: int
    seconds: float | None
    repeats: int
    prune: bool
    result: Result
    #: The test scores of each published training, by its key.
    test: dict[str, Any]
    #: A sweep's or a table's budget. Without a `tolerance`, it follows from the size of the scores.
    seeds: int
    tolerance: float | None
    changes: Changes
