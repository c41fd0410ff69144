"""What a search's result has beyond any record's: its trials, its winner, its baseline and its blend."""

import math
from typing import cast

from san_search.analysis.winner import best_baseline
from san_search.record.dimensions import numbers_of
from san_search.record.facts import Result
from san_search.record.record import Record, Run
from san_search.reports.results import BlendSummary, Chosen, SearchSummary, Summary
from san_search.reports.rows import row


def search_summary(summary: Summary, record: Record) -> SearchSummary:
    """While a search is being extended, the result of its earlier end no longer speaks for it."""
    trials, facts = record.runs["trial"], record.facts
    result = facts.get("result") if summary["state"] == "finished" else None
    leader = max((run for run in trials if run.state == "COMPLETE"), key=record.merit, default=None)
    best = trials[result["trial"]] if result else leader
    baseline = best_baseline(record) if result and result["baseline"] else None
    blend = _blend(record) if result and "blend" in facts else None
    return {
        **summary,
        "trials": [row(record, run) for run in trials],
        "confirmations": [row(record, run) for run in record.runs["confirmation"]],
        "best": _best(record, best, baseline, result) if best else None,
        "gain": result["gain"] if result else None,
        "candidates": result["candidates"] if result else [],
        "baseline": _chosen(record, baseline, baseline.key) if baseline else None,
        "versus_baseline": result.get("versus_baseline") if result else None,
        "blend": blend,
        "leaderboard": facts.get("leaderboard", []) if result else [],
        "models_scored_on_test": sum(not key.startswith("baseline") for key in facts.get("test", {})),
        "at_edge": _edges(record, best) if result and best and not blend else [],
    }


def _best(record: Record, trial: Run, baseline: Run | None, result: Result | None) -> Chosen:
    """The number and the values are the best trial's. The scores and the model are the winner's."""
    key = result and result.get("winner", trial.key)
    if baseline and key == baseline.key:
        return _chosen(record, baseline, key) | {"number": trial.number, "params": trial.params}
    if key and "blend" in record.facts:
        return _chosen(record, trial, key) | {"learnt": record.facts["blend"]["learnt"]}
    return _chosen(record, trial, key)


def _chosen(record: Record, run: Run, key: str | None) -> Chosen:
    """`key` is that of its published model."""
    found = {**row(record, run), "model": None, "kind": (key or run.key).partition("-")[0]}
    if key and (scores := record.facts.get("test", {}).get(key)):
        found |= {"dev_per_domain": run.outcome["dev_per_domain"], **scores, "model": str(record.model(key))}
    elif "dev_accuracy" in found:
        found["test_accuracy"] = None
    return cast(Chosen, found)


def _blend(record: Record) -> BlendSummary:
    trials, blend = record.facts["blend"]["trials"], record.facts["blend"]["blend"]
    whole = sum(member["weight"] for member in blend["members"])
    return {
        "members": [
            {"trial": trial, "share": member["weight"] / whole, "added": member["added"]}
            for trial, member in zip(trials, blend["members"], strict=True)
        ],
        "validation": record.spec.settings["validation"],
        "score": blend["score"],
        "rows": blend["rows"],
    }


def _edges(record: Record, run: Run) -> list[str]:
    """The hyperparameters whose value lies in the outer twentieth of its range. The defaults were not searched for."""
    found = []
    for key, value in run.params.items() if run.number else ():
        dimension = record.spec.space[key]
        if len(values := set(numbers_of(dimension))) >= (3 if "choices" in dimension else 2):
            low, high, value = map(math.log if dimension.get("log") else float, (min(values), max(values), value))
            if not 0.05 < (value - low) / (high - low) < 0.95:
                found.append(key)
    return found
