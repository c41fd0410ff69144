"""The user's function, class or objective on the driver: which of those it is, and how it is known again."""

import contextlib
import hashlib
import inspect
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from san_search.functions.worker.calls import Interface
from san_search.functions.worker.function_trainer import Function
from san_search.support import user_code
from san_search.support.errors import InputError


class Code:
    TRAINER = "san_search.functions.worker.function_trainer:FunctionTrainer"

    def __init__(self, name: str, folder: Path | None, has_space: bool, interface: Interface | None = None) -> None:
        """Import the callable. A stored search knows its `interface` already."""
        self.name, self._callable = name, user_code.resolve(name, "trainable", folder)
        self.interface = _interface(name, self._callable, has_space, interface)
        is_tunes = self.interface == "class" or (self.interface == "function" and _uses_tune(self._callable))
        enters_folder = is_tunes and os.environ.get("RAY_CHDIR_TO_TRIAL_DIR") != "0"
        #: What the trainer gets.
        self.sent = Function(user_code.UserCode.of(name, self._callable), self.interface, enters_folder)
        #: The modules that workers on other machines need.
        self.modules = user_code.sources(name)
        self.options: dict[str, Any] = {"interface": self.interface, "home": str(user_code.home_of(name) or "")}
        self.options["is_importable"] = folder is not None or user_code.is_importable(name)

    def files(self) -> dict[str, Path]:
        return user_code.files_of(user_code.own_code(self.name))

    def checksum(self) -> str:
        """Return a hash of the callable's source and of a partial's arguments, if Python can find the source."""
        function = self._callable
        bound = repr((function.args, function.keywords)) if isinstance(function, partial) else ""
        with contextlib.suppress(OSError, TypeError):
            return hashlib.sha256((inspect.getsource(_inner(function)) + bound).encode()).hexdigest()
        return "unknown"

    def own_resources(self) -> dict[str, float]:
        """Return what `tune.with_resources` has given to it."""
        if "ray.tune" not in sys.modules:
            return {}
        from san_search.support.internals.of_tune import own_resources

        return own_resources(self._callable)


def _inner(function: Any) -> Any:
    return getattr(function, "func", function)


def _interface(name: str, function: Any, has_space: bool, known: Interface | None) -> Interface:
    tune = sys.modules.get("ray.tune")
    if tune and inspect.isclass(function) and issubclass(function, tune.Trainable):
        return "class"
    if not callable(function) or inspect.isclass(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"the trainable {name} must be a plain function, a generator or a subclass of tune.Trainable")
    try:
        (signature := inspect.signature(function)).bind({})
    except TypeError as error:
        raise InputError(f"the trainable {name} must take one argument, the dict of values ({error})") from None
    first = next(iter(signature.parameters.values()))
    if known or not has_space:
        return known or "objective"
    # With a space, it takes an Optuna trial if its argument is named or annotated so, and is not read as a dict.
    source = ""
    with contextlib.suppress(OSError, TypeError):
        source = inspect.getsource(_inner(function))
    is_named_so = first.name == "trial" or "Trial" in str(first.annotation)
    is_read_as_a_dict = any(f"{first.name}{use}" in source for use in ("[", ".get(")) or f"**{first.name}" in source
    return "objective" if is_named_so and not is_read_as_a_dict else "function"


def _uses_tune(function: Any) -> bool:
    """Return whether the function, or its module, imports anything of Ray Tune."""
    function = inspect.unwrap(_inner(function))
    function = function if inspect.isroutine(function) else type(function).__call__
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    if "ray.tune" in names or {"ray", "tune"} <= set(names):
        return True
    held = [*getattr(function, "__globals__", {}).values()]
    homes = (it.__name__ if inspect.ismodule(it) else it.__module__ for it in held if _is_imported(it))
    return any(str(home).startswith("ray.tune") for home in homes)


def _is_imported(value: Any) -> bool:
    return inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
