"""One of the papers' tables: our figures beside the published ones."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from san_search.record.record import Record, Run
from san_search.reports.results import Summary, TableSummary
from san_search.reports.rows import row
from san_search.reports.tables import Table
from san_search.reports.views.view import Logged, Page, Printed, View
from san_search.reports.words import axis_label
from san_search.support.objective import Objective
from san_search.text.reports.comparison import comparison, content_of, measured
from san_search.text.reports.layouts import LAYOUTS, caption, grid, markdown, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = {"markdown": "md", "csv": "csv", "latex": "tex"}


class TableView(View[TableSummary]):
    TEMPLATE = "table.html"
    TEMPLATE_PACKAGES = ("san_search.text.reports",)

    @staticmethod
    def complete(summary: Summary, record: Record) -> TableSummary:
        spec, found, (rows, columns) = record.spec, measured(record), comparison(record)
        return {
            **summary,
            "table": spec.space_source,
            "seeds": record.facts.get("seeds", 0),
            "changed": [pair for flag, pair in pairwise(spec.arguments) if flag == "--set"],
            "in_folds": content_of(spec)["in_folds"],
            "runs": [{**row(record, run), "measured": found.get(run.key)} for run in record],
            "measure": content_of(spec)["measure"],
            "rows": rows,
            "columns": columns,
        }

    def answer(self) -> list[str]:
        return caption(self.summary)

    def printed(self, listed: int) -> Printed:
        return Printed(text=markdown(self.summary))

    def page(self, record: Record) -> Page:
        complete = [run for run in record if run.state == "COMPLETE"]
        draw = partial(_convergence, cells=complete, objective=self.objective)
        return Page({"convergence": draw} if complete else {}, {"grid": grid(self.summary)})

    def tables(self, record: Record) -> dict[str, Table]:
        return {"table": table(self.summary)}

    def logged(self, record: Record) -> Logged:
        summary = self.summary
        return Logged(
            {
                (summary["measure"], column["name"].replace("+", "-plus"), name): figure["mean"]
                for column in summary["columns"]
                for name, figure in column["ours"].items()
            },
            files={f"table.{suffix}": LAYOUTS[layout](summary) for layout, suffix in SUFFIXES.items()},
        )


def _convergence(axes: "Axes", cells: Sequence[Run], objective: Objective) -> None:
    for number, name in enumerate(dict.fromkeys(run.place["column"] for run in cells)):
        scores = [[epoch[objective.metric] for epoch in run.history] for run in cells if run.place["column"] == name]
        style = ".-" if number < 10 else ".--"
        axes.plot(objective.scale * np.mean(scores, 0), style, markersize=3, linewidth=1, label=name)
    axes.set(xlabel="epoch", ylabel=axis_label(objective))
