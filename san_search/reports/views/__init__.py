"""How each kind of record is read and shown: as JSON, in sentences, in the terminal, in the report and in MLflow."""

import pkgutil
from typing import Any

from san_search.reports.results import Summary
from san_search.reports.views.view import View

#: By the kind of record and the name of its task. None stands for any task that has no view of its own.
VIEWS: dict[tuple[str, str | None], str] = {
    ("search", None): "san_search.reports.views.search:SearchView",
    ("sweep", None): "san_search.reports.views.sweep:SweepView",
    ("search", "text"): "san_search.text.reports.search:TextSearchView",
    ("sweep", "text"): "san_search.text.reports.sweep:TextSweepView",
    ("table", "text"): "san_search.text.reports.table:TableView",
}


def view_class(kind: str, task: str) -> type[View[Any]]:
    return pkgutil.resolve_name(VIEWS.get((kind, task)) or VIEWS[kind, None])


def view_of(summary: Summary) -> View[Any]:
    return view_class(summary["kind"], summary["task"])(summary)
