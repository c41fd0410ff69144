"""Spaces with conditions, several methods and settings that do nothing, played with made-up scores."""

import json

import pytest

from san_search.search.flags import Flags
from san_search.search.spaces import load_space
from san_search.support.errors import InputError
from tests.helpers import reviews
from tests.playing import planned, play

METHODS = {
    "lambda_adv": {"low": 1e-4, "high": 1, "log": True, "when": {"method": "san"}},
    "method": {"choices": ["san", "Linear", "ridge"]},
    "inverse_penalty": {"choices": [1, 10], "when": {"method": ["linear"]}},
    "penalty": {"choices": [1, 3]},
    "characters": {"choices": [0, 3]},
    "character_weight": {"choices": [0.5, 2]},
}


def trials_of(store, space, trials=30, **options):
    with planned(store, space, trials=trials, repeats=0, **options) as plan:
        play(plan, lambda run: [0.8 + 0.1 * (run.params.get("method") == "linear")])
    return plan, plan.record.runs["trial"]


def test_each_trial_has_the_values_that_its_method_uses_and_no_two_are_alike(store):
    plan, trials = trials_of(store, {"space": METHODS, "start": [{"method": "ridge"}, {"method": "linear"}]})
    own = {"san": "lambda_adv", "linear": "inverse_penalty", "ridge": "penalty"}
    assert [run.params["method"] for run in trials[:3]] == ["san", "ridge", "linear"]
    for run in trials:
        weighted = {"character_weight"} if run.params["characters"] else set()
        assert set(run.params) == {"method", "characters", own[run.params["method"]], *weighted}
    assert len({json.dumps(run.params) for run in trials}) == len(trials) == 30
    assert [plan.record.settings_of(run)["weighting"] for run in trials[1:3]] == ["cosine", "tfidf"]
    assert "only the trials of a method that has them take values for penalty" in plan.record.spec.notes


def test_a_small_space_is_used_up_across_a_resume(store):
    space = {"gamma": {"choices": [0.5, 0.9]}, "batch_size": {"low": 8, "high": 16, "step": 4}}
    trials_of(store, space, 3)
    plan, trials = trials_of(store, space, 20)
    assert sorted(tuple(run.params.values()) for run in trials) == [(g, b) for g in (0.5, 0.9) for b in (8, 12, 16)]
    assert plan.remarks() == ["the space has no other points, so the search ends after 6 trials"]


def test_what_the_data_leaves_without_effect_is_not_searched(store):
    plan, trials = trials_of(store, "default", 3, data=reviews(("alone",), unlabeled=0))
    assert {key for run in trials for key in run.params} == {"sigma_init", "learning_rate", "dropout"}
    notes = " ".join(plan.record.spec.notes)
    assert "lambda_adv, gamma, discriminator_norm are not searched, because only one domain" in notes
    assert "lambda_rplr is not searched, because there are no unlabeled rows" in notes


def test_the_method_flag_fixes_a_searched_method_and_widens_what_a_space_may_name(store):
    plan, trials = trials_of(store, METHODS, 4, method="linear")
    assert set(plan.record.spec.space) == {"inverse_penalty", "characters", "character_weight"}
    assert {plan.record.settings_of(run)["method"] for run in trials} == {"linear"}
    space = {"kernel_gamma": {"low": 0, "high": 1}}
    assert load_space(space, Flags.of(method="ridge")).dimensions["kernel_gamma"]["high"] == 1
    with pytest.raises(InputError, match="unknown setting 'kernel_gamma'"):
        load_space(space)


def test_a_function_is_given_conditions_too(store):
    space = {"kernel": {"choices": ["rbf", "poly"]}, "degree": {"low": 2, "high": 4, "when": {"kernel": "poly"}}}
    space = {"space": space, "trainable": "builtins:len", "mode": "max", "metric": "dev_accuracy"}
    with planned(store, space, data=False, trials=9, repeats=0) as plan:
        play(plan, lambda run: [0.5])
    found = sorted(tuple(run.params.values()) for run in plan.record.runs["trial"])
    assert found == [("poly", 2), ("poly", 3), ("poly", 4), ("rbf",)]


def test_a_sweep_varies_the_method_and_leaves_out_what_its_base_does_not_use(store):
    with planned(store, {"space": METHODS}, "sweep", seeds=2) as plan:
        play(plan, lambda run: [0.8])
    assert "inverse_penalty" not in plan.record.spec.space
    ridge = next(run for run in plan.record if run.params["method"] == "ridge")
    assert plan.record.settings_of(ridge)["weighting"] == "cosine"


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"gamma": {"choices": [1], "when": "san"}}, "space.gamma.when: expected names and values"),
        ({"gamma": {"choices": [1], "when": {"metod": "san"}}}, "did you mean 'method'"),
        ({"gamma": {"choices": [1], "when": {"method": "lstm"}}}, "method is never lstm"),
        ({"gamma": {"choices": [1], "when": {"lambda_adv": 1}}}, "lambda_adv is a range"),
        ({"gamma": {"choices": [1], "when": {"gamma": 1}}}, "go round in a circle"),
        ({"method": {"choices": ["sam"]}}, "unknown method 'sam'"),
    ],
)
def test_a_wrong_condition_is_named(more, problem):
    with pytest.raises(InputError, match=problem):
        load_space(METHODS | more)


def test_a_wrong_start_is_named():
    with pytest.raises(InputError, match="start, entry 2: unknown hyperparameter 'dropout'"):
        load_space({"space": METHODS, "start": [{}, {"dropout": 0.1}]})
