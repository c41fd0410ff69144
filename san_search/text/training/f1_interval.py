"""The 95% interval of a micro-F1 or a macro-F1."""

import numpy as np
from scipy.sparse import csr_array

from san_search.analysis.intervals import Bounds, effective_count, effective_rows, wilson
from san_search.text.training.judged import F1_SCORES, Judged

RESAMPLES = 500
#: A class is rare if its rows and its predictions together are fewer than this.
LEAST_APPEARANCES = 40


def f1_interval(name: str, judged: Judged, groups: np.ndarray) -> Bounds:
    """Return Wilson's interval for as many rows as would give a share the variance of a bootstrap over the groups.

    The bootstrap's own percentiles have no width for a perfect score. The F1 of a class with few rows is too low on
    average, and pooling such classes errs the other way, so the interval spans those of both scores.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    hits, appearances, counts = _units(judged, group, sizes)
    f1, random = F1_SCORES[name], np.random.default_rng(0)
    draws = (random.multinomial(len(sizes), counts / len(sizes)) for _ in range(RESAMPLES))
    variance = float(np.var([f1(hits @ drawn, appearances @ drawn) for drawn in draws]))
    hit, appeared, independent = hits @ counts, appearances @ counts, effective_count(sizes)
    score = f1(hit, appeared)
    rows = effective_rows(
        score, variance * independent / max(independent - 1, 1), independent, max(len(judged), judged.given.nnz)
    )
    # A rare class can make the score less certain than any accuracy on these rows.
    if variance and 0 < score < 1:
        rows = min(rows, score * (1 - score) / variance)
    rare = (appeared > 0) & (appeared < LEAST_APPEARANCES)
    together = np.where(rare, hit[rare].sum(), hit), np.where(rare, appeared[rare].sum(), appeared)
    pooled = f1(*together) if name == "macro_f1" else score
    return {"low": wilson(min(score, pooled), rows)["low"], "high": wilson(max(score, pooled), rows)["high"]}


def _units(judged: Judged, group: np.ndarray, sizes: np.ndarray) -> tuple[csr_array, csr_array, np.ndarray]:
    """Return the hits and the appearances by [label, kind of group], and the number of groups of each kind.

    Lone rows with the same labels and predictions are of one kind, so that the bootstrap of a long file stays quick.
    """
    first, second = np.random.default_rng(0).random((2, judged.given.shape[1]))
    keys = np.where(sizes[group] == 1, judged.given @ first + judged.predicted @ second, -1 - group)
    kinds, firsts, kind, rows = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    chosen = np.union1d(firsts, np.flatnonzero(sizes[group] > 1))
    of_kind = csr_array((np.ones(len(chosen)), (chosen, kind[chosen])), shape=(len(judged), len(kinds)))
    return judged.hits.T @ of_kind, judged.appearances.T @ of_kind, np.where(kinds < 0, 1, rows)
