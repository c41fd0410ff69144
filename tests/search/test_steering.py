"""Hand-picked trials, stops and changed spaces, while a search runs and afterwards."""

import json
import os
import re
import shlex
import subprocess

import pytest

import san_search
from san_search.record.record import Record
from san_search.support import user_code
from tests.functions.training import UNIT, project
from tests.helpers import COMMAND, cli, reviews, wait_for, write_space

SOURCE = """
    import pathlib, time
    def train(config):
        print("training", config["x"])
        yield config["x"] + config.get("y", 0) + 10 * (config.get("kind") == "c")
        while config["x"] == 0.75 and not pathlib.Path(__file__).with_name("go").exists():
            time.sleep(0.05)
"""
SPACE = {"trainable": "steered:train", "mode": "max", "repeats": 0, "settings": {"x": 0.5}, "space": {"x": UNIT}}


@pytest.fixture
def run(tmp_path):
    def run(trials=None, changes=None, **rest):
        space = project(tmp_path, SPACE | (changes or {}), steered=SOURCE)
        return san_search.run(space, trials=trials, name="s", **rest)

    with user_code.forgotten_afterwards():
        yield run


def values(result, key="x"):
    return [trial["params"].get(key) for trial in result["trials"]]


def test_an_added_trial_runs_once_at_the_next_start_even_if_the_trials_are_used_up(run):
    run(3)
    assert "san-search run --name s" in cli("add", "s", "X=2").stdout
    san_search.add("s", {"x": 2})
    assert san_search.show("s")["queued"] == [{"x": 2}] * 2
    result = san_search.run(name="s")
    assert values(result)[3:] == [2] and result["best"]["origin"] == "added" and result["queued"] == []
    assert len(run(3)["trials"]) == 4


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"z": 1}, "unknown hyperparameter 'z'"),
        ({"x": "much"}, "x must be a number"),
        ({"x": 0.5}, "trial 0 of s has these values already"),
        ({"kind": "z"}, "kind has no choice 'z'; choose from a, b"),
    ],
)
def test_a_trial_that_cannot_be_added_is_refused_at_once(run, params, message):
    run(1, {"space": {"x": UNIT, "kind": {"choices": ["a", "b"]}}})
    with pytest.raises(san_search.InputError, match=message):
        san_search.add("s", params)


def test_a_changed_space_goes_on_with_every_trial_kept(run):
    kinds, settings = {"choices": ["a", "b"]}, {"x": 0.5, "y": 0.25}
    first = run(12, {"space": {"x": UNIT, "kind": kinds}, "settings": settings})
    space = {"x": {"low": 0.8, "high": 2.0, "log": True}, "kind": {"choices": ["b", "c"]}, "y": UNIT}
    result = run(30, {"space": space, "settings": {"x": 0.5}, "start": [{"x": 0.01}]})
    assert [it["score"] for it in result["trials"][:12]] == [it["score"] for it in first["trials"]]
    assert values(result, "y")[:13] == [0.25] * 13 and values(result)[12] == 0.01
    assert all(0.8 <= x <= 2 for x in values(result)[13:]) and set(values(result, "kind")[13:]) <= {"b", "c"}
    assert result["best"]["params"]["kind"] == "c" and len(set(values(result, "y")[13:])) > 5
    assert san_search.show("s")["space"] == result["space"] == san_search.run(name="s")["space"]


def test_the_sampler_uses_the_trials_from_before_a_change(run):
    def distance(seed):
        def train(config):
            return abs(config["x"] - 0.3)

        asked = {
            "trainable": train,
            "mode": "min",
            "repeats": 0,
            "name": f"s{seed}",
            "settings": {"seed": seed, "y": 0},
        }
        san_search.run({"x": {"low": -5.0, "high": 5.0}}, trials=40, **asked)
        result = san_search.run({"x": {"low": -6.0, "high": 6.0}, "y": UNIT}, trials=49, **asked)
        return sum(trial["score"] for trial in result["trials"][40:]) / 9

    # Random values would give 3 each, and a sampler that knew no trial would draw such.
    assert distance(0) + distance(1) < 4


def test_a_new_hyperparameter_without_a_default_is_not_claimed_for_the_earlier_trials(run):
    run(2)
    result = run(4, {"space": {"x": UNIT, "y": UNIT}}, repeats=2)
    assert values(result, "y")[:2] == [None, None] and None not in values(result, "y")[2:]
    assert {it["score"] for it in result["confirmations"] if it["trial"] == 0} == {0.5}


@pytest.mark.parametrize(
    ("ranges", "message"), [({"xx": "0:2"}, "did you mean 'x'"), ({"x": "0.1-0.8"}, "x is a number; write LOW:HIGH")]
)
def test_a_mistyped_range_changes_nothing(run, ranges, message):
    space = run(1)["space"]
    with pytest.raises(san_search.InputError, match=message):
        run(ranges=ranges)
    assert san_search.show("s")["space"] == space


def test_a_value_whose_condition_does_not_hold_is_not_added(run):
    run(1, {"space": {"x": {"low": 1, "high": 3}, "y": UNIT | {"when": {"x": {"low": 3}}}}, "settings": {"x": 1}})
    with pytest.raises(san_search.InputError, match="y has an effect only when"):
        san_search.add("s", {"x": 2, "y": 0.1})
    assert san_search.add("s", {"x": 3, "y": 0.1})["params"] == {"x": 3, "y": 0.1}


def test_a_range_may_take_the_place_of_words(run):
    run(8, {"space": {"x": UNIT, "kind": {"choices": ["a", "c"]}}})
    result = run(14, ranges={"kind": (1, 9)}, changes={"space": {"x": UNIT, "kind": {"choices": ["a", "c"]}}})
    assert result["best"]["params"]["kind"] == "c" and set(values(result, "kind")[8:]) <= set(range(1, 10))


def test_the_warning_about_an_edge_gives_a_command_that_widens_the_range(run, store, tmp_path):
    changes = {"space": {"x": {"low": 2.0, "high": 4.0}}, "settings": {"x": 3}, "start": [{"x": 4}]}
    run(3, changes)
    command = re.search("If it may take such values, run: san-search (.*)", cli("show", "s", "--store", store).stdout)[
        1
    ]
    assert command == f"run --name s --range x=2.0:6.0 --trials 13 --store {store}"
    result = json.loads(cli(*shlex.split(command), "--json", cwd="/").stdout)
    assert result["best"]["params"]["x"] > 4 and "--range x=2.0:6.0" in result["command"]
    assert run(changes=changes)["space"]["x"]["high"] == 6


def test_python_settings_give_a_default_and_fixed_takes_a_hyperparameter_out(run):
    space = {"space": {"x": UNIT, "y": UNIT}}
    result = run(3, space, settings={"x": 0.125}, fixed={"y": 2})
    assert values(result)[0] == 0.125 and len(set(values(result))) == 3 and list(result["space"]) == ["x"]
    assert result["trials"][0]["score"] == 2.125 and "--set y=2" in result["command"]


@pytest.mark.parametrize("when", [{"low": 2}, {"low": 2, "high": 3}, [2, 3]])
def test_when_takes_whole_numbers_of_a_range(run, when):
    trials = run(12, {"space": {"x": {"low": 1, "high": 3}, "y": UNIT | {"when": {"x": when}}}, "settings": {"x": 1}})[
        "trials"
    ]
    assert all(("y" in it["params"]) == (it["params"]["x"] >= 2) for it in trials) and len(trials) == 12


def test_a_text_search_takes_a_new_method_a_wider_range_and_a_hand_picked_trial(tmp_path):
    def run(methods, high, trials):
        ranges = {"method": {"choices": methods}, "dropout": {"low": 0.3, "high": high}}
        return san_search.run(
            write_space(tmp_path / "t.yaml", ranges), data=reviews(), name="t", trials=trials, repeats=0
        )

    run(["san"], 0.5, 2)
    with pytest.raises(san_search.InputError, match="dropout must be"):
        san_search.add("t", {"dropout": 7})
    san_search.add("t", {"Dropout": 0.05})
    result = run(["san", "plain"], 0.9, 9)
    assert "plain" in values(result, "method") and result["trials"][2]["params"]["dropout"] == 0.05
    assert result["best"]["test_accuracy"] and san_search.replay("t", 1, data=reviews())["same"]


def test_a_search_hears_of_a_queued_trial_a_stopped_trial_and_its_own_stop_between_epochs(store):
    def train(config):
        requests, key = Record(store / "searches/s").requests, os.environ["SAN_SEARCH_TRIAL"]
        yield config["x"]
        {"trial-0": lambda: san_search.add("s", {"x": 7}), "trial-1": lambda: requests.send("end", key)}.get(
            key, requests.send_stop
        )()
        yield 0
        yield 1

    result = san_search.run({"x": UNIT}, trainable=train, mode="max", name="s")
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE", "PRUNED", "RUNNING"]
    assert (result["trials"][1]["score"], result["best"]["number"], result["confirmations"]) == (7, 0, [])


@pytest.mark.fault
def test_a_running_search_is_steered_followed_and_stopped(store, tmp_path):
    def trials():
        return Record(store / "searches/s").runs["trial"] if (store / "searches/s/search.json").exists() else []

    space = project(tmp_path, SPACE | {"start": [{"x": 0.75}], "resources": {"cpu": 1}}, steered=SOURCE)
    command = [*COMMAND, "run", space, "--name", "s", "--trials", "100000", "--json"]
    # The result of a few hundred trials would not fit into a pipe that nobody reads yet.
    with (result := tmp_path / "result.json").open("w") as output, subprocess.Popen(command, stdout=output) as search:
        try:
            wait_for(lambda: len(trials()) > 1 and san_search.logs("s", 1)["output"])
            with subprocess.Popen([*COMMAND, "logs", "s", "1", "-f"], stdout=subprocess.PIPE, text=True) as follower:
                assert follower.stdout.readline() == "training 0.75\n" and follower.poll() is None
                wait_for(lambda: trials()[1].history)
                assert san_search.stop("s", 1)["state"] == "PRUNED" and follower.wait(60) == 0
            assert trials()[1].score == 0.75
            assert san_search.add("s", {"x": -3})["running"]
            (source := tmp_path / "steered.py").write_text(source.read_text() + "EDITED = 1\n")
            assert "running with other code" in cli("run", "--name", "s", "--range", "x=5:6").stderr
            source.write_text(source.read_text().removesuffix("EDITED = 1\n"))
            assert san_search.run(name="s", ranges={"x": (5, 6)})["state"] == "running"
            wait_for(lambda: {-3} < {it.score for it in trials() if it.score and not 0 <= it.score < 5})
            assert san_search.stop("s")["state"] == "finished" and search.wait(60) == 0
        finally:
            search.kill()
    assert json.loads(result.read_text())["best"]["score"] >= 5
    assert san_search.stop("s")["had_ended"]
