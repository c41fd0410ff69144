"""Optuna's TPE, set up for a search that runs in parallel and may be resumed."""

from collections.abc import Collection
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial

from san_search.record.dimensions import Dimension, distribution, nearest
from san_search.support.internals.of_optuna import BoundedTPESampler
from san_search.support.settings import Settings


class Sampler:
    """Draws values with three significant digits. Running trials count as bad ones, so that workers spread out.

    The seed includes the number of trials so far, or a resumed search would draw its first values again.
    """

    def __init__(self, space: dict[str, BaseDistribution], seed: int, trials_so_far: int) -> None:
        stream = int(np.random.default_rng([seed, trials_so_far]).integers(2**32))
        self._tpe = BoundedTPESampler(seed=stream, multivariate=True, constant_liar=True)
        self._space = space

    def draw(self, study: Study, trial: FrozenTrial, common: Collection[str]) -> Settings:
        """Return a value for every hyperparameter, whether or not it will take effect.

        TPE models together the `common` ones, which every trial has. Optuna's own choice would leave out what trial 0
        lacks, where a default is out of range. Each of the others is modelled alone, from the trials that have it.
        """
        varied = {key: it for key, it in self._space.items() if key in common and not it.single()}
        together, values = self._tpe.sample_relative(study, trial, varied), {}
        for key, each in self._space.items():
            value = together[key] if key in together else self._tpe.sample_independent(study, trial, key, each)
            values[key] = _rounded(value, each)
        return values


def at_random(dimension: Dimension, random: np.random.Generator) -> Any:
    if "choices" in dimension:
        return dimension["choices"][random.integers(len(dimension["choices"]))]
    low, high = dimension["low"], dimension["high"]
    value = np.exp(random.uniform(np.log(low), np.log(high))) if dimension["log"] else random.uniform(low, high)
    return _rounded(nearest(dimension, float(value)), distribution(dimension))


def _rounded(value: Any, distribution: BaseDistribution) -> Any:
    if not isinstance(distribution, FloatDistribution) or distribution.single():
        return value
    # A narrow range, such as 0.99 to 0.999, needs more digits to keep a hundred values.
    extra = max(0, int(np.log10(max(abs(value), 1e-300) / (distribution.high - distribution.low)) + 0.5))
    digits = 12 if distribution.step else 3 + extra
    return min(max(float(f"{value:.{digits}g}"), distribution.low), distribution.high)
