"""A sweep's grid and its verdicts, from arrays of scores or from its record. docs/sweeps.md says what they mean."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from san_search.analysis.blocks import ALPHA
from san_search.analysis.evidence import OneHyperparameter
from san_search.analysis.findings import Finding, PairFinding
from san_search.analysis.interaction import TwoHyperparameters, corners
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.verdicts import Panel, judged
from san_search.record.dimensions import Dimension
from san_search.record.record import Record, Run
from san_search.support.objective import Objective, Outcome
from san_search.support.settings import Settings

GRID_POINTS = 5
#: For a score that is read as a percentage, this is half a point. For any other, it is a share of the base's mean.
DEFAULT_TOLERANCE = 0.005
PERCENTAGE = Objective("score", percent=True)


def grid(dimension: Dimension, base: Any) -> list[Any]:
    """Return the choices, or evenly spaced values of a range, together with the base value. Numbers ascend."""
    if "choices" in dimension:
        values = dimension["choices"]
    else:
        low, high = dimension["low"], dimension["high"]
        spaced = (np.geomspace if dimension["log"] else np.linspace)(low, high, GRID_POINTS).tolist()
        if step := dimension.get("step") or isinstance(low, int):
            values = [round(low + round((value - low) / step) * step, 12) for value in spaced]
        else:
            digits = 3 + int(math.log10(max(abs(high) / (high - low), 1))) if high > low else 12
            values = [low, *(min(max(float(f"{value:.{digits}g}"), low), high) for value in spaced[1:-1]), high]
    values = list(dict.fromkeys([*values, base]))
    return sorted(values) if all(isinstance(value, int | float) for value in values) else values


def judge(
    scores: np.ndarray,
    values: list[Any],
    base: Any,
    tolerance: float,
    questions: int,
    failed: np.ndarray | None = None,
    objective: Objective = PERCENTAGE,
    looks: Sequence[int] | None = None,
    rows: RowNoise | None = None,
) -> Finding:
    """Judge one hyperparameter by its scores alone, which are as for `Panel.of`."""
    panel = Panel.of(scores, values.index(base), tolerance, objective, failed, rows)
    return judge_values(panel, values, base, tolerance, questions, objective, looks)


def judge_values(
    panel: Panel,
    values: list[Any],
    base: Any,
    tolerance: float,
    questions: int,
    objective: Objective,
    looks: Sequence[int] | None,
) -> Finding:
    """Judge one hyperparameter. The panel has a line for each of its values.

    `tolerance` is in the scores' unit. The error rate is divided among the sweep's `questions`: its hyperparameters and
    its pairs.
    """
    up_to = partial(OneHyperparameter, panel, values=values, base=base, tolerance=tolerance, objective=objective)
    return judged(up_to, panel.ended, np.arange(len(values)) != values.index(base), ALPHA / questions, looks)


def judge_pair(
    panel: Panel,
    grids: dict[str, list[Any]],
    base: list[Any],
    tolerance: float,
    questions: int,
    objective: Objective = PERCENTAGE,
    looks: Sequence[int] | None = None,
) -> PairFinding:
    """Judge the interaction of two hyperparameters. The panel has their grid row by row."""
    up_to = partial(TwoHyperparameters, panel, grids=grids, base=base, tolerance=tolerance, objective=objective)
    return judged(up_to, panel.ended, np.array([*corners(list(grids.values()), base)]), ALPHA / questions, looks)


def base_runs(record: Record) -> list[Run]:
    return [run for run in record if run.place["varied"] is None and run.score is not None]


def base_scores(record: Record) -> list[float]:
    return [run.score or 0 for run in base_runs(record)]


def repeats_begun(record: Record) -> int:
    return max((run.place["repeat"] for run in record), default=0)


def tolerance_of(record: Record) -> float:
    """Return the effect under which a hyperparameter is flat, in the scores' unit."""
    if given := record.facts.get("tolerance"):
        return given
    size = 1 if record.spec.objective.percent else abs(float(np.mean(base_scores(record) or [0])))
    return float(f"{DEFAULT_TOLERANCE * (size or 1):.2g}")


def pair_name(keys: Sequence[str]) -> str:
    return ",".join(keys)


class Design:
    """A sweep's points: the base, each other value of each hyperparameter, and the rest of each pair's grid."""

    def __init__(self, record: Record) -> None:
        spec = record.spec
        self.grids = {key: grid(dimension, spec.settings[key]) for key, dimension in spec.space.items()}
        self.base = {key: spec.settings[key] for key in spec.space}
        self.pairs = {pair_name(keys): keys for keys in record.facts.get("pairs", ())}
        #: The values in which each point differs from the base.
        self.points: list[Settings] = [{}]
        self._places = {self._key(self.base): 0}
        #: By the name of each hyperparameter and pair, the places of the points on its grid.
        self.places = {key: self._add([key]) for key in self.grids}
        self.places |= {name: self._add(keys) for name, keys in self.pairs.items()}

    def place_of(self, run: Run) -> int:
        return self._places[self._key(run.params)]

    def _add(self, keys: Sequence[str]) -> list[int]:
        places = []
        for values in product(*(self.grids[key] for key in keys)):
            changed = {key: value for key, value in zip(keys, values, strict=True) if value != self.base[key]}
            places.append(self._places.setdefault(self._key(self.base | changed), len(self.points)))
            if places[-1] == len(self.points):
                self.points.append(changed)
        return places

    def _key(self, params: Settings) -> tuple[Any, ...]:
        return tuple(params[key] for key in self.base)


class Findings:
    """The verdicts on a sweep's scores so far. Collapses are judged once, among all of its trainings."""

    def __init__(self, record: Record) -> None:
        self.design = design = Design(record)
        looks, tolerance, objective = record.facts.get("looks"), tolerance_of(record), record.spec.objective
        shape = len(design.points), record.facts["seeds"] if looks else max(repeats_begun(record), 1)
        scores, failed = np.full(shape, np.nan), np.zeros(shape, bool)
        outcomes: list[list[Outcome]] = [[{}] * shape[1] for _ in scores]
        #: The trainings of each point that have a score.
        self.runs: list[list[Run]] = [[] for _ in scores]
        for run in record.runs["point"]:
            line, repeat = design.place_of(run), run.place["repeat"] - 1
            failed[line, repeat], outcomes[line][repeat] = run.state == "FAIL", run.outcome
            if run.score is not None:
                scores[line, repeat] = run.score
                self.runs[line].append(run)
        panel, questions = Panel.of(scores, 0, tolerance, objective, failed, RowNoise.of(outcomes)), len(design.places)
        tolerances = dict.fromkeys(design.places, tolerance) | record.facts.get("own_tolerances", {})
        self.parameters: dict[str, Finding] = {}
        self.pairs: dict[str, PairFinding] = {}
        for key, values in design.grids.items():
            self.parameters[key] = judge_values(
                panel[design.places[key]], values, design.base[key], tolerances[key], questions, objective, looks
            )
        for name, keys in design.pairs.items():
            grids, base = {key: design.grids[key] for key in keys}, [design.base[key] for key in keys]
            self.pairs[name] = judge_pair(
                panel[design.places[name]], grids, base, tolerances[name], questions, objective, looks
            )
        self.score = panel.point(0, None, None, objective.percent)

    @property
    def all(self) -> dict[str, Finding | PairFinding]:
        return {**self.parameters, **self.pairs}

    def runs_along(self, key: str) -> list[list[Run]]:
        """Return the scored trainings of each of a hyperparameter's values, in the repeats on which it was judged.

        The base, or a point of a pair, may have had more. Their luck would pass for a difference between the values.
        """
        seeds = self.parameters[key]["seeds"]
        return [[run for run in self.runs[at] if run.place["repeat"] <= seeds] for at in self.design.places[key]]
