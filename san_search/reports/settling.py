"""The command that would bring a verdict where a sweep has none."""

import math
import shlex
from decimal import ROUND_CEILING, Context

from san_search.analysis.looks import MOST_REPEATS, MOST_SEEDS
from san_search.analysis.sensitivity import Findings
from san_search.record.record import Record

#: An estimate of more seeds than this is no advice, unless it rests on so few that it may be far off.
MOST_MORE_SEEDS, FEW_SEEDS = 200, 10


def how_to_settle(record: Record, findings: Findings, name: str) -> tuple[str, str]:
    """Return a command for an unclear hyperparameter or pair, after the words that lead up to it."""
    found, facts = findings.all[name], record.facts
    points, seeds, more, bound = found["points"], found["seeds"], found["more_seeds"], found["effect_at_most"]
    if len(points) == 1 or (found["settled"] and bound is None and any(it["repeats"] for it in points)):
        return "Put other values that train into the space, and run", shlex.join(["san-search", *record.spec.arguments])
    is_cut_short = not facts.get("looks") and min(it["repeats"] + it["failed"] for it in points) < facts["seeds"]
    if found["next_look"] or is_cut_short:
        return "To go on, run", _resuming(record)
    if more and more <= MOST_MORE_SEEDS and seeds > 2:
        most = min(max(10 * math.ceil((seeds + 3 * more) / 10), MOST_REPEATS), MOST_SEEDS)
        limit = {} if most == MOST_REPEATS and not facts.get("looks") else {"max_seeds": most}
        odds = f"About {more} more seed{'s' * (more > 1)} would give even odds of a verdict."
        return f"{odds} To add seeds until there is one, run", _resuming(record, seeds="auto", **limit)
    if not found["settled"] and seeds < (FEW_SEEDS if more else MOST_REPEATS):
        return "To add seeds until there is a verdict, run", _resuming(record, seeds="auto", max_seeds=MOST_REPEATS)
    if bound is None or found["fails_often"]:
        places = findings.design.places[name]
        if failed := [run for run in record if run.state == "FAIL" and findings.design.place_of(run) in places]:
            words = "The failures stand in the way of a verdict. To see their cause, run"
            return words, shlex.join(["san-search", "logs", record.spec.name, failed[0].key])
        return "To add seeds, run", _resuming(record, seeds=min(2 * seeds, MOST_SEEDS))
    tolerance = float(Context(2, ROUND_CEILING).create_decimal(1.01 * record.spec.objective.scale * bound))
    outlook = "would not settle it, but more dev rows may" if found["lacks_rows"] else "are unlikely to settle it"
    outlook += ", since collapses count against flat" * any(it["collapsed"] for it in points)
    words = f"More seeds {outlook}. To judge it alone by the tolerance that these scores allow, run"
    return words, _resuming(
        record, tolerance={name: min(tolerance, 100) if record.spec.objective.percent else tolerance}
    )


def _resuming(record: Record, **arguments: object) -> str:
    """Return the command that goes on with the sweep, or the call if only Python has its data or its function."""
    spec, given = record.spec, {"name": record.spec.name} | arguments
    if "TABLE" in spec.arguments or not spec.data["options"].get("is_importable", True):
        return f"san_search.sweep(..., {', '.join(f'{key}={it!r}' for key, it in given.items())})"
    texts = {
        key: "{}={:g}".format(*next(iter(it.items()))) if isinstance(it, dict) else it for key, it in given.items()
    }
    flags = (word for key, it in texts.items() for word in (f"--{key.replace('_', '-')}", str(it)))
    return shlex.join(["san-search", "sweep", *flags])
