"""A TPE sampler that overrides private methods of Optuna's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import TPESampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

#: TPE models the bad trials by an even sample of at most about this many.
MODELLED_TRIALS = 200
#: Values by hyperparameter, in Optuna's internal form.
Points = dict[str, np.ndarray]


class BoundedTPESampler(TPESampler):
    """TPE that keeps away from values that fail, and whose draws cost no more as trials mount up.

    Stock TPE ignores failed trials, so the region in which they lie looks unexplored and attracts it. Here they count
    among the bad trials, and a candidate whose nearest trial has failed is taken only if there is no other.
    """

    #: Returns a trial's values in the place of those that Optuna has stored.
    values_of: Callable[[FrozenTrial], dict[str, Any]] | None = None

    def _get_internal_repr(
        self, trials: list[FrozenTrial], search_space: dict[str, BaseDistribution], study: Study
    ) -> Points:
        if not self.values_of:
            return super()._get_internal_repr(trials, search_space, study)
        rows = [values for values in map(self.values_of, trials) if search_space.keys() <= values.keys()]
        return {
            key: np.array(
                [
                    it.to_internal_repr(row[key]) if isinstance(it, CategoricalDistribution) else row[key]
                    for row in rows
                ],
                float,
            )
            for key, it in search_space.items()
        }

    def _build_parzen_estimator(
        self, study: Study, search_space: dict[str, BaseDistribution], trials: list[FrozenTrial], handle_below: bool
    ) -> Any:
        if not handle_below:
            failed = study.get_trials(deepcopy=False, states=[TrialState.FAIL])
            scored = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]) if failed else []
            self._space = search_space
            self._ended = [self._get_internal_repr(_thinned(it), search_space, study) for it in (failed, scored)]
            trials = sorted([*trials, *failed], key=lambda trial: trial.number)
        return super()._build_parzen_estimator(study, search_space, _thinned(trials), handle_below)

    def _compute_acquisition_func(self, samples: Points, mpe_below: Any, mpe_above: Any) -> np.ndarray:
        merits = super()._compute_acquisition_func(samples, mpe_below, mpe_above)
        to_failed, to_scored = (_distance_to_nearest(samples, points, self._space) for points in self._ended)
        risky = to_failed < to_scored
        return merits if risky.all() else np.where(risky, -np.inf, merits)


def _thinned(trials: list[FrozenTrial]) -> list[FrozenTrial]:
    """Return an even sample of the trials, and all those that are still running."""
    stride = 1 + len(trials) // MODELLED_TRIALS
    return [trial for at, trial in enumerate(trials) if at % stride == 0 or not trial.state.is_finished()]


def _distance_to_nearest(samples: Points, points: Points, space: dict[str, BaseDistribution]) -> np.ndarray:
    """Return each sample's squared distance, in a space where every range is 1 wide and two choices are 1 apart."""
    gaps = []
    for key, each in space.items():
        if isinstance(each, FloatDistribution | IntDistribution):
            scale: Any = np.log if each.log else np.asarray
            width = (scale(each.high) - scale(each.low)) or 1
            gaps.append((scale(samples[key])[:, None] - scale(points[key])) / width)
        else:
            gaps.append(samples[key][:, None] != points[key])
    return np.square(np.array(gaps, float)).sum(0).min(1, initial=np.inf)
