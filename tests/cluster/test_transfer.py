"""What goes to the head with a job and what comes back, without the Ray in between."""

import json
import shutil
import zipfile

import pytest

import san_search
from san_search.cluster import client, entrypoint, packing
from san_search.record.record import Record
from san_search.record.store import Store
from tests.support import reviews, write_space


@pytest.fixture
def call(tmp_path, monkeypatch, store):
    """Carries out a function on a head whose store is `tmp_path / 'head'`."""
    monkeypatch.setenv("SAN_SEARCH_STORE", str(tmp_path / "head"))

    def call(function, **arguments):
        packing.Call(function, arguments).write(tmp_path / "call.zip", [])
        shutil.rmtree(tmp_path / "job", ignore_errors=True)
        zipfile.ZipFile(tmp_path / "call.zip").extractall(tmp_path / "job")
        entrypoint.serve(tmp_path / "job", tmp_path / "answer.zip")
        return client._open_answer(tmp_path / "answer.zip", Store(store), {})

    return call


def test_a_folder_a_space_and_word_vectors_reach_the_head_and_are_refreshed(call, tmp_path):
    (folder := tmp_path / 'a "b" é').mkdir()
    for domain in ("shop", "mail"):
        reviews((domain,)).drop(["domain"]).to_pandas().to_csv(folder / f"{domain}.csv", index=False)
    (folder / "private.key").write_text("no data")
    (vectors := tmp_path / "glove.txt").write_text("fine 1 2 3\npoor 3 2 1\n")
    settings = {"encoder": "cnn", "embedding_size": 3, "word_vectors": str(vectors)}
    space = write_space(tmp_path / "s.yaml", {"lambda_adv": {"low": 1e-5, "high": 1, "log": True}}, settings)
    added = call("schedule_add", name="a", space=space, data=folder, cron="@daily")["result"]
    assert added["data"].startswith(str(tmp_path / "head/uploads"))
    assert san_search.inspect(added["data"]) == san_search.inspect(folder) | {"notes": []}
    assert {path.name for path in tmp_path.glob("head/uploads/*/*")} == {folder.name, "glove.txt", "s.yaml"}

    (folder / "mail.csv").unlink()
    call("schedule_add", name="b", space=space, data=folder, cron="@daily")
    assert list(san_search.inspect(added["data"])["domains"]) == ["shop"]
    there = call("schedule_add", name="c", space="default", data=f"head:{folder}", cron="@daily")["result"]
    assert there["data"] == str(folder)


def test_other_data_for_one_call_leaves_the_heads_copy_of_a_space_as_it_was(tmp_path):
    (tmp_path / "rows.csv").write_text("text,label\n")
    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5]}}, data="rows.csv")
    plain, other = (packing.Call("run", {"space": space, "data": data}) for data in (None, "demo"))
    assert plain._spaces == other._spaces and plain._files and not other._files


def test_a_copy_replaces_only_an_earlier_copy_of_itself(call, tmp_path, search, store):
    shutil.copytree(search.store / "searches", tmp_path / "head/searches")
    shown = call("show", name="found")["result"]
    assert shown == san_search.show("found", store=store) and shown["best"]["model"].startswith(str(store))
    Record(tmp_path / "head/searches/found").note(prune=False)
    assert call("fetch")["folders"] == {"found": str(store / "searches/found")}
    Record(store / "searches/found").note(mine=True)
    assert call("fetch")["folders"] == {"found": str(store / "searches/found-2")}
    assert Record(store / "searches/found").facts["mine"]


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


@pytest.mark.parametrize(("uri", "sent"), [("https://mlflow.example", True), ("http://localhost:5000", False)])
def test_only_a_server_that_the_head_can_reach_goes_along(uri, sent, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    packing.Call("show", {}).write(tmp_path / "call.zip", [])
    environment = json.loads(zipfile.ZipFile(tmp_path / "call.zip").read(packing.CALL))["environment"]
    assert environment == ({"MLFLOW_TRACKING_URI": uri} if sent else {})
