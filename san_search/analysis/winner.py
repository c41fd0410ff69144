"""The choice of a search's winner. The best of many trials is partly the luckiest, so it rests on fresh repeats."""

import statistics

import numpy as np

from san_search.analysis.blocks import ALPHA, Blocks
from san_search.analysis.row_noise import RowNoise
from san_search.record.facts import Candidate, Choice, Gain, VersusBaseline
from san_search.record.record import Record, Run
from san_search.support.objective import Outcome


def choose_winner(record: Record, candidates: list[Run]) -> Choice:
    """The winning `trial`, its `gain` over trial 0, and the `candidates` with their means over the repeats."""
    numbers, repeats = [run.number for run in candidates], record.facts["repeats"]
    scores = np.full((len(numbers), repeats), np.nan)
    outcomes: list[list[Outcome]] = [[{}] * repeats for _ in numbers]
    for run in record.runs["confirmation"]:
        if run.place["trial"] in numbers and run.place["repeat"] <= repeats and run.score is not None:
            place, repeat = numbers.index(run.place["trial"]), run.place["repeat"] - 1
            scores[place, repeat], outcomes[place][repeat] = run.score, run.outcome
    firsts, tried = [run.score or 0 for run in candidates], sum(it.score is not None for it in record.runs["trial"][1:])
    return compare(numbers, firsts, scores, record.spec.objective.sign, RowNoise.of(outcomes), tried)


def best_baseline(record: Record) -> Run | None:
    firsts = (run for run in record.runs["baseline"] if run.state == "COMPLETE" and "repeat" not in run.place)
    return max(firsts, key=record.merit, default=None)


def baseline_repeats(record: Record, baseline: Run) -> dict[int, Run]:
    """Return the trainings of this baseline on the dev rows of the confirmations, by repeat."""

    def unseeded(run: Run) -> dict[str, object]:
        return {key: value for key, value in run.changes.items() if key not in ("seed", "dev_seed")}

    repeats = (run for run in record.runs["baseline"] if "repeat" in run.place)
    return {run.place["repeat"]: run for run in repeats if unseeded(run) == unseeded(baseline)}


def versus_baseline(record: Record, trial: Run, baseline: Run) -> VersusBaseline:
    """Pair each confirmation of the trial with the baseline's score on the same dev rows."""
    repeated, pairs = baseline_repeats(record, baseline), []
    for run in record.runs["confirmation"]:
        if run.place["trial"] == trial.number and run.place["repeat"] <= record.facts["repeats"]:
            other = repeated.get(run.place["repeat"]) if "dev_seed" in run.changes else baseline
            if other and other.score is not None and run.score is not None:
                pairs.append((run.score, other.score))
    # The exact mean of equal scores is that score, so a tie stays a tie.
    own, other_score = map(statistics.mean, zip(*pairs or [(trial.score or 0, baseline.score or 0)], strict=True))
    return {"trial": own, "baseline": other_score, "repeats": len(pairs)}


def compare(
    numbers: list[int],
    first_scores: list[float],
    scores: np.ndarray,
    sign: int = 1,
    rows: RowNoise | None = None,
    tried: int = 1,
) -> Choice:
    """`scores` is [candidate, repeat], and `sign` is −1 where lower is better.

    Of equals the first wins, which is the defaults. The gain's interval is widened for the number of challengers, so it
    holds for the one that was picked. Fresh seeds do not undo a trial's luck with the rows, so as far as the error
    comes from the rows, all the trials that were `tried` count as challengers.
    """
    blocks, done = Blocks(scores, rows), (~np.isnan(scores)).sum(1)
    if blocks.usable:
        means = {place: blocks.mean(place) for place in blocks.treatments}
    else:
        means = {place: float(np.nanmean(scores[place])) for place in blocks.treatments}
    ranking = {place: sign * mean for place, mean in (means or dict(enumerate(first_scores))).items()}
    # A candidate that failed in most repeats loses to any that did not.
    best = max(ranking, key=lambda place: (2 * done[place] > done.max(), float(f"{ranking[place]:.12g}")))
    gain: Gain | None = None
    if numbers[0] == 0 and 0 in ranking:
        gain = {"mean": ranking[best] - ranking[0], "low": None, "high": None, "shown": False}
        if blocks.usable and best:
            lead, finalists = blocks.difference(*(best, 0)[::sign]), len(numbers) - 1
            challengers = finalists * max(tried / finalists, 1) ** ((lead.row_error / lead.error) ** 2)
            found = lead.interval(ALPHA / challengers)
            gain = {"mean": found["mean"], "low": found["low"], "high": found["high"], "shown": found["low"] > 0}
    candidates: list[Candidate] = [
        {"trial": number, "mean": means.get(place), "repeats": int(done[place])} for place, number in enumerate(numbers)
    ]
    return {"trial": numbers[best], "gain": gain, "candidates": candidates}
