"""A table's summary as Markdown, CSV or LaTeX. Names from users' files stay text in each."""

import re
from collections.abc import Callable

from san_search.reports.results import TableColumn, TableSummary
from san_search.reports.tables import Table
from san_search.reports.words import plain

UNITS = {
    "accuracy": (100, "Test accuracy in percent"),
    "pseudo_labels": (100, "The share of kept pseudo-labels that are right, in percent"),
    "parameters": (1e-6, "Parameters in millions"),
    "seconds": (1, "Seconds, ours on this hardware and the published ones on the authors' GPU"),
}


def caption(summary: TableSummary) -> list[str]:
    columns, repeats = summary["columns"], "folds" if summary["in_folds"] else "seeds"
    spread = f"mean ± 95% interval over {summary['seeds']} {repeats}" if summary["seeds"] > 1 else "from one training"
    how = " and ".join([f"the {summary['preset']} preset", *summary["changed"]])
    lines = [f"{UNITS[summary['measure']][1]}, on {summary['data']} with {how}: {spread}."]
    if failed := [run["reason"] for run in summary["runs"] if run["state"] == "FAIL"]:
        lines.append(
            f"{len(failed)} of {len(summary['runs'])} trainings failed and are left out, the first with: {failed[0]}."
        )
    if any(column["published"] for column in columns):
        cited = " A column marked cited was not run here." if any(column["cited"] for column in columns) else ""
        lines.append(f"Published figures are in parentheses.{cited}")
    if summary["table"] == "teacher-leak":
        lines.append("The LEAK column is not a valid result: its teacher trained on the test rows of other folds.")
    return lines


def grid(summary: TableSummary) -> list[list[str]]:
    """Return the headings, and then a line for each row."""
    scale, columns = UNITS[summary["measure"]][0], summary["columns"]

    def cell(column: TableColumn, row: str) -> str:
        ours, theirs = column["ours"].get(row), column["published"].get(row)
        parts = [f"{scale * ours['mean']:.2f}"] if ours else []
        if ours and ours["high"] is not None:
            parts.append(f"± {scale * (ours['high'] - ours['mean']):.2f}")
        if ours and ours["repeats"] < summary["seeds"] and not ours.get("fold"):
            parts.append(f"n={ours['repeats']}")
        if theirs is not None:
            parts.append(f"({scale * theirs:.2f})")
        return " ".join(parts) or "–"

    headings = ["", *(f"{it['name']}, cited" if it["cited"] else it["name"] for it in columns)]
    return [headings, *([row, *(cell(column, row) for column in columns)] for row in summary["rows"])]


def markdown(summary: TableSummary) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", plain(text))

    lines = [list(map(escape, line)) for line in grid(summary)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    rows = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    return "\n".join([*rows, "", *map(escape, caption(summary)), ""])


def table(summary: TableSummary) -> Table:
    """Return the grid, with a record for each method and row."""
    records = [
        {"method": column["name"], "row": row}
        | {part: dict(column["ours"].get(row, {})).get(part) for part in ("mean", "low", "high", "repeats")}
        | {"published": column["published"].get(row), "cited": column["cited"]}
        for column in summary["columns"]
        for row in summary["rows"]
    ]
    return Table(" ".join(caption(summary)), grid(summary), records)


def latex(summary: TableSummary) -> str:
    return table(summary).latex()


def csv(summary: TableSummary) -> str:
    return table(summary).csv()


LAYOUTS: dict[str, Callable[[TableSummary], str]] = {"markdown": markdown, "csv": csv, "latex": latex}
