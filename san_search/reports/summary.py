"""A record as the result that its command returns. What only one kind of record has comes from its view."""

import json
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict

from san_search.record.record import Record
from san_search.reports.results import Overview, Summary
from san_search.reports.views import view_class

#: In a record's folder.
REPORT, PLOTS, TRIALS, LINKS = "report.html", "plots", "trials.parquet", "mlflow.json"
#: The report as MLflow gets it.
REPORT_WITHOUT_TEXTS = "report-without-texts.html"


class Links(TypedDict):
    """Where a record's copy is in MLflow."""

    link: str | None
    mlflow_run: str | None


def overview(record: Record, running: bool) -> Overview:
    spec, runs = record.spec, record.runs[record.main_role]
    best = max((run for run in runs if run.state == "COMPLETE"), key=record.merit, default=None)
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
        "best_score": best.score if best else None,
    }


def summarize(record: Record, running: bool = False) -> Any:
    """Return the `Summary` of the record's kind."""
    spec, report = record.spec, record.folder / REPORT
    summary: Summary = {
        **overview(record, running),
        "preset": spec.preset,
        "settings": spec.settings,
        "space": spec.space,
        "notes": spec.notes,
        "command": command(record),
        "report": str(report) if report.exists() else None,
        **links(record.folder),
    }
    return view_class(spec.kind, spec.task).complete(summary, record)


def links(folder: Path) -> Links:
    path = folder / LINKS
    return json.loads(path.read_bytes()) if path.exists() else {"link": None, "mlflow_run": None}


def command(record: Record) -> str:
    facts = record.facts
    budget: dict[str, object] = {key: facts.get(key) for key in ("trials", "repeats", "seeds") if key in facts}
    if looks := facts.get("looks"):
        budget |= {"seeds": "auto", "max-seeds": looks[-1]}
    if tolerance := facts.get("tolerance"):
        budget["tolerance"] = f"{record.spec.objective.scale * tolerance:g}"
    if timeout := facts.get("trial_timeout"):
        budget["trial-timeout"] = f"{timeout:g}s"
    flags = [word for key, value in budget.items() for word in (f"--{key}", str(value))]
    return shlex.join(
        ["san-search", *record.spec.arguments, *flags, *([] if facts.get("prune", True) else ["--no-prune"])]
    )
