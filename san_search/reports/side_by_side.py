"""Searches side by side, each compared with the first."""

from collections.abc import Sequence
from typing import TypedDict, cast

from san_search.record.holding import is_held
from san_search.record.record import Record
from san_search.record.store import Location, Store
from san_search.reports.results import BlendSummary, Chosen, Overview, Pairing
from san_search.reports.summary import summarize
from san_search.reports.views import view_class
from san_search.reports.views.search import SearchView
from san_search.support.errors import InputError


class Compared(Overview, Pairing):
    best: Chosen | None
    blend: BlendSummary | None
    #: The time that all its trainings took together.
    seconds: float


class Comparison(TypedDict):
    searches: list[Compared]


def compare(*names: str | Sequence[str], store: Location = None) -> Comparison:
    """Compare two or more searches, named one by one or in a list. Each is compared with the first."""
    home = Store.at(store)
    listed = [name for each in names for name in ([each] if isinstance(each, str) else each)]
    if len(set(listed)) < max(len(listed), 2):
        raise InputError("compare takes the names of two different searches or more; `san-search show` lists them")
    records = [Record(home.existing(name)) for name in listed]
    if spec := next((record.spec for record in records if record.spec.kind != "search"), None):
        raise InputError(f"{spec.name} is a {spec.kind}, and compare takes searches")
    first, found = records[0], []
    view = cast(type[SearchView], view_class("search", first.spec.task))
    for record in records:
        summary = summarize(record, is_held(record.folder))
        entry = {key: summary[key] for key in (*Overview.__annotations__, "best", "blend")}
        entry |= {"seconds": sum(run.seconds for run in record)} | dict.fromkeys(Pairing.__annotations__)
        if record is not first:
            entry |= view.paired(first, record, len(records) - 1)
        found.append(cast(Compared, entry))
    return {"searches": found}
