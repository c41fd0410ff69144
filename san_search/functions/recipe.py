"""Checks a request to search the user's own code, and builds its task."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from san_search.functions.code import Code
from san_search.functions.command import Command, check_placeholders, words_of
from san_search.functions.kind import FunctionKeys
from san_search.functions.task import FunctionTask
from san_search.functions.worker.metrics import stored_name
from san_search.record.dimensions import Dimension, encode, middle
from san_search.record.spec import Spec
from san_search.search.flags import Flags
from san_search.search.goals import MODES, Constraints, as_list, check_constraints, check_modes
from san_search.search.recipe import Recipe, Setup, Start, Written
from san_search.support import user_code
from san_search.support.errors import InputError, unknown
from san_search.support.nesting import by_dotted_names, hoisted, nested
from san_search.support.objective import Mode, Objective
from san_search.support.settings import SWITCH_WORDS, Rule, Settings, as_meant

SEED = Rule(0, least=0, below=2**32)
AMOUNTS = {"cpu": Rule(1.0, least=0.001), "gpu": Rule(0.0, least=0)}


@dataclass(frozen=True, kw_only=True)
class FunctionRecipe(Recipe):
    CHANGEABLE_KEYS = ("resources", "reuse_actors")
    NESTS, SETTINGS_FIX, PREPARES_CHOICES = True, False, False

    #: One of these two is empty.
    trainable: str
    command: list[str]
    #: Both are lists if there are several objectives.
    metric: str | list[str]
    mode: Mode | list[Mode]
    constraints: Constraints
    resources: dict[str, float]
    stop: dict[str, float]
    reuse_actors: bool

    @classmethod
    def parse(cls, written: Written, flags: Flags) -> tuple[Self, None]:
        # A function from Python takes the place of a W&B sweep's program.
        own = {key: it for key, it in written.own.items() if key != "command" or "trainable" not in flags.options}
        keys = FunctionKeys.model_validate({**own, **flags.options})
        if keys.trainable and keys.command:
            raise InputError("give trainable or command, not both")
        if not user_code.is_name(keys.trainable) and "command" not in {**own, **flags.options}:
            raise InputError(f"trainable must be MODULE:FUNCTION, as in my_module:train, not {keys.trainable!r}")
        if not keys.mode or (isinstance(keys.mode, str) and keys.mode.lower() not in MODES):
            what = "trainable" if keys.trainable else "command"
            raise InputError(f"with {what}, mode must be min or max: is a lower or a higher score better?")
        if "seed" in written.space:
            raise InputError("space: seed cannot be searched; give it under settings")
        _check_settings(dict.fromkeys(written.space))
        unnamed = ["score", *(f"score_{at + 1}" for at in range(1, len(as_list(keys.mode))))]
        modes = check_modes(metrics := as_list(keys.metric or unnamed), keys.mode)
        recipe = cls(
            trainable=keys.trainable,
            command=[] if keys.trainable else words_of(keys.command),
            metric=metrics if metrics[1:] else metrics[0],
            mode=modes if modes[1:] else modes[0],
            constraints=check_constraints(keys.constraints),
            settings=_check_settings(written.settings),
            resources=_check_resources(keys.resources),
            stop=keys.stop,
            reuse_actors=keys.reuse_actors,
            folder=None if flags.among("trainable", "command") else written.folder,
        )
        return recipe, None

    @property
    def stem(self) -> str:
        script = next((word for word in self.command if word.endswith(".py")), "program")
        return self.trainable.rpartition(":")[2] or Path(script).stem

    @property
    def needs_space(self) -> bool:
        return bool(self.command)

    def as_written(self) -> dict[str, Any]:
        fields = FunctionKeys.model_fields.items()
        return {key: value for key, field in fields if (value := getattr(self, key)) != field.default}

    def check_changes(self, flags: Flags, space: Mapping[str, Dimension], stored: Settings) -> Settings:
        return _check_settings(flags.settings)

    def begin(self, start: Start, cache: Path) -> tuple[FunctionTask, Setup]:
        space = start.space
        given = self.settings | start.inherited | hoisted(start.flags.settings, space)
        code = (
            self.program("seed" in given)
            if self.command
            else Code(self.trainable, self.folder, bool(space or start.fixed))
        )
        if code.interface == "class" and not (space or start.fixed):
            raise InputError(f"{self.trainable} needs a space, as in space: {{lr: {{low: 0.001, high: 0.1}}}}")
        defaults = {key: middle(dimension) for key, dimension in space.items()}
        encoded = {key: encode(it) for key, it in given.items() if _stands_as_text(space.get(key, {}), it)}
        settings = {"seed": 0} | defaults | given | encoded
        for key in space:
            _check_default(key, settings[key], space[key])
        # `nested` refuses a dotted name that has no place.
        check_placeholders(self.command, [*settings, *by_dotted_names(nested(settings))])
        notes, is_objective = (
            _notes(space, settings, given) + self._notes_on(code, start),
            code.interface == "objective",
        )
        if is_objective and start.earlier:
            # A sweep varies what the best trial asked for.
            space = {key: it for key, it in start.earlier.space.items() if start.is_search or key in given} | space
        task = self._task(code)
        return task, Setup(
            objective=task.objective,
            reported=["metrics", "user_attrs"] if is_objective else ["metrics"],
            data=task.facts,
            settings=settings,
            space=space,
            seeded_trials=[
                {key: it for key, it in each.items() if key in space or is_objective} for each in start.points
            ],
            notes=notes,
            learns_space=is_objective and start.is_search,
        )

    def resume(self, flags: Flags, spec: Spec, cache: Path) -> tuple[FunctionTask, list[str]]:
        """Warn of a changed function and go on, since the change may fix what made its trials fail."""
        options = spec.data["options"]
        if self.command:
            return self._task(self.program(options["takes_seed"])), []
        if not (options.get("is_importable", True) or user_code.is_given(self.trainable) or self.folder):
            raise InputError(f"{self.trainable} cannot be imported, so pass it from Python as trainable")
        home = Path(options["home"]) if options.get("home") and not user_code.is_loaded(self.trainable) else None
        task = self._task(Code(self.trainable, self.folder or home, True, options.get("interface", "function")))
        if task.facts["checksum"] != spec.data["checksum"]:
            task.warnings = [f"{self.trainable} has changed since {spec.name} began, so old scores may not compare"]
        return task, []

    def program(self, takes_seed: bool = False) -> Command:
        return Command(self.command, self.folder, takes_seed)

    def _task(self, code: Code | Command) -> FunctionTask:
        modes = self.mode if isinstance(self.mode, list) else [self.mode]
        first, *others = (
            Objective(stored_name(it), mode, it) for it, mode in zip(as_list(self.metric), modes, strict=True)
        )
        constraints = {stored_name(metric): limits for metric, limits in self.constraints.items()}
        objective = replace(first, others=tuple(others), constraints=constraints)
        return FunctionTask(code, objective, self.resources, self.stop, self.reuse_actors)

    def _notes_on(self, code: Code | Command, start: Start) -> list[str]:
        if isinstance(code, Command) and not code.gets_seed:
            return [
                "the program gets no seed, so repeats show its noise only if it draws its own; give seed under settings"
            ]
        if code.interface == "class" and not self.stop:
            return ["a training ends when step returns done: True; for a limit, give stop: {training_iteration: N}"]
        if code.interface == "objective" and start.earlier:
            return [f"the space is the one that {start.earlier.name} has asked for"]
        return []


def _stands_as_text(dimension: Dimension, value: Any) -> bool:
    return bool(dimension.get("encoded")) and isinstance(value, list | dict)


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
        if not isinstance(key, str) or not re.fullmatch(r"\w[\w./-]{0,99}", key):
            raise InputError(f"{key!r} cannot be a setting's name; use letters, digits and . _ - /")
        try:
            checked[key] = json.loads(json.dumps(as_meant(value), allow_nan=False, default=_as_json))
        except (TypeError, ValueError):
            raise InputError(f"settings: {key} must be a finite number, a text, or a list or dict of those") from None
    if checked.get("seed", 0) is None:
        del checked["seed"]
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
    amounts = {}
    for kind, amount in given.items():
        if (kind := kind.lower()) not in AMOUNTS:
            raise InputError(f"resources: {unknown('resource', kind, AMOUNTS)}")
        amounts[kind] = float(AMOUNTS[kind].check(f"resources.{kind}", amount))
        if amounts[kind] > 1 and amounts[kind] != math.floor(amounts[kind]):
            raise InputError(f"resources.{kind} must be a share of one or a whole number, not {amount}")
    return amounts
