"""A sweep's record as arrays of scores, and what is found in them."""

import numpy as np

from san_search.analysis.findings import Finding
from san_search.analysis.sensitivity import grid, judge
from san_search.record.record import Record

#: Of a score that is read as a percentage, this is half a point. Of any other, it is a share of the base's mean.
DEFAULT_TOLERANCE = 0.005


def base_scores(record: Record) -> list[float]:
    return [run.score for run in record if run.place["varied"] is None and run.score is not None]


def repeats_begun(record: Record) -> int:
    return max((run.place["repeat"] for run in record), default=0)


def tolerance_of(record: Record) -> float:
    """The effect under which a hyperparameter is flat, in the scores' unit."""
    if given := record.facts.get("tolerance"):
        return given
    size = 1 if record.spec.objective.percent else abs(float(np.mean(base_scores(record) or [0])))
    return float(f"{DEFAULT_TOLERANCE * (size or 1):.2g}")


def findings(record: Record) -> dict[str, Finding]:
    """By hyperparameter, what the sweep's scores so far show."""
    spec, looks, tolerance, found = record.spec, record.facts.get("looks"), tolerance_of(record), {}
    seeds = record.facts["seeds"] if looks else max(repeats_begun(record), 1)
    for key, dimension in spec.space.items():
        values = grid(dimension, spec.settings[key])
        scores, failed = np.full((len(values), seeds), np.nan), np.zeros((len(values), seeds), bool)
        for run in record.runs["point"]:
            if run.place["varied"] in (None, key):
                place = values.index(run.params[key]), run.place["repeat"] - 1
                scores[place], failed[place] = np.nan if run.score is None else run.score, run.state == "FAIL"
        found[key] = judge(
            scores, values, spec.settings[key], tolerance, len(spec.space), failed, spec.objective, looks
        )
    return found
