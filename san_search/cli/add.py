import shlex
from typing import Annotated

from typer import Argument

from san_search.cli import options as o
from san_search.cli.printing import emit, facts
from san_search.reports.words import assignments


def add(
    name: o.Search,
    values: Annotated[list[str], Argument(metavar="KEY=VALUE...", help="The others keep their defaults.")],
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Queue a trial with values of your choice."""
    result = o.on(cluster).add(name, o.settings(values, f"add {name}"), store=store)
    command = shlex.join(["san-search", "run", "--name", name]) + o.flags(cluster, store)
    when = ("starts", "when a worker is free") if result["running"] else ("to run it", command)
    emit(result, as_json, lambda _: facts([("queued", assignments(result["params"])), when]))
