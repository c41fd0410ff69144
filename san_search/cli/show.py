from typing import Annotated

from typer import Argument

from san_search.cli import options as o
from san_search.cli.printing import emit, table
from san_search.cli.results import print_result
from san_search.reports.results import Listing, objective_of

LISTED_TRIALS = 50


def show(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The search or sweep to show. Default: list them all.")
    ] = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """List the searches and sweeps, or show one, also while it runs."""
    result = o.on(cluster).show(name, store=store)
    emit(
        result,
        as_json,
        _print_list if name is None else lambda summary: print_result(summary, store, cluster, LISTED_TRIALS),
    )


def _print_list(result: Listing) -> None:
    if not result["searches"]:
        print("No searches yet. Start one with: san-search run demo")
        return
    rows = [
        [
            it["name"],
            it["kind"],
            it["state"],
            it["data"],
            it["trainings"],
            objective_of(it).show(it["best_score"]),
            it["score_label"],
        ]
        for it in result["searches"]
    ]
    table(["name", "kind", "state", "data", "trainings", "best", ""], rows)
