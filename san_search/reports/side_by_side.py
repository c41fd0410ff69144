"""Searches side by side, with the difference between their models on the test rows that they share."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from san_search.analysis.intervals import DomainMean, paired_difference
from san_search.record.marks import Marks
from san_search.record.record import Record, is_held
from san_search.record.store import Location, Store
from san_search.reports.results import Chosen, Overview
from san_search.reports.summary import summarize
from san_search.support.errors import InputError


class Difference(TypedDict):
    """A model's test accuracy minus that of the first search's, on the `rows` that are test rows of both."""

    mean: float
    low: float
    high: float
    rows: int
    #: Whether the interval leaves out zero.
    shown: bool


class Compared(Overview):
    best: Chosen | None
    #: The time that all its trainings took together.
    seconds: float
    #: In the mean over domains, which are pooled as in the first search.
    difference: Difference | None
    difference_over_rows: Difference | None
    #: Why there is no difference.
    unpaired: str | None


class Comparison(TypedDict):
    searches: list[Compared]


def compare(*names: str | Sequence[str], store: Location = None) -> Comparison:
    """Two searches or more, given one by one or as a list. Each is compared with the first."""
    home = Store.at(store)
    listed = [name for each in names for name in ([each] if isinstance(each, str) else each)]
    if len(set(listed)) < max(len(listed), 2):
        raise InputError("compare takes the names of two different searches or more; `san-search show` lists them")
    found: list[Compared] = []
    marks: list[Marks | None] = []
    least_rows = 0
    for folder in [home.existing(name) for name in listed]:
        record = Record(folder)
        if record.spec.kind != "search":
            raise InputError(f"{folder.name} is a {record.spec.kind}, and compare takes searches")
        summary = summarize(record, is_held(folder))
        model = (summary["best"] or {}).get("model")
        marks.append(Marks.read(record.marks(model.rpartition("/")[2])) if model else None)
        paired: dict[str, object] = dict.fromkeys(["difference", "difference_over_rows", "unpaired"])
        if found:
            paired |= _paired(marks[0], marks[-1], least_rows, len(listed) - 1)
        else:
            least_rows = record.spec.settings.get("least_domain_rows", 0)
        overview = {key: summary[key] for key in (*Overview.__annotations__, "best")}
        seconds = sum(run.seconds for run in record)
        found.append({**overview, "seconds": seconds, **paired})  # type: ignore[typeddict-item]
    return {"searches": found}


def _paired(first: Marks | None, other: Marks | None, least_rows: int, comparisons: int) -> dict[str, object]:
    if first is None or other is None:
        return {"unpaired": f"{'the first search' if first is None else 'it'} has no stored answers for test rows"}
    _, ours, theirs = np.intersect1d(first.rows, other.rows, return_indices=True)
    if not len(ours):
        return {"unpaired": "they share no test row"}
    gains = other.right[theirs].astype(int) - first.right[ours]
    groups = _joined(first.groups[ours], other.groups[theirs])

    def difference(domains: np.ndarray) -> Difference:
        mean = DomainMean(domains, least_rows)
        bounds = paired_difference(gains, groups, mean, comparisons)
        return {"mean": mean.of(gains), **bounds, "rows": len(ours), "shown": bounds["low"] > 0 or bounds["high"] < 0}

    return {"difference": difference(first.domains[ours]), "difference_over_rows": difference(np.zeros(len(ours)))}


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return groups in which rows are together if either search has them together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    other = other + one.max() + 1
    graph = coo_array((np.ones(len(one), bool), (one, other)), shape=(other.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][one]
