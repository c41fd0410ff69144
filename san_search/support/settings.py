"""Settings: each part declares its own in a dataclass, and users see them as one flat mapping."""

import contextlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from san_search.support.errors import InputError

Value = int | float | str
Settings = dict[str, Any]
Part = TypeVar("Part")
WORDS = {"true": "true", "false": "false", "none": "null", "null": "null"}
#: Older versions of YAML read these words as true and false.
SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


@dataclass(frozen=True)
class Idle:
    """A condition under which a setting has no effect, so that a search has no reason to vary it."""

    #: Takes the settings and the task's facts about its data. The settings may be partial, and it must then hold
    #: whatever the missing ones turn out to be.
    holds: Callable[[Mapping[str, Any], Any], bool]
    #: A clause that can follow the word "because".
    reason: str


def when(key: str, *values: Value, reason: str) -> Idle:
    """Return the condition that another setting has one of these values."""
    return Idle(lambda settings, _: settings.get(key) in values, reason)


@dataclass(frozen=True)
class Rule:
    """The values that one setting may take, and when it has no effect. Its type is that of its default."""

    default: Value
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    #: The words that a numeric setting also accepts.
    words: tuple[str, ...] = ()
    #: False where trials that differ in it could not be compared, or would differ by chance alone.
    searchable: bool = True
    #: The setting has no effect if any of these holds. The first that holds gives the reason.
    idle: tuple[Idle, ...] = ()

    def check(self, key: str, value: object) -> Value:
        """Return the value in the setting's type. Numbers may come as text, which is how YAML reads `1e-4`."""
        if isinstance(self.default, str):
            if not self.choices:
                return str(value)
            if (word := str(value).strip().lower()) in self.choices:
                return word
            raise InputError(f"{key} must be one of {', '.join(self.choices)}, not {value!r}")
        if (word := str(value).strip().lower()) in self.words:
            return word
        number = math.nan
        with contextlib.suppress(ValueError):
            number = float(str(value))
        whole = isinstance(self.default, int)
        if not math.isfinite(number) or (whole and not number.is_integer()):
            allowed = " or ".join([f"a {'whole ' if whole else ''}number", *self.words])
            raise InputError(f"{key} must be {allowed}, not {value!r}")
        bounds = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
        if (
            (self.least is not None and number < self.least)
            or (self.above is not None and number <= self.above)
            or (self.most is not None and number > self.most)
            or (self.below is not None and number >= self.below)
        ):
            allowed = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)
            raise InputError(f"{key} must be {allowed}, not {value}")
        return int(number) if whole else number


class Typed(str):
    """A value as it was typed on the command line, whose type is still open."""


def as_meant(value: Any) -> Any:
    """Parse a typed value that has no rule: as a number or as JSON if possible, and otherwise as text."""
    if not isinstance(value, Typed):
        return value
    for read in (int, float, lambda _: json.loads(WORDS.get(value.lower(), value))):
        with contextlib.suppress(ValueError, RecursionError):
            return read(value)
    return str(value)


def plain_name(key: str) -> str:
    """Normalise the name of a built-in setting, which may be typed in any letter case and with hyphens."""
    return str(key).strip().lower().replace("-", "_")


def setting(default: Value, **limits: Any) -> Any:
    """Declare a field of a settings dataclass. The keywords are those of `Rule`."""
    return field(default=default, metadata={"rule": Rule(default, **limits)})


def override(part: Any, key: str, **changes: Any) -> Any:
    """Declare an inherited setting again in a subclass of `part`, with some fields of its `Rule` changed."""
    rule = replace(rules_of(part)[key], **changes)
    return field(default=rule.default, metadata={"rule": rule})


def rules_of(*parts: Any) -> dict[str, Rule]:
    return {item.name: item.metadata["rule"] for part in parts for item in fields(part)}


def pick(part: type[Part], settings: Mapping[str, Any]) -> Part:
    """Build one part's dataclass from the flat settings. A setting that they lack takes its default."""
    return part(**{key: settings[key] for key in rules_of(part) if key in settings})
