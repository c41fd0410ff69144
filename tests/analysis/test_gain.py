"""The interval of a gain on the very rows that chose the winner."""

import numpy as np
import pytest

from san_search.analysis.winner import held_out_gain
from san_search.support.objective import Objective

BLOCKS, ROWS, CANDIDATES, SEARCHES = 60, 600, 16, 300


def outcome(values):
    """Return the mean of one value for each row, with its jackknife over equal blocks."""
    means = values.reshape(BLOCKS, -1).mean(1)
    shifts = (means.mean() - means) / np.sqrt(BLOCKS * (BLOCKS - 1))
    return {"score": values.mean(), "jackknife": {"shifts": shifts.tolist(), "blocks": BLOCKS, "step": 1 / ROWS}}


@pytest.mark.parametrize("mode", ["max", "min"])
def test_the_best_of_equal_candidates_is_rarely_shown_to_gain(mode):
    objective, random, shown = Objective("score", mode), np.random.default_rng(0), {1: 0, CANDIDATES: 0}
    for _ in range(SEARCHES):
        defaults, *others = (random.random((CANDIDATES + 1, ROWS)) < 0.8).astype(float)
        best = max(others, key=lambda values: objective.merit(values.mean()))
        for challengers in shown:
            shown[challengers] += held_out_gain(outcome(best), outcome(defaults), objective, challengers)["shown"]
    assert shown[CANDIDATES] < 0.05 * SEARCHES and shown[1] > 0.1 * SEARCHES


def test_a_lower_loss_is_a_positive_gain():
    losses = np.random.default_rng(0).random(ROWS)
    gain = held_out_gain(outcome(losses / 2), outcome(losses), Objective("score", "min"), CANDIDATES)
    assert gain["shown"] and gain["low"] < gain["mean"] == pytest.approx(losses.mean() / 2)
    fitted = held_out_gain(outcome(losses / 2), outcome(losses), Objective("score", "min"), CANDIDATES, gain["low"])
    assert fitted == gain | {"low": 0, "shown": False}
