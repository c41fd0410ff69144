"""Which rows confirmations and sweeps are scored on, and what the baseline is compared with."""

import numpy as np
import pytest

import san_search
from san_search.reports.views import view_of
from san_search.text.tables.plan import cells
from tests.helpers import reviews
from tests.playing import planned, play

SPACE = {"gamma": {"choices": [0.5, 0.7, 0.9]}}


def given(parts=("train", "train", "dev", "test", "train")):
    rows = reviews(labelled=100, unlabeled=0).to_pandas()
    return rows.assign(split=np.resize(parts, len(rows)))


def dev_rows(plan, run):
    examples = plan.task.source.examples(plan.record.settings_of(run))
    return tuple(examples.rows[examples.dev])


@pytest.mark.parametrize(("kind", "budget"), [("search", {"trials": 3}), ("sweep", {"seeds": 3})])
def test_repeats_keep_given_dev_rows_and_change_only_the_seed(store, kind, budget):
    rows = given()
    with planned(store, SPACE, kind, data=rows, **budget) as plan:
        play(plan, lambda run: [0.8])
    repeats = [run for run in plan.record if "repeat" in run.place]
    assert {dev_rows(plan, run) for run in repeats} == {tuple(np.flatnonzero(rows["split"] == "dev"))}
    assert len({run.changes["seed"] for run in repeats}) == 3


@pytest.mark.parametrize("options", [{"data": given(("train", "train", "test"))}, {"settings": {"dev_seed": 7}}])
def test_dev_rows_are_drawn_anew_if_none_are_given_or_the_user_asks(store, options):
    with planned(store, SPACE, "sweep", seeds=3, **{"data": given()} | options) as plan:
        play(plan, lambda run: [0.8])
    assert len({dev_rows(plan, run) for run in plan.record}) == 3


def test_a_sweep_that_began_by_drawing_dev_rows_goes_on_so(store):
    with planned(store, SPACE, "sweep", data=given(), seeds=2) as plan:
        plan.task.repeat_seeds = plan.task.SEEDS
        play(plan, lambda run: [0.8], 2)
    with planned(store, SPACE, "sweep", data=given(), seeds=2) as plan:
        play(plan, lambda run: [0.8])
    assert [run.changes["dev_seed"] % 10 for run in plan.record] == [0, 0, 0, 1, 1, 1]


def test_a_tables_repeats_keep_a_given_split():
    content = {"targets": [""], "columns": [{"name": "san", "settings": {}}], "in_folds": False}
    found = cells(content, {"seed": 0, "fold": 0, "folds": 5}, 2)
    assert [changes for changes, _ in found] == [{"target": "", "seed": seed, "fold": 0} for seed in (0, 1)]


def concluded(store, data, scores, **budget):
    """`scores` holds the score of each role, and under `again` that of the baseline's repeats."""

    def curve(run):
        return [scores["again" if run.role == "baseline" and run.place else run.role] - 0.01 * (run.key == "trial-0")]

    with planned(store, SPACE, data=data, trials=3, baseline=True, **budget) as plan:
        plan.task.publishing = None
        play(plan, curve)
        plan.conclude()
        plan.record.note(state="finished")
    return plan, san_search.show("made")


@pytest.mark.parametrize(("first", "confirmed", "kind"), [(0.9, 0.8, "baseline"), (0.8, 0.9, "trial")])
def test_the_baseline_is_compared_with_the_confirmed_mean(store, first, confirmed, kind):
    plan, result = concluded(store, given(), {"trial": first, "confirmation": confirmed, "baseline": 0.85})
    assert result["best"]["kind"] == kind and len(plan.record.runs["baseline"]) == 1
    assert result["versus_baseline"] == {"trial": confirmed, "baseline": 0.85, "repeats": 3}
    assert (result["best"]["number"] is None) == (kind == "baseline")
    assert result["gain"]["mean"] == pytest.approx(0.05 if kind == "baseline" else 0) and result["gain"]["shown"] == (
        kind == "baseline"
    )
    said = f"has {confirmed:.2%} as the mean of 3 confirmations, and the linear baseline 85.00% on the same dev rows"
    assert said in " ".join(view_of(result).answer())


@pytest.mark.parametrize(("first", "again", "kind"), [(0.7, 0.85, "baseline"), (0.85, 0.7, "trial")])
def test_the_baseline_is_scored_on_the_dev_rows_that_confirmations_draw(store, first, again, kind):
    plan, result = concluded(store, None, {"trial": 0.8, "confirmation": 0.8, "baseline": first, "again": again})
    assert (result["best"]["kind"], result["baseline"]["score"]) == (kind, first)
    assert result["versus_baseline"] == {"trial": 0.8, "baseline": again, "repeats": 3}
    assert result["gain"]["mean"] == pytest.approx(0.05 if kind == "baseline" else 0)
    runs = plan.record.runs
    assert [dev_rows(plan, run) for run in runs["baseline"][1:]] == [
        dev_rows(plan, it) for it in runs["confirmation"][:3]
    ]


def test_without_confirmations_the_first_scores_are_compared(store):
    _, result = concluded(store, None, {"trial": 0.9, "baseline": 0.85}, repeats=0)
    assert result["versus_baseline"] == {"trial": 0.9, "baseline": 0.85, "repeats": 0}
    assert "has 90.00% in the search, and the linear baseline 85.00%" in view_of(result).answer()[1]
