"""Arguments and flags that several commands share."""

import shlex
from typing import Annotated, Any

from typer import Argument, Option

import san_search
from san_search.record import store as stores
from san_search.support.errors import InputError
from san_search.support.settings import Typed

DATA_HELP = "A data file, a folder of data files, or a built-in corpus: demo, amazon or fdu-mtl."
SPACE_HELP = "Search space: a YAML file, or a built-in one such as demo, default or amazon."
CLUSTER_HELP = "Give the file that started it with `ray up`, or its dashboard's address, such as http://HOST:8265."

Space = Annotated[str, Argument(metavar="SPACE", help=SPACE_HELP)]
Model = Annotated[str, Argument(metavar="MODEL", help="A model's folder, as printed by `run` or `train`.")]
Search = Annotated[str, Argument(metavar="NAME", help="The search or sweep.")]
TRIAL_HELP = "A trial's number, or a training's key such as confirmation-2."
Trial = Annotated[str, Argument(metavar="TRIAL", help=TRIAL_HELP)]
Data = Annotated[str | None, Option("--data", metavar="DATA", help=DATA_HELP)]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="Name of the results. Give it again to resume or extend them.")
]
Method = Annotated[
    str | None,
    Option("--method", metavar="NAME", help="Learning method, such as san, linear or ridge, or your own MODULE:CLASS."),
]
Preset = Annotated[str | None, Option(metavar="NAME", help="Set of default settings: fast, paper, or for SAN best.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. May be repeated.")]
Seeds = Annotated[
    str | None,
    Option(metavar="N|auto", help="Trainings per value, or 'auto' to add seeds until each verdict is clear."),
]
Pairs = Annotated[
    list[str] | None,
    Option("--pair", metavar="A,B", help="Also vary these two together, to see if they interact. May be repeated."),
]
MaxSeeds = Annotated[int | None, Option(metavar="N", help="Most trainings per value with --seeds auto. Default: 40.")]
Time = Annotated[str | None, Option(metavar="DURATION", help="Time budget, such as 30m or 2h.")]
TrialTimeout = Annotated[
    str | None, Option(metavar="DURATION", help="Fail any training that takes longer than this, such as 10m.")
]
Tolerance = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]POINTS",
        help="Smallest effect that matters, for all or for one. Default: 0.5 percentage points, or 0.5% of a loss.",
    ),
]
Base = Annotated[
    str | None, Option("--from", metavar="NAME", help="Vary the winning settings of this search, not the defaults.")
]
Address = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Join a running Ray cluster from one of its machines. 'auto' finds its address."),
]
Cluster = Annotated[str | None, Option(metavar="FILE|URL", help=f"Run this command on a cluster. {CLUSTER_HELP}")]
Store = Annotated[
    str | None, Option(metavar="DIR", help="Folder of the results. Default: $SAN_SEARCH_STORE, or ./san-search-store.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


def check_first(name: str | None, pairs: list[str] | None, store: str | None) -> None:
    """Refuse a mistyped flag at once, before the seconds that torch and Ray take to import."""
    settings(pairs)
    stores.Store.at(store)
    if name is not None:
        stores.check_name(name)


def on(cluster: str | None) -> Any:
    """Return the object whose function carries out a command: the package, or the given cluster."""
    return san_search if cluster is None else san_search.Cluster(cluster)


def flags(cluster: str | None, store: str | None) -> str:
    """Return the flags that another command needs to find the same searches."""
    if cluster:
        return f" --cluster {shlex.quote(cluster)}"
    return f" --store {shlex.quote(store)}" if store else ""


def settings(
    pairs: list[str] | None, flag: str = "--set", example: str = "0.001", name: str = "learning_rate"
) -> dict[str, str]:
    """Parse the values of `--set`, or of another flag that takes NAME=VALUE."""
    parsed: dict[str, str] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{flag} {pair} needs a value, as in {flag} {name}={example}")
        if parsed.setdefault(key.strip(), Typed(value.strip())) != value.strip():
            raise InputError(f"{flag} gives {key.strip()} two values; give one, or list both as choices in a space")
    return parsed
