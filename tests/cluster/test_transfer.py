"""What goes to the head with a job and what comes back, without the Ray in between."""

import contextlib
import json
import os
import shutil
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import san_search
from san_search.cluster import client, entrypoint, packing, tracking
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.record.trial_folder import CHECKPOINT
from san_search.schedule.occurrences import tick
from san_search.search import lifecycle
from san_search.support.patching import environment
from san_search.support.user_code import forgotten_afterwards
from san_search.tracking import connection
from tests.helpers import reviews, write_space
from tests.playing import planned


@pytest.fixture
def call(tmp_path, monkeypatch, store):
    """Carries out a function on a head whose store is `tmp_path / 'head'`."""
    monkeypatch.setenv("SAN_SEARCH_STORE", str(tmp_path / "head"))

    def call(function, **arguments):
        with forgotten_afterwards():
            packing.Call(function, arguments).write(tmp_path / "call.zip", [])
        shutil.rmtree(tmp_path / "job", ignore_errors=True)
        zipfile.ZipFile(tmp_path / "call.zip").extractall(tmp_path / "job")
        with contextlib.chdir(tmp_path), forgotten_afterwards():
            entrypoint.serve(tmp_path / "job", tmp_path / "answer.zip")
        return client._open_answer(tmp_path / "answer.zip", Store(store), {})

    return call


def test_a_folder_a_space_and_word_vectors_reach_the_head_and_never_change_there(call, tmp_path):
    (folder := tmp_path / 'a "b" é').mkdir()
    for domain in ("shop", "mail"):
        reviews((domain,)).drop(["domain"]).to_pandas().to_csv(folder / f"{domain}.csv", index=False)
    (folder / "private.key").write_text("no data")
    (folder / "secrets.env").write_text("TOKEN=1")
    (vectors := tmp_path / "glove.txt").write_text("fine 1 2 3\npoor 3 2 1\n")
    settings = {"encoder": "cnn", "embedding_size": 3, "word_vectors": str(vectors)}
    space = write_space(tmp_path / "s.yaml", {"lambda_adv": {"low": 1e-5, "high": 1, "log": True}}, settings)
    added = call("schedule_add", name="a", space=space, data=folder, cron="@daily")["result"]
    assert added["data"].startswith(str(tmp_path / "head/uploads"))
    assert san_search.inspect(added["data"]) == san_search.inspect(folder) | {"notes": []}
    assert {path.name for path in tmp_path.glob("head/uploads/*/*")} == {folder.name, "glove.txt", "s.yaml"}

    (folder / "mail.csv").unlink()
    vectors.write_text("fine 0 0 0\npoor 1 1 1\n")
    before = {path: path.read_bytes() for path in tmp_path.glob("head/uploads/**/*") if path.is_file()}
    later = call("schedule_add", name="b", space=space, data=folder, cron="@daily")["result"]
    assert list(san_search.inspect(later["data"])["domains"]) == ["shop"] and later["space"] != added["space"]
    assert len(before) == 4 and all(path.read_bytes() == content for path, content in before.items())
    there = call("schedule_add", name="c", space="default", data=f"head:{folder}", cron="@daily")["result"]
    assert there["data"] == str(folder)


def test_a_place_follows_from_the_content_and_a_copy_from_an_earlier_release_is_kept(call, tmp_path):
    """That release named a folder by the sender's path, and its searches resume only with the same paths."""
    for folder in ("mine", "yours", "head/uploads/0123456789ab"):
        (tmp_path / folder).mkdir(parents=True)
        reviews().to_pandas().to_csv(tmp_path / folder / "rows.csv")

    def place(name, folder):
        added = call("schedule_add", name=name, space="default", data=tmp_path / folder / "rows.csv", cron="@daily")
        return added["result"]["data"]

    earlier = tmp_path / "head/uploads/0123456789ab/rows.csv"
    assert place("a", "mine") == str(earlier)
    reviews(("shop",)).to_pandas().to_csv(earlier)
    assert place("b", "mine") == place("c", "yours") != str(earlier)


def test_other_data_for_one_call_leaves_the_heads_copy_of_a_space_as_it_was(tmp_path):
    (tmp_path / "rows.csv").write_text("text,label\n")
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5]}}, data="rows.csv")
    plain, other = (packing.Call("run", {"space": space, "data": data}) for data in (None, "demo"))
    assert plain._spaces == other._spaces and plain._files and not other._files
    (tmp_path / "rows.csv").unlink()
    assert packing.Call("run", {"space": space, "data": "demo"})._spaces


def project(folder, score):
    """Its modules have the same names as every other project's."""
    folder.mkdir(exist_ok=True)
    (folder / "train.py").write_text("import helper\n\ndef train(config):\n    return helper.SCORE\n")
    (folder / "helper.py").write_text(f"SCORE = {score}\n")
    space = {"trainable": "train:train", "mode": "max", "space": {"x": {"choices": [1, 2]}}}
    (folder / "s.yaml").write_text(json.dumps(space))
    return folder / "s.yaml"


def test_each_schedule_runs_its_own_code_though_one_tick_runs_them_all(call, tmp_path, monkeypatch):
    def carry_out(request, address, shown):
        scores[request.experiment] = request.describe()[1].source.sent.code.load()({})
        return {"changes": None, "report": None, "link": None, "parameters": {}}

    scores = {}
    monkeypatch.setattr(lifecycle, "carry_out", carry_out)
    for name, folder, score in (("a", "a", 1), ("b", "b", 20), ("edited", "a", 300)):
        call("schedule_add", name=name, space=project(tmp_path / folder, score), cron="@daily")
    tick(Store(tmp_path / "head"), lambda: datetime.now(UTC) + timedelta(days=2), False)
    assert scores == {"a": 1, "b": 20, "edited": 300}


def test_a_search_resumes_with_a_mended_function(call, tmp_path, monkeypatch):
    def run(space, store, **_):
        with planned(store, space, data=False) as plan:
            seen.append((plan.record.spec.id, plan.task.source.sent.code.load()({})))
        return {}

    seen = []
    monkeypatch.setattr(san_search, "run", run)
    for score in (1, 20):
        call("run", space=project(tmp_path / "a", score))
    assert seen == [(seen[0][0], 1), (seen[0][0], 20)]


def test_secrets_reach_the_heads_driver_and_stay_in_none_of_its_files(call, tmp_path, monkeypatch):
    def run(space, store, settings, **_):
        with planned(store, space, data=False, settings=settings) as plan:
            seen.append(plan.work(plan.next_run(1)).settings["config"])
        return {}

    seen, space = [], project(tmp_path / "a", 1)
    written = {"db": {"password": "made-up-1"}, "hf_token": "***"}
    space.write_text(json.dumps(json.loads(space.read_text()) | {"settings": written}))
    monkeypatch.setattr(san_search, "run", run)
    monkeypatch.setenv("HF_TOKEN", "made-up-2")
    call("run", space=space, settings={"api_key": "made-up-3"})
    assert [seen[0]["db"]["password"], seen[0]["hf_token"], seen[0]["api_key"]] == [f"made-up-{it}" for it in "123"]
    files = [path for folder in ("head", "job") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    assert files and not [path for path in files if b"made-up" in path.read_bytes()]


def test_a_running_job_is_known_by_its_content_or_by_its_senders_command(tmp_path, monkeypatch):
    def made(folder, score):
        space = project(tmp_path / folder, score)
        with contextlib.chdir(space.parent), forgotten_afterwards():
            return packing.Call("run", {"space": "s.yaml", "name": "one"})

    first, copy, other, edited = made("a", 1), made("copy", 1), made("b", 20), made("a", 300)
    assert first.digest == copy.digest and len({first.digest, other.digest, edited.digest}) == 3
    assert first.origin == edited.origin != other.origin


def test_an_edited_file_is_read_as_the_search_in_from_read_it(call, tmp_path, monkeypatch):
    def run(store, name, data, start_from=None, text=None, **_):
        with planned(store, name=name, data=data) as plan:
            options = plan.record.spec.data["options"] | {"text": "text"}
            replace(plan.record.spec, data=plan.record.spec.data | {"options": options}).save(plan.record.folder)
        return {"text": text}

    monkeypatch.setattr(san_search, "run", run)
    reviews().to_pandas().to_csv(rows := tmp_path / "rows.csv")
    call("run", name="first", data=rows)
    reviews(("shop",)).to_pandas().to_csv(rows)
    assert call("run", name="second", data=rows, start_from="first")["result"] == {"text": "text"}
    other = shutil.copy(rows, tmp_path / "other.csv")
    assert call("run", name="third", data=other, start_from="first")["result"] == {"text": None}


def test_a_copy_replaces_only_an_earlier_copy_of_itself(call, tmp_path, search, store):
    shutil.copytree(search.store / "searches", tmp_path / "head/searches")
    shown = call("show", name="found")["result"]
    assert shown == san_search.show("found", store=store) and shown["best"]["model"].startswith(str(store))
    Record(tmp_path / "head/searches/found").note(prune=False)
    assert call("fetch")["folders"] == {"found": str(store / "searches/found")}
    Record(store / "searches/found").note(mine=True)
    assert call("fetch")["folders"] == {"found": str(store / "searches/found-2")}
    assert Record(store / "searches/found").facts["mine"]


def test_a_copy_has_every_file_of_a_trial_but_its_checkpoint(call, tmp_path, store):
    space = project(tmp_path / "a", 1)
    with forgotten_afterwards(), planned(tmp_path / "head", space, name="one", data=False) as plan:
        run = plan.next_run(1)
        for name in (CHECKPOINT, "clock", "holder", "checkpoints"):
            plan.record.files(run).write(name, name.encode())
    call("fetch", name="one")
    copied = Record(store / "searches/one").files(run)
    assert [copied.read(name) for name in ("clock", "holder", "checkpoints")] == [b"clock", b"holder", b"checkpoints"]
    assert CHECKPOINT not in copied


def test_mistakes_come_back_as_they_would_locally(call, tmp_path, monkeypatch):
    with pytest.raises(san_search.InputError, match="unknown search 'lost'"):
        call("show", name="lost")
    with pytest.raises(san_search.InputError, match="save the table"):
        call("run", space="default", data=reviews())
    (tmp_path / "big.csv").write_text("text,label\n" * 1000)
    monkeypatch.setattr(packing, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(san_search.InputError, match="head:PATH"):
        call("run", space="default", data=tmp_path / "big.csv")
    monkeypatch.setattr(packing, "__version__", "0.0.1")
    with pytest.raises(san_search.InputError, match=r"you have 0\.0\.1"):
        call("show")
    with pytest.raises(san_search.InputError, match="--cluster http"):
        san_search.run("demo", address="ray://head:10001")


@pytest.mark.parametrize(
    ("uri", "sent"),
    [
        ("https://mlflow.example", True),
        ("databricks", True),
        ("http://localhost:5000", False),
        ("sqlite:////a.db", False),
    ],
)
def test_only_a_server_that_the_head_can_reach_goes_along(uri, sent, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("SAN_SEARCH_TRACKING", "on")
    packing.Call("sync", {}).write(tmp_path / "call.zip", [])
    environment = json.loads(zipfile.ZipFile(tmp_path / "call.zip").read(packing.CALL))["environment"]
    assert environment == {"SAN_SEARCH_TRACKING": "on"} | ({"MLFLOW_TRACKING_URI": uri} if sent else {})


def test_mlflows_workspace_endpoint_and_certificates_reach_the_head_and_a_private_key_does_not_stay(
    call, tmp_path, monkeypatch
):
    given = {"MLFLOW_TRACKING_URI": "https://mlflow.example", "MLFLOW_WORKSPACE": "team", "AWS_SECRET_ACCESS_KEY": "k"}
    given |= {"MLFLOW_S3_ENDPOINT_URL": "https://files.example"}
    for name in tracking.CERTIFICATES:
        (tmp_path / name).write_text(f"content of {name}")
    serve = entrypoint.serve

    def on_a_bare_head(*arguments):
        with environment({}):
            for name in (*given, *tracking.CERTIFICATES):
                del os.environ[name]
            return serve(*arguments)

    def as_mlflow_sees_them(store):
        seen = connection.environment()
        assert not os.environ.keys() & {"AWS_SECRET_ACCESS_KEY", "REQUESTS_CA_BUNDLE"}
        return {name: seen[name] for name in given} | {
            name: Path(seen[name]).read_text() for name in tracking.CERTIFICATES
        }

    monkeypatch.setattr(entrypoint, "serve", on_a_bare_head)
    monkeypatch.setattr(san_search, "sync", as_mlflow_sees_them)
    with environment(given | {name: str(tmp_path / name) for name in tracking.CERTIFICATES}):
        assert call("sync")["result"] == given | {name: f"content of {name}" for name in tracking.CERTIFICATES}
    kept = {path.read_text() for path in tmp_path.glob("head/**/*.pem")}
    assert f"content of {tracking.SERVER}" in kept and f"content of {tracking.CLIENT}" not in kept


def test_mlflows_credentials_go_only_where_they_are_needed_and_stay_in_no_file(call, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://mlflow.example")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2")
    monkeypatch.setattr(san_search, "sync", lambda store: {"left": list((tmp_path / "job").iterdir())})
    assert call("sync")["result"] == {"left": []}
    assert b"hunter2" in zipfile.ZipFile(tmp_path / "call.zip").read(packing.CALL)
    call("schedule_list")
    assert b"hunter2" not in zipfile.ZipFile(tmp_path / "call.zip").read(packing.CALL)
