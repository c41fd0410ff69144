import contextlib
from typing import Annotated

from typer import Argument, Option

from san_search.cli import options as o
from san_search.cli.printing import emit


def ui(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The search or sweep to link to. Default: the newest.")
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", help="Port to listen on. Default: 5000, or another if that is taken.")
    ] = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Serve MLflow's web interface, and print a search's link.

    The server listens only on 127.0.0.1, and runs until you press Ctrl-C.
    """

    def announce(link: str) -> None:
        emit({"link": link}, as_json, lambda _: print(link, flush=True))

    with contextlib.suppress(KeyboardInterrupt):
        o.on(cluster).ui(name, port=port, store=store, on_ready=announce)
