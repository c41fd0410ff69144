"""A table's cells as means and intervals, beside the published figures."""

import math
from collections import defaultdict
from typing import Any, TypedDict, cast

import numpy as np

from san_search.analysis.blocks import Estimate
from san_search.record.record import Record, Run
from san_search.record.spec import Spec
from san_search.reports.results import Figure, TableColumn
from san_search.support.settings import Settings

MEAN = "mean"
#: Among a cell's figures, its own mean, in which small domains are pooled. A cell of one target has none.
OVER_DOMAINS = "mean over domains"
#: The prefix of the fact that holds a cell's figures. With one fact for all cells, the journal would grow fast.
MEASURED = "measured "


class ColumnContent(TypedDict):
    name: str
    settings: Settings
    leaks: bool


class TableContent(TypedDict):
    """What a table's spec keeps in place of a space."""

    columns: list[ColumnContent]
    targets: list[str]
    in_folds: bool
    measure: str
    published: dict[str, dict[str, float]]


def content_of(spec: Spec) -> TableContent:
    return cast(TableContent, spec.space_content)


def note_measured(record: Record, run: Run, figures: dict[str, float]) -> None:
    record.note(**{MEASURED + run.key: figures})


def measured(record: Record) -> dict[str, Any]:
    """Return the figures that were measured for each cell, by its key and the table's row."""
    return {name.removeprefix(MEASURED): it for name, it in record.facts.items() if name.startswith(MEASURED)}


def comparison(record: Record) -> tuple[list[str], list[TableColumn]]:
    """Return the rows' names, and for each method our figures and the published ones. Either may be empty."""
    content, cells = content_of(record.spec), measured(record)
    found: dict[str, dict[int, dict[str, float]]] = {column["name"]: defaultdict(dict) for column in content["columns"]}
    for run in record:
        found[run.place["column"]][run.place["repeat"]] |= cells.get(run.key, {})
    rows = list(dict.fromkeys(row for repeats in found.values() for each in repeats.values() for row in each))
    rows = [row for row in rows if row != OVER_DOMAINS]
    by_domain = content["measure"] in ("accuracy", "pseudo_labels")
    mean = MEAN if MEAN not in rows else f"{MEAN} of all"
    leaks = any(column["leaks"] for column in content["columns"])
    overlap = 1 / (record.spec.settings["folds"] - 2) if content["in_folds"] else 0
    columns: list[TableColumn] = []
    for name in dict.fromkeys([*(each for each in content["published"] if each not in found), *found]):
        repeats, theirs = found.get(name, {}), content["published"].get(name, {})
        ours = {row: _interval([each[row] for each in repeats.values() if row in each], overlap) for row in rows}
        shown = {row: theirs[row] for row in rows if row in theirs}
        if by_domain and rows:
            # A repeat that lacks a domain would make the mean one of other domains.
            means = {at: float(np.mean([*each.values()])) for at, each in repeats.items() if len(each) == len(rows)}
            means |= {at: each[OVER_DOMAINS] for at, each in repeats.items() if OVER_DOMAINS in each}
            ours[mean] = _interval(list(means.values()), overlap)
            if leaks:
                ours |= {_fold(record, at): {**_single(it), "fold": True} for at, it in means.items()}
            whole = content["targets"] == [""] or set(theirs) - {MEAN} == set(rows)
            if MEAN in theirs and whole:
                shown[mean] = theirs[MEAN]
            elif len(shown) == len(rows):
                shown[mean] = float(np.mean(list(shown.values())))
        known = {row: it for row, it in ours.items() if it}
        columns.append({"name": name, "cited": name not in found, "ours": known, "published": shown})
    listed = dict.fromkeys([*rows, *(row for column in columns for row in column["ours"])])
    return list(listed), columns


def _fold(record: Record, repeat: int) -> str:
    turn, fold = divmod(record.spec.settings["fold"] + repeat - 1, record.spec.settings["folds"])
    return f"fold {fold}" + (f", repeat {repeat}" if turn else "")


def _single(value: float) -> Figure:
    return {"mean": value, "low": None, "high": None, "repeats": 1}


def _interval(values: list[float], overlap: float) -> Figure | None:
    """Return Student's 95% interval of the mean, with Nadeau and Bengio's correction for folds that share rows.

    `overlap` is the number of test rows for each training row, or 0 where the repeats differ only in their seed.
    """
    if len(values) < 2:
        return _single(values[0]) if values else None
    error = float(np.std(values, ddof=1)) * math.sqrt(1 / len(values) + overlap)
    found = Estimate(float(np.mean(values)), error, len(values) - 1).interval()
    return {"mean": found["mean"], "low": found["low"], "high": found["high"], "repeats": len(values)}
