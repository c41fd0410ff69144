from typing import Annotated

from typer import Argument, Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts


def fetch(
    cluster: Annotated[str, Option(metavar="FILE|URL", help=f"The cluster to copy from. {o.CLUSTER_HELP}")],
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The search or sweep to copy. Default: all.")] = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Copy searches, models and reports from a cluster."""
    result = san_search.Cluster(cluster).fetch(name, store=store)
    lines = [("fetched", folder) for folder in result["fetched"].values()]
    emit(result, as_json, lambda _: facts(lines) if lines else print("The cluster holds no search."))
