"""The finisher that repeats the finalists only while that could change the winner or settle the gain."""

import math
from collections.abc import Collection

from san_search.analysis.racing import MOST_REPEATS, contenders, looks_up_to
from san_search.analysis.steady import SAME, matched_scores, steady_trials, telling_epochs
from san_search.analysis.winner import table_of, tried
from san_search.record.record import Run
from san_search.record.trial_folder import TRIMMED
from san_search.search.confirmation import COST_TOLERANCE, MOST_FINALISTS, Confirmation
from san_search.support.objective import Outcome

#: Under a limited cost, the race gets this share. If so many repeats of two trials do not fit into it, there is none.
RACE_SHARE, FEWEST_REPEATS = 1 / 3, 2
#: A time budget leaves room for so many rounds.
EXPECTED_ROUNDS = 3


def most_repeats(cost: float | None) -> int:
    """Return how often a race may repeat a trial. It is fixed beforehand, for the looks to share the error rate."""
    fitting = int(RACE_SHARE * cost / 2 + 1e-9) if cost else MOST_REPEATS
    return min(fitting, MOST_REPEATS) if fitting >= FEWEST_REPEATS else 0


class Race(Confirmation):
    #: The repeats up to the next look.
    _wave: Collection[tuple[Run, int]] = ()
    #: Whether the last look has started no repeats, and whether it called for some that the limits did not allow.
    _has_ended = _is_cut_short = False

    def candidates(self) -> list[Run]:
        """If the defaults cannot win, one more trial takes their place."""
        found = super().candidates()
        if self.standings.trials[0].ended and not any(run.number == 0 for run in found):
            found += [run for run in self.standings.ranked[:MOST_FINALISTS] if run not in found][:1]
        return found

    def early_run(self) -> Run | None:
        """Under a limited cost, repeat one trial early. If the seed changes nothing, the trials get the reserve."""
        if self.record.runs["confirmation"] or not self.standings.trials[0].ended or not self.cost():
            return super().early_run()
        return super().early_run() or next((self._confirm(run, 1) for run in self.candidates()), None)

    def looks(self, run: Run) -> Collection[int]:
        """Only that early repeat may stop. A seed may matter from a late epoch on, so the winner's runs to its end."""
        if run.key != "confirmation-0" or run.place["trial"] or self.budget.cost == math.inf:
            return ()
        return [it for it in [telling_epochs(self.record, self.standings.trials[0])] if it > len(self._scores(run))]

    def goes_on(self, run: Run) -> bool:
        return not matched_scores(self.record, run)

    def stopped_outcome(self, run: Run) -> Outcome:
        return {"reason": SAME}

    def files_from(self, run: Run) -> float:
        if run.role == "confirmation":
            # A trial that lost before the search was extended may win now, and a repeat's files then stand in.
            return -math.inf if TRIMMED in self.record.files(self.standings.trials[run.place["trial"]]) else math.inf
        return super().files_from(run)

    def cost(self) -> float:
        if not self.repeats or self.budget.cost == math.inf:
            return 0
        costs, most = self._costs(), RACE_SHARE * self.budget.cost
        if self._may_be_steady() and any(it.ended for it in self.record.runs["confirmation"]):
            return costs[1 if self.record.may_win(self.standings.trials[0]) else 0]
        if (least := FEWEST_REPEATS * sum(costs[:2])) > 1.5 * most:
            return 0
        # Beyond the first two, a candidate needs room for its first look.
        whole = self.repeats * sum(costs if most >= (self.repeats + 1) * sum(costs[:2]) else costs[:2])
        return max(min(whole, max(most, least)) - self._spent(), 0)

    def remarks(self) -> list[str]:
        if not self.repeats and len(self.standings.trials) > 1:
            least = math.ceil(2 * FEWEST_REPEATS / RACE_SHARE)
            return [f"a budget under {least} has no room for repeats, so the winner is not confirmed"]
        if not self._is_cut_short:
            return []
        limit, advice = self._limit_and_advice()
        return [f"the {limit} allowed too few repeats to settle the winner and its gain; run it again {advice}"]

    def _repeated(self, trials: int) -> int:
        return super()._repeated(trials) * min(EXPECTED_ROUNDS, self.repeats) // max(self.repeats, 1)

    def _is_settled(self) -> bool:
        return self._has_ended and not self._is_cut_short

    def _wanted(self) -> list[tuple[Run, int]]:
        started = self._started()
        is_under_way = self._is_running() or any((run.number, repeat) not in started for run, repeat in self._wave)
        if not (self.standings.running or is_under_way):
            racing = self._contenders() if self.repeats and len(self.candidates()) > 1 else []
            # The least promising make way if the limits are too tight for all.
            while (wave := self._next_wave(racing)) and not self._allows(wave, racing):
                self._is_cut_short = len(racing) <= 2 and self._lacks_repeats(racing)
                racing = racing[:-1] if len(racing) > 2 else []
            self._wave, self._has_ended = wave, not wave
        return list(self._wave)

    def _lacks_repeats(self, racing: list[Run]) -> bool:
        """Return whether the gain needs more of them, as opposed to a finalist for which there was never room."""
        return any(run.number == 0 for run in racing) or not self.record.runs["confirmation"]

    def _contenders(self) -> list[Run]:
        record, candidates = self.record, self.candidates()
        steady = steady_trials(record, candidates)
        challengers = [it for it in candidates if it.number]
        if self._may_be_steady() or (challengers and challengers[0].number in steady):
            # While no seed has made a difference, the first scores stand.
            candidates = [it for it in candidates if it.number == 0 or it is challengers[0]]
            if self._may_be_steady():
                repeated = {run.place["trial"] for run in record.runs["confirmation"]}
                unrepeated = [it for it in candidates if it.number not in repeated]
                return unrepeated or [it for it in candidates if it.number not in steady]
        scores, rows = table_of(record, candidates)
        places = contenders(scores, rows, record.spec.objective.sign, tried(record), candidates[0].number == 0)
        return [candidates[at] for at in places if candidates[at].number not in steady]

    def _next_wave(self, racing: list[Run]) -> list[tuple[Run, int]]:
        """Return the repeats that bring these trials to their next look."""
        started = self._started()
        for look in [1] * self._may_be_steady() + looks_up_to(self.repeats):
            repeats = [(run, repeat) for repeat in range(1, look + 1) for run in racing]
            if wave := [(run, repeat) for run, repeat in repeats if (run.number, repeat) not in started]:
                return wave
        return []

    def _allows(self, wave: list[tuple[Run, int]], racing: list[Run]) -> bool:
        """Return whether the limits allow a wave. A third contender must leave room for the first two to go on."""
        budget, look = self.budget, max(repeat for _, repeat in wave)
        runs = [run for run, _ in wave] + (racing[:2] * (self.repeats - look) if racing[2:] else [])
        if budget.limit.is_set and budget.room(self.pace()) < len(wave):
            return False
        if budget.cost == math.inf:
            return True
        costs = dict(zip((it.number for it in self.candidates()), self._costs(), strict=False))
        return sum(costs[run.number] for run in runs) <= COST_TOLERANCE * budget.left()

    def _may_be_steady(self) -> bool:
        """Return whether every repeat so far has had its trial's very scores."""
        scored = (run for run in self.record.runs["confirmation"] if run.ended and self._scores(run))
        return all(matched_scores(self.record, run) for run in scored)

    def _is_running(self) -> bool:
        return any(run.state == "RUNNING" for run in self.record.runs["confirmation"])

    def _scores(self, run: Run) -> list[float]:
        return self.record.spec.objective.merits(run.history)
