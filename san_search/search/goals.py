"""The keys of a space that say what is good: `metric` and `mode`, which may be lists, and `constraints`."""

from collections.abc import Mapping
from typing import Any

from san_search.support.errors import InputError
from san_search.support.objective import Mode
from san_search.support.settings import Rule

MODES: dict[str, Mode] = {"min": "min", "minimize": "min", "max": "max", "maximize": "max"}
Constraints = dict[str, dict[str, float]]
#: The flags that give a constraint, by its side.
LIMIT_FLAGS = {"min": "--at-least", "max": "--at-most"}


def as_list(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


def check_modes(metrics: list[str], given: str | list[str]) -> list[Mode]:
    """Return a mode for each metric."""
    if len(set(metrics)) < len(metrics):
        raise InputError("metric names one metric twice")
    if len(modes := as_list(given)) != len(metrics):
        raise InputError(f"mode needs min or max for each of {', '.join(metrics)}, as in mode: [max, min]")
    if wrong := [mode for mode in modes if mode.lower() not in MODES]:
        raise InputError(f"mode must be min or max, not {wrong[0]!r}")
    return [MODES[mode.lower()] for mode in modes]


def check_constraints(given: Mapping[str, Any]) -> Constraints:
    found: Constraints = {}
    for metric, limits in given.items():
        sides = {str(side).lower(): it for side, it in limits.items()} if isinstance(limits, Mapping) else {}
        if not sides or sides.keys() - LIMIT_FLAGS.keys():
            raise InputError(f"constraints: {metric} needs a min or a max, as in {metric}: {{max: 5}}")
        own = found[metric] = {
            side: float(Rule(1.0).check(f"the {side} of {metric}", it)) for side, it in sides.items()
        }
        if len(own) > 1 and own["min"] > own["max"]:
            raise InputError(f"constraints: the min of {metric} lies above its max")
    return found


def constraint_flags(constraints: Mapping[str, Any]) -> list[str]:
    limits = ((metric, *limit) for metric, each in check_constraints(constraints).items() for limit in each.items())
    return [word for metric, side, limit in limits for word in (LIMIT_FLAGS[side], f"{metric}={limit:.12g}")]
