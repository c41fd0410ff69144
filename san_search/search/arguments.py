"""The numbers and durations with which a user limits the work. The command line checks them before any heavy import."""

import re
import time as clock
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypedDict

from san_search.support.errors import InputError
from san_search.support.settings import Rule

MAX_TRIALS, MAX_REPEATS = 100_000, 1000
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_command_started: ContextVar[float] = ContextVar("command_started")


@contextmanager
def timed_from_now() -> Iterator[None]:
    """Let a command's time budget include the seconds that its imports take."""
    token = _command_started.set(clock.monotonic())
    try:
        yield
    finally:
        _command_started.reset(token)


def budget_start() -> float:
    """Return the moment from which a time budget counts, on the monotonic clock."""
    return _command_started.get(clock.monotonic())


def check_timeout(given: str | float | None) -> float | None:
    return None if given is None else parse_duration(given, "trial_timeout")


def check_cost(given: object) -> float | None:
    return None if given is None else float(Rule(1.0, least=1, most=MAX_TRIALS).check("budget", given))


def check_count(name: str, given: object, least: int, most: int) -> int | None:
    return None if given is None else int(Rule(1, least=least, most=most).check(name, given))


def parse_duration(given: str | float, name: str = "--time") -> float:
    """Return the seconds in a number, or in a text such as `1h30m`."""
    if isinstance(given, str):
        part = r"(\d+\.?\d*|\.\d+) *(s|m|h|d)(?:ec|econd|in|inute|r|our|ay)?s? *"
        if not re.fullmatch(f"(?:{part})+", words := given.strip().lower()):
            raise InputError(f"{name} {given!r} needs a number and a unit, as in 90s, 30m or 1h30m")
        given = sum(float(number) * UNITS[unit] for number, unit in re.findall(part, words))
    return float(Rule(1.0, above=0).check(name.lstrip("-"), given))


class SweepBudget(TypedDict):
    seeds: int | Literal["auto"] | None
    max_seeds: int | None
    seconds: float | None
    tolerance: float | None
    #: Those of single hyperparameters and pairs, by their names.
    own_tolerances: dict[str, float]


def check_budget(seeds: object, max_seeds: object, time: str | float | None, tolerance: object) -> SweepBudget:
    """Check the limits of a sweep."""
    is_auto, tolerances = str(seeds).strip().lower() == "auto", _tolerances(tolerance)
    if max_seeds is not None and not is_auto:
        raise InputError("--max-seeds goes with --seeds auto")
    if isinstance(seeds, str) and not is_auto and not seeds.strip().lstrip("+-").isdigit():
        raise InputError(f"seeds must be a whole number or auto, not {seeds!r}")
    return {
        "seeds": "auto" if is_auto else check_count("seeds", seeds, 2, MAX_REPEATS),
        "max_seeds": check_count("max-seeds", max_seeds, 2, MAX_REPEATS),
        "seconds": None if time is None else parse_duration(time),
        "tolerance": tolerances.pop("", None),
        "own_tolerances": tolerances,
    }


def _tolerances(given: object) -> dict[str, float]:
    """Read a number, a mapping, or a list of texts such as `0.5` and `gamma=1`. The sweep's own has the empty name."""
    if not isinstance(given, Mapping):
        each = [] if given is None else given if isinstance(given, list | tuple) else [given]
        given = dict(it.rpartition("=")[::2] if isinstance(it, str) else ("", it) for it in each)
    return {str(name).strip(): float(Rule(1.0, above=0).check("tolerance", it)) for name, it in given.items()}


def check_search_budget(
    trials: object, repeats: object, time: str | float | None
) -> tuple[int | None, int | None, float | None]:
    """Check a search's budget, and return its trials, repeats and seconds."""
    seconds = None if time is None else parse_duration(time)
    return check_count("trials", trials, 1, MAX_TRIALS), check_count("repeats", repeats, 0, MAX_REPEATS), seconds
