"""Small domains and groups in every command's scores, and the names of the two accuracies."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from typer.testing import CliRunner

import san_search
from san_search.cli import app
from san_search.record.marks import Marks
from san_search.record.record import Record
from san_search.text.data.sources import load_corpus
from san_search.text.reports.comparison import comparison, note_measured
from san_search.text.tables.measures import accuracy
from tests.playing import planned, train_here

LINEAR = {"space": {"ngrams": {"choices": [1]}}, "method": "linear"}


def table(*parts):
    """Each part is a split, a domain, a number of rows, and whether their labels agree with their texts."""
    rows = [
        {"text": ("poor", "great")[n % 2], "label": ("bad", "good")[n % 2 == agree], "split": split, "domain": domain}
        for split, domain, count, agree in parts
        for n in range(count)
    ]
    names = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefgh"), (len(rows), 12))]
    return pd.DataFrame(rows).assign(text=lambda it: it["text"] + " " + names)


def with_small_domain(rows):
    """A model is right on all 180 dev and test rows of `shop`, and wrong on those of `mail`."""
    scored = [(split, *it) for split in ("dev", "test") for it in (("shop", 180, True), ("mail", rows, False))]
    return table(("train", "shop", 100, True), ("train", "mail", 30, True), *scored)


def searched(store, name, data, **settings):
    with planned(store, LINEAR, name=name, data=data, trials=1, repeats=0, settings=settings) as plan:
        train_here(plan)
    return san_search.show(name)


def printed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize(("least", "expected"), [(20, 180 / 181), (0, 0.5)])
def test_a_domain_with_one_scored_row_counts_as_one_row_unless_nothing_is_pooled(least, expected):
    found = san_search.train(with_small_domain(1), method="linear", settings={"least_domain_rows": least})
    assert (found["dev_accuracy"], found["test_accuracy"]) == pytest.approx((expected, expected))
    assert found["test_accuracy_without_repeats"] == pytest.approx(expected)
    assert found["per_domain"] == {"mail": 0, "shop": 1} and found["pooled_domains"] == (["mail"] if least else [])
    assert (found["test_accuracy_interval"]["low"] > 0.95) == bool(least)
    assert (found["dev_log_loss"] < 0.5) == (found["test_log_loss"] < 0.5) == bool(least)


@pytest.mark.parametrize(("least", "expected"), [(20, 310 / 311), (0, 0.5)])
@pytest.mark.parametrize("method", ["linear", "ridge"])
def test_cross_validation_and_the_blend_pool_small_domains(store, method, least, expected):
    rows = table(("train", "shop", 310, True), ("train", "shpo", 1, False), ("test", "shop", 20, True))
    settings = {"blend": 1, "validation": "cross", "least_domain_rows": least}
    with planned(store, LINEAR | {"method": method}, data=rows, trials=1, repeats=0, settings=settings) as plan:
        train_here(plan)
    found = san_search.show("made")
    assert (found["trials"][0]["score"], found["blend"]["score"]) == pytest.approx((expected, expected))
    assert found["trials"][0]["dev_accuracy_over_rows"] == pytest.approx(310 / 311)


def test_train_and_evaluate_name_both_accuracies(tmp_path, store):
    with_small_domain(20).to_csv(file := tmp_path / "rows.csv", index=False)
    trained = printed("train", "--data", file, "--method", "linear")
    assert trained.count("50.00% as the mean over domains") == trained.count("90.00% over rows") == 2
    model = next((store / "models").iterdir())
    evaluated = printed("evaluate", model, file, "--output", tmp_path / "page.html")
    assert "50.00% as the mean over domains (95%" in evaluated and "90.00% over rows (95%" in evaluated
    assert "mean over domains it is <strong>50.0%" in (tmp_path / "page.html").read_text()
    found = san_search.evaluate(model, file)
    assert (found["accuracy"], found["accuracy_over_domains"]) == (0.9, 0.5)
    with_small_domain(180).to_csv(file, index=False)
    assert " over " not in printed("train", "--data", file, "--method", "linear")


def test_show_compare_and_the_report_name_both_accuracies(store):
    best = searched(store, "one", with_small_domain(20))["best"]
    assert [best[f"{part}_accuracy{kind}"] for part in ("dev", "test") for kind in ("", "_over_rows")] == [0.5, 0.9] * 2
    assert printed("show", "one").count("90.00% over rows") == 2
    page = Path(san_search.report("one")["report"]).read_text()
    assert "50.00% as the mean over domains, and 90.00% over rows" in page and "<th>over rows</th>" in page

    contrary = with_small_domain(20)
    flipped = contrary["label"].map({"good": "bad", "bad": "good"})
    searched(store, "two", contrary.assign(label=flipped.where(contrary["split"] != "test", contrary["label"])))
    other = san_search.compare("one", "two")["searches"][1]
    assert (other["difference"]["mean"], other["difference_over_rows"]["mean"]) == pytest.approx((0, -0.8))
    compared = printed("compare", "one", "two")
    assert (
        "+0.00 points of mean accuracy over domains" in compared and "-80.00 points of accuracy over rows" in compared
    )
    assert "test accuracy, mean over domains" in compared and "test accuracy over rows" in compared


def test_compare_pools_small_domains_respects_groups_and_opens_old_marks(store):
    """The second model gains on all the 40 rows of two of nine authors, and on a stray row."""
    paths = [
        store / "searches" / it / "marks/trial-0.safetensors"
        for it in "ab"
        if searched(store, it, with_small_domain(1))
    ]
    rows, domains = np.arange(181, dtype=np.uint64), np.r_[1, np.zeros(180, np.int32)]
    for path, right in zip(paths, (rows > 40, rows >= 0), strict=True):
        path.write_bytes(
            safetensors.numpy.save({"format": np.array([1]), "rows": rows, "right": right, "domains": domains})
        )
    alone = san_search.compare("a", "b")["searches"][1]["difference"]
    Marks(rows, rows >= 0, domains, (np.arange(181) + 19) // 20).write(paths[1])
    grouped = san_search.compare("a", "b")["searches"][1]["difference"]
    assert alone["mean"] == grouped["mean"] == pytest.approx(41 / 181) and alone["shown"] and not grouped["shown"]


def test_a_tables_mean_pools_small_domains(leak_table, tmp_path):
    rows, record = with_small_domain(1), Record(shutil.copytree(leak_table.store / "searches/leak", tmp_path / "leak"))
    model = san_search.load(san_search.train(rows, method="linear")["model"])
    for run in record:
        note_measured(record, run, accuracy(model, load_corpus(rows), run))
    names, (column, _) = comparison(record)
    assert names[:3] == ["mail", "shop", "mean"] and column["ours"]["mean"]["mean"] == pytest.approx(180 / 181)


def test_the_test_interval_counts_authors_and_not_their_rows():
    rows = table(("train", "shop", 200, True), ("test", "shop", 160, True), ("test", "shop", 40, False))
    rows["desk"] = rows.index // 20
    alone, grouped = (san_search.train(rows, method="linear", group=group) for group in (None, "desk"))
    assert alone["test_accuracy"] == grouped["test_accuracy"] == 0.8
    for key in "test_accuracy_interval", "test_accuracy_over_rows_interval":
        assert grouped[key]["low"] < 0.5 and alone[key]["low"] > 0.7
