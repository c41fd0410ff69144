"""Searches of text models that really train, in this process and without Ray: blends, and the baseline's win."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import san_search
from san_search.analysis.views import view_of
from san_search.data import encoder_choice
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.tracking.mirror import Mirror
from tests.playing import planned, train_here
from tests.support import TINY, clear, reviews


def searched(store, space="auto", baseline=False, name="made", **options):
    with planned(store, space, name=name, **{"repeats": 0} | options) as plan:
        plan.baseline = plan.task.baseline(plan.record.spec.settings) if baseline else None
        train_here(plan)
    return san_search.show(name, store=store)


@pytest.fixture(autouse=True)
def no_encoder_can_be_had(monkeypatch, tmp_path):
    monkeypatch.setattr(encoder_choice, "suitable_encoders", lambda texts: (str(tmp_path / "gone"),))


def with_split(table):
    rows = table.to_pandas()
    rows["split"] = [
        None if label is None else "test" if n % 5 == 0 else "train"
        for n, label in enumerate(table["label"].to_pylist())
    ]
    return rows


def test_auto_ends_in_a_refitted_blend_that_is_scored_once_served_and_retrained(store, encoder, monkeypatch):
    monkeypatch.setattr(encoder_choice, "suitable_encoders", lambda texts: (str(encoder),))
    result = searched(store, data=clear(), trials=10, settings=TINY)
    best, record = result["best"], Record(store / "searches/made")
    assert {trial["params"]["method"] for trial in result["trials"]} == {"ridge", "linear", "san"}
    assert {trial["params"]["pretrained"] for trial in result["trials"]} == {"none", str(encoder)}
    assert result["blend"]["validation"] == "cross" and result["blend"]["rows"] == 96
    assert [run.place["trial"] for run in record.runs["refit"]] == [it["trial"] for it in result["blend"]["members"]]
    assert (
        best["kind"] == "blend"
        and best["test_accuracy"] > 0.8
        and list(record.facts["test"]) == [Path(best["model"]).name]
    )
    assert sum(line["share"] or 0 for line in result["leaderboard"]) == pytest.approx(1)
    assert all(line["train_seconds"] > 0 and line["predict_seconds"] > 0 for line in result["leaderboard"])
    page = Path(san_search.report("made")["report"]).read_text()
    assert "Leaderboard" in page and "The model on held-out rows" in page
    assert json.loads((record.folder / "mistakes.json").read_text())["assessment"]["rows"] == 96

    (mirror := Mirror(record, Store(store))).copy(live=False)
    texts = pd.DataFrame({"text": ["fine great w1", "poor awful"]})
    served = mlflow.pyfunc.load_model(f"runs:/{mirror.parent}/model").predict(texts)
    assert served["predicted_label"].tolist() == ["good", "bad"]

    again = san_search.train(clear(labels=("good", "mixed")), start_from="made")
    assert sorted(san_search.load(again["model"]).labels) == ["good", "mixed"] and again["test_accuracy"] > 0.8


def test_other_test_rows_change_neither_a_held_out_score_nor_the_blend(store):
    rows = with_split(reviews())
    other = rows.copy()
    other.loc[rows["split"] == "test", ["text", "label"]] = [[f"great unseen{n}", "bad"] for n in range(24)]
    one, two = (searched(store, data=it, trials=4, name=name) for name, it in (("one", rows), ("two", other)))
    assert [it["score"] for it in one["trials"]] == [it["score"] for it in two["trials"]] and one["blend"] == two[
        "blend"
    ]
    assert one["best"]["test_macro_f1"] != two["best"]["test_macro_f1"]
    assert any("is left out, as there is no such folder" in note for note in one["notes"])


def test_a_blend_is_chosen_anew_when_its_search_is_extended_and_not_when_it_is_only_run_again(store):
    first = searched(store, trials=1)
    assert (
        searched(store, trials=1)["best"] == first["best"] and len(Record(store / "searches/made").runs["refit"]) == 1
    )
    searched(store, trials=4)
    assert Record(store / "searches/made").facts["blend"]["candidates"] == [0, 1, 2, 3]


def test_on_random_labels_the_user_is_told_and_the_interval_covers_chance(store):
    """One run in a hundred passes for learning, and one interval in twenty misses."""
    told, covered = 0, 0
    for seed in range(3):
        table = reviews(labelled=150, unlabeled=0, seed=seed)
        table = table.set_column(
            1, "label", pa.array(np.random.default_rng(seed).permutation(table["label"].to_pylist()))
        )
        result = searched(store, data=table, trials=4, name=f"random{seed}")
        bounds = result["best"]["test_accuracy_interval"]
        covered += bounds["low"] <= 0.5 <= bounds["high"]
        told += any("not shown to have learnt" in each for each in view_of(result).warnings())
    assert told >= 2 and covered >= 2


def test_the_baseline_reads_the_same_features_and_beats_a_network_that_has_not_learnt(store):
    settings = TINY | {"learning_rate": 1e-9, "characters": 3}
    result = searched(store, {"gamma": {"choices": [0.5]}}, True, data=clear(), trials=2, settings=settings)
    best = result["best"]
    assert best["kind"] == "baseline" and best["model"] == result["baseline"]["model"] and best["test_accuracy"] > 0.8
    assert san_search.load(best["model"]).settings["characters"] == 3 and set(best["params"]) == {"gamma"}
    assert "The linear baseline won" in view_of(result).answer()[0]
    assert [line["family"] for line in result["leaderboard"]] == [
        f"{it} on words + characters" for it in ("linear", "san")
    ]


def test_compare_pairs_the_test_rows_that_two_searches_share(store):
    rows, space = with_split(clear(labelled=150)), {"space": {"ngrams": {"choices": [1]}}, "method": "linear"}
    searched(store, space, data=rows, trials=1, name="whole")
    searched(store, space, data=rows.iloc[10:][::-1], trials=1, name="edited")
    searched(store, space, data=rows, trials=1, name="blind", settings={"max_features": 1})
    searched(store, space, data=clear(seed=1, domains=("other",)), trials=1, name="apart")
    _, edited, blind, apart = san_search.compare("whole", "edited", "blind", "apart")["searches"]
    assert edited["difference"]["rows"] == 58 and not edited["difference"]["shown"]
    assert blind["difference"]["shown"] and blind["difference"]["high"] < -0.1
    assert apart["difference"] is None and apart["unpaired"] == "they share no test row"
    with pytest.raises(san_search.InputError, match="two different searches"):
        san_search.compare("whole", "whole")


def test_an_encoder_that_is_set_is_the_only_one_looked_for_and_the_search_resumes(store):
    assert not [
        note for note in searched(store, trials=1, settings={"pretrained": "none"})["notes"] if "left out" in note
    ]
    for trials in (1, 2):
        result = searched(
            store, trials=trials, settings={"pretrained": "auto", "class_weights": "balanced"}, name="set"
        )
    assert len(result["trials"]) == 2 and "class_weights does not apply to the trials of ridge" in result["notes"]
