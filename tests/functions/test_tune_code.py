"""Functions, classes and spaces that were written for Ray Tune."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from ray import tune

import san_search
from san_search.record.record import Record
from san_search.search.flags import Flags
from san_search.search.spaces import load_space

ONE = {"x": {"choices": [1]}}


def report(metrics, **state):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "state.json").write_text(json.dumps(state))
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


def state_in(folder):
    return json.loads(Path(folder, "state.json").read_text())


def scores_of(store, name):
    return [epoch["score"] for epoch in Record(store / "searches" / name).runs["trial"][0].history]


def interrupt_once(mark):
    if not mark.exists():
        mark.touch()
        raise KeyboardInterrupt


def interrupted_and_resumed(**asked):
    with pytest.raises(KeyboardInterrupt):
        san_search.run(ONE, mode="max", name="broken", repeats=0, **asked)
    return san_search.run(ONE, mode="max", name="broken", repeats=0, **asked)


@pytest.mark.parametrize("reads_it", [True, False])
def test_an_interrupted_function_goes_on_from_its_checkpoint_if_it_asks_for_it(store, tmp_path, reads_it):
    def train(config):
        first, bonus = 0, 10 * (tmp_path / "mark").exists()
        if reads_it and (checkpoint := tune.get_checkpoint()):
            first = state_in(checkpoint.path)["epoch"] + 1
        for epoch in range(first, 6):
            if epoch == 4:
                interrupt_once(tmp_path / "mark")
            Path(f"epoch-{epoch}-{bonus}").touch()
            report({"score": epoch + bonus}, epoch=epoch) if epoch % 2 == 0 else tune.report({"score": epoch + bonus})

    result = interrupted_and_resumed(trainable=train)
    assert scores_of(store, "broken") == ([0, 1, 2, 13, 14, 15] if reads_it else [10, 11, 12, 13, 14, 15])
    assert (
        Path(result["best"]["folder"], "epoch-1-0").exists()
        and not (store / "searches/broken/trials/trial-0/checkpoint").exists()
    )


def test_an_interrupted_class_goes_on_at_its_iteration_and_ends_at_its_stop(store, tmp_path):
    class Counter(tune.Trainable):
        def setup(self, config, step=0):
            self.total, self.by = 0, step

        def step(self):
            if self.iteration == 3:
                interrupt_once(tmp_path / "mark")
            self.total += self.by
            Path(self.logdir, "name").write_text(self.trial_name)
            return {"score": self.total, "iteration": self.iteration}

        def save_checkpoint(self, folder):
            return {"total": self.total + 100}

        def load_checkpoint(self, state):
            self.total = state["total"]

    trainable = tune.with_resources(tune.with_parameters(Counter, step=2), {"cpu": 1})
    best = interrupted_and_resumed(trainable=trainable, stop={"training_iteration": 5})["best"]
    assert scores_of(store, "broken") == [2, 4, 6, 108, 110] and best["metrics"] == {"score": 110, "iteration": 4}
    assert Path(best["folder"], "name").read_text() == "trial-0"


def test_the_winner_keeps_its_last_and_its_best_checkpoint_and_the_losers_only_their_files(store):
    def train(config):
        context = tune.get_context()
        assert Path.cwd() == Path(context.get_trial_dir()) and context.get_trial_resources().required_resources["CPU"]
        Path("notes.txt").write_text(context.get_trial_name())
        for epoch, bonus in enumerate([0, 2, 1]):
            report({"score": config["x"] + bonus}, epoch=epoch, x=config["x"])

    here = Path.cwd()
    result = san_search.run({"x": tune.uniform(0, 1)}, trainable=train, mode="max", trials=6, repeats=2, name="kept")
    best, trials = result["best"], store / "searches/kept/trials"
    assert state_in(f"{best['folder']}/checkpoint_last") == {"epoch": 2, "x": best["params"]["x"]}
    assert state_in(f"{best['folder']}/checkpoint_best")["epoch"] == best["best_epoch"] == 1
    assert {path.parent for path in trials.glob("*/files/checkpoint*")} == {Path(best["folder"])}
    assert all((trials / f"trial-{it}/files/notes.txt").read_text() == f"trial-{it}" for it in range(6))
    assert Path.cwd() == here and "SAN_SEARCH_TRIAL" not in os.environ


def test_a_trial_that_lost_and_wins_after_an_extension_has_a_checkpoint():
    def train(config):
        lucky = config["x"] == 1 and config["seed"] == 0
        report({"score": 9 if lucky else config["x"]}, x=config["x"])

    space = {"space": {"x": {"choices": [0, 1, 2]}}, "start": [{"x": 1}, {"x": 2}]}
    asked = {"trainable": train, "mode": "max", "name": "late", "repeats": 2}
    assert san_search.run(space, **asked, trials=3)["best"]["params"] == {"x": 1}
    best = san_search.run(space, **asked, trials=16, ranges={"x": [*range(-13, 3)]})["best"]
    assert best["params"] == {"x": 2} == state_in(f"{best['folder']}/checkpoint_last")


def test_a_search_that_is_stopped_among_its_repeats_keeps_the_checkpoints_of_all_finalists(store):
    def train(config):
        if (config["x"], config["seed"]) == (1, 3) and not (store / "stopped").exists():
            (store / "stopped").touch()
            Record(store / "searches/early").requests.send_stop()
        report({"score": config["x"] * (1 if config["seed"] < 3 else -9)}, x=config["x"])

    asked = {"trainable": train, "mode": "max", "name": "early", "repeats": 3}
    assert san_search.run({"x": {"choices": [0, 1]}}, **asked)["best"]["params"] == {"x": 1}
    best = san_search.run({"x": {"choices": [0, 1]}}, **asked)["best"]
    assert best["params"] == {"x": 0} == state_in(f"{best['folder']}/checkpoint_last")


def test_done_and_stop_end_a_function_that_would_go_on_for_ever():
    def train(config):
        for epoch in range(10**9):
            tune.report({"score": epoch, "done": epoch == 6})

    asked = {"trainable": train, "mode": "max", "repeats": 0}
    assert san_search.run(ONE, **asked)["best"]["epochs"] == 7
    assert san_search.run(ONE, **asked, stop={"score": 2})["best"]["epochs"] == 3


def space_of(given):
    return load_space(given, Flags.of(trainable="a:b", mode="min"))


@pytest.mark.parametrize(
    ("domain", "dimension"),
    [
        (tune.uniform(0, 20), {"low": 0.0, "high": 20.0, "log": False}),
        (tune.loguniform(1, 100), {"low": 1.0, "high": 100.0, "log": True}),
        (tune.quniform(0, 1, 0.25), {"low": 0.0, "high": 1.0, "log": False, "step": 0.25}),
        (tune.randint(1, 9), {"low": 1, "high": 8, "log": False}),
        (tune.randint(0, 2), {"choices": [0, 1]}),
        (tune.qrandint(-21, 12, 3), {"low": -21, "high": 12, "log": False, "step": 3}),
        (tune.lograndint(1, 10), {"low": 1, "high": 9, "log": True}),
        (tune.qlograndint(1, 10, 2), {"choices": [2, 4, 6, 8, 10]}),
        (tune.randn(10, 2), {"low": 4.0, "high": 16.0, "log": False}),
        (tune.choice(["a", 1]), {"choices": ["a", 1]}),
        (tune.grid_search([1, 2]), {"choices": [1, 2]}),
        (tune.sample_from(lambda _: 2 ** np.random.randint(2, 5)), {"choices": [4, 8, 16]}),
    ],
)
def test_each_of_tunes_distributions_keeps_its_values(domain, dimension):
    found = space_of({"method": domain}).dimensions["method"]
    assert found == dimension and type(found.get("low")) is type(dimension.get("low"))


def test_constants_lists_and_nesting_reach_the_function_as_tune_would_give_them():
    def train(config, expected):
        assert config["net"]["sizes"] in ([8], [8, 4]) and 0 <= config["net"]["drop"][1] <= 1
        assert (config["net"]["kind"], config["net"]["drop"][0], config["data"]) == expected
        return len(config["net"]["sizes"])

    net = {"kind": "mlp", "sizes": tune.choice([[8], [8, 4]]), "drop": [0.5, tune.uniform(0, 1)]}
    trainable = tune.with_parameters(train, expected=("mlp", 0.5, "rows"))
    result = san_search.run({"net": net, "data": "rows"}, trainable=trainable, mode="max", trials=12, repeats=0)
    assert {trial["state"] for trial in result["trials"]} == {"COMPLETE"}
    assert result["best"]["params"]["net.sizes"] == "[8, 4]"


def test_tuples_and_other_keys_stay_what_they_are_also_when_the_search_is_resumed():
    constants = {"weights": {0: 1, 1: 5}, "net/size": {"kernel": (3, 3)}, "clip": {"low": 0, "high": 1}}

    def train(config):
        return config["grams"] in ((1, 1), (1, 2)) and config.items() >= (constants | {"seed": 4}).items()

    space = constants | {"grams": tune.choice([(1, 1), (1, 2)]), "seed": tune.grid_search([4, 5])}
    for trials in (1, 2):
        result = san_search.run(space, trainable=train, mode="max", trials=trials, repeats=0, name="exact")
    assert [trial["score"] for trial in result["trials"]] == [1, 1]


@pytest.mark.ray
def test_a_trainable_with_parameters_outlives_the_ray_of_its_first_search():
    trainable = tune.with_parameters(lambda config, rows: len(rows), rows=[1, 2, 3])
    assert san_search.run(ONE, trainable=trainable, mode="max", name="twice")["best"]["score"] == 3
    assert san_search.replay("twice", 0, trainable=trainable)["same"]


def test_what_a_space_cannot_hold_is_refused_by_name():
    with pytest.raises(san_search.InputError, match="b: sample_from reads other values"):
        space_of({"a": tune.uniform(0, 1), "b": tune.sample_from(lambda config: config["a"])})
    with pytest.raises(san_search.InputError, match=r"space\.act: .* give each such value a name"):
        space_of({"act": tune.choice([abs, round])})
