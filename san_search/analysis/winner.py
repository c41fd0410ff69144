"""The choice of a search's winner. The best of many trials is partly the best by chance, so it is trained again.

`seeds` names the task's seeds. The first seeds a training, and any others draw the rows that it is scored on.
"""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from san_search.analysis.blocks import Blocks, Estimate
from san_search.analysis.gain import challengers, lead_of, with_interval, without_interval
from san_search.analysis.racing import share_at
from san_search.analysis.row_noise import RowNoise
from san_search.analysis.steady import steady_trials
from san_search.record.facts import Candidate, Choice, Gain, VersusBaseline
from san_search.record.record import Record, Run
from san_search.support.objective import Objective, Outcome


def choose_winner(record: Record, candidates: list[Run]) -> Choice:
    """Return the best `trial`, its `gain` over trial 0, and the `candidates` with their means over the repeats."""
    numbers, firsts = [run.number for run in candidates], [run.score or 0 for run in candidates]
    (scores, rows), steady = table_of(record, candidates), steady_trials(record, candidates)
    ended = {run.place["trial"] for run in record.runs["confirmation"] if run.state in ("COMPLETE", "FAIL")} | steady
    challenger = max((run for run in candidates if run.number), key=record.merit, default=candidates[0])
    if {candidates[0].number, challenger.number} - ended:
        # The repeats of the others must not push aside the defaults or the best trial, for which there was no room.
        scores, rows = _table(record, [{} for _ in candidates])
    is_raced = record.facts.get("racing", False)
    choice = compare(numbers, firsts, scores, record.spec.objective.sign, rows, tried(record), is_raced)
    repeated = [run.place["trial"] for run in record.runs["confirmation"]]
    for each in choice["candidates"]:
        if each["trial"] in steady and each["repeats"]:
            each |= {"steady": True, "repeats": repeated.count(each["trial"])}
    return choice


def table_of(record: Record, candidates: list[Run]) -> tuple[np.ndarray, RowNoise]:
    """Return the candidates' scores as [candidate, repeat], and the noise of their rows."""
    return _table(record, [_confirmations(record, run.number) for run in candidates])


def best_baseline(record: Record) -> Run | None:
    firsts = (run for run in record.runs["baseline"] if record.may_win(run) and "repeat" not in run.place)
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
    if not record.may_win(defaults):
        return None
    own, others = _baseline_beside(record, baseline, 0, seeds), _confirmations(record, 0)
    scores, rows = _table(record, [others, own])
    if (blocks := Blocks(scores, rows)).usable:
        lead, share = (
            lead_of(blocks, rows, 1, objective.sign),
            share_at(len(own), scores.shape[1]) if record.facts.get("racing") else 1,
        )
        return with_interval(lead, challengers(lead, finalists + 1, tried(record) + 1) / share)
    versus = versus_baseline(record, defaults, baseline, seeds)
    return without_interval(objective.sign * (versus["baseline"] - versus["trial"]))


def held_out_gain(winner: Outcome, defaults: Outcome, objective: Objective, rivals: int, optimism: float = 0) -> Gain:
    """Return the gain of one set of predictions over another, from their scores and jackknives on the same rows.

    Those rows also chose the winner, so the interval is widened for the rivals that it was chosen from. Its
    lower end falls further by the `optimism` that is expected from fitting the winner's parameters to those rows.
    """
    rows = RowNoise.of([[winner], [defaults]])
    error = math.sqrt((rows[0] - rows[1]).variance())
    lead = Estimate(objective.sign * (winner[objective.metric] - defaults[objective.metric]), error, rows.dof)
    return with_interval(lead, rivals, optimism)


def compare(
    numbers: list[int],
    first_scores: list[float],
    scores: np.ndarray,
    sign: int = 1,
    rows: RowNoise | None = None,
    tried: int = 1,
    is_raced: bool = False,
) -> Choice:
    """Pick the best candidate. `scores` is [candidate, repeat], and `sign` is −1 where lower is better.

    Of equals the first wins, which is the defaults. `tried` is the number of trials that the candidates came from.
    If the repeats were raced, the interval allows for the looks at them.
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
        gain = without_interval(ranking[best] - ranking[0])
        if blocks.usable and best:
            lead, share = (
                lead_of(blocks, rows, best, sign),
                share_at(min(done[0], done[best]), scores.shape[1]) if is_raced else 1,
            )
            gain = with_interval(lead, challengers(lead, len(blocks.treatments) - 1, tried) / share)
    candidates: list[Candidate] = [
        {"trial": number, "mean": means.get(place), "repeats": int(done[place])} for place, number in enumerate(numbers)
    ]
    return {"trial": numbers[best], "gain": gain, "candidates": candidates}


def tried(record: Record) -> int:
    """Return how many trials the finalists were picked from."""
    return sum(run.score is not None for run in record.runs["trial"][1:])


def _confirmations(record: Record, trial: int) -> dict[int, Run]:
    """Return a trial's confirmations that have a score, by repeat. A steady trial stands in for all of its own."""
    if steady_trials(record, [first := record.runs["trial"][trial]]):
        return dict.fromkeys(range(1, record.facts["repeats"] + 1), first)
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
