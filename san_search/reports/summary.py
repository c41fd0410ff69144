"""A record as the result that its command returns. What only one kind of record has comes from its view."""

import shlex
from datetime import UTC, datetime
from typing import Any

from san_search.record.files import REPORT
from san_search.record.record import Record
from san_search.record.winner import winner_of
from san_search.reports.results import Overview, Summary
from san_search.reports.views import view_class


def overview(record: Record, running: bool) -> Overview:
    spec, runs = record.spec, record.runs[record.main_role]
    score = best.score if (best := record.leader()) else None
    if record.facts.get("state") == "finished" and not running and (winner := winner_of(record)):
        score = winner.outcome(record)[spec.objective.metric]
    return {
        "name": spec.name,
        "kind": spec.kind,
        "task": spec.task,
        "state": "running" if running else record.facts.get("state", "stopped"),
        "data": spec.data["name"],
        "created": datetime.fromtimestamp(spec.created, UTC).isoformat(timespec="seconds"),
        "objective": spec.objective.metric,
        "mode": spec.objective.mode,
        "score_label": spec.objective.label,
        "score_is_percent": spec.objective.percent,
        "trainings": sum(run.state != "RUNNING" for run in runs),
        "best_score": score,
    }


def summarize(record: Record, running: bool = False) -> Any:
    """Return the `Summary` of the record's kind."""
    spec = record.spec
    summary: Summary = {
        **overview(record, running),
        "preset": spec.preset,
        "settings": spec.settings,
        "space": spec.space,
        "notes": spec.notes,
        "provenance": spec.provenance,
        "command": command(record),
        "report": str(record.outputs.path(REPORT)) if REPORT in record.outputs else None,
        **record.links,
    }
    return view_class(spec.kind, spec.task).complete(summary, record)


def command(record: Record) -> str:
    facts = record.facts
    budget: dict[str, object] = {key: facts.get(key) for key in ("trials", "repeats", "seeds") if key in facts}
    if facts.get("racing"):
        del budget["repeats"]
    if cost := facts.get("budget"):
        budget = {key: it for key, it in budget.items() if key != "trials"} | {"budget": f"{cost:g}"}
    if looks := facts.get("looks"):
        budget |= {"seeds": "auto", "max-seeds": looks[-1]}
    if tolerance := facts.get("tolerance"):
        budget["tolerance"] = f"{record.spec.objective.scale * tolerance:g}"
    if timeout := facts.get("trial_timeout"):
        budget["trial-timeout"] = f"{timeout:g}s"
    flags = [word for key, value in budget.items() for word in (f"--{key}", str(value))]
    for name, own in facts.get("own_tolerances", {}).items():
        flags += ["--tolerance", f"{name}={record.spec.objective.scale * own:g}"]
    flags += [word for pair in facts.get("pairs", ()) for word in ("--pair", ",".join(pair))]
    flags += [word for key, text in record.spec.ranges.items() for word in ("--range", f"{key}={text}")]
    return shlex.join(
        ["san-search", *record.spec.arguments, *flags, *([] if facts.get("prune", True) else ["--no-prune"])]
    )
