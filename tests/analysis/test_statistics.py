"""A sweep's verdicts and advice, and the choice of a winner, on simulated scores."""

import json

import numpy as np
import pytest
from scipy import stats

from san_search.analysis.blocks import Blocks
from san_search.analysis.changes import score_shift
from san_search.analysis.looks import MOST_REPEATS, auto_looks, spend_alpha
from san_search.analysis.sensitivity import PERCENTAGE, grid, judge
from san_search.analysis.winner import compare
from san_search.reports.advice import advise
from san_search.support.objective import Objective

VALUES = [1, 2, 3, 4]
LOSS = Objective("loss", "min", "loss")


def simulated(effects, repeats, noise, seed=0):
    """Return scores whose effects and noise are in points, with a large shift that a repeat's scores share."""
    random = np.random.default_rng(seed)
    shared, own = random.normal(0, 2, repeats), random.normal(0, noise, (len(effects), repeats))
    return (85 + np.array(effects)[:, None] + shared + own) / 100


def advised(scores, values, base, tolerance, failed=None, objective=PERCENTAGE, looks=None):
    found = judge(scores, values, base, tolerance, 4, failed, objective, looks)
    return found | {"advice": advise(found, objective)}


def verdict(scores, failed=(0, 0, 0, 0), looks=None):
    """Judge four values. Of each value's missing scores, the first `failed` are failures."""
    missing = np.isnan(scores)
    return advised(scores, VALUES, 2, 0.005, missing & (missing.cumsum(1) <= np.array(failed)[:, None]), looks=looks)


def test_two_treatments_give_the_paired_t_test_and_a_mean_its_own_interval():
    scores = simulated([0, 1], 6, 0.5)
    paired, blocks = stats.ttest_rel(scores[1], scores[0]), Blocks(scores)
    found = blocks.difference(1, 0).interval()
    assert (found["low"], found["high"]) == pytest.approx(paired.confidence_interval())
    assert blocks.p_value() == pytest.approx(paired.pvalue)
    point = judge(scores, [1, 2], 1, 0.005, 1)["points"][0]
    assert (point["low"], point["high"]) == pytest.approx(stats.ttest_1samp(scores[0], 0).confidence_interval())


def test_the_three_verdicts():
    matters = verdict(simulated([0, 0, 2, 2], 5, 0.3))
    assert (matters["verdict"], matters["as_good"]) == ("matters", [3, 4]) and matters["best"] in (3, 4)
    assert verdict(simulated([0, 0, 0, 0], 10, 0.1))["verdict"] == "flat"
    unclear = verdict(simulated([0, 0, 0, 0], 3, 0.5))
    assert unclear["verdict"] == "unclear" and 5 < unclear["more_seeds"] < 200


def test_noise_seldom_matters_and_intervals_cover():
    found = [verdict(simulated([0] * 4, 5, 0.5, seed)) for seed in range(200)]
    assert sum(each["verdict"] == "matters" for each in found) <= 6
    points = [each["points"][0] for each in found]
    assert 0.91 < np.mean([point["low"] < 0.85 < point["high"] for point in points]) < 0.99
    assert 0.91 < np.mean([it["versus_base"]["low"] < 0 < it["versus_base"]["high"] for it in points]) < 0.995


def test_missing_scores_give_the_least_squares_fit():
    scores = simulated([0, 1, 2, 0], 6, 0.5)
    scores[0, :2] = scores[2, 3] = np.nan
    value, repeat = np.nonzero(~np.isnan(scores))
    design = np.hstack([np.eye(4)[value], np.vstack([np.eye(5), -np.ones(5)])[repeat]])
    fit, (squares,), *_ = np.linalg.lstsq(design, scores[value, repeat])
    blocks = Blocks(scores)
    assert [blocks.mean(at) for at in range(4)] == pytest.approx(fit[:4])
    assert blocks.variance == pytest.approx(squares / (len(value) - 9))


@pytest.mark.parametrize("noise", [[0.2, 0.1, 0.1, 0.3, 0.8], [0.8, 0.1, 0.1, 0.1, 0.1]])
def test_the_test_holds_its_level_where_noise_is_uneven(noise):
    p_values = [Blocks(simulated([0] * 5, 5, np.array(noise)[:, None], seed)).p_value() for seed in range(2000)]
    assert np.mean(np.array(p_values) < 0.0125) < 0.018


def test_the_test_holds_its_level_where_some_values_share_noise():
    common = np.random.default_rng(0).normal(0, 0.01, (2000, 1, 5)) * (np.arange(5) > 2)[:, None]
    p_values = [Blocks(simulated([0] * 5, 5, 0.1, seed + 1) + each).p_value() for seed, each in enumerate(common)]
    assert np.mean(np.array(p_values) < 0.0125) < 0.018


def test_two_points_are_found_in_five_repeats():
    """The rate is 92%, and the bound allows for the error of 300 draws."""
    p_values = [Blocks(simulated(np.linspace(0, 2, 5), 5, 0.5, seed)).p_value() for seed in range(300)]
    assert np.mean(np.array(p_values) < 0.0125) > 0.88


def test_the_base_is_recommended_unless_it_is_shown_to_be_beaten():
    kept = verdict(simulated([0.05, 0, 0, -3], 5, 0.2))
    assert (kept["verdict"], kept["recommended"], kept["at_edge"]) == ("matters", 2, False)
    assert kept["advice"].startswith("Keep 2: nothing was shown to be better. Avoid 4, which scores ")
    inner, edge = (verdict(simulated(effects, 5, 0.2)) for effects in ([0, 0, 3, 1], [0, 0, 1, 3]))
    assert (inner["recommended"], inner["at_edge"], edge["recommended"], edge["at_edge"]) == (3, False, 4, True)
    assert inner["advice"].startswith("Use 3: it beats 2 by ") and "edge" in edge["advice"]
    for values in (["a", "b"], [False, True], [None, "b"]):
        found = judge(simulated([0, 3], 5, 0.2), values, values[0], 0.005, 1)
        assert (found["recommended"], found["at_edge"]) == (values[1], False)


@pytest.mark.parametrize("repeats", [2, 3, 5])
@pytest.mark.parametrize("collapsing", [[3], [0, 2, 3]])
def test_values_that_always_collapse_matter_and_are_to_be_avoided(repeats, collapsing):
    scores = simulated([0, 0, 0, 0], repeats, 0.2)
    scores[collapsing] = 0.5
    found = verdict(scores)
    assert (found["verdict"], found["recommended"], found["at_edge"]) == ("matters", 2, False)
    assert [point["collapsed"] for point in found["points"]] == [repeats * (at in collapsing) for at in range(4)]
    assert found["advice"].endswith("4, where training collapses.") and 4 not in found["as_good"]
    assert found["effect"] == pytest.approx(np.ptp(scores.mean(1))) and found["points"][3]["mean"] == 0.5


@pytest.mark.parametrize("value", [1, 3])
def test_one_collapse_is_named_counts_in_its_mean_and_leaves_the_other_errors_alone(value):
    scores = simulated([0, 0, 0, 0], 8, 0.1)
    clean, scores[value, 2] = verdict(scores), 0.5
    found = verdict(scores)
    assert (clean["verdict"], found["verdict"], found["settled"], found["recommended"]) == ("flat", "unclear", False, 2)
    assert [point["mean"] for point in found["points"]] == pytest.approx(scores.mean(1))
    assert [point["versus_base"]["mean"] for point in found["points"]] == pytest.approx((scores - scores[1]).mean(1))
    assert found["effect"] < found["effect_at_most"] and found["points"][value]["collapsed"] == 1
    other, before = (each["points"][0]["versus_base"] for each in (found, clean))
    assert value == 1 or other["high"] - other["low"] < 1.5 * (before["high"] - before["low"])
    assert found["advice"].endswith(f"At {VALUES[value]}, 1 of 8 trainings collapsed.")
    scores[0] += 0.02
    assert verdict(scores)["recommended"] == 1


def test_a_value_whose_collapse_undoes_its_gain_is_not_recommended():
    scores = simulated([0, 0, 2, 0], 8, 0.1)
    scores[2, 0] = 0.5
    assert verdict(scores)["recommended"] == 2


def test_a_base_that_mostly_collapses_or_fails_is_not_recommended():
    scores = simulated([0, 0, 2, 0], 5, 0.2)
    scores[1, 1:] = 0.5
    found = verdict(scores)
    assert found["recommended"] == 3 and found["advice"].endswith("Avoid 2, where 4 of 5 trainings collapsed.")
    assert found["points"][1]["high"] <= 1
    scores[1] = np.nan
    assert verdict(scores, [0, 5, 0, 0])["advice"].endswith("train reliably. Avoid 2, where training fails.")


def test_what_is_no_collapse():
    hard_repeat = simulated([0, 0, 0, 0], 5, 0.3)
    hard_repeat[:, 0] -= 0.3
    found = [verdict(hard_repeat), verdict(simulated([-40, -40, 0, -40], 5, 0.3))]
    found += [verdict(simulated([-20] * 4, 5, 3, seed)) for seed in range(10)]
    found.append(judge(simulated([-30, -60, 0, 60], 5, 0.3), VALUES, 2, 0.005, 4, objective=LOSS))
    assert not any(point["collapsed"] for each in found for point in each["points"])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_loss_of_any_scale(scale):
    def found(effects, repeats=5):
        return advised(scale * simulated(effects, repeats, 0.1), VALUES, 2, scale * 0.005, objective=LOSS)

    better = found([-3, 0, 0, 3])
    assert (better["verdict"], better["recommended"], better["best"], better["as_good"]) == ("matters", 1, 1, [1])
    assert better["points"][0]["versus_base"]["mean"] / scale == pytest.approx(-0.03, abs=0.003)
    assert better["points"][0]["mean"] / scale == pytest.approx(0.82, abs=0.03)
    flat, diverged = found([0] * 4, 10), found([0, 0, 0, 1e5])
    assert flat["verdict"] == "flat" and diverged["advice"].endswith("Avoid 4, where training collapses.")
    assert not any("points" in each["advice"] for each in (better, flat, found([0] * 4, 2)))


def test_any_scores_give_advice_and_plain_json():
    random = np.random.default_rng(0)
    for _ in range(300):
        count, repeats = random.integers(1, 5), random.integers(0, 7)
        odd = random.choice([np.nan, np.inf, 0, 0.5, 0.9], (count, repeats))
        scores = np.where(random.random(odd.shape) < random.random(), odd, random.normal(0.9, 0.01, odd.shape))
        failed = np.isnan(scores) & (random.random() < 0.5)
        options = {"looks": [None, (2, 4)][random.integers(2)]} | ({"objective": LOSS} if random.random() < 0.5 else {})
        found = advised(scores, VALUES[:count], 1, 0.005, failed, **options)
        assert json.loads(json.dumps(found, allow_nan=False))["advice"].startswith(("Keep 1", "Use "))


def test_looks_together_spend_the_error_rate():
    assert auto_looks()[-1] == MOST_REPEATS and auto_looks(8) == (5, 7, 8) and auto_looks(3) == (3,)
    looks = spend_alpha(auto_looks(), 0.05)
    assert sum(look.matters for look in looks) == pytest.approx(0.05)
    repeats = np.array(auto_looks())
    sums = np.random.default_rng(0).normal(size=(20_000, MOST_REPEATS)).cumsum(1)[:, repeats - 1]
    passed = sums / np.sqrt(repeats) > stats.norm.isf([look.flat for look in looks])
    assert passed.any(1).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(("effects", "expected"), [([0, 0, 0, 0], "flat"), ([0, 0, 0, 0.8], "matters")])
def test_a_settled_verdict_stays_while_the_base_trains_on(effects, expected):
    truth, scores = simulated(effects, MOST_REPEATS, 0.3), np.full((4, MOST_REPEATS), np.nan)
    while repeats := (found := verdict(scores, looks=auto_looks()))["next_look"]:
        assert found["verdict"] == "unclear"
        scores[1:, :repeats] = truth[1:, :repeats]
        assert verdict(scores, looks=auto_looks())["next_look"] == repeats
        scores[0, :repeats] = truth[0, :repeats]
    assert found["verdict"] == expected and found["seeds"] < MOST_REPEATS
    assert verdict(scores[:, : found["seeds"]], looks=auto_looks()) == found
    scores[1], scores[1, -2:] = truth[1], [0.5, np.nan]
    later = verdict(scores, [0, 1, 0, 0], auto_looks())
    base = later["points"][1]
    assert base["mean"] == pytest.approx(np.nanmean(scores[1]))
    assert later["advice"] == found["advice"] + " At 2, 1 of 40 trainings failed."
    later["points"][1] = found["points"][1]
    assert later | {"advice": found["advice"]} == found


def test_looks_end_at_the_maximum_or_when_a_value_always_fails():
    noisy = verdict(simulated([0] * 4, 7, 2), looks=(5, 7))
    assert (noisy["verdict"], noisy["settled"], noisy["next_look"]) == ("unclear", False, None)
    scores = simulated([0] * 4, 5, 0.02)
    scores[3] = np.nan
    assert verdict(scores, looks=(5, 7))["next_look"] == 5
    failing = verdict(scores, [0, 0, 0, 5], (5, 7))
    assert (failing["verdict"], failing["settled"], failing["next_look"]) == ("matters", True, None)
    assert verdict(scores * np.nan, [5] * 4, (5, 7))["next_look"] is None


def until_settled(truth, failed):
    scores = np.full_like(truth, np.nan)
    known = np.zeros_like(failed)
    while repeats := (found := judge(scores, VALUES[: len(truth)], 1, 0.005, 4, known, looks=auto_looks()))[
        "next_look"
    ]:
        scores[:, :repeats], known[:, :repeats] = truth[:, :repeats], failed[:, :repeats]
    return found


@pytest.mark.parametrize("values", [2, 4])
@pytest.mark.parametrize("broken", [0.5, np.nan], ids=["collapses", "fails"])
def test_auto_seeds_go_on_until_a_value_is_shown_to_break_more_often(values, broken):
    for seed in range(5):
        truth = simulated([0] * values, MOST_REPEATS, 0.05, seed)
        truth[-1, np.arange(MOST_REPEATS) % 7 % 2 == 0] = broken
        found = until_settled(truth, np.isnan(truth))
        assert (found["verdict"], found["recommended"]) == ("matters", 1) and 7 < found["seeds"] < MOST_REPEATS


def test_one_failure_delays_flat_until_it_is_rare():
    truth = simulated([0] * 4, MOST_REPEATS, 0.05)
    truth[2, 0] = np.nan
    found = until_settled(truth, np.isnan(truth))
    assert (found["verdict"], found["seeds"]) == ("flat", 21)


def test_identical_scores_are_named_but_not_after_one_repeat_or_for_collapses():
    scores = simulated([0, 0, 0, 1], 4, 0.1)
    scores[:2] = scores[2]
    assert "It had no effect from 1 to 3: the scores were identical on every seed." in verdict(scores)["advice"]
    assert not verdict(scores[:, :1])["identical"]
    scores[[0, 2]] = 0.5
    assert not verdict(scores)["identical"]


def test_one_failed_repeat_does_not_let_a_worse_candidate_win_and_many_lose():
    scores = np.array([[0.9, 0.91, 0.9, 0.89, np.nan], [0.8] * 5, [0.99, *[np.nan] * 4]])
    assert compare([0, 4, 7], [0] * 3, scores)["trial"] == 0


def test_zero_variance():
    assert verdict(np.full((4, 3), 0.8))["verdict"] == "flat"
    stepped = verdict(np.array([[0.7], [0.8], [0.8], [0.9]]).repeat(3, 1))
    assert (stepped["verdict"], stepped["as_good"], stepped["at_edge"]) == ("matters", [4], True)


def test_failed_trainings():
    scores = simulated([0, 0, 0, 0], 10, 0.05)
    scores[0, scores[1].argmax()] = np.nan
    assert verdict(scores)["verdict"] == "flat"
    scores[3, 1:], scores[3, 0] = np.nan, scores[3, 0] + 0.001
    found = verdict(scores, failed=[0, 0, 0, 9])
    assert found["verdict"] != "flat" and 4 not in found["as_good"]
    scores[3] = np.nan
    assert verdict(scores)["verdict"] == "unclear" and verdict(scores)["points"][3]["mean"] is None
    assert verdict(scores[:, :1])["verdict"] == verdict(scores * np.nan)["verdict"] == "unclear"


def test_a_gain_is_seldom_shown_for_the_best_of_equals():
    results = [compare([0, 4, 7, 9], [0] * 4, simulated([0] * 4, 5, 0.5, seed)) for seed in range(200)]
    assert sum(each["trial"] != 0 for each in results) > 100 and sum(each["gain"]["shown"] for each in results) <= 10
    assert not compare([0, 4], [0.8, 0.9], np.empty((2, 0)))["gain"]["shown"]


def test_a_score_moves_only_beyond_noise():
    before = [0.84, 0.85, 0.86, 0.85, 0.85]
    assert [score_shift(before, [each + shift for each in before])["moved"] for shift in (0, 0.01, -0.03)] == [
        False,
        False,
        True,
    ]
    assert not score_shift([0.8, 0.8], [0.8, 0.8])["moved"] and score_shift([0.8], before) is None


def test_grids():
    assert grid({"low": 1, "high": 3, "log": False}, 2) == [1, 2, 3]
    assert grid({"low": 0.5, "high": 1.0, "log": False}, 0.9) == [0.5, 0.625, 0.75, 0.875, 0.9, 1]
    assert grid({"choices": ["b", "a"]}, "c") == ["b", "a", "c"]
