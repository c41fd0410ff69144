"""Dotted names such as `optimizer.lr`, which stand for values inside nested settings."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from san_search.support.errors import InputError
from san_search.support.settings import Settings


def flattened(given: Mapping[Any, Any], is_group: Callable[[Mapping[Any, Any]], bool] = bool) -> dict[Any, Any]:
    """Replace each inner mapping for which `is_group` is true by its entries under dotted names."""
    found: dict[Any, Any] = {}
    for key, value in given.items():
        inner = {key: value}
        if isinstance(value, Mapping) and is_group(value):
            inner = {f"{key}.{name}": it for name, it in flattened(value, is_group).items()}
        if twice := found.keys() & inner:
            raise InputError(f"{twice.pop()} is given twice")
        found |= inner
    return found


def hoisted(settings: Mapping[str, Any], names: Iterable[str]) -> Settings:
    """Move the nested values that these dotted names stand for to the top, unless a value stands there already."""
    result = copy.deepcopy(dict(settings))
    for name in names:
        *path, last = name.split(".")
        holder: Any = result
        for part in path:
            holder = _entry(holder, part)
        if path and isinstance(holder, dict) and last in holder:
            result.setdefault(name, holder.pop(last))
        elif path and (value := _entry(holder, last)) is not None:
            result.setdefault(name, value)
    return result


def nested(settings: Settings) -> Settings:
    """Return a copy in which each dotted name's value stands at its place in nested dicts and lists.

    The dotted name stays too unless the settings have that nesting themselves. If its first part is a plain value, as
    `optimizer` may be beside `optimizer.momentum`, there is nothing to nest it in.
    """
    config = copy.deepcopy(settings)
    for name in sorted((key for key in settings if "." in key), key=len):
        *path, last = name.split(".")
        if not isinstance(settings.get(path[0], {}), dict | list):
            continue
        value, holder = config.pop(name) if path[0] in settings else config[name], config
        try:
            for part in path:
                holder = holder[int(part)] if isinstance(holder, list) else holder.setdefault(part, {})
            holder[int(last) if isinstance(holder, list) else last] = value
        except (AttributeError, IndexError, TypeError, ValueError):
            raise InputError(f"{name} has no place in {path[0]}; correct the name, or the settings") from None
    return config


def by_dotted_names(config: Settings) -> Settings:
    """Return each value of what `nested` gave once, under its dotted name."""
    return flattened(
        {
            key: it
            for key, it in config.items()
            if not isinstance(config.get(key.partition(".")[0]), dict) or "." not in key
        }
    )


def _entry(holder: Any, part: str) -> Any:
    if isinstance(holder, list):
        return holder[int(part)] if part.isdecimal() and int(part) < len(holder) else None
    return holder.get(part) if isinstance(holder, dict) else None
