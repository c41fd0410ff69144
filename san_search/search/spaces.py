"""Search spaces: shipped, in the user's YAML file, or given as a dict. Each is checked before anything starts."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from san_search.record.dimensions import Dimension
from san_search.search.arguments import MAX_REPEATS, MAX_TRIALS, check_timeout
from san_search.search.conditions import check_start, with_conditions
from san_search.search.flags import Flags
from san_search.search.ranges import check_dimension
from san_search.search.recipe import Recipe, Written
from san_search.search.task_kinds import kind_for, task_kinds
from san_search.search.yaml_text import read_yaml
from san_search.support.errors import InputError, unknown
from san_search.support.masking import secrets_in
from san_search.support.nesting import flattened, hoisted
from san_search.support.settings import Settings
from san_search.support.user_code import name_of

MAX_BYTES = 100_000
#: What `run` searches when no space is named.
DEFAULT_SPACE = "auto"
#: Stands in messages and commands for a space that was given as a dict.
FROM_PYTHON = "SPACE"
#: A shipped name, the path of a file, or what such a file would hold.
SpaceLike = str | os.PathLike[str] | Mapping[str, Any]
#: The keys of a space that say how much to train. A record may be resumed with other values.
BUDGET_KEYS = ("trials", "repeats", "seeds", "trial_timeout")


class _Content(BaseModel):
    """The keys that every space has, whatever it trains."""

    settings: dict[str, Any] = {}
    trials: int = Field(40, ge=1, le=MAX_TRIALS)
    repeats: int = Field(5, ge=0, le=MAX_REPEATS)
    seeds: int = Field(5, ge=2, le=MAX_REPEATS)
    trial_timeout: float | str | None = None
    space: dict[str, Any] = Field(min_length=1)
    start: list[Any] = []


@dataclass(frozen=True)
class Space:
    #: A shipped name, an absolute path, or `FROM_PYTHON`.
    source: str
    #: The name of its `TaskKind`.
    task: str
    recipe: Recipe
    dimensions: dict[str, Dimension]
    #: Values that the trials after trial 0 take before the sampler is asked.
    start: list[Settings]
    trials: int
    repeats: int
    seeds: int
    #: In seconds.
    trial_timeout: float | None

    @property
    def shipped(self) -> bool:
        return self.source in shipped_names()

    @property
    def stem(self) -> str:
        """Return what a record of this space is named after."""
        return self.recipe.stem if self.source == FROM_PYTHON else Path(self.source).stem

    def as_written(self) -> dict[str, Any]:
        """Return the content of a file that says the same, with absolute paths."""
        budget = {key: getattr(self, key) for key in BUDGET_KEYS}
        points = {"space": self.dimensions} | ({"start": self.start} if self.start else {})
        return self.recipe.as_written() | {"settings": self.recipe.settings} | budget | points


def shipped_names() -> list[str]:
    files = resources.files("search_spaces").iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def load_space(space: SpaceLike, flags: Flags | None = None) -> Space:
    """Read and check a space. The `flags` may take the place of some of its keys."""
    if isinstance(space, Mapping):
        only_ranges = "space" not in space and (
            all(isinstance(value, Mapping) for value in space.values()) or not space.keys() & _known_keys()
        )
        where, source, found = "the space", FROM_PYTHON, {"space": space} if only_ranges else space
    elif isinstance(space, str) and space in shipped_names():
        where, source = space, space
        found = read_yaml(space, resources.files("search_spaces").joinpath(f"{space}.yaml").read_bytes())
    else:
        path = _checked_path(space)
        where, source, found = str(space), str(path.resolve()), read_yaml(str(space), path.read_bytes())
    try:
        return _parse(source, found, flags or Flags())
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _checked_path(name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"a space is a shipped name, the path of a YAML file or a dict, not {type(name).__name__}")
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{name} is no file, nor one of the shipped spaces: {', '.join(shipped_names())}")
    if path.stat().st_size > MAX_BYTES or path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"):
        raise InputError(f"{name} is not a space; to search on data, use: san-search run --data {name}")
    return path


def _known_keys() -> set[str]:
    return {*_Content.model_fields, *(key for kind in task_kinds() for key in kind.keys)}


def _parse(source: str, found: Any, flags: Flags) -> Space:
    if not isinstance(found, Mapping):
        raise InputError("expected keys such as data, trials and space")
    found, known = _renamed(found, lambda key: str(key).lower()), _known_keys()
    for key in found:
        if key not in known:
            raise InputError(unknown("key", key, known))
    found = {key: it for key, it in found.items() if it is not None}
    found = {key: os.fspath(it) if isinstance(it, os.PathLike) else name_of(it) for key, it in found.items()}
    content = _Content.model_validate(found)
    own = {key: value for key, value in found.items() if key not in _Content.model_fields}
    kind = kind_for([*flags.options, *own])
    setting_name = kind.recipe.setting_name
    space = _renamed(flattened(content.space, _is_group), setting_name)
    conditions = {key: _condition(given) for key, given in space.items() if _condition(given) is not None}
    # Each group of a nested space is a dict in the settings, which then also holds its fixed values.
    groups: Settings = {key: {} for key in content.space if kind.recipe.NESTS and key not in space}
    named = [*space, *(str(key) for when in conditions.values() if isinstance(when, Mapping) for key in when)]
    settings = hoisted(_renamed(groups | content.settings, setting_name), named)
    recipe, rules = kind.recipe.parse(Written(source, own, settings, space), flags)
    dimensions = {key: check_dimension(key, given, rules, recipe.settings.get(key)) for key, given in space.items()}
    dimensions = with_conditions(dimensions, conditions, rules, recipe.settings, setting_name)
    start = check_start(content.start, dimensions, rules, setting_name)
    for point in [*start, *({key: it} for key, each in dimensions.items() for it in each.get("choices", ()))]:
        for key in secrets_in(point):
            raise InputError(f"space.{key} holds a secret, which would be stored; give it under settings, or rename it")
    timeout = check_timeout(content.trial_timeout)
    return Space(source, kind.name, recipe, dimensions, start, content.trials, content.repeats, content.seeds, timeout)


def _is_group(given: Mapping[Any, Any]) -> bool:
    """Tell a group of hyperparameters from a single one, in which only `when` holds a mapping."""
    return any(isinstance(value, Mapping) and str(key).lower() != "when" for key, value in given.items())


def _condition(given: Any) -> Any:
    """Return the `when` of a hyperparameter that has not been checked yet, or None."""
    parts = given.items() if isinstance(given, Mapping) else ()
    when = next((value for part, value in parts if str(part).lower() == "when"), None)
    return flattened(when) if isinstance(when, Mapping) else when


def _renamed(given: Mapping[Any, Any], name: Callable[[Any], str]) -> dict[str, Any]:
    found = {}
    for key, value in given.items():
        if name(key) in found:
            raise InputError(f"{name(key)} is given twice")
        found[name(key)] = value
    return found
