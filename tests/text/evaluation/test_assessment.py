import json

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import softmax
from sklearn import metrics

from san_search.text.evaluation import assessment_page
from san_search.text.evaluation.assessment import Origins, assess, probably_mislabelled
from san_search.text.training.judged import Judged
from tests.helpers import judged


def predictions(classes, rows, seed=0):
    """Return true codes, and the calibrated probabilities that they were drawn from."""
    random = np.random.default_rng(seed)
    probabilities = special.softmax(random.normal(0, 1 + np.log(classes), (rows, classes)), 1)
    return (probabilities.cumsum(1) > random.random((rows, 1))).argmax(1), probabilities


def test_the_figures_are_scikit_learns_whole_or_in_blocks():
    truth, probabilities = predictions(4, 300)
    predicted, domains = probabilities.argmax(1), ["b"] * 100 + ["a"] * 200
    whole, target = judged(truth, probabilities, [10, 20, 30, 40])
    blocks = [judged(*each)[0] for each in zip(np.split(truth, 3), np.split(probabilities, 3), strict=True)]
    assert (found := assess(whole, target, domains)) == assess(Judged.joined(blocks), target, domains)
    assert found == json.loads(json.dumps(found, allow_nan=False))
    report = metrics.classification_report(truth, predicted, output_dict=True)
    assert (found["accuracy"], found["macro_f1"]) == pytest.approx(
        (report["accuracy"], report["macro avg"]["f1-score"])
    )
    assert list(found["per_class"]["30"].values()) == pytest.approx(list(report["2"].values()))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, probabilities))
    assert found["per_domain"]["b"] == np.mean(truth[:100] == predicted[:100])
    wilson = stats.binomtest(int((truth == predicted).sum()), 300).proportion_ci(method="wilson")
    assert tuple(found["accuracy_interval"].values()) == pytest.approx(tuple(wilson))
    assert sum(each["rows"] for each in found["confusions"]) == (truth != predicted).sum()


def test_calibration_coverage_and_mistakes_of_five_rows():
    probabilities = np.array([[0.95, 0.05], [0.05, 0.95], [0.55, 0.45], [0.45, 0.55], [0.45, 0.55]])
    found = assess(
        *judged(np.array([0, 0, 0, 1, 2]), probabilities, ["no", "yes", "new"]),
        ["all"] * 5,
        list("abcde"),
        known_labels=2,
    )
    assert found["calibration_error"] == pytest.approx(0.4 * 0.45 + 0.6 * (2 / 3 - 0.55))
    assert {(it["share"], it["accuracy"]) for it in found["coverage"]} == {(1, 0.6), (0.4, 0.5)}
    assert [(it["row"], it["text"], it["label"]) for it in found["mistakes"]] == [(2, "b", "no"), (5, "e", "new")]
    assert found["unseen_labels"] == {"new": 1} and found["per_class"]["new"]["f1"] == 0
    assert found["log_loss"] == pytest.approx(-np.log([0.95, 0.05, 0.55, 0.55]).mean())


@pytest.mark.parametrize("label", [0, 1])
def test_one_row_leaves_the_intervals_wide(label):
    found = assess(*judged(np.array([label]), np.array([[1.0, 0.0]])), ["all"])
    assert all(found[key]["high"] - found[key]["low"] > 0.7 for key in ("accuracy_interval", "macro_f1_interval"))
    assert ("Every row was predicted correctly" in assessment_page.section(found)) == (label == 0)


def test_a_rare_class_widens_the_interval_of_macro_f1():
    truth, predicted = np.repeat([0, 1, 1], [990, 5, 5]), np.repeat([0, 0, 1], [990, 5, 5])
    interval = assess(*judged(truth, np.eye(2)[predicted]), ["all"] * 1000)["macro_f1_interval"]
    assert interval["low"] < 0.7 and 0.9 < interval["high"] < 1


def test_changed_labels_are_found_and_a_class_that_is_never_learnt_is_not_blamed():
    truth = np.arange(90) % 3
    probabilities = np.hstack([0.002 + 0.993 * np.eye(3)[truth], np.full((90, 1), 0.001)])
    probabilities[20] = [0.5, 0.09, 0.4, 0.01]
    given = truth.copy()
    given[[3, 7]], given[[30, 31]] = [1, 2], 3
    rows, target = judged(given, probabilities, "abcd")
    origins = Origins(99 + np.arange(90), "line {}".format)
    doubted = probably_mislabelled(rows, probabilities, target, origins=origins)
    assert [(it["row"], it["label"], it["predicted"]) for it in doubted] == [(103, "b", "a"), (107, "c", "b")]
    html = assessment_page.section(assess(rows, target, ["all"] * 90, origins=origins), doubted)
    assert "probably mislabelled" in html and html.count("line 106<") == html.count("line 119<") == 1


@pytest.mark.parametrize("classes", [2, 6])
def test_a_calibrated_models_own_mistakes_are_not_listed_and_four_in_five_listed_rows_are_planted(classes):
    listed = {0: [], 0.05: []}
    for seed in range(5):
        random = np.random.default_rng(seed)
        probabilities = softmax(random.normal(0, 4, (2000, classes)), 1)
        truth = (probabilities.cumsum(1) < random.random((2000, 1))).sum(1)
        for share, found in listed.items():
            wrong = random.random(2000) < share
            given = (truth + wrong * random.integers(1, classes, 2000)) % classes
            rows, target = judged(given, probabilities, "abcdef"[:classes])
            found += [wrong[it["row"] - 1] for it in probably_mislabelled(rows, probabilities, target)]
    assert len(listed[0]) < 10 and len(listed[0.05]) > 200 and np.mean(listed[0.05]) > 0.8


def test_the_page_is_whole_offline_fits_a_phone_and_keeps_text_as_text(page, tmp_path):
    asked, marked = [], "<b>{{ 1 }}</b>\" onload='x"
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 360, "height": 800})
    for classes in (2, 150):
        truth, probabilities = predictions(classes, 600)
        labels = [f"{marked}_a_long_name_of_a_class_{code}" for code in range(classes)]
        found = assess(*judged(truth, probabilities, labels), [marked, "日本"] * 300, [marked + "w" * 900] * 600)
        (path := tmp_path / f"{classes}.html").write_bytes(
            assessment_page.page(found, marked, marked, [marked], [marked])
        )
        page.goto(path.as_uri())
        assert asked.pop() == path.as_uri() and not asked
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("b, script, [onload]").count() == 0 and marked in page.inner_text(".rows")
        sizes = "[...document.querySelectorAll('text, .matrix *')].map(it => parseFloat(getComputedStyle(it).fontSize))"
        assert min(page.evaluate(sizes)) >= 11 and page.locator("svg:not([viewBox])").count() == 2
        assert all(found["confusions"][0][side] in page.inner_text(".matrix") for side in ("label", "predicted"))
        first, *counts = page.locator(".matrix tr").nth(1).locator("th bdi, td").all_inner_texts()
        assert sum(int(count or 0) for count in counts) == found["per_class"][first]["rows"]
