"""The kinds of task, and which of them a space and its flags ask for."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from san_search.search.recipe import Recipe
from san_search.support.errors import InputError, unknown
from san_search.support.settings import Rule

#: A space is of the first kind of whose markers it has one. The last kind needs none.
KINDS = ("san_search.functions.kind:FUNCTION", "san_search.text.task.kind:TEXT")


@dataclass(frozen=True, kw_only=True)
class TaskKind:
    """Says which keys and flags belong to a kind of task. Its module must be quick to import."""

    #: Stored as a spec's `task`.
    name: str
    #: The `Recipe`, as MODULE:CLASS. It is imported only when needed, so a user's function does not load torch.
    recipe_name: str
    #: A function that returns the rules of its settings without any of the user's code, or None if any value goes.
    rules_name: str | None = None
    #: The keys or flags that select this kind.
    markers: Collection[str] = ()
    #: Functions, as MODULE:NAME, that turn another tool's space into one of ours. Each returns it with notes on what
    #: it changed, or returns None for a space that is not that tool's.
    translators: Collection[str] = ()
    #: The keys of a space that are its own.
    keys: Collection[str]
    flags: Collection[str]
    #: What follows one of its keys in the error for a request of another kind.
    belonging: str
    #: What the user should do instead of giving it another kind's key.
    advice: str

    @property
    def recipe(self) -> type[Recipe]:
        return resolve_name(self.recipe_name)

    @property
    def rules(self) -> Mapping[str, Rule]:
        return resolve_name(self.rules_name)() if self.rules_name else {}

    def takes(self, name: str) -> bool:
        return name in self.keys or name in self.flags


def task_kinds() -> list[TaskKind]:
    return [resolve_name(name) for name in KINDS]


def kind_for(names: Collection[str]) -> TaskKind:
    """Return the kind of a request that has these keys and flags, and refuse any that belong to another kind."""
    kinds = task_kinds()
    kind = next(each for each in kinds if not each.markers or set(each.markers) & set(names))
    for name in names:
        if not kind.takes(name) and (owner := next((each for each in kinds if each.takes(name)), None)):
            raise InputError(f"{name} {owner.belonging}; {kind.advice}")
    return kind


def translated(space: Any) -> tuple[Any, list[str]]:
    """Return a space as we write it, and notes on what another tool's space has lost on the way."""
    names = (name for kind in task_kinds() for name in kind.translators) if isinstance(space, Mapping) else ()
    return next(filter(None, (resolve_name(name)(space) for name in names)), (space, []))


def check_keywords(function: Callable[..., Any], names: Iterable[str]) -> None:
    """Refuse any of a function's extra keywords that no kind of task takes."""
    flags = {flag for kind in task_kinds() for flag in kind.flags}
    for name in names:
        if name not in flags:
            own = [it.name for it in inspect.signature(function).parameters.values() if it.kind != it.VAR_KEYWORD]
            raise InputError(unknown("argument", name, flags.union(own)))
