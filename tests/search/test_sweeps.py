"""Sweeps of pairs, shared warm-ups, and the commands that settle a verdict."""

import json
import shlex
from pathlib import Path

import pytest

import san_search
from san_search import InputError
from san_search.execution.executor import Executor
from san_search.execution.process_backend import ProcessBackend
from san_search.text.task.task import TextTask
from san_search.text.training.loop import Fitting
from tests.cli.in_process import cli
from tests.helpers import TINY, reviews, untimed, write_space
from tests.playing import QUIET, execute, planned, play

GRID = {"gamma": {"choices": [0.5, 0.7]}, "lambda_adv": {"choices": [0.1]}, "dropout": {"choices": [0.2]}}
LATE = {"lambda_rplr": {"choices": [0, 0.1, 10]}, "rplr_start": {"choices": ["continue"]}, "gamma": {"choices": [0.5]}}
FUNCTION = """
import random

def train(config):
    a, b = config["a"], config["b"]
    noise = random.Random(f"{config['seed']} {a} {b}").gauss(0, config["noise"])
    return {"score": 1 + config["both"] * a * b + config["alone"] * a + noise}
"""


def function_space(folder, **settings):
    (folder / "swept.py").write_text(FUNCTION)
    space = {"trainable": "swept:train", "metric": "score", "mode": "max", "settings": {"a": 0, "b": 0, **settings}}
    (folder / "f.yaml").write_text(json.dumps(space | {"space": {key: {"choices": [0, 1]} for key in "ab"}}))
    return folder / "f.yaml"


def test_a_pair_is_added_to_a_sweep_whose_trainings_it_keeps(store):
    def curve(run):
        together = run.params["gamma"] == 0.5 and run.params["lambda_adv"] == 0.1
        return [0.7 + 0.1 * run.params["gamma"] - 0.03 * together + run.number % 3 / 1e4]

    with planned(store, GRID, "sweep") as plan:
        play(plan, curve)
    assert len(plan.runs) == 25 and not san_search.show("made")["pairs"]
    for pairs in ([["gamma", "lambda-adv"], ["gamma", "dropout"]], [["lambda_adv", "gamma"]], []):
        with planned(store, GRID, "sweep", pairs=pairs) as plan:
            play(plan, curve)
    result = san_search.show("made")
    assert {name: it["verdict"] for name, it in result["pairs"].items()} == {
        "gamma,lambda_adv": "matters",
        "gamma,dropout": "flat",
    }
    assert len(plan.runs) == 45 and [run["varied"] for run in result["runs"]].count("gamma,lambda_adv") == 10
    assert len({(run.place["repeat"], run.changes["seed"], run.changes["dev_seed"]) for run in plan.runs}) == 5
    assert "--pair gamma,lambda_adv --pair gamma,dropout" in result["command"]
    page = Path(san_search.report("made")["report"]).read_text()
    assert "gamma and lambda_adv act together." in page and page.count('alt="Interactions"') == 2


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("gamma", "must name two hyperparameters"),
        ("gamma,dropout,lambda_adv", "must name two hyperparameters"),
        ("gamma,gamma", "two different"),
        ("gamma,dropuot", "did you mean .dropout"),
        ("gamma,batch_size", "batch_size has only one value"),
        ("gamma,first_hidden", "points; list choices for 150 at most"),
    ],
)
def test_a_wrong_pair_is_refused_and_leaves_nothing(store, tmp_path, pair, message):
    others = {"batch_size": {"choices": [8]}, "first_hidden": {"choices": list(range(1, 60))}}
    with pytest.raises(InputError, match=f"(?i){message}"):
        san_search.sweep(write_space(tmp_path / "s.yaml", GRID | others), data=reviews(), pairs=[pair])
    assert not san_search.show()["searches"]


def sweep_late(store, tmp_path, name, settings, backend=None):
    space = write_space(tmp_path / "s.yaml", LATE | {"rplr_epochs": {"choices": [0, 1]}}, settings)
    with planned(store, space, "sweep", name, seeds=2, pairs=[["gamma", "lambda_rplr"]]) as plan:
        runs = execute(plan, backend)
    assert {run.state for run in runs} == {"COMPLETE"} and not list(plan.record.folder.glob("trials/*/*"))
    return {
        repr((run.params, run.place)): (untimed(run.history), run.outcome | {"predict_seconds": None}) for run in runs
    }


@pytest.mark.parametrize(
    ("settings", "workers"),
    [
        ({}, 1),
        ({"members": 2, "linear_share": 0.5, "linear_start": "late"}, 3),
        ({"validation": "cross", "cross_folds": 2}, 2),
    ],
)
def test_late_settings_share_a_warm_up_with_the_very_same_scores(store, tmp_path, monkeypatch, settings, workers):
    trained, run_epoch = [], Fitting.run_epoch

    def counted(self):
        trained.append(len(self.history))
        return run_epoch(self)

    monkeypatch.setattr(Fitting, "run_epoch", counted)
    shared, starts = sweep_late(store, tmp_path, "shared", settings, ProcessBackend(workers)), trained.count(0)
    monkeypatch.setattr(TextTask, "common_start", lambda _, settings: (0, settings))
    assert shared == sweep_late(store, tmp_path, "apart", settings)
    # Of 11 points, one for each gamma warms up, and so does the one that has nothing after its warm-up.
    assert starts / (trained.count(0) - starts) == 3 / 11


def test_a_fine_tuning_shares_its_warm_up_only_among_equally_long_trainings(store, tmp_path, monkeypatch, encoder):
    def swept(name):
        space = {"lambda_rplr": {"choices": [10]}, "rplr_epochs": {"choices": [2]}}
        settings = {"pretrained": str(encoder), "tuned_layers": 1, "warmup_epochs": 1, "rplr_epochs": 1}
        with planned(store, {"settings": settings, "space": space}, "sweep", name, seeds=2) as plan:
            return plan.starts.epochs, [untimed(run.history) for run in execute(plan)]

    epochs, shared = swept("shared")
    monkeypatch.setattr(TextTask, "common_start", lambda _, settings: (0, settings))
    assert epochs == [1, 1, 0] and shared == swept("apart")[1] and all(shared)


def test_a_sweep_that_stops_after_a_warm_up_goes_on_from_it(store, tmp_path):
    space = write_space(tmp_path / "s.yaml", LATE)

    class Stopping(Executor):
        def take(self, key, report):
            goes_on = super().take(key, report)
            if report.shared:
                raise KeyboardInterrupt
            return goes_on

    with pytest.raises(KeyboardInterrupt), planned(store, space, "sweep", seeds=2) as plan:
        Stopping(plan, QUIET).run(ProcessBackend())
    assert len(list(store.glob("searches/made/trials/*/shared-start"))) == 1
    histories = []
    for name in ("made", "whole"):
        with planned(store, space, "sweep", name, seeds=2) as plan:
            histories.append([untimed(run.history) for run in execute(plan)])
    assert histories[0] == histories[1] and not list(store.glob("searches/*/trials/*/*"))


@pytest.mark.parametrize(
    ("unlabeled", "because"), [(30, "the best epoch was always one of the warm-up"), (0, "there are no unlabeled rows")]
)
def test_identical_scores_are_said_to_be_no_effect_with_the_reason(store, unlabeled, because):
    space, data = {"lambda_rplr": {"choices": [0.1, 10]}}, reviews(unlabeled=unlabeled)
    with planned(store, space, "sweep", data=data, settings=TINY) as plan:
        play(plan, lambda run: [0.7, 0.8 + run.place["repeat"] / 100, 0.7, 0.7 + run.params["lambda_rplr"] / 1e3])
        plan.conclude()
    advice = san_search.show("made")["parameters"]["lambda_rplr"]["advice"]
    assert f"It had no effect: the scores were identical on every seed, because {because}" in advice


def unclear_commands(result):
    unclear = [it for it in (result["parameters"] | result["pairs"]).values() if it["verdict"] == "unclear"]
    assert all(it["advice"].endswith(f": {it['command']}") for it in unclear)
    return [it["command"] for it in unclear]


def test_the_command_that_an_unclear_verdict_ends_in_settles_it(store, tmp_path):
    space = function_space(tmp_path, both=0, alone=0, noise=0.001)
    printed = cli("sweep", space, "--pair", "a,b", "--seeds", 2, "--name", "f", "--store", store).stdout
    command = unclear_commands(san_search.show("f"))[-1]
    assert "--seeds auto" in command and f"{command} --store {store}" in printed
    result = json.loads(cli(*shlex.split(command)[1:], "--json").stdout)
    assert not unclear_commands(result) and result["pairs"]["a,b"]["verdict"] == "flat"


def test_too_few_rows_end_in_the_tolerance_that_they_allow(tmp_path):
    reviews().to_pandas().to_csv(tmp_path / "rows.csv")
    space = {"method": "ridge", "space": {"max_features": {"choices": [1000]}}}
    first = san_search.sweep(space, data=tmp_path / "rows.csv", seeds="auto", name="few")
    (command,) = unclear_commands(first)
    again = json.loads(cli(*shlex.split(command)[1:], "--json").stdout)
    assert "more dev rows may" in first["parameters"]["max_features"]["advice"] and "--tolerance" in command
    assert again["parameters"]["max_features"]["verdict"] == "flat" and again["trainings"] == first["trainings"]


def test_a_tolerance_for_one_leaves_the_other_verdicts_alone(tmp_path):
    first = san_search.sweep(function_space(tmp_path, both=0.02, alone=0.02, noise=1e-4), pairs=["a,b"], name="f")
    again = json.loads(cli("sweep", "--name", "f", "--tolerance", "b, a=0.1", "--json").stdout)
    assert [it["pairs"]["a,b"]["verdict"] for it in (first, again)] == ["matters", "flat"]
    assert again["parameters"] == first["parameters"] and "--tolerance a,b=0.1" in again["command"]
    assert "unknown hyperparameter or pair 'c'" in cli("sweep", "--name", "f", "--tolerance", "c=1").stderr
    assert "'g'" in cli("sweep", "--name", "g").stderr


def test_a_stopped_sweep_and_one_with_steady_failures_end_in_their_own_commands(store):
    space = {"gamma": {"choices": [0.5]}}
    with planned(store, space, "sweep", seeds="auto") as plan:
        play(plan, lambda run: [0.8], 3)
    assert unclear_commands(san_search.show("made")) == ["san_search.sweep(..., name='made')"]
    with planned(store, space, "sweep", seeds="auto") as plan:
        play(plan, lambda run: None if run.place["repeat"] % 5 == 0 else [0.8])
    assert unclear_commands(san_search.show("made")) == ["san-search logs made point-8"]


def test_a_schedule_keeps_its_pair_and_its_report_plots_the_occurrences(store, tmp_path):
    space = function_space(tmp_path, both=0, alone=0.1, noise=1e-4)
    assert not cli("schedule", "add", "night", space, "--cron", "@daily", "--pair", "a,b", "--seeds", 3).returncode
    assert "has no sweep yet" in cli("report", "night").stderr
    ran = []
    for both in (0, 0, 0.2):
        function_space(tmp_path, both=both, alone=0.1, noise=1e-4)
        ran += san_search.schedule_now("night")["ran"]
    assert [it["verdicts"]["a,b"] for it in ran] == ["flat", "flat", "matters"]
    assert [it["changes"]["changed"] for it in ran[1:]] == [False, True]
    san_search.delete(ran[0]["sweep"])
    result = san_search.report("night", export=tmp_path / "out")
    assert result["report"] == ran[2]["report"] and "The effect of a,b" in Path(result["report"]).read_text()
    headings, *rows = (line.split(",") for line in (tmp_path / "out/occurrences.csv").read_text().splitlines())
    assert [row[0] for row in rows] == [it["sweep"] for it in ran[::-1]] and "base.mean" in headings
    assert [float(row[-3]) for row in rows] == pytest.approx([0.2, 0, 0], abs=1e-3)
    assert (tmp_path / "out/occurrences-a.pdf").exists()
