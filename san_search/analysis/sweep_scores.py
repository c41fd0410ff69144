"""A sweep's record as arrays of scores, and what is found in them."""

import numpy as np

from san_search.analysis.collapses import find_collapses
from san_search.analysis.findings import Finding
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.sensitivity import grid, judge
from san_search.record.record import Record, Run
from san_search.support.objective import Outcome

#: Of a score that is read as a percentage, this is half a point. Of any other, it is a share of the base's mean.
DEFAULT_TOLERANCE = 0.005


def base_runs(record: Record) -> list[Run]:
    return [run for run in record if run.place["varied"] is None and run.score is not None]


def base_scores(record: Record) -> list[float]:
    return [run.score or 0 for run in base_runs(record)]


def repeats_begun(record: Record) -> int:
    return max((run.place["repeat"] for run in record), default=0)


def tolerance_of(record: Record) -> float:
    """The effect under which a hyperparameter is flat, in the scores' unit."""
    if given := record.facts.get("tolerance"):
        return given
    size = 1 if record.spec.objective.percent else abs(float(np.mean(base_scores(record) or [0])))
    return float(f"{DEFAULT_TOLERANCE * (size or 1):.2g}")


def findings(record: Record) -> dict[str, Finding]:
    """By hyperparameter, what the sweep's scores so far show. Collapses are judged once, among all its trainings."""
    spec, looks, tolerance, found = record.spec, record.facts.get("looks"), tolerance_of(record), {}
    seeds, objective = record.facts["seeds"] if looks else max(repeats_begun(record), 1), spec.objective
    grids = {key: grid(dimension, spec.settings[key]) for key, dimension in spec.space.items()}
    # The base is line 0 of the arrays, and each other value has a line of its own.
    varied = [(key, value) for key, values in grids.items() for value in values if value != spec.settings[key]]
    lines = {point: line for line, point in enumerate(varied, 1)}
    scores, failed = np.full((len(lines) + 1, seeds), np.nan), np.zeros((len(lines) + 1, seeds), bool)
    outcomes: list[list[Outcome]] = [[{}] * seeds for _ in scores]
    for run in record.runs["point"]:
        key = run.place["varied"]
        line, repeat = lines[key, run.params[key]] if key else 0, run.place["repeat"] - 1
        scores[line, repeat], failed[line, repeat] = np.nan if run.score is None else run.score, run.state == "FAIL"
        outcomes[line][repeat] = run.outcome
    merits = np.where(np.isfinite(scores), objective.sign * scores, np.nan)
    rows, collapsed = RowNoise.of(outcomes), find_collapses(merits, 0, tolerance, objective.percent)
    for key, values in grids.items():
        own = [lines.get((key, value), 0) for value in values]
        found[key] = judge(
            scores[own], values, spec.settings[key], tolerance, len(grids), failed[own], objective, looks, rows[own],
            collapsed[own],
        )  # fmt: skip
    return found
