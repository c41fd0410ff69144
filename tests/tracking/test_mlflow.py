import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import mlflow
import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

import san_search
from san_search.cli import app
from san_search.record.holding import writing
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.support.ports import free_port
from san_search.support.progress import Progress
from san_search.tracking.background import copying_to_mlflow
from san_search.tracking.entries import metric_names
from san_search.tracking.eraser import erase
from san_search.tracking.mirror import Mirror
from tests.helpers import COMMAND, wait_for
from tests.playing import planned, play
from tests.tracking.browsing import ranked_trials
from tests.tracking.copies import copied, running, tracking_server


@pytest.mark.ci
def test_the_link_opens_on_the_ranked_trials_and_their_parallel_coordinates(search, page):
    with running(*COMMAND, "ui", "--port", "0", "--store", search.store) as ui:
        page.set_default_timeout(120_000)
        page.goto(link := ui.stdout.readline().strip())
        page.locator(".parcoords .dimension").nth(4).wait_for()
        assert page.locator(".parcoords").bounding_box()["y"] < 600
        axes = " ".join(page.locator(".parcoords .dimension").all_text_contents())
        assert all(name in axes for name in ("lambda_adv", "gamma", "lambda_rplr", "sigma_init"))
        names = ranked_trials(page)
        trials = [search.result["trials"][int(name.inner_text().split()[1])] for name in names]
        scores = [trial["dev_accuracy"] if trial["state"] == "COMPLETE" else 0 for trial in trials]
        assert len(scores) == 4 and scores == sorted(scores, reverse=True)
        page.get_by_role("button", name="Override saved view").click()
        names[0].click()
        page.get_by_text("About this run").wait_for()
        page.go_back()
        page.locator(".parcoords .dimension").nth(4).wait_for()
        server = psutil.Process(ui.pid).children(recursive=True)
        listening = {it.laddr.ip for each in server for it in each.net_connections() if it.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        page.goto(f"{link.partition('/runs')[0]}/runs/{search.result['mlflow_run']}/artifacts/report.html")
        assert "won" in page.frame_locator("iframe").locator("#answer").inner_text()
        client = mlflow.MlflowClient(search.uri)
        experiment = client.get_run(search.result["mlflow_run"]).info.experiment_id
        (winner,) = client.search_runs([experiment], "tags.winner = 'true'")
        page.goto(own := f"{link.partition('/runs')[0]}/runs/{winner.info.run_id}")
        page.get_by_text("This training won its search.").wait_for()
        page.get_by_role("link", name="model", exact=True).first.wait_for()
        page.goto(f"{own}/artifacts/report.html")
        assert "won" in page.frame_locator("iframe").locator("#answer").inner_text()
    assert not psutil.wait_procs(server, 20)[1]


def test_a_reports_link_opens_the_search_on_a_remote_server(search, store, page, tmp_path, monkeypatch):
    shutil.copytree(search.store / "searches", store / "searches")
    page.goto(Path(san_search.report("found")["report"]).as_uri())
    assert not page.get_by_role("link").count() and "san-search ui 'found'" in page.inner_text("body")
    with tracking_server(tmp_path) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        san_search.ui("found", on_ready=(links := []).append)
        page.goto(Path(san_search.report("found")["report"]).as_uri())
        assert page.get_by_role("link").get_attribute("href") == links[0] and links[0].startswith(f"{address}/#/")
        page.get_by_role("link").click()
        assert len(ranked_trials(page)) == 4


def test_the_winner_is_registered_and_served_over_loopback(search):
    mlflow.set_tracking_uri(search.uri)
    model, port, texts = f"runs:/{search.result['mlflow_run']}/model", free_port(None), ["great lovely", "=awful", ""]
    version = mlflow.register_model(model, "reviews").version
    assert mlflow.models.get_model_info(model).signature.inputs.input_names() == ["text"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        f"models:/reviews/{version}",
        "--env-manager",
        "local",
        "-p",
        str(port),
    ]
    body = json.dumps({"dataframe_records": [{"text": text} for text in texts]}).encode()

    def answer():
        request = Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})
        with suppress(OSError), build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)

    with running(*command, env=os.environ | {"MLFLOW_TRACKING_URI": search.uri, "PATH": path}):
        served = pd.DataFrame(wait_for(answer)["predictions"])
    local = san_search.load(search.result["best"]["model"])
    assert served["predicted_label"].tolist() == local.predict(texts)
    assert served[[f"probability_{label}" for label in local.labels]].to_numpy() == pytest.approx(
        local.predict_proba(texts)
    )
    assert not [path for path in (search.store / "artifacts").rglob("*") if path.suffix in (".pkl", ".py", ".pt")]


def test_the_copy_is_made_from_nothing_and_made_again_doubles_nothing(search, store):
    shutil.copytree(search.store / "searches", store / "searches")
    for _ in range(2):
        mirror = Mirror(Record(store / "searches/found"), Store(store))
        mirror.copy(live=False)
    runs = mirror.client.search_runs([mirror.experiment])
    assert (
        len(runs) == 1 + len(list(mirror.record)) and len(mirror.client.search_logged_models([mirror.experiment])) == 1
    )
    assert len(mirror.client.get_metric_history(mirror.copied["trial-0"].id, "class_loss")) == 4


def test_on_a_shared_server_a_copied_store_gets_runs_of_its_own_and_a_moved_one_keeps_them(tmp_path, monkeypatch):
    with planned(original := tmp_path / "original", repeats=0) as plan:
        play(plan, lambda run: [0.8], count=2)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def synced(store):
        (mirror := Mirror(Record(store / "searches/made"), Store(store))).copy(live=False)
        return {key: it.id for key, it in mirror.copied.items()}, mirror

    with tracking_server(tmp_path) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        own, mirror = synced(original)
        with planned(copy := shutil.copytree(original, tmp_path / "copy"), repeats=0) as plan:
            play(plan, lambda run: [0.9], count=1)
        of_copy, _ = synced(copy)
        assert len(of_copy) == len(own) + 1 and not set(of_copy.values()) & set(own.values())
        moved = original.rename(tmp_path / "moved")
        moved_copy = copy.rename(tmp_path / "moved copy")
        assert synced(moved_copy)[0] == of_copy and synced(moved)[0] == own
        assert not set(synced(shutil.copytree(moved, copy))[0].values()) & {*of_copy.values(), *own.values()}
        erase(shutil.copytree(moved, tmp_path / "unsynced") / "searches/made", Store(tmp_path / "unsynced"))
        for each in (copy, moved_copy):
            erase(each / "searches/made", Store(each))
        assert {run.info.run_id for run in mirror.client.search_runs([mirror.experiment])} == set(own.values())

        # A copy cannot see an original that has moved unnoticed, so it takes the runs along. The original logs anew.
        synced(shutil.copytree(moved, tmp_path / "bystander"))
        hidden = moved.rename(tmp_path / "hidden")
        mirror.client.log_text(own["parent"], "a report", "report.html")
        assert list(tmp_path.glob("mlartifacts/**/report.html"))
        erase(shutil.copytree(hidden, tmp_path / "last") / "searches/made", Store(tmp_path / "last"))
        assert not list(tmp_path.glob("mlartifacts/**/report.html"))
        again = synced(hidden)[0]
        assert again.keys() == own.keys()
        assert {mirror.client.get_run(run).info.lifecycle_stage for run in again.values()} == {"active"}


def test_a_server_that_is_down_costs_a_warning_and_no_trial(store, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port(None)}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with planned(store, repeats=0) as plan, copying_to_mlflow(plan.record.folder, Store(store), Progress(False, "")):
        play(plan, lambda run: [0.8])
    said = capsys.readouterr().err
    assert said.count("cannot log to MLflow") == 1 and "(Connection refused)" in said
    assert san_search.show("made")["trainings"] == 16


@pytest.mark.parametrize("setting", ["off", "0"])
def test_with_tracking_off_a_search_has_no_link_until_it_is_copied(store, monkeypatch, setting):
    monkeypatch.setenv("SAN_SEARCH_TRACKING", setting)
    space = {"trainable": "tests.tracking.test_curves:train", "mode": "min", "space": {"x": {"low": 0.1, "high": 1}}}
    result = san_search.run(space, trials=1, repeats=0, name="found")
    assert result["link"] is None and not (store / "mlflow.db").exists()
    with writing(store / "searches/found"), pytest.raises(san_search.SanSearchError, match="SAN_SEARCH_TRACKING"):
        san_search.ui(port=0)
    assert copied(store).parent == san_search.show("found")["mlflow_run"]


def test_names_fit_mlflow_and_stay_distinct():
    assert list(metric_names({(name,): 0 for name in ("R&D", "R/D", "r_d", "..", "書")})) == [
        "R_D",
        "R_D_",
        "r_d__",
        "__",
        "書",
    ]


def test_delete_asks_first_refuses_a_running_search_and_takes_the_copy_along(search, store):
    shutil.copytree(search.store / "searches", store / "searches")
    (mirror := Mirror(Record(folder := store / "searches/found"), Store(store))).copy(live=False)
    with writing(folder), pytest.raises(san_search.InputError, match="found is running"):
        san_search.delete("found")
    assert CliRunner().invoke(app, ["delete", "found"], input="n\n").exit_code and folder.exists()
    assert CliRunner().invoke(app, ["delete", "found"], input="y\n").exit_code == 0 and not folder.exists()
    assert mirror.client.get_experiment_by_name("found") is None and not mirror.client.search_runs([mirror.experiment])
    assert not [path for path in (store / "artifacts").rglob("*") if path.is_file()]
