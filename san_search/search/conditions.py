"""A space's `when` conditions and its `start` list, checked against its hyperparameters."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from san_search.record.dimensions import Dimension, allows, holds, is_number, nearest
from san_search.search.ranges import check_value
from san_search.support.errors import InputError, unknown
from san_search.support.nesting import flattened
from san_search.support.settings import Rule, Settings

Rules = Mapping[str, Rule] | None


def with_conditions(
    dimensions: dict[str, Dimension],
    conditions: Mapping[str, Any],
    rules: Rules,
    fixed: Collection[str],
    name: Callable[[str], str],
) -> dict[str, Dimension]:
    """Return the dimensions with their `when`, each after those that it depends on.

    `fixed` are the names under `settings`, and `name` returns the name that the user means by what they typed.
    """
    waiting = dict(dimensions)
    for key, given in conditions.items():
        try:
            if not isinstance(given, Mapping) or not given:
                raise InputError("expected names and values, as in when: {method: san}")
            when = {name(other): values for other, values in given.items()}
            known = [*dimensions, *fixed, *(rules or ())]
            waiting[key] = waiting[key] | {
                "when": {other: _values(other, it, dimensions, rules, known) for other, it in when.items()}
            }
        except InputError as error:
            raise InputError(f"space.{key}.when: {error}") from None
    ordered: dict[str, Dimension] = {}
    while waiting:
        ready = next((key for key, it in waiting.items() if not waiting.keys() & it.get("when", {})), None)
        if ready is None:
            raise InputError(f"space: the `when` conditions of {', '.join(waiting)} go round in a circle")
        ordered[ready] = waiting.pop(ready)
    return ordered


def check_start(
    given: list[Any], dimensions: Mapping[str, Dimension], rules: Rules, name: Callable[[str], str], takes_any: bool
) -> list[Settings]:
    """Check a `start` list. Each entry sets some of the hyperparameters, and the others keep their defaults.

    An objective `takes_any` name, since its hyperparameters are not known yet.
    """
    points = []
    for number, entry in enumerate(given, 1):
        try:
            if not isinstance(entry, Mapping):
                raise InputError("expected names and values, as in {learning_rate: 0.01}")
            point = {name(key): value for key, value in flattened(entry).items()}
            for key, value in point.items():
                if key not in dimensions and not takes_any:
                    raise InputError(unknown("hyperparameter", key, dimensions))
                if not rules and "low" in dimensions.get(key, {}) and not is_number(value):
                    point[key] = Rule(dimensions[key]["low"]).check(key, value)
            points.append({key: check_value(key, value, rules[key] if rules else None) for key, value in point.items()})
        except InputError as error:
            raise InputError(f"start, entry {number}: {error}") from None
    return points


def _values(key: str, given: Any, dimensions: Mapping[str, Dimension], rules: Rules, known: list[str]) -> Any:
    """Check what a condition allows for one setting: some values, or the bounds of whole numbers."""
    if key not in known:
        raise InputError(unknown("setting", key, known))
    dimension = dimensions.get(key, {})
    if isinstance(dimension.get("low"), float):
        raise InputError(f"{key} is a range of fractions; a condition can only name choices or whole numbers")
    if isinstance(given, Mapping) and given:
        bounds: dict[str, Any] = {
            str(end).lower(): Rule(1).check(f"{key}.{end}", value) for end, value in given.items()
        }
        if dimension and not any(allows(bounds, it) for it in _telling_values(dimension, bounds)):
            raise InputError(f"{key} is never within {dict(given)}")
        return bounds
    values = [
        check_value(key, it, rules[key] if rules else None) for it in (given if isinstance(given, list) else [given])
    ]
    if not values:
        raise InputError(f"{key} needs a value, or a list of values")
    for value in values if dimension else ():
        if not holds(dimension, value):
            has = dimension.get("choices") or f"{dimension['low']} to {dimension['high']}"
            raise InputError(
                f"{key} is never {value}; its {'choices' if 'choices' in dimension else 'values'} are {has}"
            )
    return values


def _telling_values(dimension: Dimension, bounds: Mapping[str, Any]) -> list[Any]:
    """Return values of the dimension, one of which lies within the bounds if any does."""
    return dimension.get("choices") or [nearest(dimension, it) for it in (*bounds.values(), dimension["low"])]


def is_bounds(given: Mapping[Any, Any]) -> bool:
    return bool(given) and {str(key).lower() for key in given} <= {"low", "high"}
