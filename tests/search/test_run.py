"""Real searches with real Optuna and MLflow, on Ray wherever its workers are under test."""

import json
import os
from pathlib import Path

import mlflow
import optuna
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import san_search
from san_search.record.record import Record
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.task.trainer import TextTrainer
from tests.helpers import clear, example_method, reviews, trained, untimed, write_space
from tests.playing import planned, train_here


def on_ray(test):
    return pytest.mark.ray(pytest.mark.usefixtures("ray_of_the_module")(test))


def test_a_trial_equals_the_same_training_without_ray(search):
    record = Record(search.store / "searches/found")
    for run in (record.runs["trial"][1], record.runs["confirmation"][-1]):
        assert untimed(run.history) == untimed(trained(search.table, **run.params, **run.changes).history)


def test_the_result_names_a_confirmed_winner_and_only_it_is_scored_on_test(search):
    result = search.result
    assert [trial["number"] for trial in result["trials"]] == [0, 1, 2, 3] and len(result["confirmations"]) == 4
    assert result["best_trial"] == max(result["candidates"], key=lambda each: round(each["mean"], 9))["trial"]
    assert result["models_scored_on_test"] == 1 and "test" not in json.dumps(
        [result["trials"], result["confirmations"]]
    )
    assert 0.6 < result["baseline"]["test_accuracy"] <= 1 and result["gain"] is not None
    best_trial = san_search.load(search.store / f"searches/found/models/trial-{result['best_trial']}")
    assert best_trial.settings.items() >= result["trials"][result["best_trial"]]["params"].items()
    assert san_search.show("found", store=search.store) == result
    assert not list((search.store / "searches/found").glob("trials/*/checkpoint"))


def test_other_test_rows_change_no_dev_score_and_not_the_winner(search, store):
    """The split is written into the rows, so that it stays the same when the test rows become other ones."""
    split, rows = split_corpus(load_corpus(search.table), SplitSettings()), search.table.to_pandas()
    rows["split"] = None
    for part in ("train", "dev", "test"):
        rows.loc[getattr(split, part), "split"] = part
    with planned(store, search.space, data=pa.Table.from_pandas(rows), trials=4, repeats=2, baseline=True) as plan:
        train_here(plan)
    same = san_search.show("made")
    rows.loc[split.test, "text"] = [f"great awful unseen{number} about0" for number in split.test]
    rows.loc[split.test, "label"] = "bad"
    result = san_search.run(search.space, data=pa.Table.from_pandas(rows), name="other")

    def chosen_on(found):
        runs = [*found["trials"], *found["confirmations"], found["baseline"]]
        scores = sorted(json.dumps([it["params"], it.get("repeat"), it["score"], it["dev_macro_f1"]]) for it in runs)
        return scores, found["candidates"], found["best_trial"], found["best"]["kind"]

    assert chosen_on(result) == chosen_on(same)
    assert result["best"]["test_macro_f1"] != same["best"]["test_macro_f1"]


def test_optuna_itself_opens_the_record(search):
    storage = JournalStorage(JournalFileBackend(str(search.store / "searches/found/optuna.journal")))
    trials = optuna.load_study(study_name="trial", storage=storage).trials
    assert [(it.params, it.value) for it in trials] == [
        (it["params"], it["dev_accuracy"]) for it in search.result["trials"]
    ]
    history = Record(search.store / "searches/found").runs["trial"][1].history
    assert trials[1].intermediate_values == {epoch["epoch"]: epoch["dev_accuracy"] for epoch in history}


def test_mlflow_has_a_parent_and_a_child_for_each_training(search):
    client, result = mlflow.MlflowClient(search.uri), search.result
    parent = client.get_run(result["mlflow_run"])
    children = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert len(children) == 4 + 4 + 3 and {run.info.status for run in (parent, *children)} == {"FINISHED"}
    assert parent.data.metrics["test_accuracy"] == result["best"]["test_accuracy"]
    assert {"data_checksum", "seed", "version.torch", "version.san-search"} <= set(parent.data.tags)
    (first,) = (run for run in children if run.data.tags["key"] == "trial-0")
    logged = {"class_loss", "rplr_loss", "discriminator_accuracy", "pseudo_labels_kept", "sigma_p05", "sigma_p95"}
    assert logged | {"dev_accuracy_by_domain/R_D _b_"} <= set(first.data.metrics)
    assert first.data.params["lambda_adv_log10"] == "-4.0"
    assert [metric.step for metric in client.get_metric_history(first.info.run_id, "class_loss")] == [0, 1, 2, 3]
    shown = {f"trial-{trial['number']}": trial["dev_accuracy"] for trial in result["trials"]}
    logged_by_key = {run.data.tags["key"]: run.data.metrics for run in children}
    assert shown == {key: logged_by_key[key]["best_dev_accuracy"] for key in shown}
    (winner,) = (run for run in children if "winner" in run.data.tags)
    assert winner.info.run_name.endswith("(winner)") and winner.data.tags["parent_run"] == parent.info.run_id
    assert winner.data.tags["model"] == result["best"]["model"]
    assert winner.data.metrics["test_accuracy"] == result["best"]["test_accuracy"]
    folder = Path(client.download_artifacts(parent.info.run_id, ""))
    files = {str(path.relative_to(folder)) for path in folder.rglob("*")}
    assert {"settings.json", "report.html", "plots/progress.png"} <= files
    assert not [name for name in files if name.startswith("best_model")]
    (model,) = client.search_logged_models([parent.info.experiment_id])
    saved = san_search.load(Path(mlflow.artifacts.download_artifacts(model.artifact_location)) / "data/model")
    won = json.loads((folder / "settings.json").read_text())
    assert won.pop("inverse_penalty") > 0 and won.items() <= saved.settings.items()
    assert pq.read_table(folder / "trials.parquet")["gamma"].to_pylist() == [
        t["params"]["gamma"] for t in result["trials"]
    ]
    assert set(json.loads((folder / "sigma_histogram.json").read_text())) == {"before", "after"}


@pytest.mark.mlflow
def test_failures_are_recorded_never_win_and_a_search_extends(store, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/elsewhere.db")
    space = write_space(
        tmp_path / "s.yaml",
        {"learning_rate": {"choices": [0.02, 1e30]}, "gamma": {"choices": [0.5, 0.6, 0.7]}},
        repeats=0,
    )
    first = san_search.run(space, data=reviews(), trials=3, name="nan")
    result = san_search.run(space, data=reviews(), trials=7, name="nan")
    assert result["trials"][:3] == first["trials"] and len(result["trials"]) == 7
    failed = [trial for trial in result["trials"] if trial["params"]["learning_rate"] == 1e30]
    assert failed and all(trial["state"] == "FAIL" and "NaN" in trial["reason"] for trial in failed)
    assert result["trials"][result["best_trial"]]["params"]["learning_rate"] < 1
    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("nan").experiment_id], "tags.role = 'trial'")
    assert len(runs) == 7 and sum(run.info.status == "FAILED" for run in runs) == len(failed)
    assert not (store / "mlflow.db").exists()


class Faulty(TextTrainer):
    """Trial 0's worker dies after its first checkpoint. Every other trial runs out of memory at every try."""

    restored = False

    def restore(self, checkpoint):
        self.restored = super().restore(checkpoint)
        return self.restored

    def run_epoch(self):
        if self.settings["method"] == "san":
            if self.settings["gamma"] != 0.9:
                raise MemoryError("out of memory")
            if self.history and not self.restored:
                os._exit(1)
        super().run_epoch()


@pytest.mark.fault
@on_ray
def test_a_dead_worker_loses_nothing_and_a_lack_of_memory_fails_one_trial(store, tmp_path, monkeypatch):
    monkeypatch.setattr("san_search.text.task.task.TRAINER", "tests.search.test_run:Faulty")
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5]}}, {"checkpoint_seconds": 0}, repeats=0)
    result = san_search.run(space, data=reviews(), trials=2, name="faulty")
    assert [(trial["state"], trial["reason"]) for trial in result["trials"]] == [
        ("COMPLETE", None),
        ("FAIL", "MemoryError: out of memory"),
    ]
    assert untimed(Record(store / "searches/faulty").runs["trial"][0].history) == untimed(trained().history)


def test_a_search_whose_trials_all_fail_stops_early(tmp_path):
    space = write_space(tmp_path / "s.yaml", {"gamma": {"low": 0.5, "high": 1}}, {"learning_rate": 1e30})
    with pytest.raises(san_search.SanSearchError, match=r"every training failed; trial \d with: .* NaN"):
        san_search.run(space, data=reviews(), trials=50, name="doomed")
    found = san_search.show("doomed")
    assert found["state"] == "failed" and len(found["trials"]) < 10 and found["best"] is None


@on_ray
def test_a_method_from_a_notebook_and_a_space_as_a_dict():
    notebook = {"__name__": "__main__"}
    exec(example_method(), notebook)
    space = {"space": {"lambda_entropy": {"choices": [2]}}, "settings": {"epochs": 2}, "repeats": 0}
    result = san_search.run(space, method=notebook["Confident"], data=reviews(), trials=2)
    assert [(trial["state"], trial["epochs"]) for trial in result["trials"]] == [("COMPLETE", 2)] * 2
    assert san_search.load(result["best"]["model"]).predict_proba(["fine"]).shape == (1, 2)


@on_ray
def test_with_no_space_named_the_workers_cross_validate_and_refit():
    result = san_search.run(data=clear(), trials=2, settings={"pretrained": "none"})
    assert result["blend"]["validation"] == "cross" and result["best"]["test_accuracy"] > 0.8
    assert san_search.load(result["best"]["model"]).settings["validation"] == "none"
