"""Intervals and verdicts count the sampling error of the dev rows."""

import numpy as np
import pytest

import san_search
from benchmarks.dev_rows import NETWORK, RIDGE, gain_is_shown, score_moves, sweep
from san_search.analysis.changes import compare_sweeps
from san_search.analysis.looks import auto_looks
from san_search.analysis.row_noise import JACKKNIFE, RowNoise
from san_search.analysis.sensitivity import judge
from san_search.analysis.winner import compare
from san_search.text.data.readers import ReadOptions
from san_search.text.data.sources import load_corpus
from san_search.text.task.jackknife import RowBlocks
from san_search.text.training.held_out import HeldOut
from tests.helpers import reviews, setup
from tests.playing import planned, train_here

TRAIN, DEV = 60, 400


def table():
    rows = reviews(("shop",), labelled=TRAIN + DEV + 20, unlabeled=0).to_pandas()
    rows["text"] = [f"{text} {'x' * (at % 22)}y{'z' * (at // 22)}" for at, text in enumerate(rows["text"])]
    return rows.assign(split=["train"] * TRAIN + ["dev"] * DEV + ["test"] * 20)


@pytest.fixture(scope="module")
def prepared():
    corpus, settings, examples = setup(table(), "linear")
    return RowBlocks.of(corpus), examples, settings


def jackknife(prepared, wrong, objective="accuracy", blocks=None):
    """Return the outcome of a training that gives the right label 0.8, or 0.2 on the first `wrong` dev rows."""
    own, examples, settings = prepared
    answers = examples.label[examples.dev] ^ (np.arange(DEV) < wrong)
    held = HeldOut.of(examples.rows[examples.dev], 0.2 + 0.6 * np.eye(2)[answers])
    return {JACKKNIFE: (blocks or own).jackknife(held, examples, settings | {"objective": objective})}


def identical_repeats(prepared, wrong, repeats=5):
    rows = RowNoise.of([[jackknife(prepared, count)] * repeats for count in wrong])
    return 1 - np.array(wrong)[:, None].repeat(repeats, 1) / DEV, rows


@pytest.mark.parametrize(("objective", "cost"), [("accuracy", 1), ("macro_f1", 1), ("log_loss", np.log(4))])
def test_the_jackknife_gives_the_paired_error_of_each_objective(prepared, objective, cost):
    rows = RowNoise.of([[jackknife(prepared, wrong, objective)] for wrong in (100, 140)])
    assert np.sqrt((rows[1] - rows[0]).variance()) == pytest.approx(cost * np.sqrt(0.1 * 0.9 / DEV), rel=0.3)


def test_rows_that_are_wrong_together_in_groups_count_as_groups(prepared):
    rows = table()
    corpus = load_corpus(rows.assign(who=np.arange(len(rows)) // 20), ReadOptions(group="who"))
    alone, grouped = (RowNoise.of([[jackknife(prepared, 100, blocks=it)]]) for it in (None, RowBlocks.of(corpus)))
    assert grouped.variance() > 8 * alone.variance() and grouped.dof < 20 < alone.dof


@pytest.mark.parametrize(("fewer", "shown"), [(1, False), (3, False), (30, True)])
def test_identical_repeats_do_not_make_a_few_rows_certain(prepared, fewer, shown):
    scores, rows = identical_repeats(prepared, [60, 60 - fewer])
    found = judge(scores, ["base", "other"], "base", 0.001, 1, rows=rows)
    assert (found["verdict"] == "matters", found["recommended"] == "other") == (shown, shown)
    assert (found["points"][1]["versus_base"]["low"] > 0) == shown
    assert compare([0, 1], [0, 0], scores, rows=rows)["gain"]["shown"] == shown


def test_a_base_with_a_failed_training_does_not_differ_from_itself(prepared):
    scores, rows = identical_repeats(prepared, [60, 50])
    scores[0, 0] = np.nan
    base = judge(scores, [1, 2], 1, 0.005, 1, np.isnan(scores), rows=rows)["points"][0]
    assert base["versus_base"] == {"mean": 0, "low": 0, "high": 0}


def test_a_gain_that_one_trial_would_show_may_be_chance_among_many(prepared):
    scores, rows = identical_repeats(prepared, [60, 52])
    assert [compare([0, 1], [0, 0], scores, 1, rows, tried)["gain"]["shown"] for tried in (1, 200)] == [True, False]


def test_more_seeds_are_not_asked_for_where_only_more_rows_would_help(prepared):
    scores, rows = identical_repeats(prepared, [60, 57])
    found = judge(scores, [1, 2], 1, 0.005, 1, looks=auto_looks(), rows=rows)
    assert [found[key] for key in ("verdict", "settled", "next_look", "more_seeds")] == ["unclear", True, None, None]
    assert found["lacks_rows"]


def test_the_noise_of_seeds_is_not_taken_for_that_of_rows():
    random = np.random.default_rng(0)
    shifts = random.normal(0, 1, (200, 1, 60)) + random.normal(0, 3, (200, 5, 60))
    assert RowNoise(shifts).variance().mean() == pytest.approx(60, rel=0.1)


@pytest.mark.parametrize("model", [RIDGE, NETWORK])
def test_the_error_rates_hold_on_a_sample_of_rows(model):
    """Each rate should be 5% at most, and the bound allows for the error of 100 draws."""
    random = np.random.default_rng(0)
    matters = [[it["verdict"] == "matters" for it in sweep(random, model, [0] * 5)] for _ in range(100)]
    gains, moves = ([wrong(random, model) for _ in range(100)] for wrong in (gain_is_shown, score_moves))
    counted, ignored = np.mean([matters, gains, moves], 1).T
    assert counted.max() < 0.13 < ignored.max()


def test_real_sweeps_of_ridge_have_wide_intervals_and_an_edited_label_is_no_change(store):
    def swept(name, rows):
        space = {"method": "ridge", "space": {"ngrams": {"choices": [1, 2]}}}
        with planned(store, space, "sweep", name, data=rows, seeds=2) as plan:
            train_here(plan)
        return plan.record

    def flipped(rows, count):
        edited = (rows["split"] == "dev") & (rows.index < TRAIN + count)
        return rows.assign(label=rows["label"].mask(edited, rows["label"].map({"good": "bad", "bad": "good"})))

    first, edited, spoilt = (swept(f"with{count}", flipped(table(), count)) for count in (0, 1, 20))
    for point in san_search.show("with0")["parameters"]["ngrams"]["points"]:
        error = np.sqrt(point["mean"] * (1 - point["mean"]) / DEV)
        assert point["high"] - point["low"] == pytest.approx(4 * error, rel=0.35)
    small, large = (compare_sweeps(first, later)["score"] for later in (edited, spoilt))
    assert small["before"] != small["after"] and not small["moved"] and large["moved"]
