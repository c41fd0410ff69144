import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.reports.layouts import LAYOUTS, plain
from san_search.reports.results import TableSummary

TABLES = (
    "amazon, fdu-mtl, adaptation, ablation, leave-one-out, pseudo-labels, parameters, runtime, convergence or "
    "teacher-leak."
)


class Layout(StrEnum):
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


def reproduce(
    table: Annotated[str, Argument(metavar="TABLE", help=TABLES)],
    data: o.Data = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Repeats. Default: each fold, or three seeds.")] = None,
    methods: Annotated[str | None, Option(metavar="A,B", help="Only these columns.")] = None,
    targets: Annotated[str | None, Option(metavar="A,B", help="Only these domains as the target.")] = None,
    layout: Annotated[Layout, Option("--format", case_sensitive=False)] = Layout.markdown,
    estimate: Annotated[bool, Option("--estimate", help="Only say how long it would take.")] = False,
    name: o.Name = None,
    preset: Annotated[str | None, Option(metavar="P", help="paper, the default, or fast.")] = None,
    set_: o.Set = None,
    text: o.Text = None,
    label: o.Label = None,
    domain: o.Domain = None,
    group: o.Group = None,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    header: o.Header = None,
    address: o.Address = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Run one of the papers' tables, and print it beside the published figures."""

    def show(result: TableSummary) -> None:
        if not estimate:
            print(LAYOUTS[layout](result), end="")
            print(f"report: {plain(result['report'])}", file=sys.stderr)

    o.check_first(name, set_, store)
    cluster, address = o.cluster_and_address(cluster, address)
    result = o.on(cluster).reproduce(
        table, data=data, seeds=seeds, methods=methods and methods.split(","), targets=targets and targets.split(","),
        name=name, preset=preset, settings=o.settings(set_), estimate=estimate,
        text=text, label=label, domain=domain, group=group, encoding=encoding, separator=separator, header=header,
        address=address, store=store, progress=True,
    )  # fmt: skip
    emit(result, as_json, show)
