"""What the user may say about a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from san_search.support.errors import InputError
from san_search.text.data.read_flags import check_read_flags
from san_search.text.data.readers.cells import fold

ROLES = ("text", "label", "domain", "split")
#: As `--label`, where no column has this heading: each file of a folder holds one class.
FILE = "file"
#: As `--group`: no column groups the rows, not even one that names their author.
NO_GROUP = "none"
#: Likewise, in the record of a search that began before such columns were found by their headings.
NEVER_GROUPED = ""


@dataclass(frozen=True)
class ReadOptions:
    """Columns, each by its name or its position from 1, the encoding, and whether there is a header. None finds out."""

    text: str | int | None = None
    label: str | int | None = None
    domain: str | int | None = None
    encoding: str | None = None
    header: bool | None = None
    #: What stands between the cells of a line.
    separator: str | None = None
    #: The column whose equal values, such as an author or a thread, keep rows in one fold.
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
        """These options without a `group` that names no column."""
        return replace(self, group=None) if self.refuses_groups else self

    @property
    def names(self) -> list[str]:
        """The columns that are given by name."""
        return [name for name in self._columns if isinstance(name, str) and not name.isdecimal()]

    @property
    def headings(self) -> set[str]:
        """The folded names that mark a row as the header."""
        return {*ROLES, *map(fold, self.names)}

    @property
    def by_position(self) -> bool:
        return any(str(column).isdecimal() for column in self._columns)

    @property
    def label_is_file(self) -> bool:
        return fold(str(self.label)) == FILE

    @property
    def _columns(self) -> tuple[str | int | None, ...]:
        return self.text, self.label, self.domain, self.group


DEFAULTS = ReadOptions()
