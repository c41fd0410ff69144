"""What both backends do alike, and what the virtual clock adds."""

from bdb import BdbQuit

import pytest

import san_search
from san_search.execution.process_backend import ProcessBackend
from san_search.execution.ray_backend import RayBackend
from san_search.execution.time_limit import VirtualClock
from san_search.search.halving import HalvingScheduler
from san_search.support.machine import usable_cores
from tests.helpers import TINY, untimed
from tests.playing import execute, planned, play

SPACE = {"space": {"gamma": {"low": 0.5, "high": 1}}, "settings": TINY}


def test_one_ray_worker_runs_the_trials_in_their_order(store, ray_of_the_module):
    space = {"trainable": lambda config: config["x"], "mode": "max", "resources": {"cpu": usable_cores()}}
    with planned(store, space | {"space": {"x": {"low": 0.0, "high": 1}}}, data=False, trials=30, repeats=0) as plan:
        trials = execute(plan, RayBackend())
    assert [run.number for run in sorted(trials, key=lambda run: run.ended)] == list(range(30))


@pytest.mark.parametrize("backend", [ProcessBackend, RayBackend])
def test_a_trial_that_pauses_resumes_from_its_checkpoint_and_ends_as_if_unbroken(store, backend, monkeypatch):
    """Each sampled trial pauses at its first rung, and resumes at the next chance."""
    with planned(store, SPACE, name="unbroken", trials=3, repeats=0) as plan:
        unbroken = execute(plan)
    monkeypatch.setattr(HalvingScheduler, "looks", lambda self, trial: () if self._reached[trial.number] else (1,))
    monkeypatch.setattr(HalvingScheduler, "goes_on", lambda *_: False)
    with planned(store, SPACE, name="paused", trials=3, repeats=0) as plan:
        plan.scheduler = HalvingScheduler(plan.record, plan.task, plan.budget)
        paused = execute(plan, backend())
    assert (plan.record.folder / "history.jsonl").read_text().count('"paused": true') == 2
    assert [(run.state, run.params, untimed(run.history)) for run in paused] == [
        ("COMPLETE", run.params, untimed(run.history)) for run in unbroken
    ]


@pytest.mark.parametrize(("workers", "seconds"), [(1, 120), (4, 30), (12, 10)])
def test_workers_share_the_virtual_time(store, workers, seconds):
    with planned(store, trials=12, repeats=0, clock=(clock := VirtualClock())) as plan:
        play(plan, lambda run: [0.8] * 10, workers=workers)
    assert clock.now == seconds and [run.state for run in plan.record] == ["COMPLETE"] * 12


def test_a_timeout_holds_on_the_virtual_clock(store):
    with planned(store, trials=3, repeats=0, trial_timeout=20, clock=VirtualClock()) as plan:
        play(plan, lambda run: [0.8] * (50 if run.number == 1 else 10))
    assert [(run.state, len(run.history)) for run in plan.record] == [("COMPLETE", 10), ("FAIL", 21), ("COMPLETE", 10)]


def test_the_environment_runs_a_function_in_this_process_without_mlflow(store, monkeypatch, capsys):
    def train(config):
        print("from the trial")
        return config["x"]

    monkeypatch.setenv("SAN_SEARCH_TRACKING", "OFF")
    monkeypatch.setenv("SAN_SEARCH_BACKEND", "Process")
    result = san_search.run({"x": {"choices": [1, 2]}}, trainable=train, mode="max", repeats=0)
    printed = capsys.readouterr()
    assert result["best"]["params"] == {"x": 2} and not (store / "mlflow.db").exists()
    assert printed.err.count("from the trial") == 2 and not printed.out
    monkeypatch.setenv("SAN_SEARCH_BACKEND", "dask")
    with pytest.raises(san_search.InputError, match="must be ray or process"):
        san_search.run({"x": {"choices": [1, 2]}}, trainable=train, mode="max")


def test_quitting_the_debugger_stops_the_search_and_fails_no_trial():
    def train(config):
        raise BdbQuit

    with pytest.raises(KeyboardInterrupt):
        san_search.run({"x": {"choices": [1, 2]}}, trainable=train, mode="max", name="quit")
    assert [trial["state"] for trial in san_search.show("quit")["trials"]] == ["RUNNING"]
