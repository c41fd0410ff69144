"""The choice of a search's winner. The best of many trials is partly the best by chance, so it is trained again.

`seeds` names the task's seeds. The first seeds a training, and any others draw the rows that it is scored on.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from san_search.analysis.blocks import ALPHA, Blocks, Estimate
from san_search.analysis.row_noise import RowNoise
from san_search.record.facts import Candidate, Choice, Gain, VersusBaseline
from san_search.record.record import Record, Run
from san_search.support.objective import Objective, Outcome


def choose_winner(record: Record, candidates: list[Run]) -> Choice:
    """Return the best `trial`, its `gain` over trial 0, and the `candidates` with their means over the repeats."""
    numbers, firsts = [run.number for run in candidates], [run.score or 0 for run in candidates]
    scores, rows = _table(record, [_confirmations(record, number) for number in numbers])
    return compare(numbers, firsts, scores, record.spec.objective.sign, rows, _tried(record))


def best_baseline(record: Record) -> Run | None:
    firsts = (run for run in record.runs["baseline"] if run.state == "COMPLETE" and "repeat" not in run.place)
    return max(firsts, key=record.merit, default=None)


def baseline_repeats(record: Record, baseline: Run, seeds: Sequence[str]) -> dict[int, Run]:
    """Return the trainings of this baseline on the dev rows of the confirmations, by repeat."""

    def unseeded(run: Run) -> dict[str, object]:
        return {key: value for key, value in run.changes.items() if key not in seeds}

    repeats = (run for run in record.runs["baseline"] if "repeat" in run.place)
    return {run.place["repeat"]: run for run in repeats if unseeded(run) == unseeded(baseline)}


def versus_baseline(record: Record, trial: Run, baseline: Run, seeds: Sequence[str]) -> VersusBaseline:
    """Pair each confirmation of the trial with the baseline's score on the same dev rows."""
    own_runs, others = _confirmations(record, trial.number), _baseline_beside(record, baseline, trial.number, seeds)
    pairs = [(run.score or 0, others[repeat].score or 0) for repeat, run in own_runs.items() if repeat in others]
    # The exact mean of equal scores is that score, so a tie stays a tie.
    own, other_score = map(statistics.mean, zip(*pairs or [(trial.score or 0, baseline.score or 0)], strict=True))
    return {"trial": own, "baseline": other_score, "repeats": len(pairs)}


def baseline_gain(record: Record, baseline: Run, finalists: int, seeds: Sequence[str]) -> Gain | None:
    """Return the baseline's gain over trial 0. Its interval counts it as one more challenger beside the finalists."""
    defaults, objective = record.runs["trial"][0], record.spec.objective
    if defaults.state != "COMPLETE":
        return None
    own, others = _baseline_beside(record, baseline, 0, seeds), _confirmations(record, 0)
    scores, rows = _table(record, [others, own])
    if (blocks := Blocks(scores, rows)).usable:
        return _confirmed_gain(_lead(blocks, rows, 1, objective.sign), finalists + 1, _tried(record) + 1)
    versus = versus_baseline(record, defaults, baseline, seeds)
    return _without_interval(objective.sign * (versus["baseline"] - versus["trial"]))


def held_out_gain(
    winner: Outcome, defaults: Outcome, objective: Objective, challengers: int, optimism: float = 0
) -> Gain:
    """Return the gain of one set of predictions over another, from their scores and jackknives on the same rows.

    Those rows also chose the winner, so the interval is widened for the challengers that it was chosen from. Its
    lower end falls further by the `optimism` that is expected from fitting the winner's parameters to those rows.
    """
    rows = RowNoise.of([[winner], [defaults]])
    error = math.sqrt((rows[0] - rows[1]).variance())
    lead = Estimate(objective.sign * (winner[objective.metric] - defaults[objective.metric]), error, rows.dof)
    return _with_interval(lead, challengers, optimism)


def compare(
    numbers: list[int],
    first_scores: list[float],
    scores: np.ndarray,
    sign: int = 1,
    rows: RowNoise | None = None,
    tried: int = 1,
) -> Choice:
    """Pick the best candidate. `scores` is [candidate, repeat], and `sign` is −1 where lower is better.

    Of equals the first wins, which is the defaults. `tried` is the number of trials that the candidates came from.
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
        gain = _without_interval(ranking[best] - ranking[0])
        if blocks.usable and best:
            gain = _confirmed_gain(_lead(blocks, rows, best, sign), len(numbers) - 1, tried)
    candidates: list[Candidate] = [
        {"trial": number, "mean": means.get(place), "repeats": int(done[place])} for place, number in enumerate(numbers)
    ]
    return {"trial": numbers[best], "gain": gain, "candidates": candidates}


def _lead(blocks: Blocks, rows: RowNoise | None, place: int, sign: int) -> Estimate:
    """Estimate by how much a candidate is better than the first, with at least the error that its rows have."""
    lead = blocks.difference(*(place, 0)[::sign])
    least = math.sqrt((rows[place] - rows[0]).least_variance()) if rows else 0
    return replace(lead, error=max(lead.error, least))


def _confirmed_gain(lead: Estimate, finalists: int, tried: int) -> Gain:
    """Widen the interval for the number of challengers, so that it holds for the one that was picked.

    Fresh seeds do not undo a trial's chance fit to the rows. So as far as the error comes from the rows, all the trials
    that were tried count as challengers.
    """
    return _with_interval(lead, finalists * max(tried / finalists, 1) ** ((lead.row_error / lead.error) ** 2))


def _with_interval(lead: Estimate, challengers: float, optimism: float = 0) -> Gain:
    found = lead.interval(ALPHA / challengers)
    low = found["low"] - optimism
    return {"mean": found["mean"], "low": low, "high": found["high"], "shown": low > 0}


def _without_interval(mean: float) -> Gain:
    return {"mean": mean, "low": None, "high": None, "shown": False}


def _tried(record: Record) -> int:
    return sum(run.score is not None for run in record.runs["trial"][1:])


def _confirmations(record: Record, trial: int) -> dict[int, Run]:
    """Return a trial's confirmations that have a score, by repeat."""
    own = (run for run in record.runs["confirmation"] if run.place["trial"] == trial and run.score is not None)
    return {run.place["repeat"]: run for run in own if run.place["repeat"] <= record.facts["repeats"]}


def _baseline_beside(record: Record, baseline: Run, trial: int, seeds: Sequence[str]) -> dict[int, Run]:
    """Return, by repeat, the baseline's training on the dev rows of each of a trial's confirmations."""
    repeated, confirmations = baseline_repeats(record, baseline, seeds), _confirmations(record, trial)
    found = {at: repeated.get(at) if run.changes.keys() & seeds[1:] else baseline for at, run in confirmations.items()}
    return {repeat: run for repeat, run in found.items() if run and run.score is not None}


def _table(record: Record, lines: list[dict[int, Run]]) -> tuple[np.ndarray, RowNoise]:
    """Return the scores as [line, repeat], with NaN where a training is missing, and the noise of their rows."""
    repeats = range(1, record.facts["repeats"] + 1)
    scores = np.array([[line[at].score if at in line else np.nan for at in repeats] for line in lines], float)
    return scores, RowNoise.of([[line[at].outcome if at in line else {} for at in repeats] for line in lines])
