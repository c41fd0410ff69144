"""The numbers and durations with which a user limits the work."""

import re

from san_search.errors import InputError
from san_search.settings import Rule

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def check_count(name: str, given: object, least: int, most: int) -> int | None:
    return None if given is None else int(Rule(1, least=least, most=most).check(name, given))


def parse_duration(given: str | float) -> float:
    if isinstance(given, str):
        part = r"(\d+\.?\d*|\.\d+) *(s|m|h|d)(?:ec|econd|in|inute|r|our|ay)?s? *"
        if not re.fullmatch(f"(?:{part})+", words := given.strip().lower()):
            raise InputError(f"--time {given!r} needs a number and a unit, as in 90s, 30m or 1h30m")
        given = sum(float(number) * UNITS[unit] for number, unit in re.findall(part, words))
    return float(Rule(1.0, above=0).check("time", given))
