"""What the caller says about the training, on top of what the space says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from san_search.support.user_code import name_of


@dataclass(frozen=True)
class Flags:
    #: The values of `--set`, or of `settings` and `fixed` in Python.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: The other flags that were given. Each belongs to a `TaskKind`, whose recipe reads it.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Those of the settings that are not to be searched.
    fixed: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, settings: Mapping[str, Any] | None = None, fixed: Mapping[str, Any] | None = None, **options: Any
    ) -> Self:
        """Collect keyword arguments. None means "not given", and a function or a class is replaced by its name."""
        given = {key: name_of(value) for key, value in options.items() if value is not None}
        return cls({**(settings or {}), **(fixed or {})}, given, tuple(fixed or ()))

    def among(self, *keys: str) -> dict[str, Any]:
        """Return those of the named options that were given."""
        return {key: self.options[key] for key in keys if key in self.options}


def as_flags(flags: Mapping[str, Any], changes: Mapping[str, Any] = {}) -> list[str]:
    """Return the words of a command line. True and False make a switch, and None leaves a flag out."""
    words = []
    for flag, value in [*flags.items(), *(("set", f"{key}={it}") for key, it in changes.items())]:
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{flag.replace('_', '-')}", str(each)]
    return words
