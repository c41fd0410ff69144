"""The interval of a winner's gain, where each repeat draws its own dev rows."""

import numpy as np
import pytest

from san_search.analysis.row_noise import RowNoise
from san_search.analysis.winner import compare

ROWS, DEV, BLOCKS = 500, 100, 50


def outcome(right, dev):
    """Return a training's accuracy on these dev rows, with its jackknife."""
    score = right[dev].mean()
    shifts = np.bincount(dev % BLOCKS, right[dev] - score, BLOCKS) / DEV
    return {"score": score, "jackknife": {"shifts": shifts.tolist(), "blocks": BLOCKS, "step": 1 / ROWS}}


def claims_a_gain(random, repeats):
    """The two candidates are equally good, and differ on about a tenth of the rows."""
    easy = random.random(ROWS) < 0.7
    right = [easy ^ (random.random(ROWS) < 0.05) for _ in range(2)]
    devs = [random.choice(ROWS, DEV, replace=False) for _ in range(repeats)]
    outcomes = [[outcome(each, dev) for dev in devs] for each in right]
    scores = np.array([[it["score"] for it in line] for line in outcomes])
    return compare([0, 1], [0, 0], scores, rows=RowNoise.of(outcomes))["gain"]["shown"]


@pytest.mark.parametrize("repeats", [2, 5])
def test_repeats_that_agree_by_chance_show_no_gain(repeats):
    random = np.random.default_rng(0)
    assert np.mean([claims_a_gain(random, repeats) for _ in range(1000)]) < 0.035
