"""A space's `when` conditions and its `start` list, checked against its hyperparameters."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from san_search.record.dimensions import Dimension, is_number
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
    given: list[Any], dimensions: Mapping[str, Dimension], rules: Rules, name: Callable[[str], str]
) -> list[Settings]:
    """Check a `start` list. Each entry sets some of the hyperparameters, and the others keep their defaults."""
    points = []
    for number, entry in enumerate(given, 1):
        try:
            if not isinstance(entry, Mapping):
                raise InputError("expected names and values, as in {learning_rate: 0.01}")
            point = {name(key): value for key, value in flattened(entry).items()}
            for key, value in point.items():
                if key not in dimensions:
                    raise InputError(unknown("hyperparameter", key, dimensions))
                if not rules and "low" in dimensions[key] and not is_number(value):
                    point[key] = Rule(dimensions[key]["low"]).check(key, value)
            points.append({key: check_value(key, value, rules[key] if rules else None) for key, value in point.items()})
        except InputError as error:
            raise InputError(f"start, entry {number}: {error}") from None
    return points


def _values(key: str, given: Any, dimensions: Mapping[str, Dimension], rules: Rules, known: list[str]) -> list[Any]:
    """Check the values that a condition allows for one setting."""
    if key not in known:
        raise InputError(unknown("setting", key, known))
    values = [
        check_value(key, it, rules[key] if rules else None) for it in (given if isinstance(given, list) else [given])
    ]
    if not values:
        raise InputError(f"{key} needs a value, or a list of values")
    if key in dimensions and "choices" not in dimensions[key]:
        raise InputError(f"{key} is a range; a condition can only name a hyperparameter that has choices")
    for value in values if key in dimensions else ():
        if value not in dimensions[key]["choices"]:
            raise InputError(f"{key} is never {value}; its choices are {dimensions[key]['choices']}")
    return values
