from collections.abc import Mapping
from typing import Annotated

from typer import Argument

from san_search.cli import options as o
from san_search.cli.printing import emit, facts


def sync(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The search or sweep to copy. Default: all.")] = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Copy to MLflow any results that it does not have yet."""
    emit(o.on(cluster).sync(name, store=store), as_json, _print)


def _print(result: Mapping[str, list[str]]) -> None:
    lines = [(state, name) for state, names in result.items() for name in names]
    facts(lines) if lines else print("The store holds no search.")
