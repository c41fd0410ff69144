"""A record's figures and tables as files for a paper."""

import re
from pathlib import Path

from san_search.record.files import TRIALS_TABLE
from san_search.record.record import Record
from san_search.reports.figures import picture
from san_search.reports.summary import summarize
from san_search.reports.trials_file import trials_table
from san_search.reports.views import view_of
from san_search.reports.views.view import Page
from san_search.support.errors import InputError
from san_search.support.files import write_bytes


def write_export(record: Record, page: Page, folder: Path, by_domain: bool) -> list[str]:
    """Write the files, and return their paths. Others in the folder stay."""
    view, files = view_of(summarize(record)), dict[str, bytes]()
    if not any(run.state == "COMPLETE" for run in record):
        raise InputError(f"{record.spec.name} has no complete training yet, so there is nothing to export")
    if by_domain and not any(map(view.further_columns, record)):
        raise InputError(f"{record.spec.name} has no scores by domain; drop --by-domain")

    def add(name: str, **contents: bytes) -> None:
        # LaTeX reads such a name anywhere, and no system takes two of them for one.
        stem = re.sub(r"\W+", "-", name, flags=re.ASCII).strip("-")[:100]
        while any(f"{stem}.{kind}".lower() in map(str.lower, files) for kind in contents):
            stem += "_"
        files.update({f"{stem}.{kind}": content for kind, content in contents.items()})

    for name, draw in (page.figures | view.further_figures(record, by_domain)).items():
        add(name, pdf=picture(draw, "pdf"), svg=picture(draw, "svg"))
    for name, table in view.tables(record).items():
        if table.records:
            add(name, csv=table.csv().encode(), tex=table.latex().encode())
    files[TRIALS_TABLE] = trials_table(record)
    for name, content in files.items():
        write_bytes(folder / name, content)
    return [str(folder / name) for name in files]
