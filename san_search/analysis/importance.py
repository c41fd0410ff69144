"""Optuna's importances of a search's hyperparameters."""

import warnings

import optuna
from optuna.importance import FanovaImportanceEvaluator

from san_search.analysis.rows import common_space
from san_search.record.dimensions import distribution, holds
from san_search.record.record import Record

#: Under the first number of trials there is nothing to estimate. Past the second, fANOVA takes minutes.
FEWEST_TRIALS, MOST_TRIALS = 8, 150


def importances(record: Record) -> dict[str, float]:
    """Shares that sum to 1, largest first, or none. Pruned trials count, or the harmful values would go unseen."""
    runs = [run for run in record.runs["trial"] if run.score is not None]
    space = common_space(record.spec.space, runs)
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    runs = [run for run in runs if all(holds(space[key], run.params.get(key)) for key in space)][:MOST_TRIALS]
    varied = sum(len({run.params[key] for run in runs}) > 1 for key in space)
    if len(runs) < FEWEST_TRIALS or varied < 2 or len({run.score for run in runs}) < 2:
        return {}
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.create_trial(
            params={key: run.params[key] for key in space}, distributions=distributions, value=run.score
        )
        for run in runs
    )
    with warnings.catch_warnings(action="ignore"):
        return optuna.importance.get_param_importances(study, evaluator=FanovaImportanceEvaluator(n_trees=32, seed=0))
