"""The points of a space: which values take effect together, and which points a search has not tried yet."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from san_search.execution.task import Task
from san_search.record.dimensions import at_random, in_effect
from san_search.record.spec import Spec
from san_search.support.errors import InputError
from san_search.support.settings import Settings

#: A space counts as exhausted when this many random points in a row have all been tried.
MOST_DRAWS = 3000


@dataclass(frozen=True)
class Point:
    #: The hyperparameters that take effect, each with its value.
    params: Settings
    #: What else differs from the search's settings, such as another method's defaults.
    changes: Settings


class Points:
    def __init__(self, spec: Spec, task: Task, tried: Iterable[Settings]) -> None:
        self.spec, self.task = spec, task
        self._tried = set(map(_key, tried))
        #: Values that are known to give no new point.
        self._rejected: set[str] = set()
        self._random = np.random.default_rng([spec.settings["seed"], len(self._tried), 1])

    def settle(self, values: Settings) -> Point:
        """Return the point of these values, or raise an `InputError` if they conflict. Missing ones take defaults."""
        spec, task = self.spec, self.task
        if spec.learns_space:
            return Point(values, {})
        # A hyperparameter with a condition and one choice is the way to fix a setting for some of the trials.
        choices = {key: it.get("choices", []) for key, it in spec.space.items() if "when" in it}
        pinned = {key: each[0] for key, each in choices.items() if len(each) == 1}
        wanted = in_effect(spec.space, spec.settings | (values := pinned | values))
        settings = task.settings_for(spec, {key: values[key] for key in wanted if key in values})
        params = {key: value for key, value in task.params_of(spec, settings).items() if key in wanted}
        return Point(params, changes_for(spec, task.settings_for(spec, params), params))

    def listed(self, first_trials: Iterable[Settings]) -> list[Point]:
        """Return the defaults, and then these trials without conflicting or repeated ones."""
        points = [self.settle({})]
        for values in first_trials:
            with contextlib.suppress(InputError):
                if (point := self.settle(values)) not in points:
                    points.append(point)
        return points

    def new(self, values: Settings) -> Point | None:
        """Return the point of these values, or None if they conflict or have been tried."""
        if _key(values) not in self._rejected:
            with contextlib.suppress(InputError):
                if _key((point := self.settle(values)).params) not in self._tried:
                    return point
        self._rejected.add(_key(values))
        return None

    def any_new(self) -> Point | None:
        """Return a random point that has not been tried, or None if the space is exhausted."""
        for _ in range(MOST_DRAWS):
            values = {key: at_random(dimension, self._random) for key, dimension in self.spec.space.items()}
            if point := self.new(values):
                return point
        return None

    def tried(self, point: Point) -> None:
        self._tried.add(_key(point.params))


def changes_for(spec: Spec, settings: Settings, params: Settings) -> Settings:
    """Return the settings that differ from the spec's and from the `params`."""
    without = spec.settings | params
    return {key: value for key, value in settings.items() if key not in without or without[key] != value}


def _key(values: Settings) -> str:
    return repr(sorted((key, float(it) if type(it) is int else it) for key, it in values.items()))
