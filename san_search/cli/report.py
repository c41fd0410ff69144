from typing import Annotated

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit


def report(
    name: Annotated[str, Argument(metavar="NAME", help="The search, sweep or table to report on.")],
    output: Annotated[
        str | None, Option(metavar="FILE", help="File to write. Default: report.html in the search's folder.")
    ] = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Write the report of a search or sweep as one HTML file."""
    emit(o.on(cluster).report(name, output, store=store), as_json, lambda result: print(result["report"]))
