"""One hyperparameter of a space, checked against its setting's rule. A user's function has no rules."""

import json
import math
from collections.abc import Mapping
from typing import Any, cast

from san_search.record.dimensions import Dimension, encode, is_number, numbers_of
from san_search.support.errors import InputError, unknown
from san_search.support.settings import SWITCH_WORDS, Rule, Typed, as_meant

KEYS = ("low", "high", "log", "step", "choices", "when")


def check_dimension(key: str, given: Any, rules: Mapping[str, Rule] | None, default: Any = None) -> Dimension:
    """Check one hyperparameter, except for its `when`. `default` is its value under `settings`, if it has one."""
    if rules is not None and key not in rules:
        raise InputError(f"space: {unknown('setting', key, rules)}")
    rule = None if rules is None else rules[key]
    if rule and not rule.searchable:
        raise InputError(f"space: {key} cannot be searched; give it under settings")
    try:
        if not isinstance(given, Mapping):
            raise InputError("expected {low: …, high: …} or {choices: […]}; one fixed value goes under settings")
        given = {str(part).lower(): value for part, value in given.items()}
        for part in given:
            if part not in (*KEYS, "encoded"):
                raise InputError(unknown("key", part, KEYS))
        given.pop("when", None)
        return _choices(key, given, rule) if "choices" in given else _range(key, given, rule or _rule(given, default))
    except InputError as error:
        raise InputError(f"space.{key}: {error}") from None


def _rule(given: Mapping[str, Any], default: Any) -> Rule:
    """Return a rule for whole numbers if every number was written as one. A range from 0 to 1 is never meant so."""
    written = [
        value for value in (given.get("low"), given.get("high"), given.get("step"), default) if value is not None
    ]
    whole = all(isinstance(value, int) for value in written) and written[:2] != [0, 1]
    return Rule(1 if whole else 1.0)


def _choices(key: str, given: Mapping[str, Any], rule: Rule | None) -> Dimension:
    if given.keys() - {"choices", "encoded"}:
        raise InputError("give choices or a range, not both")
    if not isinstance(given["choices"], list | tuple) or not given["choices"]:
        raise InputError("choices must be a list of at least one value")
    values = [check_value(key, value, rule) for value in given["choices"]]
    is_encoded = given.get("encoded") or any(isinstance(value, list | tuple | dict) for value in given["choices"])
    if len(set(values)) < len(set(map(repr, values))):
        raise InputError("two choices are equal, as 1, 1.0 and true are; name them, and look them up in your function")
    dimension: Dimension = {"choices": list(dict.fromkeys(values))}
    return dimension | {"encoded": True} if is_encoded else dimension


def range_text(key: str, given: Any) -> str:
    """Return what `--range` would say for a pair of bounds or a list of choices."""
    if isinstance(given, tuple):
        return ":".join(map(str, given))
    if not isinstance(given, str | list):
        raise InputError(f"ranges: give {key} a pair of bounds as (low, high), or a list of choices")
    return given if isinstance(given, str) else json.dumps(given, default=str)


def from_text(key: str, text: str, known: Dimension | None, rules: Mapping[str, Rule] | None) -> Dimension:
    """Read `LOW:HIGH`, `LOW:HIGH:log`, or choices with commas. A range keeps the scale and the step that it had."""
    known, parts = known or {}, [as_meant(Typed(part.strip())) for part in text.split(":")]
    given: dict[str, Any]
    if isinstance(listed := as_meant(Typed(text)), list):
        given = {"choices": listed}
    elif len(parts) > 1 and (is_number(parts[0]) or "choices" not in known):
        if parts[2:] not in ([], ["log"]):
            raise InputError(f"--range {key}={text}: write LOW:HIGH, LOW:HIGH:log, or choices with commas")
        kept = {"log": True} if parts[2:] else {part: it for part, it in known.items() if part in ("log", "step")}
        given = {"low": parts[0], "high": parts[1], **kept}
    else:
        given = {"choices": [_typed_choice(part.strip(), known) for part in text.split(",")]}
        if known and numbers_of(known) and not all(map(is_number, given["choices"])):
            raise InputError(f"--range {key}={text}: {key} is a number; write LOW:HIGH, or numbers with commas")
    dimension = check_dimension(key, given, rules, known.get("low"))
    return dimension | {"when": known["when"]} if "when" in known else dimension


def _typed_choice(text: str, known: Dimension) -> Any:
    return text if text in known.get("choices", ()) else as_meant(Typed(text))


def check_value(key: str, value: Any, rule: Rule | None) -> Any:
    if rule:
        return rule.check(key, value)
    if isinstance(value, list | tuple | dict) and (text := encode(value)):
        return text
    value = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(value, int | float | str | None) or (isinstance(value, float) and not math.isfinite(value)):
        raise InputError(
            f"a choice must be a number, a text, true, false, null or a list of those, not {repr(value)[:40]}; "
            "give each such value a name, and look it up in your function"
        )
    return value


def _range(key: str, given: Mapping[str, Any], rule: Rule) -> Dimension:
    if isinstance(rule.default, str):
        raise InputError(f"it is not a number, so give choices: [{', '.join(rule.choices) or '…'}]")
    if "low" not in given or "high" not in given:
        raise InputError("a range needs low and high")
    log = given.get("log", False)
    if not isinstance(log := SWITCH_WORDS.get(str(log).lower(), log), bool):
        raise InputError(f"log must be true or false, not {log!r}")
    if log and float(Rule(0.0).check("low", given["low"])) <= 0:
        raise InputError("a log range cannot include zero; make low positive, or drop log")
    low, high = (cast(float, rule.check(key, given[end])) for end in ("low", "high"))
    if low > high:
        raise InputError(f"the range is empty: low ({given['low']}) is above high ({given['high']})")
    if given.get("step") is None:
        return {"low": low, "high": high, "log": log}
    if log:
        raise InputError("give step or log, not both")
    step = cast(float, Rule(rule.default, above=0).check("step", given["step"]))
    return {"low": low, "high": round(low + int((high - low) / step + 1e-8) * step, 12), "log": log, "step": step}
