"""Objectives that were written for Optuna."""

import math
import shutil

import mlflow
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import san_search


def branching(trial):
    """The ranges and the order of its calls depend on earlier values."""
    kind = trial.suggest_categorical("kind", ["flat", "deep"])
    if kind == "flat":
        return 1 + trial.suggest_float("x", -1, 1) ** 2
    layers = trial.suggest_int("layers", 1, 3)
    units = [trial.suggest_int(f"units[{at}]/n", 2, 10 * layers, step=2) for at in range(layers)]
    assert all(2 <= it <= 10 * layers and it % 2 == 0 for it in units)
    trial.set_user_attr("units", units)
    return trial.suggest_float("x", -1, 1) ** 2 + abs(math.log10(trial.suggest_float("lr", 1e-4, 1, log=True)) + 1) / 9


@pytest.mark.mlflow
def test_an_objective_needs_no_space_and_its_values_are_recorded_as_it_asked_for_them(store, tmp_path):
    result = san_search.run(trainable=branching, mode="minimize", trials=30, repeats=2, name="tree")
    trials, best = result["trials"], result["best"]
    assert trials[0]["params"] == {"kind": "flat", "x": 0} and {it["state"] for it in trials} == {"COMPLETE"}
    assert all(branching(optuna.trial.FixedTrial(it["params"])) == it["score"] for it in trials)
    assert all(len(it["params"]) == 2 for it in trials if it["params"]["kind"] == "flat")
    assert result["gain"]["shown"] and best["user_attrs"]["units"][0] == best["params"]["units[0]/n"]
    assert {it["score"] for it in result["confirmations"] if it["trial"] == best["number"]} == {best["score"]}
    assert result["space"]["lr"] == {"low": 1e-4, "high": 1, "log": True}

    journal = shutil.copy(store / "searches/tree/optuna.journal", tmp_path)
    study = optuna.load_study(study_name="trial", storage=JournalStorage(JournalFileBackend(journal)))
    assert [it.params for it in study.trials] == [it["params"] for it in trials]
    client = mlflow.MlflowClient(f"sqlite:///{store}/mlflow.db")
    experiment = client.get_run(result["mlflow_run"]).info.experiment_id
    (run,) = client.search_runs([experiment], f"tags.key = 'trial-{best['number']}'")
    assert float(run.data.params["lr"]) == best["params"]["lr"] and "user_attrs.units" in run.data.tags

    swept = san_search.sweep(trainable=branching, mode="min", seeds=2)
    assert swept["parameters"].keys() == best["params"].keys() and swept["parameters"]["x"]["verdict"] == "matters"


def test_the_sampler_learns_from_an_objective():
    def objective(trial):
        return sum((trial.suggest_float(name, -10, 10) - 6) ** 2 for name in "xy")

    def late_mean(seed):
        trials = san_search.run(trainable=objective, mode="min", trials=50, repeats=0, settings={"seed": seed})[
            "trials"
        ]
        return sum(trial["score"] for trial in trials[30:]) / 20

    # Random values would give 139 on average.
    assert late_mean(0) + late_mean(1) < 100


def test_the_returned_value_counts_and_should_prune_follows_the_search(tmp_path):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for step in range(9):
            trial.report(x + 0.001 * (step == 1), step)
            if trial.should_prune():
                (tmp_path / f"pruned-{trial.number}").touch()
                raise optuna.TrialPruned
        return x

    trials = san_search.run(trainable=objective, mode="max", trials=24, repeats=0)["trials"]
    pruned = {f"pruned-{it['number']}" for it in trials if it["state"] == "PRUNED"}
    assert pruned and pruned == {path.name for path in tmp_path.glob("pruned-*")}
    assert all(it["score"] == it["params"]["x"] for it in trials if it["state"] == "COMPLETE")


def test_an_objective_may_prune_itself_or_fail_and_keeps_its_values():
    def objective(trial):
        shape = trial.suggest_categorical("shape", [(1,), (2, 2), (3, 3, 3)])
        if len(shape) == 2:
            raise optuna.TrialPruned
        return (1, 2) if len(shape) == 3 else 1

    start = {"start": [{"shape": "(2, 2)"}, {"shape": "(3, 3, 3)"}]}
    first, pruned, failed = san_search.run(start, trainable=objective, mode="max", trials=3, repeats=0)["trials"]
    assert (first["score"], pruned["state"], pruned["score"]) == (1, "PRUNED", None)
    assert failed["params"] == {"shape": "(3, 3, 3)"} and "give mode as a list" in failed["reason"]


def test_a_repeat_that_prunes_itself_gives_no_score():
    def objective(trial):
        trial.report(9 * (trial.number >= 100_000), 0)
        if trial.study.user_attrs["seed"] == 2:
            raise optuna.TrialPruned
        return trial.suggest_float("x", 0, 1)

    result = san_search.run(trainable=objective, mode="max", trials=2, repeats=2)
    assert [it["state"] for it in result["confirmations"]] == ["COMPLETE", "FAIL"] * 2
    assert all(it["mean"] <= 1 for it in result["candidates"])


def test_defaults_fixed_values_added_trials_and_wider_ranges_reach_an_objective():
    def objective(trial):
        assert trial.study.user_attrs["seed"] == 0
        return trial.suggest_float("x", 0, 1) + trial.suggest_int("n", 1, 9)

    asked = {"trainable": objective, "mode": "max", "repeats": 0, "name": "steered"}
    trials = san_search.run(**asked, settings={"x": 0.25}, fixed={"n": 2}, trials=4)["trials"]
    assert (
        trials[0]["score"] == 2.25
        and len({it["score"] for it in trials}) == 4
        and all(it["score"] <= 3 for it in trials)
    )
    san_search.add("steered", {"x": 0.125})
    trials = san_search.run(**asked, trials=7, ranges={"x": (5, 6)})["trials"]
    assert trials[4]["score"] == 2.125 and all(7 <= it["score"] <= 8 for it in trials[5:]) and len(trials) == 7


def test_a_function_without_its_space_and_a_sweep_without_a_search_are_told_what_to_do():
    with pytest.raises(san_search.SanSearchError, match="add a space"):
        san_search.run(trainable=lambda config: config["x"], mode="max")
    with pytest.raises(san_search.InputError, match="run one first"):
        san_search.sweep(trainable=branching, mode="max")
