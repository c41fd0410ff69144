"""The finisher that trains the best few trials and the defaults again on fresh seeds, and picks the best of those."""

import itertools
import math
from collections import Counter
from functools import cached_property

from san_search.analysis.winner import baseline_gain, baseline_repeats, best_baseline, choose_winner, versus_baseline
from san_search.execution.task import Task
from san_search.record.facts import Confirmed
from san_search.record.record import Record, Run
from san_search.record.trial_folder import TRIMMED
from san_search.record.winner import Winner, best_trial_of, keep_only_the_winners_files
from san_search.search.budget import Budget
from san_search.search.finisher import Finisher
from san_search.search.seeds import repeat_seeds, repeats_redraw_data
from san_search.search.standings import Standings
from san_search.support.settings import Settings

#: A search confirms one trial for every so many that it ran, up to a limit.
TRIALS_PER_FINALIST, MOST_FINALISTS = 8, 3
#: Running trials are set aside for the confirmations' sake only if those need no more than this share of the time.
CONFIRMATION_SHARE = 1 / 3
#: Repeats leave at least the cost of so many trainings to the trials.
LEAST_TRIALS = 2
#: A whole round of repeats is not given up for an estimate that lies this close.
COST_TOLERANCE = 1.05


class Confirmation(Finisher):
    """Confirms the best trials, and trains the task's baseline, which wins if no trial beats it."""

    def __init__(self, record: Record, task: Task, standings: Standings, budget: Budget) -> None:
        super().__init__(record, task, standings, budget)
        self.repeats, self._repeats_are_final = record.facts["repeats"], not budget.limit.is_set
        self._repeats_are_final &= budget.cost == math.inf
        self._earlier_best = earlier.number if (earlier := best_trial_of(record)) else 0
        self.stage = "confirming; " if self.repeats else ""

    def candidates(self) -> list[Run]:
        """Return the defaults, the best trials, and the best one from before the search was extended."""
        trials, best = self.standings.trials, self.standings.ranked[: _finalists(self.budget.size)]
        numbers = dict.fromkeys([0, *(run.number for run in best), self._earlier_best])
        return [trials[number] for number in numbers if self.record.may_win(trials[number])]

    def early_run(self) -> Run | None:
        if self._baseline and not self.record.runs["baseline"]:
            return self.record.add("baseline", {}, self._baseline)
        return None

    def next_run(self) -> Run | None:
        """Add the next confirmation. If the best trial calls for another baseline, that is trained first."""
        record, standings = self.record, self.standings
        if not standings.ranked:
            return None
        if self._baseline and self.task.baseline and not standings.running:
            wanted = self.task.baseline.settings(record.settings_of(standings.ranked[0]))
            if wanted and wanted != self._baseline and all(run.changes != wanted for run in record.runs["baseline"]):
                return record.add("baseline", {}, wanted)
        return self._next_confirmation()

    def has_result(self) -> bool:
        return bool(self.standings.ranked or (self.standings.trials and self.candidates()))

    def conclude(self) -> None:
        """Pick the best confirmed trial, or the baseline if it scores better or that trial only guesses."""
        record, merit = self.record, self.record.spec.objective.merit
        choice = choose_winner(record, self.candidates())
        trial, baseline, versus = self.standings.trials[choice["trial"]], best_baseline(record), None
        winner = Winner("trial", trial.key, choice["gain"])
        if baseline and self.task.baseline:
            versus = versus_baseline(record, trial, baseline, self.task.SEEDS)
            if merit(versus["baseline"]) > merit(versus["trial"]) or not self.task.baseline.beats_chance(trial):
                gain = baseline_gain(record, baseline, len(choice["candidates"]) - 1, self.task.SEEDS)
                winner = Winner("baseline", baseline.key, gain)
        if self.task.publishing:
            for each in filter(None, (trial, baseline)):
                self.task.publishing.publish(record, each)
        record.note(confirmed=Confirmed(trial=trial.number, candidates=choice["candidates"], versus_baseline=versus))
        winner.save(record)
        # While a finalist lacks some of its repeats, any other may still win when the search is resumed.
        if len(self.standings.trials) == 1 or self._is_settled():
            keep_only_the_winners_files(record)

    def remarks(self) -> list[str]:
        if self.repeats < (wanted := self.record.facts["repeats"]):
            limit, advice = self._limit_and_advice()
            return [f"the {limit} allowed {self.repeats} of {wanted} repeats; run it again {advice} for the rest"]
        return []

    def files_from(self, run: Run) -> float:
        ranked = self.standings.ranked
        if run.role == "confirmation" and run.place["repeat"] == self.repeats:
            # A trial that lost before the search was extended may win now, and this training's files then stand in.
            return -math.inf if TRIMMED in self.record.files(self.standings.trials[run.place["trial"]]) else math.inf
        if "repeat" in run.place:
            return math.inf
        if run.role == "baseline" or run.number == 0 or len(ranked) < MOST_FINALISTS:
            return -math.inf
        return self.record.merit(ranked[MOST_FINALISTS - 1])

    def kept_trials(self) -> set[int]:
        return {0, self._earlier_best, *(run.number for run in self.standings.ranked[:MOST_FINALISTS])}

    def expected(self, trials: int) -> int:
        baselines = max(bool(self._baseline), sum(not run.place for run in self.record.runs["baseline"]))
        return baselines + self._repeated(trials)

    def reserve(self, trials: int) -> int:
        """Count the repeated trainings that are still to come. The defaults' earlier confirmations stay valid."""
        done = sum(run.place["trial"] == 0 for run in self.record.runs["confirmation"])
        return max(self._repeated(trials) - done, 0)

    def cost(self) -> float:
        if self.budget.cost == math.inf:
            return 0
        return max(min(self.repeats * sum(self._costs()), self.budget.cost - LEAST_TRIALS) - self._spent(), 0)

    def trials_cutoff(self, trial: Run | None = None) -> float | None:
        budget = self.budget
        if not (budget.limit.is_set and self.standings.ranked and self.repeats):
            return None
        seconds = self._repeated(len(self.standings.trials)) * self.pace().each / budget.workers
        if (needed := self.task.STARTING_SECONDS + seconds) > CONFIRMATION_SHARE * budget.limit.seconds:
            return budget.closing_time()
        return budget.last_planned_moment() - needed

    def _repeated(self, trials: int) -> int:
        """Return how many repeated trainings follow so many trials."""
        return self.repeats * (1 + self._repeats_baseline + _finalists(trials)) if trials > 1 else 0

    def _limit_and_advice(self) -> tuple[str, str]:
        """Return what has cut the repeats short, and how to run the search again for the rest."""
        return ("time", "without --time") if self.budget.limit.is_set else ("budget", "with a larger one")

    def _costs(self) -> list[float]:
        """Return what a repeat of each candidate costs. One that is not known yet counts as the defaults do."""
        known = list(map(self.budget.cost_of, self.candidates())) if self.standings.trials else []
        known[:1] = [1] if known and self.record.may_win(self.standings.trials[0]) else known[:1]
        return known + [1] * (1 + _finalists(self.budget.size) - len(known))

    def _spent(self) -> float:
        """Return what the defaults' repeats have cost. Those of another trial are no use if a new one passes it."""
        return sum(self.budget.cost_of(run) for run in self.record.runs["confirmation"] if run.place["trial"] == 0)

    def _started(self) -> set[tuple[int, int]]:
        return {(run.place["trial"], run.place["repeat"]) for run in self.record.runs["confirmation"]}

    def _is_settled(self) -> bool:
        ended = Counter(run.place["trial"] for run in self.record.runs["confirmation"] if run.state != "RUNNING")
        return all(ended[it.number] >= self.record.facts["repeats"] for it in self.candidates())

    def _wanted(self) -> list[tuple[Run, int]]:
        """Return the repeats that may start now, with some that have started."""
        candidates = self.candidates()
        if self.standings.running:
            # The defaults are repeated whoever wins, so they fill the wait for the last trials.
            candidates = [run for run in candidates if run.number == 0 and self._repeats_are_final]
        elif not self._repeats_are_final:
            self._fit_repeats(candidates, self._started())
        return list(itertools.product(candidates, range(1, self.repeats + 1)))

    def _next_confirmation(self) -> Run | None:
        wanted, started = self._wanted(), self._started()
        for trial, repeat in wanted:
            if (trial.number, repeat) not in started:
                if trial.number and any(it.state == "RUNNING" and not it.place for it in self.record.runs["baseline"]):
                    return None
                rounds = max(repeat for _, repeat in wanted)
                return (self._next_baseline_repeat(rounds) if trial.number else None) or self._confirm(trial, repeat)
        return None

    def _confirm(self, trial: Run, repeat: int) -> Run:
        changes = trial.changes | self._seeds(repeat)
        return self.record.add("confirmation", trial.params, changes, trial=trial.number, repeat=repeat)

    def _fit_repeats(self, candidates: list[Run], started: set[tuple[int, int]]) -> None:
        """Lower the repeats to what the limits allow, once, so that every candidate gets the same number."""
        done = sum((run.number, repeat + 1) in started for run in candidates for repeat in range(self.repeats))
        room = self.budget.room(self.pace()) if self.budget.limit.is_set else math.inf
        fitting = (room + done) / (len(candidates) + self._repeats_baseline)
        costs = self._costs()[: len(candidates)]
        fitting = min(fitting, COST_TOLERANCE * self.budget.left() / sum(costs) + done / len(candidates))
        if fitting < self.repeats:
            # One repeat alone would settle nothing.
            self.repeats = int(fitting) if fitting >= 2 else 0
        self._repeats_are_final = True

    def _next_baseline_repeat(self, rounds: int) -> Run | None:
        """Train the baseline on the dev rows that a confirmation draws. A new seed alone would change nothing."""
        if (baseline := best_baseline(self.record)) and self._redraws_dev:
            started = baseline_repeats(self.record, baseline, self.task.SEEDS)
            for repeat in sorted({*range(1, rounds + 1)} - started.keys()):
                return self.record.add("baseline", {}, baseline.changes | self._seeds(repeat), repeat=repeat)
        return None

    @cached_property
    def _baseline(self) -> Settings | None:
        return self.task.baseline.settings(self.record.spec.settings) if self.task.baseline else None

    @property
    def _repeats_baseline(self) -> bool:
        return bool(self._baseline) and self._redraws_dev

    @cached_property
    def _redraws_dev(self) -> bool:
        return repeats_redraw_data(self.record, self.task)

    def _seeds(self, repeat: int) -> Settings:
        return repeat_seeds(self.record, self.task, self.record.spec.seeds_used + repeat)


def _finalists(trials: int) -> int:
    return min(MOST_FINALISTS, max(1, trials // TRIALS_PER_FINALIST))
