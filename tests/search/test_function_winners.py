"""Searches of functions whose right winner is known."""

import math
import random

import pytest

from san_search.search.spaces import load_space
from san_search.search.yaml_text import read_yaml
from san_search.support.errors import InputError
from san_search.support.settings import Typed
from san_search.support.user_code import name_of
from tests.playing import execute, planned

X, LR = {"low": 0.0, "high": 1.0}, {"low": 1e-5, "high": 1.0, "log": True}


def trials_of(store, function, space, trials, settings=None, changes=None, mode="max", **rest):
    content = {"trainable": name_of(function), "mode": mode, "space": space, "settings": settings or {}, **rest}
    with planned(store, content, data=False, settings=changes, trials=trials, repeats=0) as plan:
        return execute(plan)


def longer(config):
    for epoch in range(1, config["epochs"] + 1):
        yield (0.8 + 0.001 * config["epochs"]) * (0.75 - 0.25 * math.cos(math.pi * epoch / config["epochs"]))


def slow_start(config):
    """All trainings are equally long. The later the rise begins, the higher it ends."""
    late = config["late"] if "late" in config else {"early": 0.1, "middle": 0.2, "last": 0.9}[config["schedule"]]
    for epoch in range(1, 31):
        yield 0.5 + (0.2 + 0.2 * late - 0.05 * config["x"]) * (epoch / 30 > late)


def scheduled(config):
    """A poor rate hides how much a cosine schedule gains late."""
    quality = 0.1 + 0.9 * math.exp(-((math.log10(config["lr"]) + 3) ** 2))
    for epoch in range(1, 31):
        cosine = 0.98 * (0.6 - 0.4 * math.cos(math.pi * epoch / 30))
        yield quality * (cosine if config["schedule"] == "cosine" else 0.85 * (1 - math.exp(-epoch / 2)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("function", "space"),
    [
        (longer, {"epochs": {"low": 5, "high": 200, "log": True}}),
        (longer, {"epochs": {"choices": [10, 200]}}),
        (scheduled, {"schedule": {"choices": ["constant", "cosine"]}, "lr": LR}),
        (slow_start, {"late": {"low": 0.0, "high": 0.95}}),
        (slow_start, {"schedule": {"choices": ["early", "middle", "last"]}}),
    ],
)
def test_no_trial_is_pruned_that_would_have_won_by_its_length_or_schedule(store, function, space, seed):
    start = [{"x": it / 10} for it in range(7)] if "choices" in next(iter(space.values())) else []
    trials = trials_of(store, function, space | {"x": X}, 30, {"seed": seed}, start=start)
    best = max(run.score for run in trials if run.state == "COMPLETE")
    assert best == max(max(function(run.params)) for run in trials) > 0.8


def test_trials_of_one_schedule_are_still_pruned(store):
    def train(config):
        return (config["x"] - 0.1 / epoch for epoch in range(1, 10))

    assert sum(run.state == "PRUNED" for run in trials_of(store, train, {"x": X}, 40)) >= 3


@pytest.mark.parametrize("seed", range(3))
def test_later_trials_fail_no_more_often_than_by_chance(store, seed):
    def train(config):
        noise = random.Random(str(config)).gauss(0, 0.05)
        return math.nan if config["lr"] > 0.1 else (math.log10(config["lr"]) + 1.7) ** 2 + config["x"] ** 2 + noise

    trials = trials_of(store, train, {"lr": LR, "x": X}, 60, {"seed": seed}, mode="min")
    assert sum(run.state == "FAIL" for run in trials[20:]) <= 8
    assert min(run.score for run in trials if run.score is not None) < 0.1


SGD = {"optimizer": {"name": "sgd", "lr": 0.1}}


@pytest.mark.parametrize(
    ("space", "settings", "changes", "second"),
    [
        ({"optimizer.lr": LR}, SGD, {}, {"optimizer": {"name": "sgd", "lr": 0.5}}),
        ({"optimizer": {"lr": LR}}, {}, SGD, {"optimizer": {"name": "sgd", "lr": 0.5}}),
        ({"optimizer": {"lr": LR}}, SGD, {"optimizer.name": Typed("x")}, {"optimizer": {"name": "x", "lr": 0.5}}),
        ({"optimizer.lr": LR}, {"optimizer.lr": 0.1}, {}, {"optimizer": {"lr": 0.5}, "optimizer.lr": 0.5}),
        (
            {"optimizer": {"lr": LR | {"when": {"optimizer": {"name": "sgd"}}}}},
            SGD,
            {},
            {"optimizer": {"name": "sgd", "lr": 0.5}},
        ),
    ],
)
def test_dotted_names_and_nested_spaces_reach_the_nested_config(store, space, settings, changes, second):
    def train(config):
        return {"score": config["optimizer"]["lr"], "as_expected": config == {"seed": 0} | second}

    trials = trials_of(store, train, space, 2, settings, changes, start=[{"optimizer": {"lr": 0.5}}])
    assert [(run.params, run.score) for run in trials] == [({"optimizer.lr": it}, it) for it in (0.1, 0.5)]
    assert trials[1].outcome["metrics"]["as_expected"]


def test_a_dotted_name_reaches_into_a_list_and_a_wrong_one_is_refused(store):
    def train(config):
        return config["layers"][1]["size"] + config["layers"][0]["size"]

    layers = {"layers": [{"size": 100}, {"size": 2}]}
    assert [run.score for run in trials_of(store, train, {"layers.1.size": {"choices": [2, 3]}}, 2, layers)] == [
        102,
        103,
    ]
    with pytest.raises(InputError, match=r"layers\.5\.size has no place in layers"):
        trials_of(store / "other", train, {"layers.5.size": {"choices": [2, 3]}}, 2, layers)


def test_words_stay_words_in_yaml(tmp_path):
    words = ["no", "NO", "yes", "on", "off", "1:30", "007", "2024-01-31", "="]
    others = {"true": True, "False": False, "null": None, "1e-4": 1e-4, "-2": -2, "1_000": 1000, "2.": 2.0, "0": 0}
    read = read_yaml("space", f"[{', '.join([*words, *others])}]".encode())
    assert list(map(repr, read)) == list(map(repr, [*words, *others.values()]))
    (tmp_path / "s.yaml").write_text("space: {gamma: {low: 0.5, high: 1, log: yes}}")
    assert load_space(tmp_path / "s.yaml").dimensions["gamma"]["log"] is True
