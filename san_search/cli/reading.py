"""The flags for reading data, declared once for every command that takes `**reading: Unpack[ReadFlags]`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from typer import Option

Function = TypeVar("Function", bound=Callable[..., None])


def _flag(name: str, metavar: str | None, text: str, kind: Any = str) -> inspect.Parameter:
    spelling = f"--{name}/--no-{name}" if kind is bool else f"--{name.replace('_', '-')}"
    option = Option(spelling, metavar=metavar, help=text, rich_help_panel="Reading data (detected unless given)")
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_FLAGS = (
    _flag(
        "text",
        "COLUMN",
        "Text column; repeat for several. Give any column by its name, or its position from 1.",
        list[str],
    ),
    _flag(
        "label",
        "COLUMN",
        "Label column, or 'file' if each file holds one class; repeat for columns of 0 and 1.",
        list[str],
    ),
    _flag("label_separator", "TEXT", "What joins several labels in a cell, or 'none' if a cell is one label."),
    _flag("domain", "COLUMN", "Domain column, or 'file' to use the names of the files or sheets."),
    _flag(
        "group",
        "COLUMN",
        "Keep rows with the same value in this column in the same fold. A column of authors, users, threads or "
        "conversations is used automatically; 'none' turns that off.",
    ),
    _flag("encoding", "NAME", "Character encoding, such as utf-8 or cp1252."),
    _flag("separator", "TEXT", "Column separator, such as ';' or 'space'."),
    _flag("header", None, "Whether the first row holds the column names.", bool),
)


def reads_data(command: Function) -> Function:
    """Show typer the flags for reading data in place of the command's `**reading`, which then receives them."""
    signature = inspect.signature(command)
    *others, _ = signature.parameters.values()
    command.__signature__ = signature.replace(parameters=[*others, *_FLAGS])  # type: ignore[attr-defined]
    return command
