"""One of the papers' tables: our figures beside the published ones."""

from itertools import pairwise

from san_search.record.record import Record
from san_search.reports.comparison import comparison, content_of, measured
from san_search.reports.layouts import LAYOUTS, caption, grid, markdown
from san_search.reports.results import Summary, TableSummary
from san_search.reports.rows import row
from san_search.reports.views.view import Logged, Page, Printed, View

SUFFIXES = {"markdown": "md", "csv": "csv", "latex": "tex"}


class TableView(View[TableSummary]):
    TEMPLATE = "table.html"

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
        from san_search.reports import plots

        complete = [run for run in record if run.state == "COMPLETE"]
        pictures = {"convergence": plots.png(plots.convergence, complete, self.objective)} if complete else {}
        return Page(pictures, {"grid": grid(self.summary)})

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
