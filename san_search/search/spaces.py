"""Search spaces: shipped, in the user's YAML file, or given as a dict. Each is checked before anything starts."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from san_search.record.dimensions import Dimension
from san_search.record.record import Record
from san_search.search.arguments import MAX_REPEATS, MAX_TRIALS, check_timeout
from san_search.search.conditions import check_start, is_bounds, with_conditions
from san_search.search.flags import Flags
from san_search.search.pairs import named_pairs
from san_search.search.ranges import check_dimension
from san_search.search.recipe import Recipe, Written
from san_search.search.sampling.optunas import check_sampler
from san_search.search.task_kinds import kind_for, task_kinds, translated
from san_search.search.yaml_text import read_yaml
from san_search.support.errors import InputError, unknown
from san_search.support.masking import secrets_in
from san_search.support.nesting import flattened, hoisted
from san_search.support.settings import Rule, Settings
from san_search.support.user_code import name_of

MAX_BYTES = 100_000
#: The trials of a space that names neither those nor a budget.
DEFAULT_TRIALS = 40
#: What `run` searches when no space is named.
DEFAULT_SPACE = "auto"
#: Stands in messages and commands for a space that was given as a dict.
FROM_PYTHON = "SPACE"
#: A shipped name, the path of a file, or what such a file would hold.
SpaceLike = str | os.PathLike[str] | Mapping[str, Any]
#: The keys of a space that say how much to train, and how to spend it. A record may be resumed with other values.
BUDGET_KEYS = ("trials", "budget", "repeats", "seeds", "pairs", "trial_timeout", "sampler", "grace_period")


class _Content(BaseModel):
    """The keys that every space has, whatever it trains."""

    settings: dict[str, Any] = {}
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    budget: float | None = Field(None, ge=1, le=MAX_TRIALS)
    repeats: int | None = Field(None, ge=0, le=MAX_REPEATS)
    sampler: Any = None
    grace_period: Any = None
    seeds: int = Field(5, ge=2, le=MAX_REPEATS)
    pairs: Any = None
    trial_timeout: float | str | None = None
    space: dict[str, Any] = {}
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
    #: The cost at which the search ends, in trainings of the defaults.
    budget: float | None
    #: Without a number, the finalists are raced.
    repeats: int | None
    seeds: int
    #: The hyperparameters that a sweep varies together.
    pairs: list[list[str]]
    #: In seconds.
    trial_timeout: float | None
    #: One of Optuna's samplers, as its `name` and its arguments.
    sampler: dict[str, Any] | None
    #: A number of results, or the name of the setting that holds it.
    grace_period: int | str | None
    #: The rule of each setting, or None if any goes.
    rules: Mapping[str, Rule] | None = None
    #: What another tool's space says that we do not take, or take in another way.
    notes: Sequence[str] = ()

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


def load_space(space: SpaceLike | None, flags: Flags | None = None) -> Space:
    """Read and check a space. The `flags` may take the place of some of its keys."""
    flags = flags or Flags()
    if space is None:
        space = {} if kind_for(flags.options).markers else DEFAULT_SPACE
    if isinstance(space, Mapping):
        return _checked("the space", FROM_PYTHON, space, flags)
    if isinstance(space, str) and space in shipped_names():
        text = resources.files("search_spaces").joinpath(f"{space}.yaml").read_bytes()
        return _checked(space, space, read_yaml(space, text), flags)
    path = _checked_path(space)
    return _checked(str(space), str(path.resolve()), read_yaml(str(space), path.read_bytes()), flags)


def space_of(record: Record, flags: Flags) -> Space:
    """Return a stored search's or sweep's space: from its file if that still trains the same, or else as stored."""
    spec = record.spec
    if spec.space_source in shipped_names():
        return load_space(spec.space_source, flags)
    budget = {"trials": record.facts.get("space_trials"), "budget": record.facts.get("space_budget")}
    stored = _checked(spec.name, spec.space_source, spec.space_content | budget, flags)
    with suppress(InputError):
        if spec.space_source != FROM_PYTHON and _training(current := load_space(spec.space_source)) == _training(
            stored
        ):
            return load_space(spec.space_source, flags) if flags.options else current
    return stored


def _training(space: Space) -> dict[str, Any]:
    return space.recipe.as_written() | dict.fromkeys(space.recipe.CHANGEABLE_KEYS)


def _checked(where: str, source: str, found: Any, flags: Flags) -> Space:
    try:
        found, notes = translated(found)
        if source == FROM_PYTHON and _has_only_ranges(found):
            found = {"space": found}
        return replace(_parse(source, found, flags), notes=notes)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _has_only_ranges(space: Mapping[str, Any]) -> bool:
    has_our_keys = space.keys() & _known_keys()
    are_ranges = all(isinstance(it, Mapping) for it in space.values()) and not space.keys() & {"settings", "resources"}
    are_ranges = are_ranges and "constraints" not in space and "name" not in space.get("sampler", ())
    return "space" not in space and (are_ranges or not has_our_keys)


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
    content = _Content.model_validate(found | flags.among("sampler", "grace_period"))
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
    if not space and recipe.needs_space:
        raise InputError("space: it needs at least one hyperparameter, as in space: {lr: {low: 0.001, high: 0.1}}")
    dimensions = {key: check_dimension(key, given, rules, recipe.settings.get(key)) for key, given in space.items()}
    dimensions = with_conditions(dimensions, conditions, rules, recipe.settings, setting_name)
    start = check_start(content.start, dimensions, rules, setting_name, takes_any=not space)
    for point in [*start, *({key: it} for key, each in dimensions.items() for it in each.get("choices", ()))]:
        for key in secrets_in(point):
            raise InputError(f"space.{key} holds a secret, which would be stored; give it under settings, or rename it")
    trials = content.trials or (MAX_TRIALS if content.budget else DEFAULT_TRIALS)
    return Space(
        source, kind.name, recipe, dimensions, start, trials,
        content.budget, content.repeats, content.seeds, named_pairs(content.pairs, dimensions, setting_name),
        check_timeout(content.trial_timeout),
        None if content.sampler is None else check_sampler(content.sampler),
        _check_grace_period(content.grace_period, [*recipe.settings, *dimensions, *(rules or ())]), rules,
    )  # fmt: skip


def _check_grace_period(given: Any, settings: list[str]) -> int | str | None:
    if given is None or given in settings:
        return given
    if isinstance(given, str) and not given.strip().isdigit():
        raise InputError(
            f"grace_period is a number of epochs or a setting's name: {unknown('setting', given, settings)}"
        )
    return int(Rule(0, least=0).check("grace_period", given))


def _is_group(given: Mapping[Any, Any]) -> bool:
    """Tell a group of hyperparameters from a single one, in which only `when` holds a mapping."""
    return any(isinstance(value, Mapping) and str(key).lower() != "when" for key, value in given.items())


def _condition(given: Any) -> Any:
    """Return the `when` of a hyperparameter that has not been checked yet, or None."""
    parts = given.items() if isinstance(given, Mapping) else ()
    when = next((value for part, value in parts if str(part).lower() == "when"), None)
    return flattened(when, lambda inner: bool(inner) and not is_bounds(inner)) if isinstance(when, Mapping) else when


def _renamed(given: Mapping[Any, Any], name: Callable[[Any], str]) -> dict[str, Any]:
    found = {}
    for key, value in given.items():
        if name(key) in found:
            raise InputError(f"{name(key)} is given twice")
        found[name(key)] = value
    return found
