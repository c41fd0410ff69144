"""Saved models' probabilities, on texts whose true class probabilities are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import san_search
from san_search.text.data.target import Target
from san_search.text.methods.calibration import Calibration, fit_line
from tests.helpers import calibration_error
from tests.playing import planned, train_here


def noisy(count, seed, shares=(0.5, 0.5)):
    """Each text has two cues, which are its class's more often than not, and words that mean nothing."""
    random = np.random.default_rng(seed)
    labels = random.choice(len(shares), count, p=shares)
    cues = np.where(random.random((count, 2)) < 0.5, labels[:, None], random.integers(len(shares), size=(count, 2)))
    words = random.integers(300, size=(count, 8))
    texts = [" ".join([f"a{a}", *(f"w{it}" for it in rest), f"b{b}"]) for (a, b), rest in zip(cues, words, strict=True)]
    return pd.DataFrame({"text": texts, "label": labels})


def answers(folder, rows):
    """Return the truth, and the probabilities of a model with its calibration and without."""
    model = san_search.load(folder)
    calibrated, model._calibration = model.predict_proba(rows["text"]), None
    return rows["label"].map(model.labels.index).to_numpy(), calibrated, model.predict_proba(rows["text"])


@pytest.mark.parametrize("inverse_penalty", [0.03, 1000])
@pytest.mark.parametrize("searched", [False, True])
def test_a_model_that_is_too_sure_or_too_unsure_is_saved_calibrated(store, inverse_penalty, searched):
    rows, settings = noisy(5000, 0), {"inverse_penalty": inverse_penalty}
    if searched:
        space = {"method": "linear", "space": {"ngrams": {"choices": [2]}}}
        with planned(store, space, data=rows, trials=1, repeats=0, settings=settings) as plan:
            train_here(plan)
        folder = san_search.show("made", store=store)["best"]["model"]
    else:
        folder = san_search.train(rows, method="linear", settings=settings)["model"]
    truth, calibrated, raw = answers(folder, noisy(5000, 1))
    assert calibration_error(truth, calibrated) < 0.05 and calibration_error(truth, raw) > 0.1
    assert np.array_equal(calibrated.argmax(1), raw.argmax(1))


def test_a_thousand_classes_are_calibrated():
    """Ridge's scores are tiny then, and no one temperature suits them."""
    random = np.random.default_rng(0)
    truth, rows = random.integers(1000, size=3000), np.arange(3000)
    scores = random.normal(0, 1e-4, (3000, 1000))
    suggested = np.where(random.random(3000) < 0.6, truth, random.integers(1000, size=3000))
    scores[rows, suggested] += random.uniform(5e-4, 3e-3, 3000)
    target = Target(tuple(range(1000)))
    raw = softmax(fit_line(target, scores[:1500], truth[:1500])[0] * scores, axis=1)
    calibrated = Calibration.fit(raw[:1500], truth[:1500], np.arange(1000), target).apply(raw[1500:])
    assert raw.max(1).mean() > 0.3 and calibration_error(truth[1500:], raw[1500:]) > 0.15
    assert calibration_error(truth[1500:], calibrated) < 0.05


@pytest.mark.parametrize("settings", [{"class_weights": "balanced"}, {"objective": "macro_f1", "blend": 1}])
def test_rare_classes_get_their_share_back_and_are_predicted_as_often(store, settings):
    shares, space = (0.8, 0.1, 0.1), {"method": "linear", "space": {"ngrams": {"choices": [1]}}}
    settings = settings | {"inverse_penalty": 0.3}
    with planned(store, space, data=noisy(4000, 0, shares), trials=1, repeats=0, settings=settings) as plan:
        train_here(plan)
    truth, calibrated, raw = answers(san_search.show("made", store=store)["best"]["model"], noisy(5000, 1, shares))
    before, after = (np.abs(it.mean(0) - np.bincount(truth) / len(truth)).max() for it in (raw, calibrated))
    assert before > 0.08 and after < before / 2 and np.array_equal(calibrated.argmax(1), raw.argmax(1))


def test_ridge_does_not_overstate_a_rare_class():
    shares = (0.9, 0.1)
    folder = san_search.train(noisy(3000, 0, shares), method="ridge", settings={"penalty": 0.03})["model"]
    truth, calibrated, raw = answers(folder, noisy(5000, 1, shares))
    before, after = (np.abs(it.mean(0) - np.bincount(truth) / len(truth)).max() for it in (raw, calibrated))
    assert before > 0.03 and after < before / 2


def test_a_class_without_training_rows_does_not_flatten_the_rest():
    truth = np.r_[np.arange(200) % 2, 2]
    raw = np.eye(3)[truth % 2] * 0.6 + [0.2, 0.2, 0]
    found = Calibration.fit(raw, truth, np.array([0, 1]), Target(tuple(range(raw.shape[1])))).apply(raw)
    assert found.max(1).min() > 0.95 and found[:, 2].max() < 1e-6
