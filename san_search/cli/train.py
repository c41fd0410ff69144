from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts
from san_search.cli.reading import reads_data
from san_search.text.data.read_flags import ReadFlags
from san_search.text.reports.words import test_scores

if TYPE_CHECKING:
    from san_search.text.task.one_training import TrainResult


@reads_data
def train(
    data: Annotated[str, Option("--data", metavar="DATA", help=o.DATA_HELP)],
    method: o.Method = None,
    preset: o.Preset = None,
    fold: Annotated[int | None, Option(metavar="K", help="Which of the five folds to test on, from 0.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Random seed of the training.")] = None,
    set_: o.Set = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="NAME|MODEL", help="Reuse the settings of a search's winner or of a model."),
    ] = None,
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Train one model with fixed settings, without a search."""
    o.check_first(None, set_, store)
    result = san_search.train(
        data, method=method, preset=preset, fold=fold, seed=seed, settings=o.settings(set_), start_from=start_from,
        store=store, progress=True, **reading,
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
