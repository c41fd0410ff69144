"""What an Optuna study has shown so far, as arrays for a model."""

import math
from collections.abc import Sequence

import numpy as np
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtri

from san_search.search.sampling.cube import Cube

#: User attributes of a trial: its values, where they differ from those that were drawn for it, and the values of its
#: constraints while it has not ended.
VALUES, EXCESSES = "values", "excesses"


class Observations:
    """Has a row for each trial. Only the rows of unfinished trials are read again."""

    def __init__(self, cube: Cube, objectives: int, otherwise: np.ndarray) -> None:
        """A hyperparameter that a trial lacks counts with its coordinate in `otherwise`."""
        self._cube, self._otherwise = cube, otherwise
        self.points = np.empty((0, len(otherwise)))
        #: The best merit so far for each objective, or NaN, and the step at which that was read. The end is infinite.
        self.merits, self.steps = np.empty((0, objectives)), np.empty(0)
        #: By how much the worst constraint is broken, or NaN.
        self.excesses = np.empty(0)
        self.has_failed, self.is_pending = np.empty(0, bool), np.empty(0, bool)
        #: The last step that any trial has reported.
        self.last_step = 1
        self._unfinished: dict[int, FrozenTrial | None] = {}

    def update(self, study: Study, drawn_now: int) -> None:
        trials = study.get_trials(deepcopy=False)
        self._unfinished |= dict.fromkeys(range(len(self.steps), len(trials)))
        for name in ("points", "merits", "steps", "excesses", "has_failed", "is_pending"):
            rows = getattr(self, name)
            setattr(
                self, name, np.concatenate([rows, np.zeros((len(trials) - len(rows), *rows.shape[1:]), rows.dtype)])
            )
        signs = [1 if it == StudyDirection.MAXIMIZE else -1 for it in study.directions]
        for number, before in list(self._unfinished.items()):
            # Optuna's storages make a new object for each change.
            if (trial := trials[number]) is not before:
                self._read(trial, signs)
                self._unfinished[number] = trial
            if trial.state.is_finished():
                del self._unfinished[number]
        self.is_pending[drawn_now] = False

    def _read(self, trial: FrozenTrial, signs: Sequence[int]) -> None:
        at, point = trial.number, self._cube.point(trial.user_attrs.get(VALUES, trial.params))
        has_values = not np.isnan(point).all()
        self.points[at] = np.where(np.isnan(point), self._otherwise, point)
        curve = {step: signs[0] * it for step, it in trial.intermediate_values.items() if math.isfinite(it)}
        self.merits[at], self.steps[at] = math.nan, max(curve, default=1)
        self.last_step = max(self.last_step, int(self.steps[at]))
        if trial.state == TrialState.COMPLETE and (has_values or at == 0):
            self.merits[at], self.steps[at] = np.multiply(signs, trial.values), math.inf
        elif curve and trial.state != TrialState.FAIL and len(signs) == 1:
            self.merits[at] = max(curve.values())
        self.excesses[at] = max((trial.constraints or trial.user_attrs.get(EXCESSES, {})).values(), default=math.nan)
        is_unscored = not np.isfinite(self.merits[at]).all()
        self.has_failed[at] = has_values and is_unscored and trial.state.is_finished()
        self.is_pending[at] = has_values and is_unscored and not trial.state.is_finished()


def warped(merits: np.ndarray) -> np.ndarray:
    """Scale the better half to a spread of 1, and replace the worse by normal scores, since how bad says little."""
    ordered, middle = np.sort(merits), np.median(merits)
    ranks = (ordered.searchsorted(merits) + ordered.searchsorted(merits, "right")) / 2
    is_good, scores = merits > middle, ndtri(ranks / len(merits))
    if not is_good.any():
        return np.minimum(scores, 0) * (merits < middle)
    above = (merits - middle) / (ordered[-1] - middle)
    return np.where(is_good, above / np.sqrt(np.mean(np.square(above[is_good]))), np.minimum(scores, 0))


def scalarised(merits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Join several objectives by random weights, as ParEGO does, so that each draw aims at one part of the front."""
    if merits.shape[1] == 1:
        return merits[:, 0]
    each = np.column_stack([warped(column) for column in merits.T])
    gaps = (each.max(0) - each) / np.maximum(np.ptp(each, axis=0), 1e-12) * random.dirichlet([0.5] * each.shape[1])
    return -gaps.max(1) - 0.05 * gaps.sum(1)
