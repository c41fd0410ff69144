"""Search spaces: shipped, in the user's YAML file, or given as a dict. Each is checked before anything starts."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from san_search.execution.task import Recipe, Task
from san_search.record.dimensions import Dimension
from san_search.search.arguments import MAX_REPEATS, MAX_TRIALS, check_timeout
from san_search.search.conditions import check_start, with_conditions
from san_search.search.ranges import check_dimension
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
#: The keys of a space that say what to train.
RECIPE_KEYS = ("data", "method", "preset", "trainable", "metric", "mode", "resources", "settings")
#: Those that say how much to train. A record may go on with other values.
BUDGET_KEYS = ("trials", "repeats", "seeds", "trial_timeout")


class _Content(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data: str | None = None
    method: str | None = None
    preset: str | None = None
    trainable: str | None = None
    metric: str | None = None
    mode: str | None = None
    resources: dict[str, Any] | None = None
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
    #: The name of its `Task`.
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
        """What a record of it is named after."""
        unnamed = (self.recipe.trainable or "search").rpartition(":")[2]
        return unnamed if self.source == FROM_PYTHON else Path(self.source).stem

    def as_written(self) -> dict[str, Any]:
        """The content of a file that says the same, with absolute paths."""
        budget = {key: getattr(self, key) for key in BUDGET_KEYS}
        points = {"space": self.dimensions} | ({"start": self.start} if self.start else {})
        return {key: getattr(self.recipe, key) for key in RECIPE_KEYS} | budget | points


def shipped_names() -> list[str]:
    files = resources.files("search_spaces").iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def load_space(space: SpaceLike, asked: Recipe | None = None) -> Space:
    """What `asked` says of a trainable takes the place of what the space says."""
    if isinstance(space, Mapping):
        only_ranges = "space" not in space and (
            all(isinstance(value, Mapping) for value in space.values()) or not space.keys() & _Content.model_fields
        )
        where, source, found = "the space", FROM_PYTHON, {"space": space} if only_ranges else space
    elif isinstance(space, str) and space in shipped_names():
        where, source = space, space
        found = read_yaml(space, resources.files("search_spaces").joinpath(f"{space}.yaml").read_bytes())
    else:
        path = _checked_path(space)
        where, source, found = str(space), str(path.resolve()), read_yaml(str(space), path.read_bytes())
    try:
        return _parse(source, found, asked or Recipe())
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


def _parse(source: str, found: Any, asked: Recipe) -> Space:
    if not isinstance(found, Mapping):
        raise InputError("expected keys such as data, trials and space")
    found = _renamed(found, lambda key: str(key).lower())
    # What was tuned for a benchmark goes with its data, under whichever space. A copy of its file has the key too.
    found.pop("tuned", None)
    for key in found:
        if key not in _Content.model_fields:
            raise InputError(unknown("key", key, _Content.model_fields))
    found = {key: os.fspath(it) if isinstance(it, os.PathLike) else name_of(it) for key, it in found.items()}
    found |= {key: it for key in ("trainable", "metric", "mode", "resources") if (it := getattr(asked, key))}
    content = _Content(**{key: value for key, value in found.items() if value is not None})
    name = "function" if content.trainable else "text"
    task, in_a_file = Task.named(name), Path(source).is_absolute() and not asked.trainable
    space = _renamed(flattened(content.space, _is_group), task.setting_name)
    conditions = {key: _condition(given) for key, given in space.items() if _condition(given) is not None}
    # Each group of a nested space is a dict in the settings, which then also holds its fixed values.
    groups: Settings = {key: {} for key in content.space if name == "function" and key not in space}
    named = [*space, *(str(key) for when in conditions.values() if isinstance(when, Mapping) for key in when)]
    settings = hoisted(_renamed(groups | content.settings, task.setting_name), named)
    written = Recipe(**{key: getattr(content, key) for key in RECIPE_KEYS})
    written = replace(written, settings=settings, folder=Path(source).parent if in_a_file else None)
    recipe, rules = task.check(written, asked, space)
    dimensions = {key: check_dimension(key, given, rules, recipe.settings.get(key)) for key, given in space.items()}
    dimensions = with_conditions(dimensions, conditions, rules, recipe.settings, task.setting_name)
    start = check_start(content.start, dimensions, rules, task.setting_name)
    for point in [*start, *({key: it} for key, each in dimensions.items() for it in each.get("choices", ()))]:
        for key in secrets_in(point):
            raise InputError(f"space.{key} holds a secret, which would be stored; give it under settings, or rename it")
    timeout = check_timeout(content.trial_timeout)
    return Space(source, name, recipe, dimensions, start, content.trials, content.repeats, content.seeds, timeout)


def _is_group(given: Mapping[Any, Any]) -> bool:
    """Tell a group of hyperparameters from a single one, in which only `when` holds a mapping."""
    return any(isinstance(value, Mapping) and str(key).lower() != "when" for key, value in given.items())


def _condition(given: Any) -> Any:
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
