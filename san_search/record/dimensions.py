"""The values that one hyperparameter may take."""

import ast
import contextlib
import json
import math
from collections.abc import Mapping
from functools import partial
from typing import Any, TypedDict

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution


class Dimension(TypedDict, total=False):
    """Either a list of `choices` or a range. A range with integer bounds holds only integers."""

    choices: list[Any]
    low: float
    high: float
    log: bool
    step: float
    #: The hyperparameter takes effect only where each of these other settings has one of the listed values, or a
    #: value from the `low` to the `high` that a mapping gives.
    when: dict[str, Any]
    #: Whether some of the choices are texts that stand for a list, a tuple or a dict, which Optuna does not take.
    encoded: bool


def encode(value: Any) -> str | None:
    """Return a text from which `decode` gives the very value: its JSON, or else its Python literal."""
    for write in (partial(json.dumps, allow_nan=False), repr):
        with contextlib.suppress(TypeError, ValueError, SyntaxError):
            if decode(text := write(value)) == value:
                return text
    return None


def decode(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return ast.literal_eval(text)


def decoded(dimension: Dimension, value: Any) -> Any:
    """Return a hyperparameter's value as the training gets it."""
    if dimension.get("encoded") and isinstance(value, str) and value.startswith(("[", "{", "(")):
        with contextlib.suppress(ValueError, SyntaxError):
            return decode(value)
    return value


def allows(condition: list[Any] | Mapping[str, float], value: Any) -> bool:
    """Return whether a value meets one part of a `when`."""
    if isinstance(condition, list):
        return value in condition
    return is_number(value) and condition.get("low", value) <= value <= condition.get("high", value)


def in_effect(space: Mapping[str, Dimension], settings: Mapping[str, Any]) -> list[str]:
    """Return the hyperparameters whose conditions hold. One that depends on another is active only if that one is."""
    found: list[str] = []
    for key, dimension in space.items():
        when = dimension.get("when", {})
        if all(allows(when[it], settings.get(it)) and (it in found or it not in space) for it in when):
            found.append(key)
    return found


def distribution(dimension: Dimension) -> BaseDistribution:
    if "choices" in dimension:
        return CategoricalDistribution(dimension["choices"])
    low, high, log, step = dimension["low"], dimension["high"], dimension["log"], dimension.get("step")
    if isinstance(low, int):
        return IntDistribution(low, int(high), log, int(step or 1))
    return FloatDistribution(low, high, log, step)


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def numbers_of(dimension: Dimension) -> list[float]:
    """Return the bounds of a range, or the choices if all of them are numbers, or else an empty list."""
    values = dimension.get("choices") or [dimension["low"], dimension["high"]]
    return values if all(map(is_number, values)) else []


def size_of(dimension: Dimension) -> float:
    """Return how many values it has, which is infinite for a range of fractions."""
    if "choices" in dimension:
        return len(dimension["choices"])
    step = dimension.get("step") or isinstance(dimension["low"], int)
    return (dimension["high"] - dimension["low"]) // step + 1 if step else math.inf


def holds(dimension: Dimension, value: Any) -> bool:
    """Return whether the sampler could have drawn the value."""
    if "choices" in dimension:
        return value in dimension["choices"]
    return is_number(value) and abs(nearest(dimension, value) - value) <= 1e-8 * dimension.get("step", 0)


def nearest(dimension: Dimension, value: Any) -> Any:
    """Return the closest value that the sampler could draw, which may be the value itself."""
    if choices := dimension.get("choices"):
        if value in choices or not (is_number(value) and numbers_of(dimension)):
            return value if value in choices else choices[0]
        return min(choices, key=lambda choice: abs(choice - value))
    low, step = dimension["low"], dimension.get("step") or isinstance(dimension["low"], int)
    value = min(max(value, low), dimension["high"]) if is_number(value) else low
    return round(low + round((value - low) / step) * step, 12) if step else value


def covering(known: Dimension, other: Dimension) -> Dimension:
    """Return the least dimension that holds the values of both. An objective's ranges may differ between trials."""
    if "choices" in known and "choices" in other:
        return {"choices": list(dict.fromkeys([*known["choices"], *other["choices"]]))}
    kinds = [(type(it.get("low")), it.get("log"), it.get("step")) for it in (known, other)]
    if kinds[0] != kinds[1]:
        return other
    return known | {"low": min(known["low"], other["low"]), "high": max(known["high"], other["high"])}


def at_random(dimension: Dimension, random: np.random.Generator) -> Any:
    if "choices" in dimension:
        return dimension["choices"][random.integers(len(dimension["choices"]))]
    low, high = dimension["low"], dimension["high"]
    value = np.exp(random.uniform(np.log(low), np.log(high))) if dimension["log"] else random.uniform(low, high)
    return rounded(nearest(dimension, float(value)), distribution(dimension))


def rounded(value: Any, distribution: BaseDistribution) -> Any:
    """Return a drawn value with three significant digits."""
    if not isinstance(distribution, FloatDistribution) or distribution.single():
        return value
    # A narrow range, such as 0.99 to 0.999, needs more digits to keep a hundred values.
    extra = max(0, int(np.log10(max(abs(value), 1e-300) / (distribution.high - distribution.low)) + 0.5))
    digits = 12 if distribution.step else 3 + extra
    return min(max(float(f"{value:.{digits}g}"), distribution.low), distribution.high)


def middle(dimension: Dimension) -> Any:
    """Return the centre of a range on its own scale, or the first choice."""
    if "choices" in dimension:
        return dimension["choices"][0]
    low, high = dimension["low"], dimension["high"]
    return nearest(dimension, float(f"{math.sqrt(low * high) if dimension['log'] else (low + high) / 2:.4g}"))
