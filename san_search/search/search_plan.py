"""A search: the defaults as trial 0, the baseline, sampled trials, and then repeats of the best few."""

import itertools
import math
import time
from bisect import insort

from san_search.analysis.winner import choose_winner
from san_search.execution.plan import Plan
from san_search.progress import Progress
from san_search.record.record import Record, Run
from san_search.search.pruning import Pruner
from san_search.search.sampler import Sampler
from san_search.search.seeds import repeat_seeds
from san_search.tasks.task import Task
from trainables.messages import Hopeless

#: A search confirms one trial for every so many that it ran, up to a limit.
TRIALS_PER_FINALIST, MOST_FINALISTS = 8, 3


class SearchPlan(Plan):
    def __init__(self, record: Record, task: Task, deadline: float | None = None) -> None:
        """`deadline` is on the clock of `time.monotonic`."""
        super().__init__(record, task)
        facts, spec = record.facts, record.spec
        self.baseline, self.deadline, self.trials = task.baseline(), deadline, record.runs["trial"]
        self.wanted, self.repeats, self.prune = facts["trials"], facts["repeats"], facts["prune"]
        self.earlier_winner = facts["result"]["trial"] if "result" in facts else None
        self.sampler = Sampler(spec.distributions, spec.settings["seed"], len(self.trials))
        self.pruner, self.ended_trials, self.whole_trials, self.whole_seconds = Pruner(), 0, 0, 0.0
        #: The complete trials other than trial 0, best first.
        self.ranked: list[Run] = []
        for run in self.trials:
            self._learn(run)

    def unfinished(self) -> list[Run]:
        for run in self.trials:
            if run.state == "RUNNING" and len(run.params) < len(self.record.spec.space):
                self.record.sample(self.sampler.draw, run.number)
        return super().unfinished()

    def next_run(self, workers: int) -> Run | None:
        record, spec, count = self.record, self.record.spec, len(self.trials)
        if count == 0:
            return record.add("trial", {key: spec.settings[key] for key in spec.space})
        if self.baseline and not record.runs["baseline"]:
            return record.add("baseline", {}, self.baseline)
        if count < self.wanted and self.deadline is not None:
            if not self.whole_trials and count - self.ended_trials >= workers:
                return None
            if self._room(workers) < 1 + count - self.ended_trials + self._confirmations(count + 1):
                self.wanted = count
                record.note(trials=count)
        if count < self.wanted:
            seeded = spec.seeded_trials[count - 1 : count]
            return record.add("trial", seeded[0]) if seeded else record.sample(self.sampler.draw)
        return self._next_confirmation(workers) if self.ranked else None

    def _next_confirmation(self, workers: int) -> Run | None:
        record, candidates = self.record, self.candidates()
        started = {(run.place["trial"], run.place["repeat"]) for run in record.runs["confirmation"]}
        if self.ended_trials < len(self.trials):
            # The defaults are repeated whoever wins, so they fill the wait for the last trials.
            candidates = [run for run in candidates if run.number == 0 and self.deadline is None]
        elif self.deadline is not None:
            # Decided once, so that every candidate gets the same repeats. One repeat alone would settle nothing.
            done = sum((run.number, repeat + 1) in started for run in candidates for repeat in range(self.repeats))
            fitting = (self._room(workers) + done) / len(candidates)
            self.repeats = self.repeats if fitting >= self.repeats else int(fitting) * (fitting >= 2)
            self.deadline = None
        for trial, repeat in itertools.product(candidates, range(1, self.repeats + 1)):
            if (trial.number, repeat) not in started:
                seeds = repeat_seeds(record.spec.settings, record.spec.seeds_used + repeat)
                return record.add("confirmation", trial.params, seeds, trial=trial.number, repeat=repeat)
        return None

    def candidates(self) -> list[Run]:
        """Who may win: the defaults, the best trials, and the winner from before the search was extended."""
        numbers = [0, *(run.number for run in self.ranked[: self._finalists(self.wanted)]), self.earlier_winner or 0]
        return [self.trials[number] for number in dict.fromkeys(numbers) if self.trials[number].state == "COMPLETE"]

    def progress(self) -> tuple[int, int, str]:
        others = [*self.record.runs["baseline"], *self.record.runs["confirmation"]]
        ended = self.ended_trials + sum(run.state != "RUNNING" for run in others)
        total = self.wanted + max(bool(self.baseline) + self._confirmations(self.wanted), len(others))
        if self.deadline is not None and len(self.trials) < self.wanted:
            total = len(self.trials) + bool(self.baseline) + self._confirmations(len(self.trials))
        stage = "confirming; " if self.repeats and self.ended_trials >= self.wanted else ""
        best, show = max(self.candidates(), key=self.record.merit, default=None), self.record.spec.objective.show
        return ended, total, stage + (f"best {show(best.score)} (trial {best.number})" if best else "no best yet")

    def weights_from(self, run: Run) -> float:
        if run.role == "confirmation":
            return math.inf
        sure = run.role == "baseline" or run.number == 0 or len(self.ranked) < MOST_FINALISTS
        return -math.inf if sure else self.record.merit(self.ranked[MOST_FINALISTS - 1])

    def pruning(self, run: Run) -> Hopeless | None:
        """Trial 0 and the trials taken from an old search always run to their end."""
        chosen = run.role != "trial" or run.number <= len(self.record.spec.seeded_trials)
        return self.pruner.hopeless if self.prune and not chosen else None

    def on_end(self, run: Run) -> None:
        if run.role == "trial":
            self._learn(run)
            kept = {0, self.earlier_winner, *(each.number for each in self.ranked[:MOST_FINALISTS])}
            for path in self.record.weights(run).parent.glob("trial-*"):
                if int(path.stem.removeprefix("trial-")) not in kept:
                    path.unlink()

    def conclude(self, progress: Progress) -> None:
        """The winner is picked on held-out scores. Only then does the task publish it."""
        record = self.record
        choice = choose_winner(record, self.candidates())
        baselines = [run for run in record.runs["baseline"] if run.state == "COMPLETE"]
        for each in (self.trials[choice["trial"]], *baselines):
            self.task.publish(record, each)
        record.note(result={**choice, "baseline": bool(baselines)})
        if self.repeats < (wanted := record.facts["repeats"]):
            progress.warn(
                f"the time allowed {self.repeats} of {wanted} repeats; run it again without --time for the rest"
            )

    def _learn(self, run: Run) -> None:
        self.ended_trials += run.state != "RUNNING"
        if run.state == "COMPLETE":
            objective = self.record.spec.objective
            self.pruner.add([objective.merit(epoch[objective.metric]) for epoch in run.history])
            self.whole_trials += 1
            self.whole_seconds += sum(epoch["seconds"] for epoch in run.history)
            if run.number:
                insort(self.ranked, run, key=lambda each: (-self.record.merit(each), each.number))

    def _finalists(self, trials: int) -> int:
        return min(MOST_FINALISTS, max(1, trials // TRIALS_PER_FINALIST))

    def _confirmations(self, trials: int) -> int:
        return self.repeats * (1 + self._finalists(trials)) if trials > 1 else 0

    def _room(self, workers: int) -> float:
        """How many trainings would still end before the deadline. Until one is complete, their length is unknown."""
        assert self.deadline is not None
        left = max(self.deadline - time.monotonic(), 0)
        if not self.whole_seconds:
            return math.inf if left else 0
        return workers * (left // (self.whole_seconds / self.whole_trials))
