"""What a sweep finds for one hyperparameter, and for a pair. docs/sweeps.md says what the verdicts mean."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from san_search.analysis.blocks import Interval

Verdict = Literal["matters", "flat", "unclear"]


class Point(TypedDict):
    """One value of a hyperparameter, and how its trainings scored."""

    value: Any
    #: The plain mean of the scores of all its trainings, and its 95% interval.
    mean: float | None
    low: float | None
    high: float | None
    #: This value's score minus the base's, over the repeats that both have.
    versus_base: Interval | None
    #: The trainings that have a score, those of them that collapsed, and the trainings that failed and have none.
    repeats: int
    collapsed: int
    failed: int


class Judgement(TypedDict):
    """What a hyperparameter's finding and a pair's have in common."""

    verdict: Verdict
    #: The effect under which it is flat.
    tolerance: float
    #: The largest effect that was measured and an upper bound on the true one, over the repeats that were judged.
    effect: float | None
    effect_at_most: float | None
    p_value: float | None
    #: About how many more repeats would give even odds of a verdict. It is None where no number would.
    more_seeds: int | None
    #: Whether the verdict is unclear because too few rows are scored, which no number of repeats would change.
    lacks_rows: bool
    #: Whether so many trainings have failed that it cannot be flat.
    fails_often: bool
    #: The repeats that all this rests on, and whether they are enough: there is a verdict, or more would bring none.
    seeds: int
    settled: bool
    #: With `--seeds auto`, the number of repeats at which it is next judged, or None when it is done.
    next_look: int | None


class Finding(Judgement):
    """Its `effect` is the best mean minus the worst."""

    #: The base, unless another value is shown to beat it.
    recommended: Any
    base: Any
    points: list[Point]
    #: The value with the best mean, possibly by chance, and the values that are not shown to be materially worse.
    best: Any
    as_good: list[Any] | None
    #: The values that are shown to score worse than the base, and that lose more than the tolerance.
    worse: list[Any]
    #: Each set of values that have had the very same score in every repeat.
    identical: list[list[Any]]
    #: Whether the recommended value is a shown improvement at an end of the grid.
    at_edge: bool


class Cell(Point):
    """One point of a pair's grid. Its `value` lists the two values, and its figures are of the pair's repeats."""

    #: Its score minus what the two changes add up to when each is made alone. It is None where one is at its base,
    #: or where too few trainings have worked. Collapses that one value causes alone are left out.
    interaction: Interval | None


class PairFinding(Judgement):
    """Its `effect` is the size of the largest interaction."""

    hyperparameters: list[str]
    #: The grid of each, and the base's two values.
    values: list[list[Any]]
    base: list[Any]
    #: The grid row by row, so the second hyperparameter changes first.
    points: list[Cell]
    #: The values with the largest interaction, without stray collapses. With `by_breaks`, they are the ones that are
    #: shown to collapse or fail unlike each value alone.
    strongest: list[Any] | None
    by_breaks: bool
    #: The values with the best mean, possibly by chance.
    best: list[Any] | None


def mostly_collapses(point: Point) -> bool:
    return 2 * point["collapsed"] > point["repeats"]


def is_broken(point: Point) -> bool:
    """Return whether most of the value's trainings failed or collapsed."""
    return 2 * (point["failed"] + point["collapsed"]) > point["failed"] + point["repeats"]


def are_numbers(values: Sequence[Any]) -> bool:
    """Return whether the values have an order, and so a range with edges."""
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
