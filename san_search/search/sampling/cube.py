"""A space as the unit cube, in which each hyperparameter has one coordinate."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from san_search.record.dimensions import is_number, rounded
from san_search.support.settings import Settings

#: How far apart two choices are that have no order, where a whole range is 1 wide.
CHOICE_DISTANCE = 0.7


class Cube:
    def __init__(self, space: Mapping[str, BaseDistribution]) -> None:
        self.space = space
        self._axes = [_Choices(it) if isinstance(it, CategoricalDistribution) else _Range(it) for it in space.values()]
        #: Whether each coordinate has no order, so that a step along it means nothing.
        self.unordered = np.array([isinstance(it, _Choices) and not it.is_ordered for it in self._axes], bool)

    def point(self, values: Mapping[str, Any]) -> np.ndarray:
        """Return the coordinates of these values, with NaN for one that is missing or no choice."""
        places = (axis.place(values[key]) if key in values else math.nan for key, axis in self._named())
        return np.fromiter(places, float)

    def values(self, point: np.ndarray) -> Settings:
        return {key: axis.value(at) for (key, axis), at in zip(self._named(), point.tolist(), strict=True)}

    def features(self, points: np.ndarray) -> np.ndarray:
        """Return columns in which distances are meaningful, for the values that the points stand for."""
        return np.column_stack([axis.features(points[:, at]) for at, axis in enumerate(self._axes)])

    def _named(self) -> "zip[tuple[str, _Choices | _Range]]":
        return zip(self.space, self._axes, strict=True)


class _Choices:
    def __init__(self, distribution: CategoricalDistribution) -> None:
        choices: list[Any] = list(distribution.choices)
        self.is_ordered = all(map(is_number, choices))
        self._choices = sorted(choices) if self.is_ordered else choices

    def place(self, value: Any) -> float:
        return (self._choices.index(value) + 0.5) / len(self._choices) if value in self._choices else math.nan

    def value(self, place: float) -> Any:
        return self._choices[min(int(place * len(self._choices)), len(self._choices) - 1)]

    def features(self, places: np.ndarray) -> np.ndarray:
        count = len(self._choices)
        chosen = np.minimum(places * count, count - 1).astype(int)
        return (chosen + 0.5) / count if self.is_ordered else np.eye(count)[chosen] * CHOICE_DISTANCE / math.sqrt(2)


class _Range:
    def __init__(self, distribution: BaseDistribution) -> None:
        assert isinstance(distribution, FloatDistribution | IntDistribution)
        self._of, margin = distribution, (distribution.step or 0) / 2
        self._low, self._high = self._scaled(distribution.low - margin), self._scaled(distribution.high + margin)

    def place(self, value: Any) -> float:
        """Return the place of a number. One that lies outside the range counts at its edge."""
        return float(self._place(min(max(value, self._of.low), self._of.high))) if is_number(value) else math.nan

    def value(self, place: float) -> float:
        value = float(self._value(place))
        return round(value) if isinstance(self._of, IntDistribution) else rounded(value, self._of)

    def features(self, places: np.ndarray) -> np.ndarray:
        return self._place(self._value(places)) if self._of.step else places

    def _scaled(self, value: Any) -> Any:
        return np.log(value) if self._of.log else value

    def _place(self, value: Any) -> Any:
        return (self._scaled(value) - self._low) / (self._high - self._low or 1)

    def _value(self, place: Any) -> Any:
        of, scaled = self._of, self._low + place * (self._high - self._low)
        value = np.clip(np.exp(scaled) if of.log else scaled, of.low, of.high)
        return of.low + np.round((value - of.low) / of.step) * of.step if of.step else value
