"""MLflow's copy where stores move, users delete runs, servers are old, and a proxy is set."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mlflow
import numpy as np
import pytest
from scipy import sparse

import san_search
from san_search.record.store import Store, remove_record
from san_search.support.patching import environment
from san_search.tracking import connection, logged_model
from san_search.tracking.artifacts import follow_store
from san_search.tracking.empty import start_empty
from san_search.tracking.eraser import erase
from san_search.tracking.tasks import serving_of
from tests.helpers import ROOT
from tests.playing import planned, play
from tests.tracking.copies import copied


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def own(search, store):
    shutil.copytree(search.store / "searches", store / "searches")
    return store


@pytest.fixture
def unfinished(store):
    """A search without a model, which is quick to copy."""
    with planned(store, name="found", repeats=0) as plan:
        play(plan, lambda run: [0.8], count=2)
    return store


@pytest.mark.parametrize("shared_database", [False, True])
def test_a_copied_or_moved_store_touches_nothing_outside_itself(own, tmp_path, monkeypatch, shared_database):
    if shared_database:
        start_empty(tmp_path / "shared.db")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    copied(own)
    before = files_of(own)
    copied(copy := shutil.copytree(own, tmp_path / "a copy"))
    assert files_of(own) == before
    shutil.rmtree(own)
    mirror = copied(moved := Path(shutil.move(copy, tmp_path / "moved")))
    parent = san_search.show("found", store=moved)["mlflow_run"]
    assert not own.exists() and not copy.exists() and list((moved / "artifacts" / parent).rglob("report.html"))
    assert mirror.client.get_run(parent).data.tags["model"] == san_search.show("found", store=moved)["best"]["model"]
    mlflow.set_tracking_uri(connection.tracking_uri(Store(moved)))
    assert len(mlflow.pyfunc.load_model(f"runs:/{parent}/model").predict({"text": ["fine"]})) == 1


def test_two_copies_in_one_store_keep_their_runs_apart_after_a_move_too(unfinished, tmp_path):
    """`fetch` leaves two when a search has gone on both here and on the head."""
    first = copied(unfinished).parent
    shutil.copytree(unfinished / "searches/found", unfinished / "searches/found-2")
    second = copied(unfinished, "found-2").parent
    moved = unfinished.rename(tmp_path / "moved")
    copied(moved, "found-2")
    assert san_search.show("found-2", store=moved)["mlflow_run"] == second != first
    shutil.copytree(moved / "searches/found", moved / "searches/found-3")
    for name in ("found-3", "found-2"):
        erase(moved / "searches" / name, Store(moved))
        remove_record(moved / "searches" / name)
    client = mlflow.MlflowClient(connection.tracking_uri(Store(moved)))
    assert client.get_run(first).info.lifecycle_stage == "active"
    with pytest.raises(mlflow.MlflowException, match="not found"):
        client.get_run(second)


def test_a_deleted_parent_comes_back_and_a_deleted_trial_does_not(unfinished):
    mirror = copied(unfinished)
    for run in (mirror.parent, trial := mirror.copied["trial-1"].id):
        mirror.client.delete_run(run)
    copied(unfinished)
    stages = [mirror.client.get_run(run).info.lifecycle_stage for run in (mirror.parent, trial)]
    assert stages == ["active", "deleted"]


def test_a_refused_model_leaves_the_scores_and_is_logged_once_the_server_takes_it(own, monkeypatch):
    def as_mlflow_2(*_, **__):
        raise mlflow.MlflowException("API request to endpoint /api/2.0/mlflow/logged-models failed with error code 404")

    with monkeypatch.context() as old:
        old.setattr("mlflow.store.tracking.sqlalchemy_store.SqlAlchemyStore.create_logged_model", as_mlflow_2)
        mirror = copied(own)
    parent = mirror.client.get_run(mirror.parent)
    assert "404" in mirror.refusal and parent.info.status == "FINISHED" and "test_accuracy" in parent.data.metrics
    assert copied(own).refusal is None and len(mirror.client.search_logged_models([mirror.experiment])) == 1


def test_a_plain_folder_works_as_the_tracking_address(own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "my runs")
    with environment(connection.environment()):
        copied(own)
    assert list(tmp_path.glob("my runs/*/*/metrics/test_accuracy"))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("sqlite:///runs.db", "sqlite:///{}/runs.db"),
        ("sqlite:////srv/runs.db", "sqlite:////srv/runs.db"),
        ("./mlruns", "file://{}/mlruns"),
        ("file:mlruns", "file://{}/mlruns"),
        ("localhost:5000", "http://localhost:5000"),
        ("databricks", "databricks"),
    ],
)
def test_an_address_means_the_same_from_any_folder(given, meant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", given)
    assert connection.given_uri() == meant.format(tmp_path)


def test_the_logged_model_installs_the_package_from_its_own_folder(search, tmp_path):
    mlflow.set_tracking_uri(search.uri)
    model = Path(mlflow.artifacts.download_artifacts(f"runs:/{search.result['mlflow_run']}/model", dst_path=tmp_path))
    (requirement,) = (line for line in (model / "requirements.txt").read_text().splitlines() if "san" in line)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-compile", requirement]
    subprocess.run([*install, "--target", tmp_path / "fresh"], cwd=model, check=True)
    texts = ["great lovely", "awful poor"]
    script = (
        "import json, sys, san_search; model = san_search.load(sys.argv[1]);"
        f"print(json.dumps([san_search.__file__, model.predict({texts}), model.predict_proba({texts}).tolist()]))"
    )
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "fresh")}
    said = subprocess.check_output([sys.executable, "-P", "-c", script, model / "data/model"], env=variables, text=True)
    package, labels, probabilities = json.loads(said)
    assert package.startswith(str(tmp_path / "fresh")) and "file:" not in requirement
    local = san_search.load(search.result["best"]["model"])
    assert labels == local.predict(texts) and probabilities[0] != probabilities[1]
    assert np.array(probabilities) == pytest.approx(local.predict_proba(texts))


def test_the_model_is_uploaded_once_and_its_folder_can_be_downloaded(search, tmp_path):
    winner = Path(search.result["best"]["model"])
    (uploaded,) = (search.store / "artifacts").rglob("weights.safetensors")
    assert uploaded.read_bytes() == (winner / "weights.safetensors").read_bytes() and not uploaded.parent.is_symlink()
    mlflow.set_tracking_uri(search.uri)
    address = f"runs:/{search.result['mlflow_run']}/model/data/model"
    downloaded = san_search.load(mlflow.artifacts.download_artifacts(address, dst_path=tmp_path))
    assert downloaded.predict_proba(["great"]) == pytest.approx(san_search.load(winner).predict_proba(["great"]))


def test_the_runs_of_the_first_release_are_kept_and_get_no_second_model(store):
    shutil.copytree(ROOT / "tests/fixtures/format-1/store", store)
    first = copied(store, "finished")
    # That release set neither of these tags.
    for tag in ("model_key", "folder"):
        first.client.delete_tag(first.parent, tag)
    again = copied(store, "finished")
    assert {key: it.id for key, it in again.copied.items()} == {key: it.id for key, it in first.copied.items()}
    assert len(again.client.search_logged_models([again.experiment])) == 1


def test_a_served_counts_model_takes_any_matrix(tmp_path):
    (counts := tmp_path / "rows.svmlight").write_text("".join(f"{n % 2} {n % 2}:1 {n + 2}:1\n" for n in range(50)))
    start_empty(tmp_path / "own.db")
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/own.db")
    client = mlflow.MlflowClient()
    run = client.create_run(client.create_experiment("counts", tmp_path.as_uri())).info.run_id
    logged_model.log_model(client, run, Path(san_search.train(counts, method="linear")["model"]), serving_of("text"))
    served, rows = mlflow.pyfunc.load_model(f"runs:/{run}/model"), np.eye(2, 52)
    for matrix in (rows, rows.astype(np.float32), rows.astype(int), rows.tolist(), sparse.csr_matrix(rows)):
        assert served.predict(matrix)["predicted_label"].tolist() == [0, 1]
    with pytest.raises(san_search.InputError, match="a matrix of counts with"):
        served.predict(np.eye(2, 1))


@contextmanager
def listening():
    """A server on loopback that refuses all. Yields its address, and the list of the paths that it was asked for."""
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_calls_to_loopback_do_not_go_to_the_users_proxy(own, monkeypatch):
    with listening() as (proxy, proxied), listening() as (service, asked):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("RAY_AUTH_TOKEN", "made up")
        monkeypatch.setenv("no_proxy", "example.org")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", service)
        for call in (san_search.Cluster(service).show, san_search.sync):
            count = len(asked)
            with pytest.raises(san_search.SanSearchError):
                call()
            assert len(asked) > count
        assert "404" in connection.server_version(service) and not proxied and os.environ["no_proxy"] == "example.org"


def test_a_store_leaves_the_files_of_other_experiments_in_its_database_where_they_are(unfinished, tmp_path):
    client, elsewhere = copied(unfinished).client, (tmp_path / "other/artifacts").as_uri()
    other = client.create_experiment("other", elsewhere)
    follow_store(Store(unfinished))
    assert client.get_experiment(other).artifact_location == elsewhere
