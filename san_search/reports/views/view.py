"""The interface through which every kind of record is shown."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from san_search.record.record import Record, Run
from san_search.reports.results import Summary, objective_of
from san_search.reports.tables import Table
from san_search.support.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Draws one plot.
Drawing = Callable[["Axes"], None]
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

    figures: dict[str, Drawing]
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
    #: The key of the model to serve.
    model_key: str | None = None
    #: That model's scores. A training gets them too if it is the whole winner, but a member of a blend does not.
    model_metrics: dict[tuple[str, ...], float | None] = field(default_factory=dict)
    #: By their keys, the trainings that won, each with the words that say so in its name.
    marks: dict[str, str] = field(default_factory=dict)


class View(ABC, Generic[Kind]):
    TEMPLATE: ClassVar[str]
    #: The packages whose folder `templates` adds to the shared templates.
    TEMPLATE_PACKAGES: ClassVar[tuple[str, ...]] = ()

    def __init__(self, summary: Kind) -> None:
        self.summary, self.objective = summary, objective_of(summary)
        #: What a printed command needs to find the same store.
        self.store_flags = ""

    @staticmethod
    @abstractmethod
    def complete(summary: Summary, record: Record) -> Kind:
        """Add this kind's own keys to those that every summary has."""

    @abstractmethod
    def answer(self) -> list[str]:
        """Return the result in a few sentences."""

    def warnings(self) -> list[str]:
        return []

    def settings(self, record: Record) -> dict[str, Settings]:
        """Return all the settings of each training that won, by its key. Without a winner, they are the base's."""
        return {"base": record.spec.settings}

    @abstractmethod
    def printed(self, listed: int) -> Printed:
        """Return what the terminal shows. A list of trainings has only the `listed` best."""

    @abstractmethod
    def page(self, record: Record) -> Page:
        """Return what the report needs beside the summary."""

    @abstractmethod
    def tables(self, record: Record) -> dict[str, Table]:
        """Return the tables to export, by name."""

    def further_figures(self, record: Record, by_domain: bool) -> dict[str, Drawing]:
        """Return the figures to export beside those of the `page`."""
        return {}

    @staticmethod
    def further_columns(run: Run) -> Mapping[str, float]:
        """Return the scores that a table of trainings has beside those of a result's row."""
        return {}

    @abstractmethod
    def logged(self, record: Record) -> Logged:
        """Return what MLflow's parent run gets of a record that has finished."""
