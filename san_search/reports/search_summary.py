"""What a search's result has beyond any record's: its trials, its winner and its baseline."""

from typing import Any, cast

from san_search.analysis.cost import total_cost
from san_search.analysis.front import front_of
from san_search.analysis.returns import has_levelled_off
from san_search.analysis.winner import best_baseline
from san_search.record.record import Record, Run
from san_search.record.winner import Winner, best_trial_of, confirmed_of, holder_of_files, winner_of
from san_search.reports.edges import Rules, edges, widening
from san_search.reports.results import BlendSummary, Chosen, SearchSummary, Summary
from san_search.reports.rows import row
from san_search.support.objective import metric_of


def search_summary(summary: Summary, record: Record, rules: Rules | None = None) -> SearchSummary:
    """Return a search's result. While the search is being extended, its earlier winner is left out."""
    trials = record.runs["trial"]
    leader, objective, cost = record.leader(), record.spec.objective, total_cost(record)
    keys = [each.metric for each in (objective, *objective.others)]
    found: SearchSummary = {
        **summary,
        "trials": [row(record, run) for run in trials],
        "confirmations": [row(record, run) for run in record.runs["confirmation"]],
        "best": cast(Chosen, {**row(record, leader), "kind": "trial", "model": None}) if leader else None,
        "best_trial": leader.number if leader else None,
        "gain": None,
        "candidates": [],
        "baseline": None,
        "versus_baseline": None,
        "blend": None,
        "leaderboard": [],
        "models_scored_on_test": sum(not key.startswith("baseline") for key in record.facts.get("test", {})),
        "at_edge": [],
        "widening": {},
        "queued": [request.content for request in record.requests.waiting("add")],
        "cost": cost,
        "budget": record.facts.get("budget"),
        "cost_in": "time" if record.facts.get("costs_time") else "epochs",
        "levelled_off": has_levelled_off(record, cost),
        "front": [
            {"number": run.number, "params": run.params, "scores": {key: metric_of(run.outcome, key) for key in keys}}
            for run in (front_of(record) if objective.others else ())
        ],
        "constraints": {key: dict(limits) for key, limits in objective.constraints.items()},
        "earlier": record.spec.earlier,
    }
    if leader and found["best"]:
        found["best"]["folder"] = _folder(record, leader)
    if summary["state"] != "finished" or not (winner := winner_of(record)) or not (trial := best_trial_of(record)):
        return found
    found["best"] = best = _published(record, _winner_row(record, winner), winner.kind, winner.key)
    best["folder"] = _folder(record, holder_of_files(record, trial)) if winner.kind == "trial" else None
    found["best_trial"], found["gain"] = trial.number, winner.gain
    if winner.members:
        found["blend"] = _blend(record, winner)
    if confirmed := confirmed_of(record):
        found["candidates"], found["versus_baseline"] = confirmed["candidates"], confirmed["versus_baseline"]
        found["at_edge"] = list(sides := edges(record, trial))
        found["widening"] = widening(record, trial, sides, rules)
        if baseline := best_baseline(record):
            found["baseline"] = _published(record, dict(row(record, baseline)), "baseline", baseline.key)
    return found


def _folder(record: Record, run: Run) -> str | None:
    return str(folder) if (folder := record.files(run).own_files) else None


def _winner_row(record: Record, winner: Winner) -> dict[str, Any]:
    """Return the winner under the keys of a training's row. A key that does not apply to it holds None."""
    runs, outcome = winner.runs(record), winner.outcome(record)
    found: dict[str, Any] = dict(row(record, runs[0]))
    if len(runs) > 1:
        spent = {"epochs": sum(len(run.history) for run in runs), "seconds": sum(run.seconds for run in runs)}
        found = dict.fromkeys(found) | {"state": "COMPLETE", "params": {}, **spent}
    trial, scores = winner.trial(record), {key: outcome[key] for key in record.spec.reported if key in outcome}
    return found | scores | {"number": trial.number if trial else None, "score": outcome[record.spec.objective.metric]}


def _published(record: Record, found: dict[str, Any], kind: str, key: str) -> Chosen:
    """Add the folder and the test scores of the model that was published under this key, if there is one."""
    scores = record.facts.get("test", {}).get(key, {})
    return cast(Chosen, found | scores | {"kind": kind, "model": str(record.model(key)) if scores else None})


def _blend(record: Record, winner: Winner) -> BlendSummary:
    return {
        "members": [
            {"trial": member.trial, "share": member.share, "added": member.added, "params": run.params}
            for member, run in zip(winner.members, winner.runs(record), strict=True)
        ],
        "score": winner.blend_outcome[record.spec.objective.metric],
    }
