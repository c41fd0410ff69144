"""The user's own function as a task. It takes one dict of values, and returns a score or metrics."""

import contextlib
import hashlib
import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from san_search.execution.task import OnGpu, Resources, Task
from san_search.functions.trainer import best_of
from san_search.record.spec import DataFacts
from san_search.support import user_code
from san_search.support.errors import InputError
from san_search.support.nesting import nested
from san_search.support.objective import Epoch, Objective, Outcome
from san_search.support.settings import Settings
from trainables.trainer import Work


class FunctionTask(Task):
    RESUMES = False
    WITHOUT_GPU = "with no gpu under resources"

    def __init__(self, name: str, folder: Path | None, objective: Objective, resources: Mapping[str, float]) -> None:
        """Import the function. The user has just named it, since a stored record alone never leads here."""
        function = user_code.resolve(name, "trainable", folder)
        _check_function(name, function)
        self.function, self.code = user_code.UserCode.of(name, function), user_code.sources(name)
        self.objective = objective
        self.amounts = {kind.upper(): amount for kind, amount in resources.items() if amount}
        self.cpus = self.amounts["CPU"]
        self.seeks_gpu = "GPU" in self.amounts
        self.facts = DataFacts(name=name, rows=0, checksum=_digest(function), source=None, options={})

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


def _digest(function: Any) -> str:
    """Return a hash of the function's source and of a partial's arguments, if Python can find the source."""
    bound = repr((function.args, function.keywords)) if isinstance(function, partial) else ""
    with contextlib.suppress(OSError, TypeError):
        return hashlib.sha256((inspect.getsource(getattr(function, "func", function)) + bound).encode()).hexdigest()
    return "unknown"
