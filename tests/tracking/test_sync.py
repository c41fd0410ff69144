import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import mlflow
from typer.testing import CliRunner

import san_search
from san_search.cli import app
from san_search.record.record import Record
from tests.helpers import cli


def test_sync_rebuilds_from_nothing_while_another_search_first_uses_the_store(search, store):
    for name in ("one", "two"):
        shutil.copytree(search.store / "searches/found", store / "searches" / name)
        spec = json.loads((path := store / "searches" / name / "search.json").read_text())
        path.write_text(json.dumps(spec | {"id": name, "experiment": name}))
    # Each sync copies in a process of its own.
    with ThreadPoolExecutor() as pool:
        first = pool.submit(san_search.sync, "one")
        second = CliRunner().invoke(app, ["sync", "two", "--json"])
    assert json.loads(second.stdout) == {"synced": ["two"], "running": []} and first.result()["synced"] == ["one"]
    client, record = mlflow.MlflowClient(f"sqlite:///{store}/mlflow.db"), Record(store / "searches/one")
    for name in ("one", "two"):
        runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
        assert sorted(run.data.tags["key"] for run in runs) == sorted(["parent", *(run.key for run in record)])
        assert {run.info.status for run in runs} == {"FINISHED"}


def test_sync_fails_where_mlflow_does(search, store, monkeypatch):
    shutil.copytree(search.store / "searches", store / "searches")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://")
    done = cli("sync")
    assert done.returncode == 1 and done.stderr.startswith("error: cannot copy found to MLflow (")
