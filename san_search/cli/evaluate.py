import sys
from typing import Annotated, Any, Unpack, cast

from typer import Argument, Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts, table
from san_search.cli.reading import reads_data
from san_search.reports.words import percent, plain
from san_search.text.data.read_flags import ReadFlags
from san_search.text.reports.words import interval

#: How many of the weakest classes and of the commonest confusions are printed.
LISTED = 5


@reads_data
def evaluate(
    model: o.Model,
    file: Annotated[str, Argument(metavar="FILE", help="A data file or folder with labelled rows.")],
    output: Annotated[
        str | None, Option(metavar="FILE", help="Also write an HTML report with plots and mistakes.")
    ] = None,
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Score a model on labelled data, and show its mistakes."""
    emit(san_search.evaluate(model, file, output, store=store, **reading), as_json, _print)


def _print(result: dict[str, Any]) -> None:
    from san_search.text.evaluation.assessment import Assessment, weakest_classes

    for note in result["notes"]:
        print(f"note: {plain(note)}", file=sys.stderr)
    f1s = {"micro_f1": "micro-F1"} if result["several_labels"] else {}
    f1s["macro_f1"] = "macro-F1"
    if len(result["domain_scores"]) > 1:
        table(
            ["domain", "accuracy", *f1s.values(), "rows"],
            (
                [
                    name + (" (pooled)" if name in result["pooled_domains"] else ""),
                    _with_interval(it),
                    *(f"{it[key]:.2%}" for key in f1s),
                    f"{it['rows']:,}",
                ]
                for name, it in result["domain_scores"].items()
            ),
        )
    table(
        ["weakest classes", "F1", "precision", "recall", "rows"],
        (
            [name, f"{it['f1']:.1%}", f"{it['precision']:.1%}", f"{it['recall']:.1%}", f"{it['rows']:,}"]
            for name, it in weakest_classes(cast(Assessment, result))[:LISTED]
        ),
    )
    if confusions := result["confusions"][:LISTED]:
        table(
            ["commonest confusions", "taken for", "rows"],
            ([it["label"], it["predicted"], f"{it['rows']:,}"] for it in confusions),
        )
    facts(
        [
            ("rows", f"{result['rows']:,}"),
            *_accuracies(result),
            *([("", "a row counts as right if all its labels are")] if result["several_labels"] else []),
            *((name, percent(result[key]) + interval(result, key)) for key, name in f1s.items()),
            ("log loss", "–" if result["log_loss"] is None else f"{result['log_loss']:.3f}"),
            ("calibration", f"an error of {100 * result['calibration_error']:.2f} points"),
            *([("page", result["output"])] if result["output"] else []),
        ]
    )


def _accuracies(result: dict[str, Any]) -> list[tuple[str, str]]:
    over_rows, over_domains = percent(result["accuracy"]), percent(result["accuracy_over_domains"])
    if over_rows == over_domains:
        return [("accuracy", over_rows + interval(result, "accuracy"))]
    return [
        ("accuracy", f"{over_rows} over rows{interval(result, 'accuracy')}"),
        ("", f"{over_domains} as the mean over domains{interval(result, 'accuracy_over_domains')}"),
    ]


def _with_interval(scores: dict[str, Any]) -> str:
    bounds = scores["accuracy_interval"]
    return f"{scores['accuracy']:.2%} ({bounds['low']:.2%} to {bounds['high']:.2%})"
