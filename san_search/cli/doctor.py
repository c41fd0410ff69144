from typing import TYPE_CHECKING, Annotated

from typer import Option

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts

if TYPE_CHECKING:
    from san_search.text.task.diagnosis import Diagnosis


def doctor(
    benchmark: Annotated[bool, Option("--benchmark", help="Also time a few training epochs.")] = False,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Check the CPUs, memory, GPUs, store and MLflow server.

    Each problem comes with advice on how to fix it.
    """
    emit(san_search.doctor(benchmark=benchmark, store=store), as_json, _print)


def _print(result: "Diagnosis") -> None:
    for finding in result["findings"]:
        facts([(finding["what"], finding["found"])])
        if finding["advice"]:
            facts([("  to do", finding["advice"])])
    if result["benchmark"]:
        rows = [f"| {timing['work']} | {timing['seconds']:.3f} |" for timing in result["benchmark"]]
        print("", "| work | seconds |", "|---|---|", *rows, sep="\n")
