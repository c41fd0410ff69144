"""`--budget`: what it counts, and what halving does with it."""

import itertools
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import san_search
from benchmarks.regret import ours
from benchmarks.regret.tasks import Curve, misleading
from san_search.analysis.cost import total_cost
from san_search.record.record import Record
from san_search.search import halving
from san_search.search.remarks import of_result
from san_search.search.rungs import Rung
from tests.playing import planned, play
from tests.search.replayed import EPOCHS, X, bowl, rising, searched

SPACE = {"x": X, "y": X}


def test_a_function_is_charged_its_epochs_and_the_same_budget_buys_nothing_again(store, capsys):
    def trained():
        return capsys.readouterr().err.count("an epoch") / EPOCHS

    def train(config):
        for epoch in range(EPOCHS):
            print("an epoch")
            yield bowl(config) - 1 / (epoch + 1)

    asked = {"trainable": train, "mode": "max", "name": "a"}
    result = san_search.run(SPACE, budget=6, **asked)
    assert 5 <= result["cost"] == trained() <= 6
    assert (result["cost_in"], result["budget"], result["best"]["epochs"]) == ("epochs", 6, EPOCHS)
    assert len(result["trials"]) > 6 and result["command"].endswith("--budget 6")
    assert (store / "searches/a/plots/cost.png").exists()
    assert san_search.run(SPACE, budget=6, **asked)["cost"] == result["cost"]
    assert 8 <= san_search.run(SPACE, budget=9, **asked)["cost"] == pytest.approx(result["cost"] + trained())


@pytest.mark.parametrize("can_pause", [True, False])
@pytest.mark.parametrize("workers", [1, 32])
def test_unlike_trainings_are_charged_their_time_and_end_in_a_complete_winner(store, workers, can_pause):
    task = rising(0.01, seconds=lambda values: 8 ** (2 * values["y"] - 1))
    record, winner = searched(task, store, workers=workers, can_pause=can_pause, budget=14)
    assert 9 < record.trained[1] / (EPOCHS + 1) <= 14 * 1.03
    assert len(winner.history) == EPOCHS and bowl(winner.params) > 0.95
    assert {run.state for run in record} == {"COMPLETE", "PRUNED"} and not list(record.folder.glob("*/*/checkpoint"))
    assert ('"paused": true' in (record.folder / "history.jsonl").read_text()) == can_pause


@pytest.mark.parametrize("name", ["longer", "small-rate"])
def test_a_slow_starter_wins_where_the_early_ranks_mislead(name):
    regrets = [ours.with_budget(misleading(name), seed, 4, 20)["regrets"][20] for seed in range(3)]
    assert np.median(regrets) < 0.33


def slow_and_better(values, seed):
    """The defaults, at x = 1, start fastest and end worst."""
    final, rate = 0.8 + 0.15 * (1 - values["x"]), 0.2 + 0.7 * values["x"]
    return Curve([final * (1 - (1 - rate) ** epoch) for epoch in range(1, EPOCHS + 1)])


@pytest.mark.parametrize("can_pause", [True, False])
@pytest.mark.parametrize("dimension", [X, {"choices": [1.0, 0.75, 0.5, 0.25, 0.0]}])
def test_defaults_that_start_fastest_do_not_shut_out_the_others(store, dimension, can_pause):
    task = replace(rising(), space={"x": dimension}, train=slow_and_better, defaults={"x": 1.0})
    assert searched(task, store, workers=1, can_pause=can_pause, budget=20)[1].score > 0.88


def test_code_that_begins_its_loop_anew_after_a_pause_gains_nothing_by_it(store, monkeypatch):
    def restore(trainer, checkpoint):
        trainer._history = json.loads(checkpoint)
        trainer._curve = Curve([trainer._curve.scores[0] + it for it in range(len(trainer._history) + EPOCHS)])
        return True

    monkeypatch.setattr(ours.Replay, "restore", restore)
    task = replace(rising(), train=lambda values, seed: Curve([bowl(values) + it for it in range(EPOCHS)]))
    record, winner = searched(task, store, budget=10)
    assert record.facts["outlasts_pauses"] and winner.score <= EPOCHS
    assert "further epochs after a pause" in of_result(record, 10)[-1]


def test_one_far_longer_training_turns_the_count_to_time_and_an_overrun_is_named(store):
    task = rising(epochs=1, seconds=lambda values: 1 if values["x"] == 0.5 else 19)
    record, _ = searched(task, store, workers=1, budget=6)
    assert total_cost(record) == 11 and "over its budget of 6" in of_result(record, 11)[0]


@pytest.mark.parametrize(("sign", "share"), [(1, 1 / 3), (-1, 1)])
def test_a_rung_is_strict_only_while_it_foretells_the_end(sign, share):
    rung, end = Rung(), Rung()
    for number in range(9):
        rung.add(number, (0, number))
        end.add(number, (0, sign * number))
    assert rung.trust([end]).share(1 / 3) == share


def test_no_trial_is_judged_in_its_grace_period(store):
    record, _ = searched(replace(rising(), grace_period=5), store, budget=8)
    assert min(len(run.history) for run in record.runs["trial"]) == 6


def test_a_training_may_give_its_own_grace_period():
    def train(config):
        return ({"score": bowl(config) - 1 / epoch, "grace_period": 9} for epoch in range(1, EPOCHS + 1))

    trials = san_search.run(SPACE, trainable=train, mode="max", budget=8)["trials"]
    assert min(trial["epochs"] for trial in trials) == 10


def test_sans_warm_up_is_not_judged(store):
    with planned(store, trials=None, budget=6, repeats=0, settings={"warmup_epochs": 4, "rplr_epochs": 10}) as plan:
        play(plan, lambda run: [0.9 - run.number / 1000] * 14)
    assert {len(run.history) for run in plan.record.runs["trial"]} == {5, 14}


def test_a_stopped_search_keeps_its_trials_paused_and_goes_on_within_its_budget(store):
    ours.search(rising(), store, 0, 4, until=30, name="a", budget=10)
    paused = [trial["number"] for trial in san_search.show("a")["trials"] if trial["state"] == "PAUSED"]
    assert len(paused) > 5 and san_search.stop("a", paused[0])["state"] == "stopping"
    record, winner = searched(rising(), store, name="a", budget=10)
    trials = record.runs["trial"]
    assert sum(trials[number].state == "PRUNED" for number in paused) > len(paused) / 2
    assert trials[paused[0]].outcome["reason"] == "it was stopped by hand"
    assert 9 < total_cost(Record(record.folder)) <= 10.1 and bowl(winner.params) > 0.95


def test_only_so_many_trials_keep_a_checkpoint(store, monkeypatch):
    monkeypatch.setattr(halving, "MOST_PAUSED", 5)
    record = ours.search(rising(), store, 0, 2, until=80, budget=20)[0]
    states = Counter("PAUSED" if record.is_paused(run) else run.state for run in record.runs["trial"])
    assert states["PAUSED"] <= 6 < states["PRUNED"]


def test_time_alone_halves_too_and_finishes_the_leader_in_time(store):
    record, _, end = ours.search(rising(), store, 0, 2, seconds=300, repeats=0)
    winner = record.leader()
    assert end <= 310 and len(record.runs["trial"]) > 40 and bowl(winner.params) > 0.98


def test_a_search_says_when_it_has_levelled_off(store):
    flat = replace(rising(), train=lambda values, seed: Curve([min(bowl(values), 0.9)]))
    scores = itertools.count()
    climbing = replace(flat, train=lambda values, seed: Curve([next(scores)]))
    for name, task in {"flat": flat, "climbing": climbing}.items():
        searched(task, store, name=name, trials=25, repeats=0)
    assert [san_search.show(name)["levelled_off"] for name in ("flat", "climbing")] == [True, False]


def train_with_checkpoints(config):
    from ray import tune

    first = int(Path(checkpoint.path, "next").read_text()) if (checkpoint := tune.get_checkpoint()) else 0
    for epoch in range(first, EPOCHS):
        with tempfile.TemporaryDirectory() as folder, Path(config["log"]).open("a") as log:
            print(config["x"], config["y"], config["seed"], epoch, file=log)
            Path(folder, "next").write_text(str(epoch + 1))
            log.flush()
            tune.report({"score": bowl(config) - 1 / (epoch + 1)}, checkpoint=tune.Checkpoint.from_directory(folder))


@pytest.mark.ray
def test_code_for_tune_pauses_and_resumes_on_ray_without_an_epoch_twice(store, tmp_path, capsys):
    log = tmp_path / "epochs"
    asked = {"trainable": train_with_checkpoints, "mode": "max", "settings": {"log": str(log)}, "progress": True}
    result = san_search.run(SPACE, budget=7, name="a", **asked)
    trained = log.read_text().splitlines()
    assert len(trained) == len(set(trained)) == sum(trial["epochs"] for trial in result["trials"])
    assert '"paused": false' in (history := (store / "searches/a/history.jsonl").read_text())
    assert "restart" not in history and "goes on" not in capsys.readouterr().err
