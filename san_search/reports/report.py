"""A record as one HTML file, which needs no network and runs no script."""

import base64
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from san_search.record.files import PLOTS, REPORT, REPORT_WITHOUT_TEXTS
from san_search.record.holding import is_held
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Location, Store
from san_search.reports import words
from san_search.reports.export import write_export
from san_search.reports.figures import picture
from san_search.reports.pages import page_bytes, templates
from san_search.reports.results import ReportResult
from san_search.reports.sharing import without_texts
from san_search.reports.summary import summarize
from san_search.reports.views import view_of
from san_search.reports.views.view import Page
from san_search.support.errors import InputError
from san_search.support.files import export_folder, html_output, write_bytes


def report(
    name: str,
    output: str | os.PathLike[str] | None = None,
    *,
    export: str | os.PathLike[str] | None = None,
    by_domain: bool = False,
    store: Location = None,
) -> ReportResult:
    """Write the report of a search or a sweep, also of an unfinished one, and return its path as `report`.

    A schedule's name stands for its newest sweep. `export` names a folder for each figure as PDF and SVG, and each
    table as CSV and LaTeX. The result lists them as `exported`. `by_domain` adds figures with a line for each domain.
    """
    target, folder = export_folder(export, by_domain), _folder_of(Store.at(store), name)
    record, running = Record(folder), is_held(folder)
    path = record.outputs.path(REPORT) if output is None else html_output(output)
    page = _page(record, running)
    exported = write_export(record, page, target, by_domain) if target else None
    write_bytes(path, _render(record, page, _pictures(page), running))
    return {"report": str(path)} if exported is None else {"report": str(path), "exported": exported}


def write_report(record: Record) -> None:
    """Write the report into the record's folder, with its copy without texts and each plot as a file beside it."""
    pictures = _pictures(page := _page(record, running=False))
    record.outputs.write(REPORT, _render(record, page, pictures, running=False))
    shared = replace(page, values=page.values | page.without_texts)
    record.outputs.write(REPORT_WITHOUT_TEXTS, _render(without_texts(record), shared, pictures, running=False))
    for name, content in pictures.items():
        record.outputs.write(f"{PLOTS}/{quote(name, safe='')[:200]}.png", content)


def _folder_of(store: Store, name: str) -> Path:
    if store.has(name) or name not in store.schedule_names():
        return store.existing(name)
    specs = [spec for spec in map(Spec.load, map(store.folder_of, store.names())) if spec.experiment == name]
    if not specs:
        raise InputError(f"the schedule {name} has no sweep yet; run one with: san-search schedule now '{name}'")
    return store.folder_of(max(specs, key=lambda spec: spec.created).name)


def _page(record: Record, running: bool) -> Page:
    return view_of(summarize(record, running)).page(record)


def _pictures(page: Page) -> dict[str, bytes]:
    return {name: picture(draw) for name, draw in page.figures.items()}


def _render(record: Record, page: Page, pictures: dict[str, bytes], running: bool) -> bytes:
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
            pictures={name: base64.b64encode(content).decode() for name, content in pictures.items()},
            **page.values,
        )
    )
    return page_bytes(text)
