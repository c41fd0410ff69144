"""The user's own function as a task. It takes one dict of values, and gives a score or metrics."""

import contextlib
import hashlib
import inspect
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from san_search.execution.task import OnGpu, Recipe, Resources, Setup, Start, Task
from san_search.functions.trainer import best_of, stored_name
from san_search.record.dimensions import Dimension, middle
from san_search.record.spec import DataFacts, Spec
from san_search.support import user_code
from san_search.support.errors import InputError, unknown
from san_search.support.nesting import hoisted, nested
from san_search.support.objective import Epoch, Objective, Outcome
from san_search.support.settings import SWITCH_WORDS, Rule, Settings, as_meant
from trainables.trainer import Work

SEED = Rule(0, least=0, below=2**32)
AMOUNTS = {"cpu": Rule(1.0, least=0.001), "gpu": Rule(0.0, least=0)}


class FunctionTask(Task):
    RESUMES = False
    WITHOUT_GPU = "with no gpu under resources"

    def __init__(self, written: Recipe) -> None:
        """This imports the function, which the user has just named. A stored record alone never leads here."""
        name, metric = written.trainable or "", written.metric or ""
        function = user_code.resolve(name, "trainable", written.folder)
        _check_function(name, function)
        self.function, self.code = user_code.UserCode.of(name, function), user_code.sources(name)
        self.objective = Objective(stored_name(metric), "min" if written.mode == "min" else "max", metric)
        self.amounts = {kind.upper(): amount for kind, amount in (written.resources or {}).items() if amount}
        self.cpus = self.amounts["CPU"]
        self.seeks_gpu = "GPU" in self.amounts
        self.facts = DataFacts(name=name, rows=0, checksum=_digest(function), source=None, options={})

    @classmethod
    def check(cls, written: Recipe, asked: Recipe, space: Mapping[str, Any]) -> tuple[Recipe, None]:
        flags = {"data": asked.data, "method": asked.method, "preset": asked.preset, **asked.reading}
        keys = {"data": written.data, "method": written.method, "preset": written.preset}
        if extra := [key for key, value in [*flags.items(), *keys.items()] if value is not None]:
            raise InputError(f"{extra[0]} is for text models; give your function what it needs under settings")
        if not user_code.is_name(written.trainable or ""):
            raise InputError(f"trainable must be MODULE:FUNCTION, as in my_module:train, not {written.trainable!r}")
        if (mode := (written.mode or "").lower()) not in ("min", "max"):
            raise InputError("with trainable, mode must be min or max: is a lower or a higher score better?")
        if "seed" in space:
            raise InputError("space: seed cannot be searched; give it under settings")
        _check_settings(dict.fromkeys(space))
        checked = {"settings": _check_settings(written.settings), "resources": _check_resources(written.resources)}
        return replace(written, metric=written.metric or "score", mode=mode, **checked), None  # type: ignore[arg-type]

    @classmethod
    def check_changes(
        cls, written: Recipe, asked: Recipe, space: Mapping[str, Dimension], stored: Settings
    ) -> Settings:
        return _check_settings(asked.settings)

    @classmethod
    def begin(cls, start: Start, cache: Path) -> tuple[Self, Setup]:
        task, space = cls(start.written), start.space
        given = {**start.written.settings, **(start.inherited or {}), **hoisted(start.asked.settings, space)}
        settings = {"seed": 0} | {key: middle(dimension) for key, dimension in space.items()} | given
        for key in space:
            _check_default(key, settings[key], space[key])
        nested(settings)
        notes = []
        values = {key: space[key].get("choices", []) if key in space else [it] for key, it in settings.items()}
        if words := [
            key for key, each in values.items() if each and {str(it).lower() for it in each} <= {*SWITCH_WORDS}
        ]:
            notes.append(f"the function gets {', '.join(words)} as text; for a switch, write true or false")
        if guessed := [f"{key}={settings[key]}" for key in space if key not in given]:
            notes.append(f"the defaults to compare with are {', '.join(guessed)}; give your own under settings")
        if whole := [key for key, dimension in space.items() if isinstance(dimension.get("low"), int)]:
            notes.append(f"only whole numbers are tried for {', '.join(whole)}; for fractions, write a bound as 1.0")
        points = [{key: value for key, value in point.items() if key in space} for point in start.points]
        return task, Setup(task.objective, ["metrics"], task.facts, "", settings, space, notes, [], points)

    @classmethod
    def resume(cls, written: Recipe, asked: Recipe, spec: Spec, cache: Path) -> tuple[Self, list[str]]:
        """A changed function goes on, since the change may be the mending of what made its trials fail."""
        task = cls(written)
        if task.facts["checksum"] != spec.data["checksum"]:
            task.warnings = [f"{written.trainable} has changed since {spec.name} began, so old scores may not compare"]
        return task, []

    def resources(self, machines: list[Resources], on_gpu: OnGpu) -> Resources:
        if not any(all(each.get(kind, 0) >= amount for kind, amount in self.amounts.items()) for each in machines):
            asked = " and ".join(f"{amount:g} {kind}" for kind, amount in self.amounts.items())
            most = " and ".join(f"{max(it.get(kind, 0) for it in machines):g} {kind}" for kind in self.amounts)
            raise InputError(f"resources: a training asks for {asked}, and the largest machine has {most}; lower it")
        return self.amounts

    def work(self, settings: Settings) -> Work:
        trainer = "san_search.functions.trainer:FunctionTrainer"
        return Work(trainer, nested(settings), (self.function, self.objective))

    def best_of(self, history: Sequence[Epoch]) -> Outcome:
        return best_of(history, self.objective)


def _check_function(name: str, function: Any) -> None:
    if not callable(function) or inspect.isclass(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"the trainable {name} must be a plain function or a generator that takes one dict")
    try:
        inspect.signature(function).bind({})
    except TypeError as error:
        raise InputError(f"the trainable {name} must take one argument, the dict of values ({error})") from None


def _check_settings(given: Mapping[str, Any]) -> Settings:
    """Names also become MLflow's params and the names of plots, and values are stored as JSON."""
    checked = {}
    for key, value in given.items():
        if not isinstance(key, str) or not re.fullmatch(r"\w[\w.-]{0,99}", key):
            raise InputError(f"{key!r} cannot be a setting's name; use letters, digits and . _ -")
        try:
            checked[key] = json.loads(json.dumps(as_meant(value), allow_nan=False, default=_plain))
        except (TypeError, ValueError):
            raise InputError(f"settings: {key} must be a finite number, a text, or a list or dict of those") from None
    return checked | ({"seed": SEED.check("seed", checked["seed"])} if "seed" in checked else {})


def _plain(value: Any) -> Any:
    """Of a path or a NumPy scalar."""
    if isinstance(value, Path) or getattr(value, "shape", None) == ():
        return str(value) if isinstance(value, Path) else value.item()
    raise TypeError


def _check_default(key: str, value: Any, dimension: Dimension) -> None:
    if isinstance(value, list | dict) or ("low" in dimension and type(value) not in (int, float)):
        raise InputError(f"{key} is varied, so its default must be one value of the same kind, not {value!r}")


def _check_resources(given: Mapping[str, Any] | None) -> dict[str, float]:
    amounts = {"cpu": 1.0}
    for kind, amount in (given or {}).items():
        if (kind := str(kind).lower()) not in AMOUNTS:
            raise InputError(f"resources: {unknown('resource', kind, AMOUNTS)}")
        amounts[kind] = float(AMOUNTS[kind].check(f"resources.{kind}", amount))
        if amounts[kind] > 1 and amounts[kind] != math.floor(amounts[kind]):
            raise InputError(f"resources.{kind} must be a share of one or a whole number, not {amount}")
    return amounts


def _digest(function: Any) -> str:
    """Of its source, where Python can find that, and of a partial's arguments."""
    bound = repr((function.args, function.keywords)) if isinstance(function, partial) else ""
    with contextlib.suppress(OSError, TypeError):
        return hashlib.sha256((inspect.getsource(getattr(function, "func", function)) + bound).encode()).hexdigest()
    return "unknown"
