"""Arguments and flags that several commands share."""

import shlex
from typing import Annotated, Any

from typer import Argument, Option

import san_search
from san_search.record import store as stores
from san_search.support.errors import InputError
from san_search.support.settings import Typed

DATA_HELP = "demo, amazon, fdu-mtl, a file or a folder."
SPACE_HELP = "A shipped space, such as demo, default or amazon, or a YAML file."
Space = Annotated[str, Argument(metavar="SPACE", help=SPACE_HELP)]
Data = Annotated[str | None, Option(metavar="D", help=DATA_HELP)]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The same name again resumes or extends.")]
Method = Annotated[str | None, Option(metavar="M", help="san, linear, ridge, man-nll, ... or your own MODULE:CLASS.")]
Preset = Annotated[str | None, Option(metavar="P", help="fast, paper, or for SAN also best.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. May be repeated.")]
Text = Annotated[str | None, Option(metavar="C", help="The text's column: a name, or a position from 1.")]
Label = Annotated[str | None, Option(metavar="C", help="The label's column.")]
Domain = Annotated[
    str | None, Option(metavar="C", help="The domain's column, or file for the names of files or sheets.")
]
Encoding = Annotated[str | None, Option(metavar="E", help="The files' encoding, if the detected one is wrong.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the files have one, if that is unclear.")]
Separator = Annotated[str | None, Option(metavar="S", help="What parts the cells of a line, such as '@' or space.")]
GROUP_HELP = (
    "A column whose equal values keep rows in one fold. An author, user, thread or conversation column is found by "
    "itself, and --group none turns that off."
)
Group = Annotated[str | None, Option(metavar="C", help=GROUP_HELP)]
Address = Annotated[str | None, Option(metavar="RAY", help="Join this Ray cluster instead of starting a local one.")]
CLUSTER_HELP = "The file that `ray up` was given, or a dashboard such as http://HOST:8265."
Cluster = Annotated[str | None, Option(metavar="FILE", help=f"Do it on a cluster's head. {CLUSTER_HELP}")]
Seeds = Annotated[int | None, Option(metavar="N", help="Repeats of every point.")]
SweepSeeds = Annotated[
    str | None, Option("--seeds", metavar="N|auto", help="Repeats of every point, or auto: until each is settled.")
]
MaxSeeds = Annotated[int | None, Option(metavar="N", help="The most repeats under --seeds auto. Default: 40.")]
Time = Annotated[str | None, Option(metavar="T", help="A time budget, such as 30m or 2h.")]
TrialTimeout = Annotated[str | None, Option(metavar="T", help="Fail a training that takes longer, such as 10m.")]
Tolerance = Annotated[
    float | None, Option(metavar="POINTS", help="An effect under this is flat. Default: 0.5 points, or 0.5% of a loss.")
]
Base = Annotated[str | None, Option("--from", metavar="NAME", help="Vary around this search's winner.")]
Store = Annotated[str | None, Option(metavar="DIR", help="Default: $SAN_SEARCH_STORE, or ./san-search-store.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def check_first(name: str | None, pairs: list[str] | None, store: str | None) -> None:
    """Refuse a mistyped flag at once, before the seconds that torch and Ray take to import."""
    settings(pairs)
    stores.Store.at(store)
    if name is not None:
        stores.check_name(name)


def on(cluster: str | None) -> Any:
    """What has the command's function: the package, or a cluster."""
    return san_search if cluster is None else san_search.Cluster(cluster)


def cluster_and_address(cluster: str | None, address: str | None) -> tuple[str | None, str | None]:
    """No driver can join at a dashboard's address, so that one stands for --cluster."""
    return (
        (address, None) if not cluster and (address or "").startswith(("http://", "https://")) else (cluster, address)
    )


def flags(cluster: str | None, store: str | None) -> str:
    """What another command needs to find the same searches."""
    return f" --cluster {shlex.quote(cluster)}" if cluster else f" --store {shlex.quote(store)}" if store else ""


def settings(pairs: list[str] | None) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} needs a value, as in --set learning_rate=0.001")
        if parsed.setdefault(key.strip(), Typed(value.strip())) != value.strip():
            raise InputError(f"--set gives {key.strip()} two values; give one, or list both as choices in a space")
    return parsed
