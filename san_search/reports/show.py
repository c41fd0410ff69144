"""Reading the store, also while a search runs."""

from san_search.record.holding import is_held
from san_search.record.record import Record
from san_search.record.store import Location, Store
from san_search.reports.results import Listing, SearchSummary, SweepSummary, TableSummary
from san_search.reports.summary import overview, summarize


def show(name: str | None = None, *, store: Location = None) -> SearchSummary | SweepSummary | TableSummary | Listing:
    """Return what `run` or `sweep` returned for that name. Without a name, list all of them under `searches`."""
    home = Store.at(store)
    if name is not None:
        folder = home.existing(name)
        return summarize(Record(folder), is_held(folder))
    folders = map(home.folder_of, home.names())
    return {"searches": [overview(Record(folder), is_held(folder)) for folder in folders]}
