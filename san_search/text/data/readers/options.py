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


@dataclass(frozen=True)
class ReadOptions:
    """The checked values of the `ReadFlags`. Whatever is None is detected."""

    text: str | int | None = None
    label: str | int | None = None
    domain: str | int | None = None
    encoding: str | None = None
    header: bool | None = None
    separator: str | None = None
    group: str | int | None = None

    def __post_init__(self) -> None:
        for role in ("text", "label", "domain", "group"):
            if not isinstance(column := getattr(self, role), str | Integral | None):
                raise InputError(
                    f"{role}= takes one column, by its name or its position from 1, not {column!r}; "
                    "choose one, or join the columns into one first"
                )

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
    def _columns(self) -> tuple[str | int | None, ...]:
        return self.text, self.label, self.domain, self.group


DEFAULTS = ReadOptions()


def is_file(column: str | int | None) -> bool:
    """Return whether a flag asks for the names of the files in place of a column."""
    return fold(str(column)) == FILE
