import sys
from enum import StrEnum
from typing import Annotated, Unpack

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.cli.reading import reads_data
from san_search.reports.results import TableSummary
from san_search.reports.words import plain
from san_search.text.data.read_flags import ReadFlags
from san_search.text.reports.layouts import LAYOUTS

TABLES = (
    "The table to reproduce: amazon, fdu-mtl, adaptation, ablation, leave-one-out, pseudo-labels, parameters, "
    "runtime, convergence or teacher-leak."
)


class Layout(StrEnum):
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


@reads_data
def reproduce(
    table: Annotated[str, Argument(metavar="TABLE", help=TABLES)],
    data: o.Data = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Trainings per cell. Default: one per fold, or 3.")] = None,
    methods: Annotated[str | None, Option(metavar="A,B", help="Run only these of the table's columns.")] = None,
    targets: Annotated[str | None, Option(metavar="A,B", help="Use only these target domains.")] = None,
    layout: Annotated[
        Layout, Option("--format", case_sensitive=False, help="Format of the printed table.")
    ] = Layout.markdown,
    estimate: Annotated[bool, Option("--estimate", help="Estimate the time, and train nothing.")] = False,
    name: o.Name = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="Set of default settings: paper (default) or fast.")
    ] = None,
    set_: o.Set = None,
    address: o.Address = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Reproduce a published table of results, and compare the two."""

    def show(result: TableSummary) -> None:
        if not estimate:
            print(LAYOUTS[layout](result), end="")
            print(f"report: {plain(result['report'])}", file=sys.stderr)

    o.check_first(name, set_, store)
    result = o.on(cluster).reproduce(
        table, data=data, seeds=seeds, methods=methods and methods.split(","), targets=targets and targets.split(","),
        name=name, preset=preset, settings=o.settings(set_), estimate=estimate,
        address=address, store=store, progress=True, **reading,
    )  # fmt: skip
    emit(result, as_json, show)
