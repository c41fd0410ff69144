from typing import Annotated

from typer import Argument

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.reports.words import plain


def stop(
    name: o.Search,
    trial: Annotated[str | None, Argument(metavar="[TRIAL]", help=f"{o.TRIAL_HELP} Default: the whole search.")] = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """End a running search with its result so far, or one trial."""
    result = o.on(cluster).stop(name, trial, store=store)
    what = f"{result['training']} of {name}" if result["training"] else name
    if result["had_ended"]:
        line = f"{what} was not running"
    else:
        line = f"{what} {'ends as soon as the search sees it' if result['state'] == 'stopping' else 'has ended'}"
    emit(result, as_json, lambda _: print(plain(line)))
