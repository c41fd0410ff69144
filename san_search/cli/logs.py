import re
import sys
from typing import Annotated

from typer import Option

from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.reports.words import plain


def logs(
    name: o.Search,
    trial: o.Trial,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing until the training ends.")] = False,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Print a training's output, and its traceback if it failed."""
    pieces: list[str] = []
    result = o.on(cluster).logs(
        name, trial, follow=(pieces.append if as_json else _show) if follow else None, store=store
    )
    result["output"] += "".join(pieces)
    emit(result, as_json, lambda _: _show(result["output"]))
    if not as_json:
        reason = f": {result['reason']}" if result["reason"] else ""
        print(plain(f"{result['training']} is {result['state']}{reason}"), file=sys.stderr)


def _show(text: str) -> None:
    """Print it without the codes that could steer a terminal."""
    print(re.sub(r"\x1b\[[\d;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", "", text), end="", flush=True)
