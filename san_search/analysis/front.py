"""The trials that no other beats on all of a search's objectives."""

import numpy as np

from san_search.record.record import Record, Run
from san_search.support.objective import Objective, Outcome, metric_of


def merits_of(objective: Objective, outcome: Outcome) -> list[float]:
    """Return a merit for each objective."""
    return [each.merit(metric_of(outcome, each.metric)) for each in (objective, *objective.others)]


def front_of(record: Record) -> list[Run]:
    """Return the Pareto front of the trials that may win, from the best on the first objective to the worst."""
    trials = list(filter(record.may_win, record.runs["trial"]))
    merits = np.array([merits_of(record.spec.objective, run.outcome) for run in trials])
    front: list[int] = []
    # In this order, a trial can be beaten only by an earlier one.
    for at in np.lexsort(-merits.T[::-1]).tolist() if trials else ():
        if not ((merits[front] >= merits[at]).all(1) & (merits[front] > merits[at]).any(1)).any():
            front.append(at)
    return [trials[at] for at in front]
