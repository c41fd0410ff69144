"""Every view of a search shows the winner's own figures, whether that is a blend or the baseline."""

import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import san_search
from san_search.cli import app
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.record.winner import best_trial_of, winner_of
from san_search.reports.views import view_of
from san_search.tracking.mirror import Mirror
from tests.helpers import TINY, clear
from tests.playing import planned, train_here
from tests.tracking.copies import copied

#: Trial 1 reads only the letters inside words, and trial 2 only words and their pairs. Trial 0 reads neither cue.
SPACE = {
    "method": "linear",
    "space": {"characters": {"choices": [0, 3]}, "ngrams": {"choices": [0, 1, 2]}},
    "settings": {"blend": 2, "validation": "dev", "ngrams": 1},
    "start": [{"characters": 3, "ngrams": 0}, {"characters": 0, "ngrams": 2}],
}


def two_kinds_of_cue():
    """Return rows whose label shows either in the order of two words, or in three letters inside a rare word."""
    random, rows = np.random.default_rng(0), []
    for number in range(600):
        label, rare = number % 2, "".join(random.choice(list("abcdefgh"), 8))
        cue = ("up down", "down up")[label] if number % 4 < 2 else rare[:4] + ("zzz", "qqq")[label] + rare[4:]
        split = ("train", "dev", "test")[number // 200]
        rows.append({"text": f"{cue} {rare}", "label": ("bad", "good")[label], "split": split})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    """Return a store with a search that ends in a blend of two trials, and one that the baseline wins."""
    store = tmp_path_factory.mktemp("winners")
    with planned(store, SPACE, name="blend", data=two_kinds_of_cue(), trials=3) as plan:
        train_here(plan)
    options = {"data": clear(), "trials": 2, "repeats": 0, "settings": TINY | {"learning_rate": 1e-9}}
    with planned(store, {"gamma": {"choices": [0.5]}}, name="baseline", baseline=True, **options) as plan:
        train_here(plan)
    return store


def printed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def report_of(name, store, folder):
    return Path(san_search.report(name, folder / "report.html", store=store)["report"]).read_text()


def test_a_blend_has_its_own_scores_and_gain_and_no_trials_number(searches):
    result = san_search.show("blend", store=searches)
    best, trials, members = result["best"], result["trials"], result["blend"]["members"]
    assert (best["kind"], best["number"], best["params"], best["best_epoch"]) == ("blend", None, {}, None)
    assert sorted(it["trial"] for it in members) == [1, 2]
    assert all(it["params"] == trials[it["trial"]]["params"] for it in members)
    assert best["score"] == best["dev_accuracy"] == result["blend"]["score"] > max(it["score"] for it in trials)
    assert result["best_score"] == best["score"]
    assert best["dev_macro_f1"] > max(it["dev_macro_f1"] for it in trials)
    gain = result["gain"]
    assert gain["mean"] == pytest.approx(best["score"] - trials[0]["score"]) and 0 < gain["low"] < gain["mean"]


def test_the_terminal_and_the_report_show_every_member_and_the_gain(searches, tmp_path):
    shown, page = printed("show", "blend", "--store", searches), report_of("blend", searches, tmp_path)
    for text in (shown.partition("\nbest ")[2], page.partition("The members")[2].partition("<h2>")[0]):
        assert "characters=3, ngrams=0" in text and "characters=0, ngrams=2" in text
    assert all("on the rows that both held out (95% interval +" in text for text in (shown, page))
    assert "These are the scores of the blend." in page
    settings = dict(re.findall(r"<strong>(trial \d):</strong> (.*)</p>", page))
    assert "characters=3" in settings["trial 1"] and "ngrams=2" in settings["trial 2"]
    compared = printed("compare", "blend", "baseline", "--store", searches)
    assert re.search(r"winner +blend +baseline", compared) and "member 2" in compared and "gamma" not in compared


def test_a_winning_baseline_borrows_nothing_from_the_best_trial(searches, tmp_path):
    result, page = san_search.show("baseline", store=searches), report_of("baseline", searches, tmp_path)
    best = result["best"]
    assert (best["kind"], best["number"], best["params"]) == ("baseline", None, {})
    assert result["gain"]["mean"] == pytest.approx(best["score"] - result["trials"][0]["score"])
    assert set(result["trials"][result["best_trial"]]["params"]) == {"gamma"}
    settings = page.partition("All settings")[2]
    assert "method=linear" in settings and "gamma" not in settings
    tried = Record(searches / "searches/baseline").runs["baseline"][0].history
    assert f"inverse_penalty={tried[best['best_epoch']]['inverse_penalty']:g}," in settings
    assert "These are the scores of the linear baseline." in page


@pytest.mark.mlflow
def test_in_mlflow_a_blend_and_its_members_each_have_only_their_own_scores(searches, store):
    shutil.copytree(searches, store)
    (mirror := Mirror(Record(store / "searches/blend"), Store(store))).copy(live=False)
    result, parent = san_search.show("blend"), mirror.client.get_run(mirror.parent).data
    for name in ("score", "dev_accuracy", "dev_macro_f1"):
        assert parent.metrics[f"winner_{name}"] == result["best"][name]
    assert parent.metrics["test_accuracy"] == result["best"]["test_accuracy"]
    assert parent.metrics["gain_low"] == result["gain"]["low"]
    assert parent.tags["best.trial-1.characters"] == "3" and "best_trial" not in parent.tags
    for number in (1, 2):
        member = mirror.client.get_run(mirror.copied[f"trial-{number}"].id).data
        assert member.tags["winner"] and not [name for name in member.metrics if "test" in name]
        assert member.metrics["best_dev_accuracy"] == result["trials"][number]["score"]
    won = json.loads(Path(mirror.client.download_artifacts(mirror.parent, "settings.json")).read_text())
    assert (won["trial-1"]["characters"], won["trial-2"]["ngrams"]) == (3, 2)


def test_in_mlflow_a_new_winner_leaves_nothing_of_the_earlier_one(searches, store):
    shutil.copytree(searches, store)
    mirror = copied(store, "baseline")
    client, parent, gain = mirror.client, mirror.parent, san_search.show("baseline")["gain"]
    client.log_text(parent, "as an earlier release left it", "best_model/model.json")
    client.set_tag(parent, "model_key", "trial-1")
    for name in ("gain_mean", "gain_low"):
        client.log_metric(parent, name, 7)
    for _ in range(2):
        copied(store, "baseline")
    metrics = client.get_run(parent).data.metrics
    assert metrics["gain_mean"] == gain["mean"] and gain["low"] is None and math.isnan(metrics["gain_low"])
    assert len(client.get_metric_history(parent, "gain_mean")) == 3
    assert "best_model" not in {it.path for it in client.list_artifacts(parent)}


@pytest.mark.parametrize("name", ["blend", "baseline"])
def test_a_result_of_format_3_gives_the_same_winner_without_a_borrowed_gain(searches, store, name):
    shutil.copytree(searches, store)
    record, present = Record(store / "searches" / name), san_search.show(name)
    winner, trial = winner_of(record), best_trial_of(record).number
    journal = record.folder / "optuna.journal"
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(line for line in lines if not re.search(r'"(winner|confirmed)": ?\{', line)))
    assert winner_of(Record(record.folder)) is None
    trials_gain = {"mean": 0.5, "low": 0.4, "high": 0.6, "shown": True}
    Record(record.folder).note(result={"trial": trial, "gain": trials_gain, "candidates": [], "winner": winner.key})
    old = san_search.show(name)
    assert all(old["best"][key] == present["best"][key] for key in ("kind", "number", "score", "model", "learnt"))
    assert (old["blend"], old["best_trial"], old["gain"]) == (present["blend"], trial, None)
    assert "unknown, because the search did not record it" in " ".join(view_of(old).answer())
