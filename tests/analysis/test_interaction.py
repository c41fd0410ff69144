"""The verdict on a pair of hyperparameters, on simulated scores."""

import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdicts import Pair, pair_sweep
from san_search.analysis.looks import auto_looks
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.sensitivity import PERCENTAGE, judge_pair
from san_search.analysis.verdicts import Panel
from san_search.reports.advice import advise_on_pair


def additive(shape=(3, 3), repeats=5, noise=0.0005, seed=0):
    random, (rows, columns) = np.random.default_rng(seed), shape
    means = 0.85 + 0.01 * np.arange(rows)[:, None] - 0.007 * np.arange(columns)
    return means[..., None] + random.normal(0, 0.01, repeats) + random.normal(0, noise, (*shape, repeats))


def judged(scores, base=(0, 0), rows=None, looks=None):
    """A missing score is a failure."""
    grids = {"a": list(range(scores.shape[0])), "b": list(range(scores.shape[1]))}
    flat, place = scores.reshape(-1, scores.shape[2]), base[0] * scores.shape[1] + base[1]
    panel = Panel.of(flat, place, 0.005, PERCENTAGE, np.isnan(flat), rows)
    found = judge_pair(panel, grids, list(base), 0.005, 1, looks=looks)
    return found | {"advice": advise_on_pair(found, PERCENTAGE)}


def test_two_by_two_has_the_paired_t_interval_of_the_difference_of_differences():
    scores = additive((2, 2), 6, 0.005)
    found, test = judged(scores), stats.ttest_rel(scores[1, 1] - scores[1, 0], scores[0, 1] - scores[0, 0])
    interaction = found["points"][3]["interaction"]
    assert test.pvalue <= found["p_value"] < 1.2 * test.pvalue
    assert [interaction["low"], interaction["high"]] == pytest.approx(list(test.confidence_interval()))


def test_large_effects_that_add_up_are_flat_and_one_odd_cell_is_named():
    scores = additive()
    assert judged(scores, (1, 2))["verdict"] == "flat"
    scores[2, 0] -= 0.02
    found = judged(scores, (1, 2))
    assert (found["verdict"], found["strongest"]) == ("matters", [2, 0])
    assert found["effect"] == pytest.approx(0.02, abs=0.002) and "at a=2 and b=0" in found["advice"]
    assert "points worse than the two changes add up to" in found["advice"]


@pytest.mark.parametrize("broken", [0.5, np.nan], ids=["collapses", "fails"])
def test_breaking_is_an_interaction_only_if_it_takes_both_values(broken):
    together, alone = additive(), additive()
    together[2, 2], alone[2] = broken, broken
    assert [judged(together)[key] for key in ("verdict", "strongest")] == ["matters", [2, 2]]
    assert judged(alone, looks=auto_looks())["verdict"] == "flat"
    alone[2, 1] = additive()[2, 1]
    assert [judged(alone)[key] for key in ("verdict", "strongest")] == ["matters", [2, 1]]


def test_collapses_of_one_value_leave_the_pair_flat_and_one_of_both_together_does_not():
    alone, together = additive(repeats=10), additive(repeats=10)
    alone[2][np.random.default_rng(0).random((3, 10)) < 0.3], together[2, 2, 0] = 0.5, 0.5
    found = judged(alone)
    assert found["verdict"] == "flat" and found["effect"] < found["effect_at_most"] and found["points"][8]["collapsed"]
    assert judged(together)["verdict"] == "unclear"


def test_an_interaction_that_the_rows_explain_is_not_shown():
    scores = additive((2, 2))
    scores[1, 1] += 0.01
    shifts = np.random.default_rng(0).normal(0, 0.001, (4, 1, 60)).repeat(5, 1)
    found = judged(scores, rows=RowNoise(shifts, 59))
    assert judged(scores)["verdict"] == "matters" and found["verdict"] == "unclear" and found["lacks_rows"]


@pytest.mark.parametrize(
    ("pair", "verdict", "least", "most"),
    [
        (Pair("none", (3, 3), 5, noise=0.2, noisy=np.s_[0, 0]), "matters", 0, 0.09),
        (Pair("the tolerance", (2, 2), 10, 0.5, 0.2), "flat", 0, 0.1),
        (Pair("behind shared noise", (3, 3), 5, 1, 0.2, by_row=0.8), "matters", 0.8, 1),
    ],
)
def test_the_error_rates_and_the_power(pair, verdict, least, most):
    random = np.random.default_rng(0)
    assert least <= np.mean([pair_sweep(random, pair)["verdict"] == verdict for _ in range(200)]) <= most


def test_any_scores_give_advice_and_plain_json():
    random = np.random.default_rng(0)
    for _ in range(150):
        scores = additive(tuple(random.integers(2, 4, 2)), random.integers(1, 6), 0.01)
        odd = random.choice([np.nan, 0.5, 0.9], scores.shape)
        scores = np.where(random.random(scores.shape) < random.random(), odd, scores)
        found = judged(scores, (1, 0), looks=[None, (2, 4)][random.integers(2)])
        assert json.loads(json.dumps(found, allow_nan=False))["advice"].endswith(".")
