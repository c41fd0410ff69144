"""What we need of Optuna that it has no public way to do."""

from typing import Any

from optuna.distributions import BaseDistribution
from optuna.samplers import TPESampler
from optuna.study import Study
from optuna.trial import FrozenTrial

#: TPE models the bad trials by an even sample of at most about this many.
MODELLED_TRIALS = 200


class BoundedTPESampler(TPESampler):
    """TPE whose draws cost no more as trials mount up."""

    def _build_parzen_estimator(
        self, study: Study, search_space: dict[str, BaseDistribution], trials: list[FrozenTrial], handle_below: bool
    ) -> Any:
        stride = 1 + len(trials) // MODELLED_TRIALS
        kept = [trial for at, trial in enumerate(trials) if at % stride == 0 or not trial.state.is_finished()]
        return super()._build_parzen_estimator(study, search_space, kept, handle_below)
