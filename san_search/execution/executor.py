"""Runs a plan's trainings as Ray Tune trials, and writes what they report into the record."""

import math
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.tune.search import Searcher

from san_search.execution.capacity import Capacity
from san_search.execution.machines import deaths
from san_search.execution.plan import Plan
from san_search.execution.spreading import spread, spread_here
from san_search.execution.time_limit import Interrupted, interrupted_at
from san_search.execution.tuner import run_trials
from san_search.execution.watch import Watch
from san_search.record.record import Run
from san_search.reports.words import assignments
from san_search.support.errors import InputError, SanSearchError
from san_search.support.files import write_bytes
from san_search.support.masking import mask_text
from san_search.support.objective import Outcome
from san_search.support.progress import Progress
from trainables.messages import Job, Parcel, Report
from trainables.storage import Storage

#: A training whose worker dies, or runs out of memory, is tried this often without getting any further.
TRIES = 3
#: The loss of a whole machine is seldom the training's doing, so it counts as this much of a try.
MACHINE_LOSS = 0.25
#: With this many failures and no success, the rest would fail too.
FAILURES_TO_GIVE_UP = 4


@dataclass
class _Active:
    run: Run
    parcel: Parcel[Job]
    #: How many machines the cluster had lost when it was handed out.
    deaths: int
    share_done: float = 0
    #: Whether it has reported an epoch.
    alive: bool = False
    #: When a worker took it up, and when that last reported.
    started: float | None = None
    heard: float | None = None


class Executor:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan, self.record, self.task, self.progress = plan, plan.record, plan.task, progress
        #: Trainings that were silent when the time ran out may hang again, so they wait until nothing else can start.
        silent, unfinished = self.record.facts.get("silent", []), plan.unfinished()
        self.waiting = deque(run for run in unfinished if run.key not in silent)
        self.suspects = deque(run for run in unfinished if run.key in silent)
        self.record.drop_spent_checkpoints()
        self.active: dict[str, _Active] = {}
        self.tries: dict[str, float] = defaultdict(float)
        self.failures: list[Run] = []
        place = self.task.checkpoint_storage
        self.storage = Storage(place, self.record.spec.id, self.record.copy_id) if place else None
        self.capacity: Capacity | None = None
        self.watch, self.timeout = Watch(), self.record.facts.get("trial_timeout", math.inf)
        self._warned: set[str] = set()
        self._shared: dict[int, Any] = {}

    def has_work(self) -> bool:
        """Whether Ray is needed at all."""
        if time.monotonic() >= self.plan.last_moment():
            return False
        if not self.waiting and (run := self.plan.next_run(max(self.capacity.now if self.capacity else 1, 1))):
            self.waiting.append(run)
        if not self.waiting and self.suspects:
            self.waiting.append(self.suspects.popleft())
        return bool(self.waiting)

    def run(self, scratch: Path) -> None:
        if self.storage:
            self.storage.open()
        with interrupted_at(self.plan.last_moment()):
            self.capacity = Capacity(self.task, self.progress)
        self._prepare(self.capacity)
        run_trials(self, self.capacity.resources, scratch)
        if self.storage and all(run.state != "RUNNING" for run in self.record):
            self.storage.delete()

    def _prepare(self, capacity: Capacity) -> None:
        """Under a time limit, the first training is prepared for first, so that there is a result at least."""
        plan, foreseen = self.plan, self.plan.foreseen()
        share_out = partial(spread_here if capacity.is_one_small_machine() else spread, capacity)
        if plan.limit.deadline:
            with interrupted_at(plan.last_moment()):
                self.task.prepare(self.record.spec, foreseen[:1], share_out, self.progress)

        def in_time(function: Any, batches: Any) -> Any:
            results = share_out(function, batches)
            while True:
                with interrupted_at(plan.preparation_cutoff()):
                    if (result := next(results, None)) is None:
                        return
                yield result

        try:
            self.task.prepare(self.record.spec, foreseen, in_time, self.progress)
        except Interrupted:
            plan.on_unprepared()

    def look_around(self, running: Collection[str]) -> list[str]:
        """Return the trials that have run into `trial_timeout`, or that the time limit sets aside."""
        assert self.capacity
        self.capacity.look()
        now, ended = time.monotonic(), []
        for trial_id, active in list(self.active.items()):
            if trial_id in running and active.started is None:
                active.started = active.heard = now
            run, silence = active.run, now - (active.heard or now)
            if now >= self.plan.cutoff(run):
                self.active.pop(trial_id).parcel.discard()
                self._set_aside(run, silence)
            elif now - (active.started or now) > self.timeout:
                self.lose(trial_id, f"it took longer than the trial_timeout of {self.timeout:g} s", may_pass=False)
            elif silence > 1 and (warning := self.watch.warning(_named(run), self.plan.schedule(run), silence)):
                self.progress.warn(warning)
            if trial_id not in self.active:
                ended.append(trial_id)
        return ended

    def _set_aside(self, run: Run, silence: float = 0) -> None:
        silent = f", after {silence:,.0f} s without a result" if silence >= 1 else ""
        again = f"it goes on if you run the command again with --name '{self.record.spec.name}'"
        self.progress.warn(f"the time ran out for {_named(run)}{silent}; {again}")
        if silence >= 1 and not run.history:
            self.record.note(silent=sorted({*self.record.facts.get("silent", []), run.key}))
        self.plan.on_cutoff(run)

    def suggest(self, trial_id: str) -> dict[str, Parcel[Job]] | str | None:
        assert self.capacity
        while len(self.active) < self.capacity.wanted and self.has_work():
            run = self.waiting.popleft()
            try:
                self.active[trial_id] = _Active(run, Parcel(self._job(run)), self.capacity.deaths)
                return {"job": self.active[trial_id].parcel}
            except Interrupted:
                self._set_aside(run)
            except InputError as error:
                self._end(run, "FAIL", {"reason": str(error)})
        return None if self.active else Searcher.FINISHED

    def take(self, trial_id: str, report: Report) -> bool:
        """Record one step's report, and say whether the training goes on."""
        if (active := self.active.get(trial_id)) is None:
            return False
        run, record, now = active.run, self.record, time.monotonic()
        self.watch.heard(self.plan.schedule(run), now - (active.heard or now))
        active.started, active.heard = active.started or now, now
        active.parcel.discard()
        if report.refusal:
            advice = "give it access, or go through the head with --set checkpoint_storage="
            raise InputError(f"checkpoint_storage: the worker {report.refusal}; {advice}")
        if report.warning and report.warning not in self._warned:
            self._warned.add(report.warning)
            self.progress.warn(report.warning)
        for note in report.notes:
            self.progress.say(f"{run.role} {run.number} {note}")
        for epoch in report.epochs:
            record.add_epoch(run, epoch)
            if self.task.RESUMES:
                self.tries.pop(run.key, None)
        if report.failure is not None:
            self.lose(trial_id, report.failure, report.may_pass)
        elif report.outcome is not None:
            for path, content in ((record.weights(run), report.weights), (record.held_out(run), report.held_out)):
                if content:
                    write_bytes(path, content)
            self._end(self.active.pop(trial_id).run, "COMPLETE", report.outcome)
        elif self._hopeless(run, report.total_epochs):
            self._end(self.active.pop(trial_id).run, "PRUNED", self.task.best_of(run.history))
        else:
            active.alive, active.share_done = True, len(run.history) / (report.total_epochs or math.inf)
            if report.checkpoint:
                write_bytes(record.checkpoint(run), report.checkpoint)
        slowest = max((self.plan.seconds_left(it.run, it.share_done) for it in self.active.values()), default=0)
        self.progress.update(*self.plan.progress(), sum(it.share_done for it in self.active.values()), slowest)
        return trial_id in self.active

    def lose(self, trial_id: str, reason: str, may_pass: bool, died: bool = False) -> None:
        if (active := self.active.pop(trial_id, None)) is None:
            return
        active.parcel.discard()
        self.tries[active.run.key] += MACHINE_LOSS if died and deaths() > active.deaths else 1
        if may_pass and self.tries[active.run.key] < TRIES:
            self.waiting.append(active.run)
        else:
            self._end(active.run, "FAIL", {"reason": reason})

    def _hopeless(self, run: Run, total_epochs: int | None) -> bool:
        objective, rule = self.record.spec.objective, self.plan.pruning(run)
        merits = (objective.merit(epoch[objective.metric]) for epoch in run.history)
        return bool(rule and rule(max(merits), len(run.history), total_epochs))

    def _job(self, run: Run) -> Job:
        if not self.task.RESUMES:
            self.record.start_over(run)
        with interrupted_at(self.plan.cutoff(run)):
            work, path = self.plan.work(run), self.record.checkpoint(run)
        return Job(
            replace(work, inputs=tuple(map(self._share, work.inputs))),
            self.record.spec.objective,
            checkpoint=path.read_bytes() if path.exists() else None,
            known_epochs=len(run.history),
            weights_from=self.plan.weights_from(run),
            hopeless=self.plan.pruning(run),
            storage=self.storage,
            key=run.key,
        )

    def _share(self, need: object) -> Any:
        """Ray holds one copy of it for as long as the task keeps it."""
        if id(need) not in self._shared:
            self._shared[id(need)] = ray.put(need)
            weakref.finalize(need, self._shared.pop, id(need))
        return self._shared[id(need)]

    def _end(self, run: Run, state: str, outcome: Outcome) -> None:
        if state == "FAIL":
            outcome = {"reason": mask_text(outcome["reason"], self.task.secrets.values())}
        run = self.record.finish(run, state, outcome)
        self.plan.on_end(run)
        if self.storage:
            self.storage.delete(run.key)
        if state != "FAIL":
            return
        self.failures.append(run)
        self.progress.say(f"{run.role} {run.number} failed: {outcome['reason']}")
        hope = any(each.state == "COMPLETE" for each in self.record.runs[self.record.main_role])
        hope = hope or any(each.alive and each.run.role == run.role for each in self.active.values())
        if len(self.failures) >= FAILURES_TO_GIVE_UP and not hope:
            raise all_failed(self.failures[0])


def _named(run: Run) -> str:
    return f"{run.role} {run.number}" + (f" ({assignments(run.params)})" if run.params else "")


def all_failed(first: Run) -> SanSearchError:
    return SanSearchError(f"every training failed; {first.role} {first.number} with: {first.outcome['reason']}")
