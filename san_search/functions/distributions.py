"""Other tools' distributions as our ranges and choices."""

import math
from typing import Any

#: A normal distribution becomes the range of so many standard deviations on each side of its mean.
DEVIATIONS = 3
#: A log scale with steps becomes at most this many choices.
MOST_STEPS = 64


def whole_numbers(low: int, high: int, log: bool = False) -> dict[str, Any]:
    """Return a range of whole numbers. Bounds of 0 and 1 would be taken for those of a fraction."""
    return {"choices": [0, 1]} if (low, high) == (0, 1) else {"low": int(low), "high": int(high), "log": log}


def fractions(low: float, high: float, log: bool = False) -> dict[str, Any]:
    return {"low": float(low), "high": float(high), "log": log}


def multiples(low: float, high: float, step: float, log: bool = False) -> dict[str, Any]:
    """Return the multiples of the step between the bounds. They are whole numbers if the step is an `int`."""
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    first = max(first, 1) if log else first
    if step == 1 and isinstance(step, int):
        return whole_numbers(first, last, log)
    if not log:
        return {"low": round(first * step, 12), "high": round(last * step, 12), "step": step}
    counts = (round(first * (last / first) ** (at / (MOST_STEPS - 1))) for at in range(MOST_STEPS))
    return {"choices": [round(count * step, 12) for count in dict.fromkeys(counts)]}


def around(mean: float, deviation: float) -> tuple[float, float]:
    return mean - DEVIATIONS * deviation, mean + DEVIATIONS * deviation


def normal_note(names: list[str]) -> list[str]:
    return (
        [f"the normal distribution of {', '.join(names)} is searched within {DEVIATIONS} deviations"] if names else []
    )
