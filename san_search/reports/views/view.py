"""What is asked of each kind of record."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from san_search.record.record import Record
from san_search.reports.results import Summary, objective_of

Kind = TypeVar("Kind", bound=Summary)


@dataclass(frozen=True)
class Printed:
    """A result for the terminal, in this order."""

    #: Each has its headings, and then its rows.
    tables: list[Sequence[Sequence[object]]] = field(default_factory=list)
    text: str = ""
    facts: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    """What the report's template needs beside the summary."""

    #: PNG files by name.
    pictures: dict[str, bytes]
    values: dict[str, Any]
    #: What replaces the values that quote the data, in the copy that leaves the store.
    without_texts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Logged:
    """What MLflow's parent run gets at the end."""

    #: A name of several parts is joined by slashes. Parts may hold any character.
    metrics: dict[tuple[str, ...], float | None]
    tags: dict[str, str] = field(default_factory=dict)
    #: Texts by their file's name.
    files: dict[str, str] = field(default_factory=dict)
    #: The folder of the model to serve.
    model: str | None = None
    #: By their keys, the trainings that won, each with the words that say so in its name.
    marks: dict[str, str] = field(default_factory=dict)


class View(ABC, Generic[Kind]):
    TEMPLATE: ClassVar[str]

    def __init__(self, summary: Kind) -> None:
        self.summary, self.objective = summary, objective_of(summary)

    @staticmethod
    @abstractmethod
    def complete(summary: Summary, record: Record) -> Kind:
        """Add this kind's own keys to those that every summary has."""

    @abstractmethod
    def answer(self) -> list[str]:
        """The result in a few sentences."""

    def warnings(self) -> list[str]:
        return []

    @abstractmethod
    def printed(self, listed: int) -> Printed:
        """A list of trainings shows the `listed` best."""

    @abstractmethod
    def page(self, record: Record) -> Page: ...

    @abstractmethod
    def logged(self, record: Record) -> Logged:
        """Of a record that has finished."""
