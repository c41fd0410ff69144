"""Coverage is counted over seeded samples. Each bound lies about three standard errors below the measured rate."""

import numpy as np
import pytest

from san_search.analysis.intervals import wilson
from san_search.text.training import f1_interval
from san_search.text.training.accuracy import DomainMean, accuracy_interval, paired_difference
from tests.helpers import judged


def macro_f1_interval(truth, predicted, groups):
    return f1_interval.f1_interval("macro_f1", judged(truth, np.eye(max(*truth, *predicted) + 1)[predicted])[0], groups)


def covers(bounds, value):
    return bounds["low"] <= value <= bounds["high"]


def authors(random, count):
    """Return the author of each row. Some write several times as much as others."""
    return np.repeat(np.arange(count), 1 + random.geometric(0.1, count))


@pytest.mark.parametrize(
    ("sizes", "accuracies", "expected"),
    [
        pytest.param([300, 20], [1, 0], 0.5, id="large domains weigh the same"),
        pytest.param([198, 1, 1], [0.5, 1, 1], 0.505, id="a tiny pool"),
        pytest.param([300, 100, 1], [1, 0.5, 0], 0.75 * 400 / 401, id="a domain with one scored row"),
        pytest.param([360, *[1] * 40], [0.5, *[1] * 40], 0.55, id="a pool that is large enough to score"),
        pytest.param([16, 3, 1], [0.5, 1, 1], 0.6, id="only small domains"),
    ],
)
def test_small_domains_count_by_their_share_of_the_rows(sizes, accuracies, expected):
    domain = np.repeat(np.arange(len(sizes)), sizes)
    right = np.concatenate([np.arange(size) < size * share for size, share in zip(sizes, accuracies, strict=True)])
    mean = DomainMean(domain, 20)
    assert (mean.of(right), mean.weights @ right) == pytest.approx((expected, expected))
    assert mean.pooled.tolist() == [code for code, size in enumerate(sizes) if size < 20]
    assert DomainMean(domain, 0).of(right) == np.mean(accuracies)


def test_independent_rows_get_wilsons_interval():
    right, alone, domain = np.arange(100) % 4 > 0, np.arange(100), np.repeat([0, 1], [80, 20])
    assert accuracy_interval(right, alone) == pytest.approx(wilson(0.75, 100))
    assert accuracy_interval(right, alone, DomainMean(domain, 20)) == pytest.approx(wilson(0.75, 4 / (1 / 80 + 1 / 20)))


def test_groups_whose_rows_are_not_alike_cost_little_and_copies_add_nothing():
    right = np.arange(1000) % 4 > 0
    assert accuracy_interval(right, np.arange(1000) // 20) == pytest.approx(wilson(0.75, 1000))
    assert accuracy_interval(right, np.arange(1000) % 40) == pytest.approx(wilson(0.75, 40))
    assert accuracy_interval(np.ones(1000, bool), np.arange(1000) % 10) == pytest.approx(wilson(1, 10))


def test_one_group_says_next_to_nothing():
    right, same = np.arange(100) % 4 > 0, np.zeros(100, int)
    assert accuracy_interval(right, same) == pytest.approx(wilson(0.75, 1))
    assert paired_difference(right.astype(int), same, DomainMean(same, 0)) == {"low": -1, "high": 1}
    assert macro_f1_interval(np.arange(100) % 2, np.arange(100) % 2, same) == pytest.approx(wilson(1, 1))


@pytest.mark.parametrize("count", [12, 60])
def test_the_intervals_of_accuracy_and_of_a_difference_cover_the_truth_for_new_authors(count):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        author = authors(random, count)
        one, other = (random.random(len(author)) < random.beta(1.5, 0.5, count)[author] for _ in range(2))
        mean, gains = DomainMean(author % 2, 20), one.astype(int) - other
        covered.append(
            [
                (covers(accuracy_interval(one, it, mean), 0.75), covers(paired_difference(gains, it, mean), 0))
                for it in (author, np.arange(len(author)))
            ]
        )
    grouped, independent = np.mean(covered, 0)
    assert grouped.min() > 0.88 and independent.max() < 0.8


@pytest.mark.parametrize(("classes", "rows"), [(2, 200), (77, 154), (300, 1500)])
def test_the_interval_of_macro_f1_covers_the_truth_with_few_rows_per_class(classes, rows, monkeypatch):
    monkeypatch.setattr(f1_interval, "RESAMPLES", 50)
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        # The classes are alike, so the true macro-F1 is the true accuracy.
        truth = random.integers(classes, size=rows)
        predicted = np.where(random.random(rows) < 0.7, truth, (truth + random.integers(1, classes, rows)) % classes)
        covered.append(covers(macro_f1_interval(truth, predicted, np.arange(rows)), 0.7))
    assert np.mean(covered) > 0.87


def test_the_interval_of_macro_f1_covers_the_truth_for_new_authors(monkeypatch):
    monkeypatch.setattr(f1_interval, "RESAMPLES", 50)
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        author = authors(random, 30)
        truth = random.integers(2, size=len(author))
        predicted = np.where(random.random(len(author)) < random.beta(1.5, 0.5, 30)[author], truth, 1 - truth)
        covered.append(
            [covers(macro_f1_interval(truth, predicted, it), 0.75) for it in (author, np.arange(len(author)))]
        )
    grouped, independent = np.mean(covered, 0)
    assert grouped > 0.87 and independent < 0.8
