"""Checks a request to search the user's own function, and builds its task."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, cast

from san_search.functions.kind import FunctionKeys
from san_search.functions.task import FunctionTask
from san_search.functions.trainer import stored_name
from san_search.record.dimensions import Dimension, middle
from san_search.record.spec import Spec
from san_search.search.flags import Flags
from san_search.search.recipe import Recipe, Setup, Start, Written
from san_search.support import user_code
from san_search.support.errors import InputError, unknown
from san_search.support.nesting import hoisted, nested
from san_search.support.objective import Objective
from san_search.support.settings import SWITCH_WORDS, Rule, Settings, as_meant

Mode = Literal["min", "max"]
SEED = Rule(0, least=0, below=2**32)
AMOUNTS = {"cpu": Rule(1.0, least=0.001), "gpu": Rule(0.0, least=0)}


@dataclass(frozen=True, kw_only=True)
class FunctionRecipe(Recipe):
    CHANGEABLE_KEYS = ("resources",)
    NESTS = True

    trainable: str
    metric: str
    mode: Mode
    resources: dict[str, float]

    @classmethod
    def parse(cls, written: Written, flags: Flags) -> tuple[Self, None]:
        keys = FunctionKeys.model_validate({**written.own, **flags.options})
        if not user_code.is_name(keys.trainable):
            raise InputError(f"trainable must be MODULE:FUNCTION, as in my_module:train, not {keys.trainable!r}")
        if (mode := keys.mode.lower()) not in ("min", "max"):
            raise InputError("with trainable, mode must be min or max: is a lower or a higher score better?")
        if "seed" in written.space:
            raise InputError("space: seed cannot be searched; give it under settings")
        _check_settings(dict.fromkeys(written.space))
        recipe = cls(
            trainable=keys.trainable,
            metric=keys.metric or "score",
            mode=cast(Mode, mode),
            settings=_check_settings(written.settings),
            resources=_check_resources(keys.resources),
            folder=None if "trainable" in flags.options else written.folder,
        )
        return recipe, None

    @property
    def stem(self) -> str:
        return self.trainable.rpartition(":")[2]

    def as_written(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in FunctionKeys.model_fields}

    def check_changes(self, flags: Flags, space: Mapping[str, Dimension], stored: Settings) -> Settings:
        return _check_settings(flags.settings)

    def begin(self, start: Start, cache: Path) -> tuple[FunctionTask, Setup]:
        task, space = self._task(), start.space
        given = self.settings | start.inherited | hoisted(start.flags.settings, space)
        settings = {"seed": 0} | {key: middle(dimension) for key, dimension in space.items()} | given
        for key in space:
            _check_default(key, settings[key], space[key])
        nested(settings)  # This refuses a dotted name that has no place.
        return task, Setup(
            objective=task.objective,
            reported=["metrics"],
            data=task.facts,
            settings=settings,
            space=space,
            seeded_trials=[{key: value for key, value in point.items() if key in space} for point in start.points],
            notes=_notes(space, settings, given),
        )

    def resume(self, flags: Flags, spec: Spec, cache: Path) -> tuple[FunctionTask, list[str]]:
        """Warn of a changed function and go on, since the change may fix what made its trials fail."""
        task = self._task()
        if task.facts["checksum"] != spec.data["checksum"]:
            task.warnings = [f"{self.trainable} has changed since {spec.name} began, so old scores may not compare"]
        return task, []

    def _task(self) -> FunctionTask:
        objective = Objective(stored_name(self.metric), self.mode, self.metric)
        return FunctionTask(self.trainable, self.folder, objective, self.resources)


def _notes(space: Mapping[str, Dimension], settings: Settings, given: Settings) -> list[str]:
    """Tell the user of the ways in which their space may not mean what they think."""
    notes = []
    values = {key: space[key].get("choices", []) if key in space else [it] for key, it in settings.items()}
    if words := [key for key, each in values.items() if each and all(str(it).lower() in SWITCH_WORDS for it in each)]:
        notes.append(f"the function gets {', '.join(words)} as text; for a switch, write true or false")
    if guessed := [f"{key}={settings[key]}" for key in space if key not in given]:
        notes.append(f"the defaults to compare with are {', '.join(guessed)}; give your own under settings")
    if whole := [key for key, dimension in space.items() if isinstance(dimension.get("low"), int)]:
        notes.append(f"only whole numbers are tried for {', '.join(whole)}; for fractions, write a bound as 1.0")
    return notes


def _check_settings(given: Mapping[str, Any]) -> Settings:
    """Check that the names can be those of MLflow's params and of plots, and that the values can be stored as JSON."""
    checked = {}
    for key, value in given.items():
        if not isinstance(key, str) or not re.fullmatch(r"\w[\w.-]{0,99}", key):
            raise InputError(f"{key!r} cannot be a setting's name; use letters, digits and . _ -")
        try:
            checked[key] = json.loads(json.dumps(as_meant(value), allow_nan=False, default=_as_json))
        except (TypeError, ValueError):
            raise InputError(f"settings: {key} must be a finite number, a text, or a list or dict of those") from None
    if "seed" in checked:
        checked["seed"] = SEED.check("seed", checked["seed"])
    return checked


def _as_json(value: Any) -> Any:
    """Convert a path or a NumPy scalar to a value that JSON can hold."""
    if isinstance(value, Path):
        return str(value)
    if getattr(value, "shape", None) == ():
        return value.item()
    raise TypeError


def _check_default(key: str, value: Any, dimension: Dimension) -> None:
    if isinstance(value, list | dict) or ("low" in dimension and type(value) not in (int, float)):
        raise InputError(f"{key} is varied, so its default must be one value of the same kind, not {value!r}")


def _check_resources(given: Mapping[str, Any]) -> dict[str, float]:
    amounts = {"cpu": 1.0}
    for kind, amount in given.items():
        if (kind := kind.lower()) not in AMOUNTS:
            raise InputError(f"resources: {unknown('resource', kind, AMOUNTS)}")
        amounts[kind] = float(AMOUNTS[kind].check(f"resources.{kind}", amount))
        if amounts[kind] > 1 and amounts[kind] != math.floor(amounts[kind]):
            raise InputError(f"resources.{kind} must be a share of one or a whole number, not {amount}")
    return amounts
