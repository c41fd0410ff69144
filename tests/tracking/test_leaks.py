"""No text of the data reaches MLflow, and `delete` leaves nothing of a search there."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mlflow
import pyarrow.parquet as pq
import pytest

import san_search
from san_search.record.files import REPORT_WITHOUT_TEXTS
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.reports.report import write_report
from san_search.reports.sharing import run_without_texts
from san_search.schedule.crontab import schedule_install
from san_search.text.inference.folder import may_hold_texts
from san_search.tracking.eraser import erase
from tests.helpers import reviews
from tests.playing import planned, play, train_here
from tests.tracking.copies import copied

TITLE = "Complaints by Jane Roe"
TEXTS = reviews(("shop",), labelled=100, unlabeled=0, truthful=0.7).to_pylist()


def in_mlflow(store):
    """Return every byte of the database and of the artifacts, with the Parquet files unpacked."""
    paths = [*store.glob("mlflow.db*"), *(path for path in (store / "artifacts").rglob("*") if path.is_file())]
    found = [path.read_bytes() for path in paths]
    found += [str(pq.read_table(io.BytesIO(it)).to_pydict()).encode() for it in found if it.startswith(b"PAR1")]
    return b"".join(found)


def quoted(content):
    return [text for text in (TITLE, *(row["text"] for row in TEXTS)) if text.encode() in content]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A finished search with mistakes, a note that quotes a cell, and a failure that quotes a text."""
    folder = tmp_path_factory.mktemp("leaks")
    rows = "".join(f"{row['text']},{row['label']}\n" for row in TEXTS)
    (data := folder / "rows.csv").write_text(f"{TITLE}\n\ntext,label\n{rows}")
    settings = {"pretrained": "none"}
    with planned(folder / "store", "auto", data=data, settings=settings, trials=3, repeats=0) as plan:
        plan.on_end(plan.record.finish(plan.next_run(1), "FAIL", {"reason": f"ValueError: bad {TEXTS[0]['text']}"}))
        train_here(plan)
        write_report(plan.record)
    return folder / "store"


@pytest.fixture
def own(made, store):
    shutil.copytree(made / "searches", store / "searches")
    return store


def test_the_copy_names_rows_and_holds_no_text_unless_the_user_asks(own, monkeypatch):
    in_report = quoted((own / "searches/made/report.html").read_bytes())
    assert TITLE in in_report and TEXTS[0]["text"] in in_report and len(in_report) > 2
    parent = copied(own, "made").parent
    assert not quoted(in_mlflow(own)) and b"ValueError" in in_mlflow(own)
    (uploaded,) = (own / "artifacts" / parent).rglob("report.html")
    assert "is labelled" in uploaded.read_text() and "set aside as a title" in uploaded.read_text()

    monkeypatch.setenv("SAN_SEARCH_UPLOAD_TEXTS", "1")
    copied(own, "made")
    assert quoted(uploaded.read_bytes()) == in_report
    assert "SAN_SEARCH_UPLOAD_TEXTS=1" in schedule_install(write=False)["entry"]

    # This is how an older search lies in the store, and in MLflow.
    monkeypatch.delenv("SAN_SEARCH_UPLOAD_TEXTS")
    (own / "searches/made" / REPORT_WITHOUT_TEXTS).unlink()
    copied(own, "made")
    assert not quoted(in_mlflow(own))


def test_an_old_model_leaves_the_store_only_if_the_user_asks(store, tmp_path, monkeypatch, capsys):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-2-store/store", store)
    assert copied(store, "finished").refusal is None and list(store.glob("artifacts/**/weights.safetensors"))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(shared := tmp_path / "shared"))
    # An MLflow that is a folder has the store keep its artifacts.
    shutil.rmtree(store / "artifacts")
    san_search.sync("finished")
    assert capsys.readouterr().err.count("SAN_SEARCH_UPLOAD_TEXTS=1") == 1
    assert list(shared.glob("*/*/metrics/test_accuracy")) and list(store.glob("artifacts/**/settings.json"))
    assert not list(store.glob("artifacts/**/*.safetensors")) and not list(shared.rglob("*.safetensors"))

    monkeypatch.setenv("SAN_SEARCH_UPLOAD_TEXTS", "1")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    assert copied(store, "finished").refusal is None and list(store.glob("artifacts/**/weights.safetensors"))


def test_neither_a_new_model_nor_an_old_one_of_counts_holds_texts(made, tmp_path):
    (counts := tmp_path / "rows.svmlight").write_text("".join(f"{n % 2} {n % 2}:1 {n + 2}:1\n" for n in range(50)))
    facts = Path(san_search.train(counts, method="linear")["model"]) / "model.json"
    facts.write_text(json.dumps(json.loads(facts.read_text()) | {"format": 3}))
    assert not may_hold_texts(facts.parent)
    assert not may_hold_texts(Path(san_search.show("made", store=made)["best"]["model"]))


@pytest.mark.parametrize(
    ("reason", "shared"),
    [
        ("KeyError: 'a text' (mine.py, line 3: row['text'])", "KeyError: …"),
        ("OSError: a text (a.csv, line 2)\nmore (mine.py, line 3)", "OSError: …"),
        ("its worker died again and again: a text", "its worker died again and again: …"),
        ("the function gave ['a text'] as 'loss', which is not a number", "the function gave […"),
        ("a prediction is NaN or infinite in epoch 2", "a prediction is NaN or infinite in epoch 2"),
    ],
)
def test_a_failure_keeps_only_its_kind(reason, shared, made):
    run = replace(Record(made / "searches/made").runs["trial"][0], outcome={"reason": reason})
    assert run_without_texts(run).outcome["reason"] == shared


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_delete_leaves_no_byte_of_a_search_and_spares_what_the_user_may_restore(own, journal, monkeypatch):
    client = copied(own, "made").client
    other = client.create_experiment("other")
    client.delete_experiment(other)
    traces = [b"max_features", b"rows.csv", b"kernel_gamma", b"searches/made", b"best_dev_accuracy"]
    with closing(sqlite3.connect(own / "mlflow.db")) as watcher:
        client._tracking_client.store.engine.dispose()
        assert watcher.execute(f"PRAGMA journal_mode = {journal}").fetchone() == (journal,)
        copied(own, "made")
        assert all(trace in in_mlflow(own) for trace in traces)
        # The search was logged to the store's database, whatever the address is by now.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", str(own.parent / "elsewhere"))
        monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        erase(own / "searches/made", Store(own))
        assert [trace for trace in traces if trace in in_mlflow(own)] == []
    assert client.get_experiment(other).lifecycle_stage == "deleted"


def test_a_registered_model_outlives_its_search(own):
    mirror = copied(own, "made")
    mlflow.set_tracking_uri(mirror.client.tracking_uri)
    mlflow.register_model(f"runs:/{mirror.parent}/model", "kept")
    erase(own / "searches/made", Store(own))
    assert len(mlflow.pyfunc.load_model("models:/kept/1").predict({"text": ["fine"]})) == 1


def test_delete_takes_along_the_runs_of_a_start_in_which_everything_failed(store):
    for _ in range(2):
        with planned(store, repeats=0) as plan:
            play(plan, lambda run: None, count=1)
            plan.record.note(state="failed")
        mirror = copied(store, "made")
    assert len(mirror.client.search_runs([mirror.experiment])) == 4
    erase(store / "searches/made", Store(store))
    assert b"broke" not in in_mlflow(store)
