from typing import TYPE_CHECKING, Annotated

from typer import Argument

import san_search
from san_search.analysis import words
from san_search.analysis.results import objective_of
from san_search.cli import options as o
from san_search.cli.printing import emit, facts, table

if TYPE_CHECKING:
    from san_search.analysis.side_by_side import Compared, Comparison


def compare(
    names: Annotated[list[str], Argument(metavar="NAME NAME...", help="Each is compared with the first.")],
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Show searches side by side, and whether their models differ beyond noise."""
    emit(san_search.compare(names, store=store), as_json, _print)


def _print(result: "Comparison") -> None:
    first, *others = searches = result["searches"]
    columns = list(map(_column, searches))
    names = dict.fromkeys(name for column in columns for name in column)
    table(["", *(it["name"] for it in searches)], ([name, *(it.get(name, "") for it in columns)] for name in names))
    for other in others:
        if found := other["difference"]:
            how = (
                ("better than" if found["mean"] > 0 else "worse than") if found["shown"] else "not shown to differ from"
            )
            interval = f"95% interval {100 * found['low']:+.2f} to {100 * found['high']:+.2f}"
            figures = (
                f"{100 * found['mean']:+.2f} points of accuracy on {found['rows']:,} shared test rows ({interval})"
            )
            facts([(other["name"], f"is {how} {first['name']}: {figures}")])
        else:
            facts([(other["name"], f"has no paired interval: {other['unpaired']}")])


def _column(search: "Compared") -> dict[str, object]:
    best, objective = search["best"], objective_of(search)
    column = {"data": search["data"], "state": search["state"], "trials": search["trainings"]}
    column["training time"] = words.seconds(search["seconds"])
    if best:
        column["winner"] = best["kind"] if best["kind"] != "trial" else f"trial {best['number']}"
        column[f"best trial's {objective.label}" if best["kind"] == "blend" else objective.label] = objective.show(
            best["score"]
        )
        if best.get("test_rows"):
            column["test accuracy"] = words.percent(best["test_accuracy"])
            column["test macro-F1"] = words.percent(best["test_macro_f1"])
        column["best trial"] = best["number"]
        column |= {f"  {key}": words.value(value) for key, value in best["params"].items()}
    return column
