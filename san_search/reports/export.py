"""A record's figures and tables as files for a paper."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from san_search.record.files import TRIALS_TABLE
from san_search.record.record import Record
from san_search.reports.figures import picture
from san_search.reports.summary import summarize
from san_search.reports.trials_file import trials_table
from san_search.reports.views import view_of
from san_search.reports.views.view import Page
from san_search.support.errors import InputError
from san_search.support.files import write_bytes

Item = TypeVar("Item")


def write_export(record: Record, page: Page, folder: Path, by_domain: bool) -> list[str]:
    """Write the files, and return their paths. Others in the folder stay."""
    view, files = view_of(summarize(record)), dict[str, bytes]()
    if not any(run.state == "COMPLETE" for run in record):
        raise InputError(f"{record.spec.name} has no complete training yet, so there is nothing to export")
    if by_domain and not any(map(view.further_columns, record)):
        raise InputError(f"{record.spec.name} has no scores by domain; drop --by-domain")

    for stem, draw in _by_stem(page.figures | view.further_figures(record, by_domain)).items():
        files |= {f"{stem}.{kind}": picture(draw, kind) for kind in ("pdf", "svg")}
    for stem, table in _by_stem(view.tables(record)).items():
        if table.records:
            files |= {f"{stem}.csv": table.csv().encode(), f"{stem}.tex": table.latex(stem).encode()}
    files[TRIALS_TABLE] = trials_table(record)
    for name, content in files.items():
        write_bytes(folder / name, content)
    return [str(folder / name) for name in files]


def _by_stem(named: Mapping[str, Item]) -> dict[str, Item]:
    """Give each a file name that LaTeX reads anywhere, and that no system takes for another's."""
    found: dict[str, Item] = {}
    for name, item in named.items():
        stem = re.sub(r"\W+", "-", name, flags=re.ASCII).strip("-")[:100]
        while stem.lower() in map(str.lower, found):
            stem += "_"
        found[stem] = item
    return found
