"""The words of a program's command for one training. No shell reads them, so each value stays one word."""

import json
import os
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from san_search.support.settings import Settings

#: A value's name in braces, with or without a dollar sign before them.
PLACEHOLDER = re.compile(r"\$?\{(\w[\w.-]*)\}")
VARIABLE = re.compile(r"\$\{envvar:(\w+)\}")


def as_text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, list | dict) else str(value)


def _for_hydra(value: Any) -> str:
    """Write a value so that Hydra reads the same one. It would split a text at a comma, and take `1` for a number."""
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_for_hydra(it)}" for key, it in value.items()) + "}"
    if not isinstance(value, str):
        return "null" if value is None else str(value)
    if re.fullmatch(r"(?!(true|false|null|inf|nan)$)[a-z_/][\w./+@-]*", value, re.I | re.A):
        return value
    escaped = re.sub(r"(\\*)(\$\{)", r"\1\1\\\2", value)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda found: found[1] * 2 + (found[2] and "\\'"), escaped) + "'"


def _each(form: str, write: Callable[[Any], str]) -> Callable[[Settings], list[str]]:
    return lambda values: [form.format(name, write(value)) for name, value in values.items()]


def _with_switches(values: Settings) -> list[str]:
    return [f"--{key}" if it is True else f"--{key}={as_text(it)}" for key, it in values.items() if it is not False]


#: The words that stand for all values without a placeholder. All but `${no_args}` are those of a W&B sweep.
ALL_VALUES: dict[str, Callable[[Settings], list[str]]] = {
    "${args}": _each("--{}={}", as_text),
    "${args_no_boolean_flags}": _with_switches,
    "${no_args}": lambda values: [],
    "${args_no_hyphens}": _each("{}={}", _for_hydra),
    "${args_append_hydra}": _each("+{}={}", _for_hydra),
    "${args_override_hydra}": _each("++{}={}", _for_hydra),
}
#: These stand for the nested values as JSON, and for the path of a file that holds them.
AS_JSON, AS_JSON_FILE = "args_json", "args_json_file"
#: The placeholders that name no value.
OWN_PLACEHOLDERS = ("folder", "checkpoint", "interpreter", AS_JSON, AS_JSON_FILE)


def named_in(words: Sequence[str]) -> set[str]:
    return {name for word in words if word not in ALL_VALUES for name in PLACEHOLDER.findall(word)}


def command_for(words: Sequence[str], values: Settings, own: Mapping[str, Any], withheld: Collection[str]) -> list[str]:
    """Fill in the placeholders, and pass the other values but those `withheld`, by default as `--name=value`.

    `own` holds what `OWN_PLACEHOLDERS` stand for.
    """
    named, known = named_in(words), {"interpreter": sys.executable, **own, **values}
    others = {key: value for key, value in values.items() if key not in named and key not in withheld}
    if not (named & {AS_JSON, AS_JSON_FILE} or any(word in ALL_VALUES for word in words)):
        words = [*words, "${args}"]

    def filled(found: re.Match[str]) -> str:
        if found[1]:
            return os.environ.get(found[1], "")
        return as_text(known[found[2]]) if found[2] in known else found[0]

    either = re.compile(f"{VARIABLE.pattern}|{PLACEHOLDER.pattern}")
    return [
        it for word in words for it in (ALL_VALUES[word](others) if word in ALL_VALUES else [either.sub(filled, word)])
    ]
