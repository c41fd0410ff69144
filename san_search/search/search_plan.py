"""A search: the defaults as trial 0, the baseline, sampled trials, and then repeats of the best few."""

import itertools
import math
import time
from bisect import insort
from collections import defaultdict
from functools import cached_property, partial

from optuna.study import Study
from optuna.trial import FrozenTrial

from san_search.analysis.winner import baseline_repeats, best_baseline, choose_winner, versus_baseline
from san_search.execution.plan import Plan
from san_search.execution.task import Task
from san_search.execution.time_limit import NO_LIMIT, TimeLimit
from san_search.record.record import Record, Run
from san_search.search.points import Point, Points
from san_search.search.pruning import Pruner
from san_search.search.sampler import Sampler
from san_search.search.seeds import repeat_seeds
from san_search.support.progress import Progress
from san_search.support.settings import Settings
from trainables.messages import PruneRule

#: A search confirms one trial for every so many that it ran, up to a limit.
TRIALS_PER_FINALIST, MOST_FINALISTS = 8, 3
#: When so many of the sampler's draws in a row give no new point, a random new one is taken.
DRAWS = 5
#: Preparing for later trials may last until this share of the time to the limit's end has passed.
PREPARATION_SHARE = 0.65
#: Running trials are set aside for the confirmations' sake only if those need no more than this share of the time.
CONFIRMATION_SHARE = 1 / 3


class SearchPlan(Plan):
    def __init__(self, record: Record, task: Task, limit: TimeLimit = NO_LIMIT) -> None:
        super().__init__(record, task, limit)
        facts, spec = record.facts, record.spec
        self.deadline, self.trials = limit.deadline, record.runs["trial"]
        self.wanted, self.repeats, self.prune = facts["trials"], facts["repeats"], facts["prune"]
        self.trials_before, self.asked_for = len(self.trials), self.wanted
        self.earlier_winner = facts["result"]["trial"] if "result" in facts else None
        self.points = Points(spec, task, (run.params for run in self.trials if not self._undrawn(run)))
        self.listed, self.baseline = self.points.listed(), task.baseline(spec.settings)
        self.sampler = Sampler(spec.distributions, spec.settings["seed"], len(self.trials))
        #: The hyperparameters that every trial so far has.
        self.common = set(spec.space).intersection(*(run.params for run in self.trials if run.params))
        self.pruners: dict[object, Pruner] = defaultdict(partial(Pruner, {} if task.SCHEDULE else spec.space))
        self.ended_trials, self.used_up = 0, False
        #: How many trials are complete, their seconds together, and those of the longest.
        self.whole_trials, self.whole_seconds, self.longest = 0, 0.0, 0.0
        #: The complete trials other than trial 0, best first.
        self.ranked: list[Run] = []
        #: The longest that publishing one of them would take, and how many trainings run at once.
        self.publishing, self.workers = 0.0, 1
        for run in self.trials:
            self._learn(run)

    def unfinished(self) -> list[Run]:
        for run in filter(self._undrawn, self.trials):
            self._sample(self.points.any_new() or self.listed[0], run.number)
        return super().unfinished()

    def next_run(self, workers: int) -> Run | None:
        record, count, self.workers = self.record, len(self.trials), workers
        if 0 < count < self.wanted and time.monotonic() >= self._trials_cutoff():
            self._end_trials()
        if count and self.baseline and not record.runs["baseline"]:
            return record.add("baseline", {}, self.baseline)
        # The first listed trial always runs too, since the task has prepared for it.
        if min(len(self.listed), 2) <= count < self.wanted and self.deadline is not None:
            if not self.whole_trials and count - self.ended_trials - len(record.facts.get("silent", ())) >= workers:
                return None
            if self._room(workers) < 1 + count - self.ended_trials + self._reserve(count + 1):
                self._end_trials()
        if count < min(self.wanted, len(self.listed)):
            return record.add("trial", *self._take(self.listed[count]))
        if count < self.wanted:
            if spare := self.points.any_new():
                return self._sample(spare)
            self.wanted, self.used_up = count, True
        return self._after_trials(workers)

    def _end_trials(self) -> None:
        self.wanted = max(len(self.trials), 1)
        self.record.note(trials=self.wanted)

    def has_result(self) -> bool:
        return self.whole_trials > 0

    def closing_time(self) -> float:
        return super().closing_time() - self.publishing

    def cutoff(self, run: Run) -> float:
        return self._trials_cutoff() if run.role == "trial" else self.last_moment()

    def _trials_cutoff(self) -> float:
        """Return the moment at which trials give way to what follows them."""
        if not (self.limit.deadline and self.ranked and self.repeats):
            return self.last_moment()
        needed = self.task.STARTING_SECONDS + self._trainings_after(len(self.trials)) * self._pace()[0] / self.workers
        if needed > CONFIRMATION_SHARE * self.limit.seconds:
            return self.closing_time()
        return min(self.limit.deadline, self.closing_time()) - needed

    def preparation_cutoff(self) -> float:
        return self.limit.started + PREPARATION_SHARE * (self.limit.end - self.limit.started)

    def on_unprepared(self) -> None:
        self._end_trials()

    def on_cutoff(self, run: Run) -> None:
        self.ended_trials += run.role == "trial"

    def foreseen(self) -> list[Settings]:
        space = self.record.spec.space if self.wanted > len(self.listed) else {}
        sampled = [{key: choice} for key, dimension in space.items() for choice in dimension.get("choices", ())]
        return [*(point.params for point in self.listed[: self.wanted]), *sampled]

    def _undrawn(self, run: Run) -> bool:
        """Whether the search was stopped between the start of this trial and the draw of its values."""
        return run.state == "RUNNING" and run.number > 0 and not run.params

    def _sample(self, spare: Point, number: int | None = None) -> Run:
        def draw(study: Study, trial: FrozenTrial) -> tuple[Settings, Settings]:
            drawn = (self.points.new(self.sampler.draw(study, trial, self.common)) for _ in range(DRAWS))
            return self._take(next(filter(None, drawn), spare))

        return self.record.sample(draw, number)

    def _take(self, point: Point) -> tuple[Settings, Settings]:
        self.points.tried(point)
        self.common &= point.params.keys()
        return point.params, point.changes

    def _after_trials(self, workers: int) -> Run | None:
        """Where the features are searched, the baseline is trained again with those of the best trial."""
        record = self.record
        if not self.ranked:
            return None
        if self.baseline and self.ended_trials == len(self.trials):
            wanted = self.task.baseline(record.settings_of(self.ranked[0]))
            if wanted and wanted != self.baseline and all(run.changes != wanted for run in record.runs["baseline"]):
                return record.add("baseline", {}, wanted)
        return self._next_confirmation(workers)

    def _next_confirmation(self, workers: int) -> Run | None:
        record, candidates = self.record, self.candidates()
        started = {(run.place["trial"], run.place["repeat"]) for run in record.runs["confirmation"]}
        if self.ended_trials < len(self.trials):
            # The defaults are repeated whoever wins, so they fill the wait for the last trials.
            candidates = [run for run in candidates if run.number == 0 and self.deadline is None]
        elif self.deadline is not None:
            # Decided once, so that every candidate gets the same repeats. One repeat alone would settle nothing.
            done = sum((run.number, repeat + 1) in started for run in candidates for repeat in range(self.repeats))
            fitting = (self._room(workers) + done) / (len(candidates) + self.repeats_baseline)
            self.repeats = self.repeats if fitting >= self.repeats else int(fitting) * (fitting >= 2)
            self.deadline = None
        for trial, repeat in itertools.product(candidates, range(1, self.repeats + 1)):
            if (trial.number, repeat) not in started:
                if trial.number and any(it.state == "RUNNING" and not it.place for it in record.runs["baseline"]):
                    return None
                changes = trial.changes | self._seeds(repeat)
                return (self._next_baseline_repeat() if trial.number else None) or record.add(
                    "confirmation", trial.params, changes, trial=trial.number, repeat=repeat
                )
        return None

    def _next_baseline_repeat(self) -> Run | None:
        """Where confirmations draw other dev rows, the baseline is scored on those too. Its seed changes nothing."""
        if (baseline := best_baseline(self.record)) and self._redraws_dev:
            for repeat in sorted({*range(1, self.repeats + 1)} - baseline_repeats(self.record, baseline).keys()):
                return self.record.add("baseline", {}, baseline.changes | self._seeds(repeat), repeat=repeat)
        return None

    @property
    def repeats_baseline(self) -> bool:
        return bool(self.baseline) and self._redraws_dev

    @cached_property
    def _redraws_dev(self) -> bool:
        return "dev_seed" in self._seeds(1)

    def _seeds(self, repeat: int) -> Settings:
        return repeat_seeds(self.record, self.task, self.record.spec.seeds_used + repeat)

    def candidates(self) -> list[Run]:
        """Who may win: the defaults, the best trials, and the winner from before the search was extended."""
        numbers = [0, *(run.number for run in self.ranked[: self._finalists(self.wanted)]), self.earlier_winner or 0]
        return [self.trials[number] for number in dict.fromkeys(numbers) if self.trials[number].state == "COMPLETE"]

    def progress(self) -> tuple[int, int, str]:
        others = [run for role, runs in self.record.runs.items() if role != "trial" for run in runs]
        ended = self.ended_trials + sum(run.state != "RUNNING" for run in others)
        baselines = max(bool(self.baseline), sum(not run.place for run in self.record.runs["baseline"]))
        total = self.wanted + max(baselines + self._trainings_after(self.wanted), len(others))
        if self.deadline is not None and len(self.trials) < self.wanted:
            total = len(self.trials) + bool(self.baseline) + self._trainings_after(len(self.trials))
        stage = "confirming; " if self.repeats and self.ended_trials >= self.wanted else ""
        best, show = max(self.candidates(), key=self.record.merit, default=None), self.record.spec.objective.show
        return ended, total, stage + (f"best {show(best.score)} (trial {best.number})" if best else "no best yet")

    def weights_from(self, run: Run) -> float:
        if "repeat" in run.place:
            return math.inf
        sure = run.role == "baseline" or run.number == 0 or len(self.ranked) < MOST_FINALISTS
        return -math.inf if sure else self.record.merit(self.ranked[MOST_FINALISTS - 1])

    def pruning(self, run: Run) -> PruneRule | None:
        """Trial 0 and the trials that were listed or taken from an old search always run to their end."""
        chosen = run.role != "trial" or run.number < len(self.listed)
        return self.pruners[self.schedule(run)].rule(run.params) if self.prune and not chosen else None

    def on_end(self, run: Run) -> None:
        if run.role == "trial":
            self._learn(run)
            self._drop_unneeded_files()

    def remarks(self) -> list[str]:
        remarks = [f"the space has no other points, so the search ends after {self.wanted} trials"] * self.used_up
        if 0 < self.trials_before == len(self.trials) < self.asked_for and not self.used_up:
            each = self.whole_seconds / max(self.whole_trials, 1)
            needs = f"one needs about {each * (1 + self._reserve(len(self.trials) + 1)):,.0f} s with what follows it"
            remarks += [f"the time allowed no new trial, as {needs}; give more --time, or --trials"]
        elif len(self.trials) < min(len(self.listed), self.asked_for):
            remarks += [
                f"the time allowed {len(self.trials)} of the {len(self.listed)} listed trials; give it more with --name"
            ]
        if self.repeats < (wanted := self.record.facts["repeats"]):
            remarks += [
                f"the time allowed {self.repeats} of {wanted} repeats; run it again without --time for the rest"
            ]
        return remarks

    def conclude(self, progress: Progress) -> None:
        """The winner is picked on held-out scores. Only then does the task publish it.

        The baseline wins with a better score than the best trial's confirmed one, or if that trial has learnt nothing.
        """
        record = self.record
        choice = choose_winner(record, self.candidates())
        trial, baseline = self.trials[choice["trial"]], best_baseline(record)
        versus, merit = versus_baseline(record, trial, baseline) if baseline else None, record.spec.objective.merit
        beaten = versus and (merit(versus["baseline"]) > merit(versus["trial"]) or trial.outcome.get("learnt") is False)
        for each in filter(None, (trial, baseline)):
            self.task.publish(record, each)
        winner = baseline if baseline and beaten else trial
        record.note(result={**choice, "baseline": bool(baseline), "versus_baseline": versus, "winner": winner.key})
        self.task.review(record)

    def _drop_unneeded_files(self) -> None:
        kept = {0, self.earlier_winner, *(each.number for each in self.ranked[:MOST_FINALISTS])}
        for folder in (self.record.weights(self.trials[0]).parent, self.record.held_out(self.trials[0]).parent):
            for path in folder.glob("trial-*"):
                if int(path.stem.removeprefix("trial-")) not in kept:
                    path.unlink()

    def _learn(self, run: Run) -> None:
        self.ended_trials += run.state != "RUNNING"
        if run.state == "COMPLETE":
            objective = self.record.spec.objective
            merits = [objective.merit(epoch[objective.metric]) for epoch in run.history]
            self.pruners[self.schedule(run)].add(merits, run.params)
            if self.limit.deadline:
                self.publishing = max(self.publishing, self.task.seconds_to_publish(self.record, run))
            self.whole_trials += 1
            self.whole_seconds += run.seconds
            self.longest = max(self.longest, run.seconds)
            if run.number:
                insort(self.ranked, run, key=lambda each: (-self.record.merit(each), each.number))

    def _finalists(self, trials: int) -> int:
        return min(MOST_FINALISTS, max(1, trials // TRIALS_PER_FINALIST))

    def _trainings_after(self, trials: int) -> int:
        return self.repeats * (1 + self.repeats_baseline + self._finalists(trials)) if trials > 1 else 0

    def _reserve(self, trials: int) -> int:
        """The trainings to leave time for after so many trials. The defaults' earlier confirmations stay valid."""
        done = sum(run.place["trial"] == 0 for run in self.record.runs["confirmation"])
        return max(self._trainings_after(trials) - done, 0)

    def _room(self, workers: int) -> float:
        """How many trainings would still end before the deadline. Until one is complete, their length is unknown."""
        assert self.deadline is not None
        if not self.whole_seconds:
            return math.inf if self.deadline > time.monotonic() else 0
        each, set_aside = self._pace()
        return workers * (max(min(self.deadline, self.closing_time()) - time.monotonic() - set_aside, 0) // each)

    def _pace(self) -> tuple[float, float]:
        """The seconds that a further training will take, and those that are needed at the end besides."""
        return self.whole_seconds / self.whole_trials, 0
