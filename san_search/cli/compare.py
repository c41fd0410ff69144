from typing import TYPE_CHECKING, Annotated

from typer import Argument

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts, table
from san_search.reports import words
from san_search.reports.results import Difference, objective_of
from san_search.text.reports.words import accuracies_differ

if TYPE_CHECKING:
    from san_search.reports.side_by_side import Compared, Comparison


def compare(
    names: Annotated[
        list[str], Argument(metavar="NAME NAME...", help="The searches. Each is compared with the first.")
    ],
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Compare searches, and test whether their models differ."""
    emit(san_search.compare(names, store=store), as_json, _print)


def _print(result: "Comparison") -> None:
    first, *others = searches = result["searches"]
    differ = any(accuracies_differ(it["best"] or {}) for it in searches)
    columns = [_column(it, differ) for it in searches]
    names = dict.fromkeys(name for column in columns for name in column)
    table(["", *(it["name"] for it in searches)], ([name, *(it.get(name, "") for it in columns)] for name in names))
    for other in others:
        over_domains, over_rows = other["difference"], other["difference_over_rows"]
        if not over_domains or not over_rows:
            facts([(other["name"], f"has no paired interval: {other['unpaired']}")])
        elif words.percent(over_domains["mean"]) == words.percent(over_rows["mean"]):
            facts([(other["name"], _verdict(over_domains, first["name"], "accuracy"))])
        else:
            facts([(other["name"], _verdict(over_domains, first["name"], "mean accuracy over domains"))])
            facts([("", _verdict(over_rows, first["name"], "accuracy over rows"))])


def _verdict(found: Difference, first: str, score: str) -> str:
    how = ("better than" if found["mean"] > 0 else "worse than") if found["shown"] else "not shown to differ from"
    interval = f"95% interval {100 * found['low']:+.2f} to {100 * found['high']:+.2f}"
    figures = f"{100 * found['mean']:+.2f} points of {score} on {found['rows']:,} shared test rows"
    return f"is {how} {first}: {figures} ({interval})"


def _column(search: "Compared", both_accuracies: bool) -> dict[str, object]:
    best, objective = search["best"], objective_of(search)
    column = {"data": search["data"], "state": search["state"], "trials": search["trainings"]}
    column["training time"] = words.seconds(search["seconds"])
    if best:
        column["winner"] = best["kind"] if best["number"] is None else f"trial {best['number']}"
        column[objective.label] = objective.show(best["score"])
        if best.get("test_rows"):
            if both_accuracies:
                column["test accuracy, mean over domains"] = words.percent(best["test_accuracy"])
                column["test accuracy over rows"] = words.percent(best.get("test_accuracy_over_rows"))
            else:
                column["test accuracy"] = words.percent(best["test_accuracy"])
            if best.get("several_labels"):
                column["test micro-F1"] = words.percent(best["test_micro_f1"])
            column["test macro-F1"] = words.percent(best["test_macro_f1"])
        if best["number"] is None and (blend := search["blend"]):
            for place, member in enumerate(blend["members"], 1):
                column[f"member {place}"] = f"trial {member['trial']} ({member['share']:.0%})"
        column |= {f"  {key}": words.value(value) for key, value in best["params"].items()}
    return column
