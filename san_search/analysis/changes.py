"""How a sweep differs from an earlier one. docs/schedule.md says what counts as a change."""

import math

import numpy as np
from scipy import special

from san_search.analysis.blocks import ALPHA, LEAST_VARIANCE
from san_search.analysis.findings import Finding
from san_search.analysis.sweep_scores import base_scores, findings
from san_search.record.facts import Changes, Shift, VerdictChange
from san_search.record.record import Record

#: Dev rows per training row, in the splits that we make.
DEV_PER_TRAIN = 1 / 3


def compare_sweeps(earlier: Record, later: Record) -> Changes:
    old, new = findings(earlier), findings(later)
    shared = [key for key in new if key in old]
    comparable = earlier.spec.objective == later.spec.objective
    score = score_shift(base_scores(earlier), base_scores(later)) if comparable else None
    verdicts: dict[str, VerdictChange] = {
        key: {"before": old[key]["verdict"], "after": new[key]["verdict"], "beyond_noise": _apart(old[key], new[key])}
        for key in shared
        if old[key]["verdict"] != new[key]["verdict"]
    }
    ranges = {
        key: {"before": old[key]["as_good"] or [], "after": new[key]["as_good"] or []}
        for key in shared
        if old[key]["verdict"] == new[key]["verdict"] == "matters"
        and set(old[key]["as_good"] or ()).isdisjoint(new[key]["as_good"] or ())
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


def score_shift(before: list[float], after: list[float]) -> Shift | None:
    """Welch's interval, with Nadeau and Bengio's allowance for repeats that draw on the same rows."""
    if min(len(before), len(after)) < 2:
        return None
    variances = np.array([np.var(each, ddof=1) * (1 / len(each) + DEV_PER_TRAIN) for each in (before, after)])
    variances += LEAST_VARIANCE * (max(map(abs, [*before, *after])) or 1) ** 2
    freedom = variances.sum() ** 2 / (variances**2 / [len(before) - 1, len(after) - 1]).sum()
    margin = float(special.stdtrit(freedom, 1 - ALPHA / 2) * math.sqrt(variances.sum()))
    was, now = float(np.mean(before)), float(np.mean(after))
    shift = now - was
    return {"before": was, "after": now, "low": shift - margin, "high": shift + margin, "moved": abs(shift) > margin}


def _apart(old: Finding, new: Finding) -> bool:
    """Near a threshold, noise alone moves a verdict to or from `unclear`. Then a point must have moved or failed."""
    if "unclear" not in (old["verdict"], new["verdict"]):
        return True
    earlier = {point["value"]: point for point in old["points"]}
    for was, now in ((earlier[point["value"]], point) for point in new["points"] if point["value"] in earlier):
        intervals = [each for each in (was["versus_base"], now["versus_base"]) if each]
        apart = intervals and max(each["low"] for each in intervals) > min(each["high"] for each in intervals)
        if apart or bool(was["failed"]) != bool(now["failed"]):
            return True
    return False
