"""The public functions' keywords for reading data. This module imports no heavy library."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from san_search.support.errors import InputError


class ReadFlags(TypedDict, total=False):
    """How to read a file or a table, for `**reading: Unpack[ReadFlags]`.

    A column is given by its name, or by its position from 1. Whatever is left out or None is detected.
    """

    text: str | int | Sequence[str | int] | None
    #: Several columns hold a 0 or a 1 for the label that each is named after.
    label: str | int | Sequence[str | int] | None
    #: What joins several labels in one cell. With `none`, a cell is one label.
    label_separator: str | None
    domain: str | int | None
    #: The column whose equal values, such as an author or a thread, keep rows in one fold.
    group: str | int | None
    encoding: str | None
    separator: str | None
    header: bool | None


READ_FLAGS = tuple(ReadFlags.__annotations__)


def check_read_flags(reading: Mapping[str, object]) -> None:
    """Refuse any keyword that is not one of the `ReadFlags`."""
    for name in reading:
        if name not in READ_FLAGS:
            raise InputError(f"unknown argument {name!r}; the arguments for reading data are {', '.join(READ_FLAGS)}")
