"""MLflow's copy where stores move, users delete runs, servers are old, and a proxy is set."""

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
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.support.patching import environment
from san_search.tracking import connection, logged_model
from san_search.tracking.artifacts import follow_store
from san_search.tracking.mirror import Mirror


def copied(store, name="found"):
    """MLflow puts its address into the environment, which outside a test is that of a process of its own."""
    with environment({}):
        (mirror := Mirror(Record(store / "searches" / name), Store(store))).copy(live=False)
    return mirror


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def own(search, store):
    shutil.copytree(search.store / "searches", store / "searches")
    return store


@pytest.mark.parametrize("shared_database", [False, True])
def test_a_copied_or_moved_store_touches_nothing_outside_itself(own, tmp_path, monkeypatch, shared_database):
    if shared_database:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    copied(own)
    before = files_of(own)
    # In a process of its own, since MLflow remembers where each run's files were.
    san_search.sync(store=(copy := shutil.copytree(own, tmp_path / "a copy")))
    assert files_of(own) == before
    shutil.rmtree(own)
    san_search.sync(store=(moved := Path(shutil.move(copy, tmp_path / "moved"))))
    parent = san_search.show("found", store=moved)["mlflow_run"]
    assert not own.exists() and not copy.exists() and list((moved / "artifacts" / parent).rglob("report.html"))
    mlflow.set_tracking_uri(connection.tracking_uri(Store(moved)))
    assert len(mlflow.pyfunc.load_model(f"runs:/{parent}/model").predict({"text": ["fine"]})) == 1


def test_two_copies_in_one_store_keep_their_runs_apart_after_a_move_too(own, tmp_path):
    """`fetch` leaves two when a search has gone on both here and on the head."""
    first = copied(own).parent
    shutil.copytree(own / "searches/found", own / "searches/found-2")
    second = copied(own, "found-2").parent
    moved = own.rename(tmp_path / "moved")
    san_search.sync("found-2", store=moved)
    assert san_search.show("found-2", store=moved)["mlflow_run"] == second != first
    shutil.copytree(moved / "searches/found", moved / "searches/found-3")
    for name in ("found-3", "found-2"):
        san_search.delete(name, store=moved)
    client = mlflow.MlflowClient(connection.tracking_uri(Store(moved)))
    assert client.get_run(first).info.lifecycle_stage == "active"
    with pytest.raises(mlflow.MlflowException, match="not found"):
        client.get_run(second)


def test_a_deleted_parent_comes_back_and_a_deleted_trial_does_not(own):
    mirror = copied(own)
    for run in (mirror.parent, trial := mirror.copied["trial-1"].id):
        mirror.client.delete_run(run)
    copied(own)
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
    assert san_search.sync("found")["synced"] == ["found"] and list(tmp_path.glob("my runs/*/*/metrics/test_accuracy"))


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
    script = "import san_search as s, sys; print(s.__file__, s.load(sys.argv[1]).predict(['great lovely']))"
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "fresh")}
    said = subprocess.check_output(
        [sys.executable, "-P", "-c", script, *model.glob("data/*")], env=variables, text=True
    )
    assert said.startswith(str(tmp_path / "fresh")) and "file:" not in requirement


def test_a_served_counts_model_takes_any_matrix(tmp_path):
    (counts := tmp_path / "rows.svmlight").write_text("".join(f"{n % 2} {n % 2}:1 {n + 2}:1\n" for n in range(50)))
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/own.db")
    client = mlflow.MlflowClient()
    run = client.create_run(client.create_experiment("counts", tmp_path.as_uri())).info.run_id
    logged_model.log_model(client, run, Path(san_search.train(counts, method="linear")["model"]))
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


def test_a_store_leaves_the_files_of_other_experiments_in_its_database_where_they_are(own, tmp_path):
    client, elsewhere = copied(own).client, (tmp_path / "other/artifacts").as_uri()
    other = client.create_experiment("other", elsewhere)
    follow_store(Store(own))
    assert client.get_experiment(other).artifact_location == elsewhere
