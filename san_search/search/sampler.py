"""Optuna's TPE, set up for a search that runs in parallel and may be resumed."""

from collections.abc import Callable, Collection

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial

from san_search.record.dimensions import rounded
from san_search.support.internals.of_optuna import BoundedTPESampler
from san_search.support.settings import Settings


class Sampler:
    """Draws values with three significant digits. Running trials count as bad ones, so that workers spread out.

    The seed includes the number of trials so far, or a resumed search would draw its first values again.
    """

    def __init__(
        self,
        space: dict[str, BaseDistribution],
        seed: int,
        trials_so_far: int,
        values_of: Callable[[FrozenTrial], Settings] | None = None,
    ) -> None:
        """`values_of` places a trial in the present space, which may have changed since Optuna stored its values."""
        stream = int(np.random.default_rng([seed, trials_so_far]).integers(2**32))
        self._tpe = BoundedTPESampler(seed=stream, multivariate=True, constant_liar=True)
        self._tpe.values_of = values_of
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
            values[key] = rounded(value, each)
        return values
