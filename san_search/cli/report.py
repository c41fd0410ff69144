from typing import Annotated

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit


def report(
    name: Annotated[str, Argument(metavar="NAME", help="The search, sweep, table or schedule to report on.")],
    output: Annotated[
        str | None, Option(metavar="FILE", help="File to write. Default: report.html in the search's folder.")
    ] = None,
    export: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Also write each figure as PDF and SVG, and each table as CSV and LaTeX."),
    ] = None,
    by_domain: Annotated[bool, Option("--by-domain", help="Also export figures with a line for each domain.")] = False,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Write the report of a search or sweep as one HTML file."""
    result = o.on(cluster).report(name, output, export=export, by_domain=by_domain, store=store)
    emit(result, as_json, lambda _: print(result["report"], *result.get("exported", ()), sep="\n"))
