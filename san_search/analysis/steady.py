"""Whether a trial's scores stay the very same on a fresh seed, so that further repeats would show nothing."""

import math
from collections.abc import Sequence

from san_search.record.record import Record, Run

#: The reason of a repeat that was stopped for that.
SAME = "its scores were those of its trial"
#: An accuracy may be the same by chance. That is ruled out once a whole curve with so many different scores is the
#: same. Otherwise two repeats must agree and none differ, and one of them may stop after this share of its epochs.
TELLING_SCORES, TELLING_SHARE = 3, 0.1


def telling_epochs(record: Record, trial: Run) -> int:
    """Return after how many scored epochs a repeat could show that the trial is steady."""
    scores = record.spec.objective.merits(trial.history)
    counts = range(math.ceil(TELLING_SHARE * len(scores)), len(scores))
    return next((count for count in counts if len(set(scores[:count])) >= TELLING_SCORES), len(scores))


def matched_scores(record: Record, repeat: Run) -> set[float]:
    """Return the scores of a confirmation so far if they are all its trial's, and else none."""
    merits, trial = record.spec.objective.merits, record.runs["trial"][repeat.place["trial"]]
    own, first = merits(repeat.history), merits(trial.history)
    return set(own) if own == (first if repeat.state == "COMPLETE" else first[: len(own)]) else set()


def steady_trials(record: Record, candidates: Sequence[Run]) -> set[int]:
    if not record.facts.get("racing"):
        return set()
    repeats = [run for run in record.runs["confirmation"] if run.state in ("COMPLETE", "PRUNED")]
    matched = [(run.place["trial"], matched_scores(record, run)) for run in repeats]
    differing = {trial for trial, scores in matched if not scores}
    whole = {run.place["trial"] for run in repeats if run.state == "COMPLETE"}
    all_agree = len(matched) > 1 and whole and not differing
    steady = {trial for trial, scores in matched if all_agree or (trial in whole and len(scores) >= TELLING_SCORES)}
    return (steady - differing) & {run.number for run in candidates}
