"""A store that is copied or moved names only its own files: in its records, in its results and in MLflow."""

import json
import shutil
from pathlib import Path

import mlflow
import pytest

import san_search
from san_search.record.store import Store
from san_search.tracking.artifacts import follow_store
from san_search.tracking.connection import own_uri


@pytest.fixture
def moved(search, tmp_path):
    return shutil.copytree(search.store, tmp_path / "else where é", ignore=shutil.ignore_patterns("cache"))


def test_no_file_of_a_record_holds_the_path_of_its_store(search):
    files = [path for path in (search.store / "searches").rglob("*") if path.is_file()]
    assert {"report.html", "mlflow.json", "optuna.journal", "model.json"} <= {path.name for path in files}
    assert [path.name for path in files if search.store.name.encode() in path.read_bytes()] == []


def test_the_result_is_the_same_but_for_the_paths(search, moved):
    before, after = (san_search.show("found", store=store) for store in (search.store, moved))
    assert Path(after["report"]).is_relative_to(moved) and Path(after["best"]["model"]).is_relative_to(moved)
    assert json.dumps(after, ensure_ascii=False).replace(str(moved), str(search.store)) == json.dumps(
        before, ensure_ascii=False
    )


def test_the_paths_in_mlflow_follow_the_store(search, moved):
    follow_store(Store(moved))
    client, shown = mlflow.MlflowClient(own_uri(Store(moved))), san_search.show("found", store=moved)
    parent = client.get_run(shown["mlflow_run"])
    assert f"/experiments/{parent.info.experiment_id}/" in shown["link"]
    assert parent.data.tags["folder"] == str(moved / "searches/found")
    runs = client.search_runs([parent.info.experiment_id])
    assert [run.data.tags["model"] for run in runs if "model" in run.data.tags] == [shown["best"]["model"]] * 2
    assert all(run.info.artifact_uri.startswith(moved.as_uri()) for run in runs)
    assert not [value for run in runs for value in run.data.tags.values() if search.store.name in value]
