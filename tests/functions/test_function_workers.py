"""Functions that hang, die, leak or read their own files, in Ray's worker processes."""

import json
import multiprocessing
import os
import signal
import sys
import time

import pytest

import san_search
from san_search.record.record import Record

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("ray_of_the_module")]


@pytest.mark.fault
def test_the_time_limit_ends_a_hung_search_with_its_best_and_the_rest_can_be_resumed(tmp_path, capsys):
    def train(config):
        while config["solver"] != "quick" and not (tmp_path / "mended").exists():
            time.sleep(1)
        return len(config["solver"])

    space = {"space": {"solver": {"choices": ["quick", "stalls", "hangs", "waits"]}}, "start": [{"solver": "stalls"}]}
    asked = {"trainable": train, "mode": "max", "repeats": 0, "name": "stuck"}
    result = san_search.run(space, **asked, time=20)
    assert result["state"] == "finished" and result["best"]["params"] == {"solver": "quick"}
    printed = capsys.readouterr()
    assert "the time ran out for trial 1 (solver=stalls)" in printed.err and not printed.out
    (tmp_path / "mended").touch()
    assert san_search.run(space, **asked)["best"]["params"] == {"solver": "stalls"}


@pytest.mark.fault
def test_trial_timeout_fails_a_hung_trial_and_a_pools_children_end_on_their_signal():
    def train(config):
        while config["solver"] == "stalls":
            time.sleep(1)
        with multiprocessing.Pool(1) as pool:
            return pool.apply(signal.getsignal, [signal.SIGTERM]) == signal.SIG_DFL

    space = {"space": {"solver": {"choices": ["stalls", "quick"]}}, "trial_timeout": "8s"}
    stalled, quick = san_search.run(space, trainable=train, mode="max", repeats=0)["trials"]
    assert stalled["reason"] == "it took longer than the trial_timeout of 8 s" and quick["score"] == 1


def test_a_model_that_refers_to_itself_does_not_stay_in_its_worker():
    def train(config):
        import sys
        import weakref

        class Model:
            pass

        model, alive = Model(), vars(sys).setdefault("models", weakref.WeakSet())
        model.itself = model
        alive.add(model)
        return len(alive)

    trials = san_search.run({"x": {"low": 0, "high": 1}}, trainable=train, mode="max", trials=12, repeats=0)["trials"]
    assert [trial["score"] for trial in trials] == [1] * 12


@pytest.mark.fault
def test_a_training_whose_worker_dies_starts_over_and_its_first_try_does_not_count(store, tmp_path):
    def train(config):
        import time

        first = not (tmp_path / "died").exists()
        for epoch in range(3):
            if first and epoch == 2:
                (tmp_path / "died").touch()
                os._exit(1)
            time.sleep(0.3 * first)
            yield 9 if first else epoch

    result = san_search.run({"x": {"choices": [1]}}, trainable=train, mode="max", trials=1, name="again")
    history = Record(store / "searches/again").runs["trial"][0].history
    assert result["best"]["score"] == 2 and [epoch["score"] for epoch in history] == [0, 1, 2]
    assert "restart" in (store / "searches/again/history.jsonl").read_text()


def test_a_scheduled_sweep_imports_the_function_and_reads_its_files_where_it_was_added(tmp_path, monkeypatch):
    (tmp_path / "slope.txt").write_text("10")
    (tmp_path / "its_part.py").write_text("import random\nnoise = lambda *seed: random.Random(str(seed)).random() / 99")
    source = (
        "from its_part import noise\ndef train(c):\n    return 50 + int(open('slope.txt').read()) * c['a'] + noise(c)"
    )
    (tmp_path / "swept.py").write_text(source)
    space = {"trainable": "swept:train", "mode": "min", "space": {"a": {"choices": [2, 1]}, "b": {"choices": [0, 1]}}}
    (tmp_path / "s.yaml").write_text(json.dumps(space))
    with monkeypatch.context() as inside:
        inside.setattr(sys, "path", sys.path.copy())
        inside.chdir(tmp_path)
        san_search.schedule_add("night", "s.yaml", cron="@daily")
    (ran,) = san_search.schedule_now("night")["ran"]
    assert ran["verdicts"] == {"a": "matters", "b": "flat"}, ran
    found = san_search.show(ran["sweep"])
    assert found["parameters"]["a"]["best"] == 1 and found["tolerance"] == 0.35
