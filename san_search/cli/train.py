from typing import TYPE_CHECKING, Annotated

from typer import Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts
from san_search.reports.words import test_scores

if TYPE_CHECKING:
    from san_search.text.task.one_training import TrainResult


def train(
    data: Annotated[str, Option(metavar="D", help=o.DATA_HELP)],
    method: o.Method = None,
    preset: o.Preset = None,
    fold: Annotated[int | None, Option(metavar="K", help="Which of five folds is the test part, from 0.")] = None,
    seed: Annotated[int | None, Option(metavar="S")] = None,
    set_: o.Set = None,
    start_from: Annotated[
        str | None, Option("--from", metavar="NAME", help="Train this search's model, or this model folder, anew.")
    ] = None,
    text: o.Text = None,
    label: o.Label = None,
    domain: o.Domain = None,
    group: o.Group = None,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    header: o.Header = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Train one model, without Ray."""
    o.check_first(None, set_, store)
    result = san_search.train(
        data, method=method, preset=preset, fold=fold, seed=seed, settings=o.settings(set_), start_from=start_from,
        text=text, label=label, domain=domain, group=group, encoding=encoding, separator=separator, header=header,
        store=store, progress=True,
    )  # fmt: skip
    emit(result, as_json, _print)


def _print(result: "TrainResult") -> None:
    seconds, refitted = result["epoch_seconds"], result["settings"].get("validation") == "none"
    parts = ["test"] if refitted else ["dev", "test"]
    facts([("data", result["data"]), *test_scores(result, result["settings"]["objective"], parts)])
    facts(("", line) for line in _by_domain(result))
    best = "" if refitted else f"; the best was {result['best_epoch']}, counted from 0"
    facts([("epochs", f"{len(seconds)} in {sum(seconds):.1f} s{best}")])
    facts([("parameters", f"{result['parameters']:,}"), ("model", result["model"])])


def _by_domain(result: "TrainResult") -> list[str]:
    pooled = result["pooled_domains"] if len(result["per_domain"]) > 1 else []
    return [
        f"{score:.2%} in {domain}" + (", which is pooled as it has few test rows" if domain in pooled else "")
        for domain, score in result["per_domain"].items()
    ]
