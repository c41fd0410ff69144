"""What the user may say about a file."""

from dataclasses import dataclass

from san_search.data.readers.cells import fold

ROLES = ("text", "label", "domain", "split")
#: As `--label`, where no column has this heading: each file of a folder holds one class.
FILE = "file"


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
