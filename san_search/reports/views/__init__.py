"""How each kind of record is read and shown: as JSON, in sentences, in the terminal, in the report and in MLflow."""

from typing import Any

from san_search.reports.results import Summary
from san_search.reports.views.search import SearchView
from san_search.reports.views.sweep import SweepView
from san_search.reports.views.table import TableView
from san_search.reports.views.view import View

VIEWS: dict[str, type[View[Any]]] = {"search": SearchView, "sweep": SweepView, "table": TableView}


def view_of(summary: Summary) -> View[Any]:
    return VIEWS[summary["kind"]](summary)
