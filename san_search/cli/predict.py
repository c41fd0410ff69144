import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit
from san_search.reports.layouts import plain
from san_search.support.errors import InputError

if TYPE_CHECKING:
    from san_search.text.inference.predict import Predictions


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model folder.")],
    file: Annotated[str, Argument(metavar="FILE", help="Any file or folder that --data takes.")],
    output: Annotated[str | None, Option(metavar="F", help=".csv, .jsonl or .parquet. Default: CSV to stdout.")] = None,
    top: Annotated[
        int | None, Option(metavar="K", help="Give the K likeliest labels, not every label's probability.")
    ] = None,
    least_sure: Annotated[
        int | None, Option(metavar="N", help="Write only the N rows most worth labelling next.")
    ] = None,
    text: o.Text = None,
    label: o.Label = None,
    domain: o.Domain = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    separator: o.Separator = None,
    group: o.Group = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Add a label and probabilities to every row of a file."""
    if as_json and output is None:
        raise InputError("with --json the rows cannot go to standard output; add --output predictions.jsonl")
    result = san_search.predict(
        model,
        file,
        output,
        text=text,
        label=label,
        domain=domain,
        encoding=encoding,
        header=header,
        separator=separator,
        group=group,
        top=top,
        least_sure=least_sure,
    )
    emit(dict(result), as_json, lambda _: _print(result))


def _print(result: "Predictions") -> None:
    for note in result["notes"]:
        print(f"note: {plain(note)}", file=sys.stderr)
    if result["output"]:
        print(f"{result['rows']:,} rows written to {result['output']}")
