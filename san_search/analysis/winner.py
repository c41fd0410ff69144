"""The choice of a search's winner. The best of many trials is partly the luckiest, so it rests on fresh repeats."""

import numpy as np

from san_search.analysis.blocks import ALPHA, Blocks
from san_search.record.facts import Candidate, Choice, Gain
from san_search.record.record import Record, Run


def choose_winner(record: Record, candidates: list[Run]) -> Choice:
    """The winning `trial`, its `gain` over trial 0, and the `candidates` with their means over the repeats."""
    numbers, repeats = [run.number for run in candidates], record.facts["repeats"]
    scores = np.full((len(numbers), repeats), np.nan)
    for run in record.runs["confirmation"]:
        if run.place["trial"] in numbers and run.place["repeat"] <= repeats and run.score is not None:
            scores[numbers.index(run.place["trial"]), run.place["repeat"] - 1] = run.score
    return compare(numbers, [run.score or 0 for run in candidates], scores, record.spec.objective.sign)


def best_baseline(record: Record) -> Run | None:
    return max((run for run in record.runs["baseline"] if run.state == "COMPLETE"), key=record.merit, default=None)


def compare(numbers: list[int], first_scores: list[float], scores: np.ndarray, sign: int = 1) -> Choice:
    """`scores` is [candidate, repeat], and `sign` is −1 where lower is better.

    Of equals the first wins, which is the defaults. The gain's interval is widened for the number of challengers, so it
    holds for the one that was picked.
    """
    blocks, done = Blocks(scores), (~np.isnan(scores)).sum(1)
    if blocks.usable:
        means = {place: blocks.mean(place).mean for place in blocks.treatments}
    else:
        means = {place: float(np.nanmean(scores[place])) for place in blocks.treatments}
    ranking = {place: sign * mean for place, mean in (means or dict(enumerate(first_scores))).items()}
    # A candidate that failed in most repeats loses to any that did not.
    best = max(ranking, key=lambda place: (2 * done[place] > done.max(), float(f"{ranking[place]:.12g}")))
    gain: Gain | None = None
    if numbers[0] == 0 and 0 in ranking:
        gain = {"mean": ranking[best] - ranking[0], "low": None, "high": None, "shown": False}
        if blocks.usable and best:
            found = blocks.difference(*(best, 0)[::sign]).interval(ALPHA / (len(numbers) - 1))
            gain = {"mean": found["mean"], "low": found["low"], "high": found["high"], "shown": found["low"] > 0}
    candidates: list[Candidate] = [
        {"trial": number, "mean": means.get(place), "repeats": int(done[place])} for place, number in enumerate(numbers)
    ]
    return {"trial": numbers[best], "gain": gain, "candidates": candidates}
