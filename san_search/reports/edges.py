"""Best values at the edge of their ranges, and the commands that widen those ranges."""

import math
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from san_search.record.dimensions import Dimension, is_number, numbers_of
from san_search.record.record import Record, Run
from san_search.support.errors import InputError
from san_search.support.settings import Rule

#: Returns the rules of a task's settings. It is called only when a range is to be widened.
Rules = Callable[[], Mapping[str, Rule]]
#: A log range grows by this factor, and a widened search gets half as many trials again, but at least so many.
LOG_FACTOR, FEWEST_MORE_TRIALS = 100, 10


def edges(record: Record, run: Run) -> dict[str, int]:
    """Return −1 or 1 for each value in the outer twentieth of its range, or beyond it, unless it is the default."""
    found = {}
    for key, value in run.params.items() if run.number else ():
        dimension = record.spec.space[key]
        if is_number(value) and len(values := set(numbers_of(dimension))) >= (3 if "choices" in dimension else 2):
            scale = math.log if dimension.get("log") and value > 0 else float
            low, high, value = map(scale, (min(values), max(values), value))
            if not 0.05 < (share := (value - low) / (high - low)) < 0.95:
                found[key] = 1 if share > 0.5 else -1
    return found


def widening(record: Record, run: Run, sides: Mapping[str, int], rules: Rules | None) -> dict[str, str]:
    """Return the command for each range that its setting's rule lets grow on that side."""
    spec, commands, trials = record.spec, {}, len(record.runs["trial"])
    trials += max(trials // 2, FEWEST_MORE_TRIALS)
    for key, side in sides.items():
        if not (values := _widened(spec.space[key], run.params[key], side, rules().get(key) if rules else None)):
            continue
        is_range = "low" in spec.space[key]
        if spec.data["options"].get("is_importable", True):
            text = (":" if is_range else ",").join(map(str, values))
            words = ["san-search", "run", "--name", spec.name, "--range", f"{key}={text}", "--trials", str(trials)]
            commands[key] = shlex.join(words)
        else:
            ranges = {key: tuple(values) if is_range else values}
            commands[key] = f"san_search.run(..., name={spec.name!r}, ranges={ranges}, trials={trials})"
    return commands


def _widened(dimension: Dimension, best: float, side: int, rule: Rule | None) -> list[Any] | None:
    """Return the new bounds or choices. A bound stops at 0 or at 1 before a later widening passes it."""
    values = sorted({*numbers_of(dimension), best})
    values = values if "choices" in dimension else [values[0], values[-1]]
    edge, inner = (values[-1], values[-2]) if side > 0 else (values[0], values[1])
    is_whole, step = all(isinstance(it, int) for it in values), dimension.get("step")
    if dimension.get("log") or ("choices" in dimension and values[0] > 0 and values[-1] >= 4 * values[0]):
        further = edge * min(max(edge / inner, 1 / LOG_FACTOR), LOG_FACTOR)
    else:
        further = 2 * edge - inner
    stops = [it for it in (0, 1) if min(edge, further) < it < max(edge, further) and (it or not step)]
    further = min(stops, key=lambda it: abs(it - edge), default=further)
    further = edge + int((further - edge) / step + side * 1e-9) * step if step else further
    for wanted in (further, (further + edge) / 2):
        new = round(wanted) if is_whole else float(f"{wanted:.6g}")
        with suppress(InputError):
            if new != edge and (new > 0 or not dimension.get("log")) and (not rule or rule.check("", new) == new):
                return sorted([*values, new] if "choices" in dimension else [new, inner])
    return None
