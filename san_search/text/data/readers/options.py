"""The user's options for reading a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from san_search.support.errors import InputError
from san_search.text.data.read_flags import check_read_flags
from san_search.text.data.readers.cells import fold

ROLES = ("text", "label", "domain", "split")
#: With `--label file` or `--domain file`, the files' names are used, unless a column has this heading.
FILE = "file"
#: With `--group none`, no column groups the rows, not even one that names their author.
NO_GROUP = "none"
#: This means the same, and is what a stored search of format 1 or 2 has if it was not given `--group`.
NEVER_GROUPED = ""
#: With one of these as `--label-separator`, a cell is one label. A stored search before format 7 has the empty one.
WHOLE_LABELS = ("none", "")

Column = str | int


@dataclass(frozen=True)
class ReadOptions:
    """The checked values of the `ReadFlags`. Whatever is None is detected."""

    text: Column | tuple[Column, ...] | None = None
    label: Column | tuple[Column, ...] | None = None
    domain: str | int | None = None
    encoding: str | None = None
    header: bool | None = None
    separator: str | None = None
    group: str | int | None = None
    label_separator: str | None = None

    def __post_init__(self) -> None:
        for role in ("text", "label"):
            if isinstance(given := getattr(self, role), list | tuple):
                object.__setattr__(self, role, tuple(given) if given[1:] else next(iter(given), None))
        for role in ("text", "label", "domain", "group"):
            given, takes_several = getattr(self, role), role in ("text", "label")
            if not all(
                isinstance(it, str | Integral | None) for it in (self.given(role) if takes_several else [given])
            ):
                wanted = "a column or a list of columns" if takes_several else "one column"
                raise InputError(f"{role}= takes {wanted}, by name or by position from 1, not {given!r}")

    def given(self, role: str) -> tuple[Column, ...]:
        """Return the columns that the flag of a role names."""
        given = getattr(self, role, None)
        return given if isinstance(given, tuple) else () if given is None else (given,)

    @classmethod
    def of(cls, reading: Mapping[str, Any]) -> "ReadOptions":
        """Return the options for a function's `**reading` keywords, and refuse an unknown keyword."""
        check_read_flags(reading)
        return cls(**reading)

    @property
    def refuses_groups(self) -> bool:
        return isinstance(self.group, str) and fold(self.group) in (NO_GROUP, NEVER_GROUPED)

    @property
    def of_columns(self) -> "ReadOptions":
        """Return these options with `group=None` in place of a `group` that turns grouping off."""
        return replace(self, group=None) if self.refuses_groups else self

    @property
    def names(self) -> list[str]:
        """Return the columns that are given by name."""
        return [name for name in self._columns if isinstance(name, str) and not name.isdecimal()]

    @property
    def headings(self) -> set[str]:
        """Return the normalised names that mark a row as the header."""
        return {*ROLES, *map(fold, self.names)}

    @property
    def by_position(self) -> bool:
        return any(str(column).isdecimal() for column in self._columns)

    @property
    def _columns(self) -> list[Column]:
        return [column for role in ("text", "label", "domain", "group") for column in self.given(role)]


DEFAULTS = ReadOptions()


def is_file(column: object) -> bool:
    """Return whether a flag asks for the names of the files in place of a column."""
    return fold(str(column)) == FILE
