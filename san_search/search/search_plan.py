"""The one loop of every search, made of a sampler, a scheduler, a budget and a finisher."""

from san_search.execution.plan import Plan
from san_search.execution.task import Task
from san_search.execution.time_limit import NO_LIMIT, TimeLimit
from san_search.record.record import Record, Run
from san_search.search.blending import Blender
from san_search.search.budget import Budget
from san_search.search.confirmation import Confirmation
from san_search.search.point_sampler import PointSampler
from san_search.search.revision import apply_revisions
from san_search.search.scheduler import PruningScheduler, Scheduler
from san_search.search.standings import Standings
from san_search.support.settings import Settings
from trainables.messages import PruneRule
from trainables.trainer import Work


class SearchPlan(Plan):
    def __init__(self, record: Record, task: Task, limit: TimeLimit = NO_LIMIT) -> None:
        super().__init__(record, task, limit)
        self.trials, self.standings = record.runs["trial"], Standings(record)
        self._follow_space()
        self.budget = Budget(record, task, self.standings, limit)
        self.finisher = (Blender if task.blending else Confirmation)(record, task, self.standings, self.budget)
        self._trials_before, self._is_used_up = len(self.trials), False
        #: The numbers of the ended trials that may still have files.
        self._with_files: set[int] = set()
        for trial in self.trials:
            if trial.state != "RUNNING":
                self._count(trial)

    def unfinished(self) -> list[Run]:
        self.sampler.finish_draws()
        return super().unfinished()

    def next_run(self, workers: int) -> Run | None:
        budget, finisher, count = self.budget, self.finisher, len(self.trials)
        budget.workers = workers
        if apply_revisions(self.record):
            self._follow_space()
            budget.trials = budget.asked_for = max(self.record.facts["trials"], count)
        if count and finisher.takes_more_trials and (trial := self.sampler.queued_trial()):
            if count >= budget.trials:
                budget.trials = count + 1
                self.record.note(trials=max(budget.trials, self.record.facts["trials"]))
            return trial
        if 0 < count < budget.trials and self.limit.clock() >= self._trials_cutoff():
            budget.end_trials()
        if count and (run := self.scheduler.resume() or finisher.early_run()):
            return run
        # The first listed trial always runs too, since the task has prepared for it.
        if self.limit.is_set and min(len(self.sampler.listed), 2) <= count < budget.trials:
            if budget.awaits_a_pace():
                return None
            if budget.room(finisher.pace()) < 1 + self.standings.running + finisher.reserve(count + 1):
                budget.end_trials()
        if count < budget.trials:
            if trial := self.sampler.next_trial():
                return trial
            budget.trials, self._is_used_up = count, True
        return finisher.next_run()

    def foreseen(self) -> list[Settings]:
        return self.sampler.foreseen(self.budget.trials)

    def work(self, run: Run) -> Work:
        if "origin" in run.place:
            # This fails a hand-picked trial whose values conflict.
            self.task.settings_for(self.record.spec, run.params)
        return super().work(run)

    def prune_rule(self, run: Run) -> PruneRule | None:
        return self.scheduler.prune_rule(run) if self._is_sampled(run) else None

    def pause_at(self, run: Run) -> int | None:
        return self.scheduler.pause_at(run) if self._is_sampled(run) else None

    def files_from(self, run: Run) -> float:
        return self.finisher.files_from(run)

    def on_pause(self, run: Run) -> None:
        self.scheduler.on_pause(run)

    def on_end(self, run: Run) -> None:
        if run.role == "trial":
            self.sampler.on_end(run)
            self.scheduler.on_end(run)
            self._count(run)
            kept = self.finisher.kept_trials()
            for number in self._with_files - kept:
                self.record.files(self.trials[number]).clear()
            self._with_files &= kept

    def on_cutoff(self, run: Run) -> None:
        if run.role == "trial":
            self.standings.add(run)

    def on_unprepared(self) -> None:
        self.budget.end_trials()

    def on_stop(self) -> None:
        if self.limit.is_set:
            self.budget.end_trials()

    def closing_time(self) -> float:
        return self.budget.closing_time()

    def preparation_cutoff(self) -> float:
        return self.budget.preparation_cutoff()

    def cutoff(self, run: Run) -> float:
        return self._trials_cutoff(run) if run.role == "trial" else self.last_moment()

    def seconds_left(self, run: Run, share_done: float) -> float:
        return self.finisher.seconds_left(run, share_done)

    def progress(self) -> tuple[int, int, str]:
        others = [run for role, runs in self.record.runs.items() if role != "trial" for run in runs]
        trials = len(self.trials) if self.limit.is_set else self.budget.trials
        total = trials + max(self.finisher.expected(trials), len(others))
        ended = self.standings.ended + sum(run.state != "RUNNING" for run in others)
        stage = self.finisher.stage if self.standings.ended >= self.budget.trials else ""
        if best := max(self.finisher.candidates(), key=self.record.merit, default=None):
            return ended, total, f"{stage}best {self.record.spec.objective.show(best.score)} (trial {best.number})"
        return ended, total, f"{stage}no best yet"

    def has_result(self) -> bool:
        return self.finisher.has_result()

    def conclude(self) -> None:
        self.finisher.conclude()
        if self.task.publishing:
            self.task.publishing.review(self.record)

    def remarks(self) -> list[str]:
        count, listed, remarks = len(self.trials), len(self.sampler.listed), []
        if self._is_used_up:
            remarks.append(f"the space has no other points, so the search ends after {count} trials")
        elif 0 < self._trials_before == count < self.budget.asked_for:
            seconds = self.standings.mean_seconds * (1 + self.finisher.reserve(count + 1))
            cause = f"one needs about {seconds:,.0f} s with what follows it"
            remarks.append(f"the time allowed no new trial, as {cause}; give more --time, or --trials")
        elif count < min(listed, self.budget.asked_for):
            remarks.append(f"the time allowed {count} of the {listed} listed trials; give it more with --name")
        for trial in self.trials[self._trials_before :]:
            if "origin" in trial.place and (unused := trial.proposed.keys() - trial.params.keys()):
                remarks.append(f"trial {trial.number} never asked for the {', '.join(sorted(unused))} that you gave it")
        if queued := len(self.record.requests.waiting("add")):
            remarks.append(f"{queued} queued trials have not run; they do when you run it again with its --name")
        return remarks + self.finisher.remarks()

    def _follow_space(self) -> None:
        """Make the parts that depend on the space, from the trials so far."""
        record, task = self.record, self.task
        self.sampler = PointSampler(record, task)
        # A trial that is far from the best alone may still help a blend.
        self.scheduler = PruningScheduler(record, task) if record.facts["prune"] and not task.blending else Scheduler()
        for trial in self.trials:
            self.scheduler.on_end(trial)

    def _count(self, trial: Run) -> None:
        self.standings.add(trial)
        self.budget.on_end(trial)
        self._with_files.add(trial.number)

    def _is_sampled(self, run: Run) -> bool:
        """Return whether the scheduler may stop the run. The trials that the user chose always run to their end."""
        return run.role == "trial" and self.sampler.is_sampled(run)

    def _trials_cutoff(self, trial: Run | None = None) -> float:
        moment = self.finisher.trials_cutoff(trial)
        return self.last_moment() if moment is None else moment
