"""A record as one HTML file, which needs no network and runs no script."""

import base64
import os
from dataclasses import replace
from urllib.parse import quote

from san_search.record.files import PLOTS, REPORT, REPORT_WITHOUT_TEXTS
from san_search.record.holding import is_held
from san_search.record.record import Record
from san_search.record.store import Location, Store
from san_search.reports import words
from san_search.reports.pages import page_bytes, templates
from san_search.reports.results import ReportResult
from san_search.reports.sharing import without_texts
from san_search.reports.summary import summarize
from san_search.reports.views import view_of
from san_search.reports.views.view import Page
from san_search.support.files import html_output, write_bytes


def report(name: str, output: str | os.PathLike[str] | None = None, *, store: Location = None) -> ReportResult:
    """Write the report of a search or a sweep, also of an unfinished one, and return its path as `report`."""
    folder = Store.at(store).existing(name)
    record, running = Record(folder), is_held(folder)
    path = record.outputs.path(REPORT) if output is None else html_output(output)
    write_bytes(path, _render(record, _page(record, running), running))
    return {"report": str(path)}


def write_report(record: Record) -> None:
    """Write the report into the record's folder, with its copy without texts and each plot as a file beside it."""
    page = _page(record, running=False)
    record.outputs.write(REPORT, _render(record, page, running=False))
    write_report_without_texts(record, page)
    for name, picture in page.pictures.items():
        record.outputs.write(f"{PLOTS}/{quote(name, safe='')[:200]}.png", picture)


def write_report_without_texts(record: Record, page: Page | None = None) -> None:
    page = page or _page(record, running=False)
    shared = replace(page, values=page.values | page.without_texts)
    record.outputs.write(REPORT_WITHOUT_TEXTS, _render(without_texts(record), shared, running=False))


def _page(record: Record, running: bool) -> Page:
    return view_of(summarize(record, running)).page(record)


def _render(record: Record, page: Page, running: bool) -> bytes:
    view = view_of(summarize(record, running))
    text = (
        templates(*view.TEMPLATE_PACKAGES)
        .get_template(view.TEMPLATE)
        .render(
            view=view,
            summary=view.summary,
            objective=view.objective,
            words=words,
            settings=view.settings(record),
            failures=[run for run in record if run.state == "FAIL"],
            pictures={name: base64.b64encode(picture).decode() for name, picture in page.pictures.items()},
            **page.values,
        )
    )
    return page_bytes(text)
