"""The difference between the models of two searches, on the test rows that they share."""

import numpy as np

from san_search.record.marks import Marks
from san_search.record.record import Record
from san_search.record.winner import winner_of
from san_search.reports.results import Difference, Pairing


def paired(first: Record, other: Record, comparisons: int) -> Pairing:
    """Return the other winner's accuracy minus the first one's, with intervals widened for the comparisons."""
    from san_search.text.training.accuracy import DomainMean, paired_difference

    ours, theirs = _marks(first), _marks(other)
    if ours is None or theirs is None:
        return {"unpaired": f"{'the first search' if ours is None else 'it'} has no stored answers for test rows"}
    _, our_places, their_places = np.intersect1d(ours.rows, theirs.rows, return_indices=True)
    if not len(our_places):
        return {"unpaired": "they share no test row"}
    gains = theirs.right[their_places].astype(int) - ours.right[our_places]
    groups = _joined(ours.groups[our_places], theirs.groups[their_places])

    def difference(domains: np.ndarray) -> Difference:
        mean = DomainMean(domains, first.spec.settings["least_domain_rows"])
        bounds = paired_difference(gains, groups, mean, comparisons)
        return {"mean": mean.of(gains), **bounds, "rows": len(gains), "shown": bounds["low"] > 0 or bounds["high"] < 0}

    return {
        "difference": difference(ours.domains[our_places]),
        "difference_over_rows": difference(np.zeros(len(gains))),
    }


def _marks(record: Record) -> Marks | None:
    winner = winner_of(record) if record.facts.get("state") == "finished" else None
    return record.read_marks(winner.key) if winner else None


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return groups in which rows are together if either search has them together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    other = other + one.max() + 1
    graph = coo_array((np.ones(len(one), bool), (one, other)), shape=(other.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][one]
