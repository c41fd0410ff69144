"""The kinds of task, and which of them a space and its flags ask for."""

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from san_search.search.recipe import Recipe
from san_search.support.errors import InputError, unknown

#: A space is of the first kind whose marker it has. The last kind needs none.
KINDS = ("san_search.functions.kind:FUNCTION", "san_search.text.task.kind:TEXT")


@dataclass(frozen=True, kw_only=True)
class TaskKind:
    """Says which keys and flags belong to a kind of task. Its module must be quick to import."""

    #: Stored as a spec's `task`.
    name: str
    #: The `Recipe`, as MODULE:CLASS. It is imported only when needed, so a user's function does not load torch.
    recipe_name: str
    #: The key or flag that selects this kind.
    marker: str | None = None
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

    def takes(self, name: str) -> bool:
        return name in self.keys or name in self.flags


def task_kinds() -> list[TaskKind]:
    return [resolve_name(name) for name in KINDS]


def kind_for(names: Collection[str]) -> TaskKind:
    """Return the kind of a request that has these keys and flags, and refuse any that belong to another kind."""
    kinds = task_kinds()
    kind = next(each for each in kinds if each.marker is None or each.marker in names)
    for name in names:
        if not kind.takes(name) and (owner := next((each for each in kinds if each.takes(name)), None)):
            raise InputError(f"{name} {owner.belonging}; {kind.advice}")
    return kind


def check_keywords(function: Callable[..., Any], names: Iterable[str]) -> None:
    """Refuse any of a function's extra keywords that no kind of task takes."""
    flags = {flag for kind in task_kinds() for flag in kind.flags}
    for name in names:
        if name not in flags:
            own = [it.name for it in inspect.signature(function).parameters.values() if it.kind != it.VAR_KEYWORD]
            raise InputError(unknown("argument", name, flags.union(own)))
