"""Our own Optuna sampler, and Optuna's as a space names them."""

import numpy as np
import optuna
import pytest

import san_search
from san_search.search.sampling.curve_sampler import CurveSampler
from tests.playing import execute, planned
from tests.search.replayed import X, bowl

SPACE = {"x": X, "y": X}
GRID = {"x": {"choices": [0.2, 0.5, 0.8]}, "y": {"choices": [0.3, 0.9]}}


def mixed(trial):
    rate, layers = trial.suggest_float("rate", 1e-5, 1, log=True), trial.suggest_int("layers", 1, 9)
    penalty = {"a": 1, "b": 0, "c": 2}[trial.suggest_categorical("kind", ["a", "b", "c"])]
    return (np.log10(rate) + 3.5) ** 2 + (layers - 7) ** 2 / 8 + penalty


def test_it_serves_a_plain_study_better_than_chance():
    def best(sampler):
        study = optuna.create_study(sampler=sampler)
        study.optimize(mixed, n_trials=35)
        return study.best_value

    ours, random = ([best(kind(seed)) for seed in range(3)] for kind in (CurveSampler, optuna.samplers.RandomSampler))
    assert np.median(ours) < min(0.05, np.median(random) / 3)


def test_it_learns_from_pruned_trials_alone_and_spreads_out_those_that_run():
    space = {key: optuna.distributions.FloatDistribution(0, 1) for key in SPACE}
    study = optuna.create_study(direction="maximize", sampler=CurveSampler(0, space))
    for _ in range(30):
        trial = study.ask(space)
        trial.report(bowl(trial.params), 1)
        study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    running = [study.ask(space).params for _ in range(16)]
    assert np.median(list(map(bowl, running))) > 0.93 and len({str(it) for it in running}) > 12


@pytest.mark.parametrize(
    "sampler", ["TPESampler", "random", "qmc", "NSGA-II", "grid", "brute_force", {"name": "tpe", "n_startup_trials": 2}]
)
def test_optunas_samplers_draw_each_point_once_and_go_on_after_a_stop(store, sampler):
    content = {"trainable": bowl, "mode": "max", "space": GRID, "sampler": sampler}
    for trials in (3, 10):
        with planned(store, content, data=False, trials=trials, repeats=0) as plan:
            scores = [run.score for run in execute(plan)]
    assert len(scores) == len({str(run.params) for run in plan.record}) == 6 and max(scores) == 1
    assert not isinstance(plan.sampler._study._study.sampler, CurveSampler)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"sampler": "tep"}, "unknown sampler 'tep'; did you mean 'tpe'"),
        ({"sampler": {"name": "tpe", "multivariat": True}}, "did you mean 'multivariate'"),
        ({"sampler": "grid"}, "sampler grid: it needs choices, and x is a range"),
        ({"sampler": optuna.samplers.TPESampler()}, "give it by name"),
        ({"grace_period": "warm_up"}, "grace_period is a number of epochs or a setting's name"),
        ({"budget": 0.5}, "budget must be at least 1"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_stored(store, asked, message):
    with pytest.raises(san_search.InputError, match=message):
        san_search.run(SPACE, trainable=bowl, mode="max", **asked)
    assert not list(store.glob("searches/*"))
