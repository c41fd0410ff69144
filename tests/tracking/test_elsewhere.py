"""MLflow's copy on Databricks, and where its files cannot be uploaded."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mlflow
import pytest
import requests

import san_search
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.tracking.connection import own_uri
from san_search.tracking.mirror import FILES_DUE, OUTPUT, PACKAGES
from tests.playing import planned, play
from tests.tracking.copies import copied, tracking_server


@contextmanager
def workspace(server, user):
    """Stand before a real server, and refuse what a Databricks workspace refuses of an experiment."""

    class Workspace(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Authorization") != "Bearer made-up":
                return 401, b"{}"
            if self.path.startswith("/api/2.0/preview/scim/v2/Me"):
                return (200, json.dumps({"userName": user}).encode()) if user else (403, b"{}")
            if self.path.endswith("/experiments/create"):
                asked = json.loads(body)
                if not asked["name"].startswith(("/Users/", "/Shared/")) or asked.get("artifact_location"):
                    return 400, b'{"error_code": "INVALID_PARAMETER_VALUE", "message": "no such experiment is allowed"}'
            with requests.Session() as session:
                session.trust_env = False
                headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
                response = session.request(self.command, server + self.path, data=body, headers=headers)
            return response.status_code, response.content

        def do_GET(self):
            code, content = self.answer()
            self.send_response(code)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Workspace) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{front.server_port}"
        front.shutdown()


@pytest.mark.fault
@pytest.mark.isolated
def test_databricks_gets_a_path_as_the_experiments_name_and_chooses_where_files_go(store, tmp_path, monkeypatch):
    with planned(store, name="found", repeats=0) as plan:
        play(plan, lambda run: [0.8], count=2)
    # A workspace keeps the files itself, which the server behind this one cannot do for such an address.
    with tracking_server(tmp_path, "--no-serve-artifacts", "--default-artifact-root", tmp_path / "files") as server:
        for user, folder in (("me@example.com", "/Users/me@example.com"), (None, "/Shared")):
            with workspace(server, user) as host:
                for name, value in {"HOST": host, "TOKEN": "made-up"}.items():
                    monkeypatch.setenv(f"DATABRICKS_{name}", value)
                monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
                san_search.ui("found", on_ready=(links := []).append)
            experiment = (client := mlflow.MlflowClient(server)).get_experiment_by_name(f"{folder}/found")
            assert len(client.search_runs([experiment.experiment_id])) == 3
            assert links[0].startswith(f"{host}/ml/experiments/{experiment.experiment_id}/")


def test_a_failed_upload_holds_back_no_score_and_no_status_and_is_made_up_for(search, store):
    shutil.copytree(search.store / "searches", store / "searches")
    record = Record(store / "searches/found")
    record.files(record.runs["trial"][0]).output.append("it printed this")
    (store / "artifacts").write_text("no folder can be made here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAN_SEARCH_UPLOAD_TEXTS", "1")
        with pytest.raises(OSError, match="artifacts"):
            copied(store)
        client = mlflow.MlflowClient(own_uri(Store(store)))
        parent = client.get_run(san_search.show("found")["mlflow_run"])
        runs = client.search_runs([parent.info.experiment_id])
        assert {run.info.status for run in runs} == {"FINISHED"} and len(runs) == len(list(record)) + 1
        assert "test_accuracy" in parent.data.metrics and FILES_DUE in parent.data.tags
        (store / "artifacts").unlink()
        mirror = copied(store)
    files = {key: {it.path for it in client.list_artifacts(run.id)} for key, run in mirror.copied.items()}
    assert files["parent"] >= {PACKAGES, "report.html"} and OUTPUT in files["trial-0"]
    assert FILES_DUE not in client.get_run(mirror.parent).data.tags


def test_the_winners_run_has_the_description_the_report_and_the_model(search):
    client = mlflow.MlflowClient(search.uri)
    parent = client.get_run(search.result["mlflow_run"])
    runs = client.search_runs([parent.info.experiment_id])
    (winner,) = (client.get_run(run.info.run_id) for run in runs if "winner" in run.data.tags)
    assert winner.data.tags["mlflow.note.content"].endswith(parent.data.tags["mlflow.note.content"])
    assert [it.path for it in client.list_artifacts(winner.info.run_id)] == ["report.html"]
    assert [it.model_id for it in winner.outputs.model_outputs] == [parent.outputs.model_outputs[0].model_id]
    assert "trial 0, repeat 1" in {run.info.run_name for run in runs}
