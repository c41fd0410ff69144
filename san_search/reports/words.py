"""Values and scores in words, for the terminal and the report alike."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from san_search.support.objective import Objective

if TYPE_CHECKING:
    from san_search.record.facts import Changes
    from san_search.record.record import Run


def plain(cell: object) -> str:
    """Return a value as text on one line, with no terminal codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell))


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.2%}"


def seconds(amount: float | None) -> str:
    return "" if amount is None else f"{amount:.2g} s" if amount < 10 else f"{amount:,.0f} s"


def value(setting: Any) -> str:
    return f"{setting:g}" if isinstance(setting, float) else str(setting)


def assignments(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value(each)}" for key, each in params.items())


def training(run: "Run", baseline: str = "baseline") -> str:
    """Name a training. What tells it from the others comes first, since a narrow column cuts off the end."""
    repeat = f"repeat {run.place['repeat']}" if "repeat" in run.place else ""
    if run.role in ("confirmation", "refit"):
        parts = [f"trial {run.place['trial']}", repeat or run.role]
    elif run.role == "cell":
        parts = [run.place["column"], run.place["target"], repeat]
    elif run.role == "point":
        varied = run.place["varied"] or ""
        keys = [varied] if varied in run.params else filter(None, varied.split(","))
        parts = [*([f"{key}={run.params[key]}" for key in keys] or ["base"]), repeat]
    else:
        parts = [baseline if run.role == "baseline" else f"trial {run.number}", repeat]
    return ", ".join(filter(None, parts))


def axis_label(objective: Objective) -> str:
    return f"{objective.label} (%)" if objective.percent else objective.label


def at_edge(key: str, best: Any, command: str | None = None) -> str:
    found = (
        f"the best {key}, {value(best)}, lies at the edge of its range or beyond; a wider range may hold a better one"
    )
    return f"{found}. If it may take such values, run: {command}" if command else found


def changes(found: "Changes") -> list[str]:
    """Say how a scheduled sweep differs from the one before it. Format 1 knew only percentages."""
    lines, shown = [], Objective("score", percent=found.get("percent", True))
    if (score := found["score"]) and score["moved"]:
        interval = f"95% interval of the change {shown.number(score['low'], '+')} to {shown.amount(score['high'], '+')}"
        moved = f"from {shown.show(score['before'])} to {shown.show(score['after'])}"
        lines.append(f"the {'dev score' if shown.percent else 'score'} moved {moved} ({interval})")
    for key, ranges in found["best_ranges"].items():
        before, after = (", ".join(map(value, ranges[side])) for side in ("before", "after"))
        lines.append(f"the best {key} moved from {before} to {after}")
    for key, it in found["verdicts"].items():
        doubt = "" if it["beyond_noise"] else ", which may be noise"
        lines.append(f"{key} was {it['before']}, and is now {it['after']}{doubt}")
    return lines or [f"nothing changed beyond noise since {found['previous']}"]
