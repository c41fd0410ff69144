"""The 95% interval of a macro-F1."""

import numpy as np
from scipy.sparse import csr_array

from san_search.analysis.intervals import Bounds, effective_count, effective_rows, wilson

RESAMPLES = 500
#: A class is rare if its rows and its predictions together are fewer than this.
LEAST_APPEARANCES = 40


def macro_f1_interval(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> Bounds:
    """Return Wilson's interval for as many rows as would give a share the variance of a bootstrap over the groups.

    The bootstrap's own percentiles have no width for a perfect score. The F1 of a class with few rows is too low on
    average, and pooling such classes errs the other way, so the interval spans those of both scores.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    hits, appearances, counts = _units(truth, predicted, group, sizes)
    random = np.random.default_rng(0)
    draws = (random.multinomial(len(sizes), counts / len(sizes)) for _ in range(RESAMPLES))
    variance = float(np.var([_macro_f1(hits @ drawn, appearances @ drawn) for drawn in draws]))
    hit, appeared, independent = hits @ counts, appearances @ counts, effective_count(sizes)
    score = _macro_f1(hit, appeared)
    rows = effective_rows(score, variance * independent / max(independent - 1, 1), independent, len(truth))
    # A rare class can make the score less certain than any accuracy on these rows.
    if variance and 0 < score < 1:
        rows = min(rows, score * (1 - score) / variance)
    rare = (appeared > 0) & (appeared < LEAST_APPEARANCES)
    pooled = _macro_f1(np.where(rare, hit[rare].sum(), hit), np.where(rare, appeared[rare].sum(), appeared))
    return {"low": wilson(min(score, pooled), rows)["low"], "high": wilson(max(score, pooled), rows)["high"]}


def _macro_f1(hits: np.ndarray, appearances: np.ndarray) -> float:
    return float(np.mean(2 * hits[appearances > 0] / appearances[appearances > 0]))


def _units(
    truth: np.ndarray, predicted: np.ndarray, group: np.ndarray, sizes: np.ndarray
) -> tuple[csr_array, csr_array, np.ndarray]:
    """Return the hits and the appearances by [class, kind of group], and the number of groups of each kind.

    Lone rows with the same label and prediction are of one kind, so that the bootstrap of a long file stays quick.
    """
    classes = int(max(truth.max(), predicted.max())) + 1
    keys = np.where(sizes[group] == 1, truth * classes + predicted, classes**2 + group)
    kinds, kind, rows = np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.where(kinds < classes**2, rows, 1)
    one_of_each = np.union1d(np.unique(kind, return_index=True)[1], np.flatnonzero(sizes[group] > 1))

    def tally(codes: np.ndarray, chosen: np.ndarray) -> csr_array:
        return csr_array((np.ones(len(chosen)), (codes[chosen], kind[chosen])), shape=(classes, len(kinds)))

    right = one_of_each[truth[one_of_each] == predicted[one_of_each]]
    return tally(truth, right), tally(truth, one_of_each) + tally(predicted, one_of_each), counts
