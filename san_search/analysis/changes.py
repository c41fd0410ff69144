"""How a sweep differs from an earlier one. docs/schedule.md says what counts as a change."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from san_search.analysis.blocks import LEAST_VARIANCE, Estimate
from san_search.analysis.findings import Finding, PairFinding
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.sensitivity import Findings, base_runs, base_scores
from san_search.record.facts import Changes, Occasion, Shift, VerdictChange
from san_search.record.record import Record
from san_search.record.store import is_record
from san_search.support.objective import Objective

#: The held-out rows for each training row that Nadeau and Bengio's correction assumes.
HELD_OUT_RATIO = 1 / 3
#: A sweep of a schedule keeps the results of so many before it.
MOST_OCCASIONS = 100


def compare_sweeps(earlier: Record, later: Record) -> Changes:
    """Return how the base's score, the verdicts and the best values have changed between two sweeps."""
    before, after = Findings(earlier), Findings(later)
    old, new = before.all, after.all
    shared = [key for key in new if key in old]
    comparable = earlier.spec.objective == later.spec.objective
    score = (
        score_shift(base_scores(earlier), base_scores(later), _noise_of_change(earlier, later)) if comparable else None
    )
    verdicts: dict[str, VerdictChange] = {
        key: {
            "before": old[key]["verdict"],
            "after": new[key]["verdict"],
            "beyond_noise": _is_beyond_noise(old[key], new[key]),
        }
        for key in shared
        if old[key]["verdict"] != new[key]["verdict"]
    }
    ranges = {
        key: {"before": was["as_good"] or [], "after": now["as_good"] or []}
        for key, now in after.parameters.items()
        if (was := before.parameters.get(key))
        and was["verdict"] == now["verdict"] == "matters"
        and set(was["as_good"] or ()).isdisjoint(now["as_good"] or ())
    }
    return {
        "previous": earlier.spec.name,
        "changed": bool(
            any(each["beyond_noise"] for each in verdicts.values()) or ranges or (score and score["moved"])
        ),
        "data_changed": earlier.spec.data["checksum"] != later.spec.data["checksum"],
        "score": score,
        "best_ranges": ranges,
        "verdicts": verdicts,
        "percent": later.spec.objective.percent,
    }


def occasion(record: Record) -> Occasion:
    found = Findings(record)
    return {
        "sweep": record.spec.name,
        "created": record.spec.created,
        "score": [found.score["mean"], found.score["low"], found.score["high"]],
        "effects": {name: (it["effect"], it["effect_at_most"], it["verdict"]) for name, it in found.all.items()},
    }


def history_up_to(record: Record, objective: Objective, most: int = MOST_OCCASIONS) -> list[Occasion]:
    """Return what a schedule's sweeps have found up to this one, back to a change of the objective.

    A sweep from before format 8 has kept no history, and only names the one before it.
    """
    if not most or record.spec.objective != objective:
        return []
    earlier, changes = record.facts.get("history", []), record.facts.get("changes")
    if not earlier and changes and is_record(folder := record.folder.with_name(changes["previous"])):
        earlier = history_up_to(Record(folder), objective, most - 1)
    return [*earlier, occasion(record)][-most:]


def _noise_of_change(earlier: Record, later: Record) -> RowNoise:
    """Return the rows' noise in the change of the base's score. The rows that both sweeps score cancel out.

    If only one sweep has jackknives, the other is taken to be as noisy.
    """
    old, new = (RowNoise.of([[run.outcome for run in base_runs(record)]])[0] for record in (earlier, later))
    if old and new:
        repeats = min(len(old.shifts), len(new.shifts))
        return new[:repeats] - old[:repeats]
    known = old or new
    return replace(known, shifts=math.sqrt(2) * known.shifts)


def score_shift(before: list[float], after: list[float], rows: RowNoise | None = None) -> Shift | None:
    """Return Welch's interval, widened by the noise of the rows that the repeats share.

    That noise is the measured one of the held-out `rows`, or Nadeau and Bengio's allowance if that is larger, since the
    training rows are a sample too.
    """
    if min(len(before), len(after)) < 2:
        return None
    spreads, counts = np.array([np.var(each, ddof=1) for each in (before, after)]), np.array([len(before), len(after)])
    variances = spreads * (1 / counts + HELD_OUT_RATIO) + LEAST_VARIANCE * (max(map(abs, [*before, *after])) or 1) ** 2
    dof = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    rows, was, now = rows or RowNoise.none((0,)), float(np.mean(before)), float(np.mean(after))
    further = max(float(rows.variance()) - HELD_OUT_RATIO * spreads.sum(), 0)
    found = Estimate.of(now - was, math.sqrt(variances.sum()), dof, further, rows.dof).interval()
    low, high = found["low"], found["high"]
    return {"before": was, "after": now, "low": low, "high": high, "moved": not low <= 0 <= high}


def _is_beyond_noise(old: Finding | PairFinding, new: Finding | PairFinding) -> bool:
    """Return whether a change of verdict is more than noise.

    Near a threshold, noise alone moves a verdict to or from `unclear`, so then a point must have moved or failed.
    """
    if "unclear" not in (old["verdict"], new["verdict"]):
        return True
    earlier = {repr(point["value"]): point for point in old["points"]}
    for now in new["points"]:
        if not (was := earlier.get(repr(now["value"]))):
            continue
        both = [dict[str, Any](was), dict[str, Any](now)]
        intervals = list(filter(None, (each.get("interaction", each["versus_base"]) for each in both)))
        apart = intervals and max(each["low"] for each in intervals) > min(each["high"] for each in intervals)
        if apart or bool(was["failed"]) != bool(now["failed"]):
            return True
    return False
