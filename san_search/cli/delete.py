import sys
from typing import Annotated

from typer import Argument, Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts
from san_search.record.store import Store
from san_search.support.errors import InputError


def delete(
    name: Annotated[str, Argument(metavar="NAME", help="The search or sweep to delete.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Delete a search or sweep, its models and its MLflow runs."""
    from san_search.tracking.deletion import check_deletable

    check_deletable(name, Store.at(store))
    if not yes:
        print(f"Delete {name}, with its models and its copy in MLflow? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError(f"{name} is kept; to delete it without being asked, add --yes")
    emit(san_search.delete(name, store=store), as_json, lambda done: facts([("deleted", done["deleted"])]))
