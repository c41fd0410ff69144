"""Whether more search is likely to pay."""

from san_search.record.record import Record, Run

#: Nothing is said of a search with fewer trials or a lower cost.
FEWEST_TRIALS, LEAST_COST = 20, 15
#: The later half of the trials must have brought more than this share of the gain over the defaults.
LEAST_SHARE = 0.05


def has_levelled_off(record: Record, cost: float) -> bool:
    """Return whether the later half of the trials have added next to nothing to the best score."""
    objective = record.spec.objective
    trials = [run for run in record.runs["trial"] if not objective.violation(run.outcome)]
    merits = [max(found) for run in trials if run.state != "FAIL" and (found := _merits(record, run))]
    if len(merits) < FEWEST_TRIALS or cost < LEAST_COST or objective.others:
        return False
    best = max(merits)
    return best - max(merits[: len(merits) // 2]) <= LEAST_SHARE * (best - merits[0])


def _merits(record: Record, run: Run) -> list[float]:
    return record.spec.objective.merits(run.history) if run.score is None else [record.merit(run)]
