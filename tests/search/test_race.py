"""Confirmations that go on only while they could change something."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import san_search
from benchmarks.regret.tasks import Curve
from san_search.analysis.racing import contenders, looks_up_to
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.winner import compare
from san_search.record.winner import winner_of
from san_search.reports.views import view_of
from tests.playing import planned, play
from tests.search.replayed import EPOCHS, bowl, rising, searched


def raced(truths, most, random):
    """Race made-up scores as the finisher does, and return the choice."""
    whole = truths[:, None] + random.normal(size=(len(truths), most)) + random.normal(size=most)
    done = np.full(len(truths), 2)
    while True:
        scores = np.where(np.arange(most) < done[:, None], whole, np.nan)
        racing = contenders(scores, RowNoise.none(scores.shape), 1, 40, True)
        if not (look := next((it for it in looks_up_to(most) if racing and it > done[racing].min()), None)):
            return compare(list(range(len(truths))), [0] * len(truths), scores, is_raced=True), done.sum()
        done[racing] = np.maximum(done[racing], look)


@pytest.mark.parametrize(("truths", "most"), [([0, 0, 0, 0], 5), ([0, 1.5, 1.5, 1.5], 5), ([0, 3], 3), ([0, 3], 2)])
def test_the_gains_interval_holds_after_the_selection_and_the_looks(truths, most):
    random = np.random.default_rng(0)
    choices, trainings = zip(*(raced(np.array(truths, float), most, random) for _ in range(400)), strict=True)
    missed = [it["trial"] > 0 and not it["gain"]["low"] <= truths[it["trial"]] <= it["gain"]["high"] for it in choices]
    assert np.mean(missed) < 0.07 and (np.mean(trainings) < most * len(truths) or most == 2)


@pytest.mark.parametrize(("limit", "first"), [({"trials": 24}, EPOCHS), ({"budget": 12}, 3)])
def test_a_seed_that_changes_nothing_ends_the_race_at_once(store, limit, first):
    record, winner = searched(rising(), store, name="a", **limit)
    repeats = [(run.place["trial"], len(run.history)) for run in record.runs["confirmation"]]
    assert repeats == [(0, first), (winner.number, EPOCHS)]
    gain = winner_of(record).gain
    assert gain["shown"] and gain["mean"] == pytest.approx(bowl(winner.params) - bowl(record.runs["trial"][0].params))
    assert "a fresh seed has left the same" in view_of(san_search.show("a")).gain()


def test_one_score_that_comes_again_by_chance_does_not_end_the_race(store):
    def train(values, seed):
        is_defaults = values["x"] == 0.5
        return Curve([0.5 if is_defaults else bowl(values) + random.Random(repr((values, seed))).gauss(0, 0.1)])

    record, _ = searched(replace(rising(), train=train), store, trials=16)
    assert min(Counter(run.place["trial"] for run in record.runs["confirmation"]).values()) >= 2
    assert winner_of(record).gain["high"] - winner_of(record).gain["low"] > 0.01


def test_a_clear_winner_is_settled_early_and_repeats_still_mean_their_number(store):
    def curve(run):
        number = run.place.get("trial", run.number)
        return [0.5 + 0.01 * number + random.Random(run.key).gauss(0, 0.0002)]

    for name, repeats, each in (("raced", None, 2), ("fixed", 4, 4)):
        with planned(store, name=name, trials=24, repeats=repeats) as plan:
            play(plan, curve)
        assert Counter(it.place["trial"] for it in plan.record.runs["confirmation"]) == dict.fromkeys(
            [0, 21, 22, 23], each
        )


@pytest.mark.parametrize(("repeats", "counts"), [(None, range(2, 6)), (3, [3])])
def test_repeats_lie_within_the_budget(store, repeats, counts):
    record, winner = searched(rising(0.02), store, budget=15, repeats=repeats)
    done = Counter(run.place["trial"] for run in record.runs["confirmation"] if run.state == "COMPLETE")
    assert done[0] in counts and done[winner.number] in counts and record.trained[1] <= 15.1 * (EPOCHS + 1)


def test_the_defaults_do_not_win_because_they_alone_were_repeated(store):
    with planned(store, trials=2, repeats=2) as plan:
        plan.task.publishing = None
        play(plan, lambda run: [0.9 if run.key == "trial-1" else 0.5], count=4)
        plan.conclude()
    assert [run.place["trial"] for run in plan.record.runs["confirmation"]] == [0, 0]
    assert winner_of(plan.record).key == "trial-1"


@pytest.mark.parametrize("limit", [{"trials": 12}, {"budget": 15}])
def test_a_seed_that_matters_only_late_gives_no_exact_gain(store, limit):
    def train(values, seed):
        luck = random.Random(repr((values["x"], values["y"], seed))).gauss(0, 0.1)
        return Curve([epoch / 20 + values["x"] / 100 + luck * (epoch > 8) for epoch in range(EPOCHS)])

    gain = winner_of(searched(replace(rising(), train=train), store, **limit)[0]).gain
    assert not gain["shown"] or gain["high"] - gain["low"] > 0.01


def test_extending_a_search_keeps_its_repeats_and_leaves_room_for_a_new_finalists(store):
    for limit in ({"trials": 8}, {"budget": 10}, {"budget": 45}):
        assert winner_of(searched(rising(0.002), store, name="a", **limit)[0]).gain["shown"]
