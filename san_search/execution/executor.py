"""Runs a plan's trainings on a backend, and writes what they report into the record."""

import math
import shlex
from collections import defaultdict, deque
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from san_search.execution.backend import Backend
from san_search.execution.capabilities import Spread
from san_search.execution.plan import Plan
from san_search.execution.time_left import RecentPace
from san_search.execution.time_limit import Interrupted
from san_search.execution.watch import Watch
from san_search.record.record import Record, Run
from san_search.record.trial_folder import CHECKPOINT, SHARED_START
from san_search.reports.words import assignments
from san_search.support.errors import InputError, SanSearchError
from san_search.support.masking import mask_text
from san_search.support.objective import Outcome, metric_of
from san_search.support.progress import Progress
from trainables.messages import Job, Report
from trainables.storage import Storage

#: A training whose worker dies, or runs out of memory, is tried this often without getting any further.
TRIES = 3
#: The loss of a whole machine is seldom the training's doing, so it counts as this much of a try.
MACHINE_LOSS = 0.25
#: With this many failures and no success, the rest would fail too.
FAILURES_TO_GIVE_UP = 4
#: Unless a training ends, the progress line is worked out at most this often.
PROGRESS_SECONDS = 0.2
STOPPED = "it was stopped by hand"


@dataclass
class _Active:
    run: Run
    share_done: float = 0
    #: Whether it has reported an epoch.
    alive: bool = False
    #: When a worker took it up, and when that worker last reported.
    started: float | None = None
    heard: float | None = None
    #: What the user's code has noted about it.
    attributes: dict[str, Any] = field(default_factory=dict)
    #: The number of epochs with which it was paused before this job or that it takes from another training, or 0.
    paused_at: int = 0


class Executor:
    """The `Driver` of a backend."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan, self.progress = plan, progress
        self._backend: Backend | None = None
        self.record, self.task, self.limit = plan.record, plan.task, plan.limit
        #: Trainings that were silent when the time ran out may hang again, so they wait until nothing else can start.
        silent, unfinished = self.record.facts.get("silent", []), plan.unfinished()
        self.waiting = deque(run for run in unfinished if run.key not in silent)
        self.suspects = deque(run for run in unfinished if run.key in silent)
        self.record.drop_spent_checkpoints()
        self.active: dict[str, _Active] = {}
        self.tries: dict[str, float] = defaultdict(float)
        #: The most epochs that each unfinished training has had. One that gets further has all of its tries again.
        self._furthest: dict[str, int] = defaultdict(int)
        self.failures: list[Run] = []
        #: Whether the user has asked for the whole work to stop.
        self.is_stopped = False
        place, spec = self.task.checkpoint_storage, self.record.spec
        self.storage = Storage(place, spec.id, self.record.copy_id, tuple(spec.earlier_copies)) if place else None
        self.watch, self.timeout = Watch(), self.record.facts.get("trial_timeout", math.inf)
        self._warned: set[str] = set()
        self._handed_back: set[str] = set()
        self._is_prepared = False
        self._pace, self._shown = RecentPace(), -math.inf

    def has_work(self) -> bool:
        """Return whether a training could start now. If none can at first, the backend is not needed."""
        if self._must_stop() or self.limit.clock() >= self.plan.last_moment():
            return False
        self._end_as_asked(running_too=False)
        while not self.waiting:
            if run := self.plan.next_run(self._backend.workers if self._backend else 1):
                self.waiting.append(run)
            for paused in (given_up := self.plan.given_up()):
                self._end(paused, "PRUNED", self.plan.stopped_outcome(paused))
            if not given_up:
                break
        if not self.waiting and self.suspects:
            self.waiting.append(self.suspects.popleft())
        return bool(self.waiting)

    def run(self, backend: Backend) -> None:
        """Train all that the plan asks for. The backend must have been started."""
        self._backend, self._pace = backend, RecentPace()
        if self.storage:
            self.storage.open()
        with self.interruptible(self.plan.last_moment()):
            backend.find_workers(self.task, self.progress)
        self.prepare(backend.spread)
        backend.run(self)
        if self.storage and all(run.state != "RUNNING" for run in self.record):
            self.storage.delete()

    def next_job(self, only_first: bool = False) -> Job | None:
        """With `only_first`, no other training takes the place of one that cannot start."""
        while self.has_work():
            run = self.waiting.popleft()
            paused_at = len(run.history) if self.record.is_paused(run) or run.key in self._handed_back else 0
            if not run.history and (planned := self.task.planned(self.record, run)):
                run = self.record.change(run, planned)
            try:
                job = self._job(run)
            except Interrupted:
                self._set_aside(run)
            except InputError as error:
                self._end(run, "FAIL", {"reason": str(error)})
            else:
                self.active[run.key] = _Active(run, paused_at=paused_at or self.plan.shared_epochs(run))
                return job
            if only_first:
                break
        return None

    def hand_back(self, key: str, checkpoint: bytes | None) -> None:
        """Queue a running training again, for another worker to go on from its checkpoint."""
        run = self.active.pop(key).run
        if checkpoint:
            self.record.files(run).write(CHECKPOINT, checkpoint)
        self._handed_back.add(key)
        self.waiting.appendleft(run)

    def interruptible(self, moment: float) -> AbstractContextManager[None]:
        """Raise `Interrupted` in the block at that moment, or when the user stops the work."""
        return self.limit.interrupted_at(moment, self._must_stop)

    def training_seconds_left(self) -> float | None:
        """Estimate how long the trainings will still take, or return None if there is nothing to judge by."""
        now, (ended, total, _) = self.limit.clock(), self.plan.progress()
        done = ended + self._under_way()
        if (by_pace := self._pace.seconds_for(total - done, done, now)) is None:
            left = math.inf
        else:
            running = [(it.run, it.share_done) for it in self.active.values()] + [(run, 0) for run in self.waiting]
            left = max([by_pace, *(self.plan.seconds_left(*each) for each in running)])
        left = self.plan.within_limit(left)
        return left if left < math.inf else None

    def take(self, key: str, report: Report) -> bool:
        active, now = self.active[key], self.limit.clock()
        active.started = now if active.started is None else active.started
        if not report.is_idle:
            self.watch.heard(self.plan.schedule(active.run), 0 if active.heard is None else now - active.heard)
            active.heard, active.alive = now, True
        self._pass_on(active, report)
        run = active.run = self._store(active.run, report)
        active.attributes |= report.attributes
        if len(run.history) > self._furthest[key]:
            self._furthest[key], self.tries[key] = len(run.history), 0
        if report.failure is not None:
            self._fail(key, report.failure, 1 if report.may_pass else TRIES)
        elif report.gave_up and run.role != "trial":
            # Repeats and a sweep's points are compared by whole scores.
            self._end(run, "FAIL", {"reason": "it raised TrialPruned"})
        elif report.outcome is not None:
            self._end(run, "PRUNED", report.outcome) if report.gave_up else self._complete(run, report.outcome)
        elif report.epochs and self._is_pruned(run, report.total_epochs):
            self._end(run, "PRUNED", self.plan.stopped_outcome(run))
        elif not report.is_look or self.plan.goes_on(run, report):
            active.share_done = len(run.history) / (report.total_epochs or math.inf)
        elif report.can_pause and self.plan.pauses(run):
            self.record.set_paused(run, True)
            self.plan.on_pause(self.active.pop(key).run)
        else:
            self._end(run, "PRUNED", self.plan.stopped_outcome(run))
        if key not in self.active or now - self._shown >= PROGRESS_SECONDS:
            self._shown, left = now, self.training_seconds_left()
            whole = None if left is None else left + self.plan.closing_seconds()
            self.progress.update(*self.plan.progress(), self._under_way(), whole)
        return key in self.active

    def lose(self, key: str, reason: str, with_machine: bool) -> None:
        self._fail(key, reason, MACHINE_LOSS if with_machine else 1)

    def overdue(self, running: Collection[str]) -> list[str]:
        """Return the trainings that have run into `trial_timeout`, or that the time limit or the user stops."""
        now, before = self.limit.clock(), list(self.active)
        self._end_as_asked(running_too=True)
        if self._must_stop():
            for key in list(self.active):
                self.plan.on_cutoff(self.active.pop(key).run)
        for key, active in list(self.active.items()):
            if key in running and active.started is None:
                active.started = active.heard = now
            run, silence = active.run, 0 if active.heard is None else now - active.heard
            if now >= self.plan.cutoff(run):
                self._set_aside(self.active.pop(key).run, silence)
            elif active.started is not None and now - active.started > self.timeout:
                self._fail(key, f"it took longer than the trial_timeout of {self.timeout:g} s", TRIES)
            elif silence > 1 and (warning := self.watch.warning(_named(run), self.plan.schedule(run), silence)):
                self.progress.warn(warning)
        return [key for key in before if key not in self.active]

    def prepare(self, spread: Spread) -> None:
        """Do the work that trainings share. Under a time limit the first training's comes first, to have a result."""
        if self._is_prepared or not (preparation := self.task.preparation):
            return
        plan, foreseen, self._is_prepared = self.plan, self.plan.foreseen(), True
        if self.limit.is_set:
            with self.interruptible(plan.last_moment()):
                preparation.prepare(foreseen[:1], spread, self.progress)

        def in_time(function: Any, batches: Any) -> Any:
            results = spread(function, batches)
            while True:
                with self.interruptible(plan.preparation_cutoff()):
                    if (result := next(results, None)) is None:
                        return
                yield result

        try:
            preparation.prepare(foreseen, in_time, self.progress)
        except Interrupted:
            if not self.is_stopped:
                plan.on_unprepared()
        self._pace = RecentPace()

    def _under_way(self) -> float:
        return self.plan.under_way(sum(it.share_done for it in self.active.values()))

    def _must_stop(self) -> bool:
        self.is_stopped = self.is_stopped or self.record.requests.has_stop()
        return self.is_stopped

    def _end_as_asked(self, running_too: bool) -> None:
        """End the trainings that the user has stopped. A trial keeps its best score so far, as a pruned one does."""
        for request in self.record.requests.waiting("end"):
            if request.content in self.active and not running_too:
                continue
            runs = [self.active[request.content].run] if request.content in self.active else []
            for queue in (self.waiting, self.suspects):
                runs += (found := [run for run in queue if run.key == request.content])
                for run in found:
                    queue.remove(run)
            for run in runs or (it for it in self.record if it.key == request.content and self.record.is_paused(it)):
                if run.role == "trial":
                    self._end(run, "PRUNED", self.plan.stopped_outcome(run) | {"reason": STOPPED})
                else:
                    self._end(run, "FAIL", {"reason": STOPPED})
            request.remove()

    def _job(self, run: Run) -> Job:
        looks, is_exact = self.plan.looks(run), self.task.RESUMES_EXACTLY
        if not (is_exact or self.record.is_paused(run)):
            self.record.start_over(run)
        self.record.set_paused(run, False)
        with self.limit.interrupted_at(self.plan.cutoff(run)):
            work = self.plan.work(run)
        folder = self.record.files(run)
        return Job(
            run.key,
            work,
            self.record.spec.objective,
            checkpoint=folder.read(CHECKPOINT) if CHECKPOINT in folder else self.plan.shared_start(run),
            known_epochs=len(run.history) if is_exact else 0,
            files_from=self.plan.files_from(run),
            prune_rule=self.plan.prune_rule(run),
            looks=looks,
            shares_after=self.plan.shares_after(run),
            storage=self.storage,
        )

    def _pass_on(self, active: _Active, report: Report) -> None:
        """Tell the user what the worker has to say."""
        if report.refusal:
            advice = "give it access, or go through the head with --set checkpoint_storage="
            raise InputError(f"checkpoint_storage: the worker {report.refusal}; {advice}")
        if report.warning and report.warning not in self._warned:
            self._warned.add(report.warning)
            self.progress.warn(report.warning)
        for note in report.notes:
            if not active.paused_at or note != f"goes on from epoch {active.paused_at}":
                self.progress.say(f"{active.run.role} {active.run.number} {note}")

    def _store(self, run: Run, report: Report) -> Run:
        """Write all that a step has left into the record, and return the training as it then stands."""
        folder, spec = self.record.files(run), self.record.spec
        if report.suggested and spec.learns_space and run.role == "trial":
            run = self.record.learn(run, {key: it for key, it in report.suggested.items() if key not in spec.fixed})
        if report.output:
            folder.output.append(report.output)
        if not self.task.RESUMES_EXACTLY and _starts_over(run, report):
            self.record.start_over(run)
        self.record.add_epochs(run, *report.epochs)
        checkpoints = {SHARED_START: report.shared, CHECKPOINT: report.checkpoint}
        for name, content in (report.files | {name: it for name, it in checkpoints.items() if it}).items():
            folder.write(name, content)
        if report.own_files is not None:
            folder.replace_own_files(report.own_files, durable=report.outcome is not None)
        return run

    def _is_pruned(self, run: Run, total_epochs: int | None) -> bool:
        rule = self.plan.prune_rule(run)
        merits = self.record.spec.objective.merits(run.history) if rule else []
        return bool(rule and merits and rule(max(merits), len(merits), total_epochs))

    def _set_aside(self, run: Run, silence: float = 0) -> None:
        silent = f", after {silence:,.0f} s without a result" if silence >= 1 else ""
        again = f"it goes on if you run the command again with --name '{self.record.spec.name}'"
        self.progress.warn(f"the time ran out for {_named(run)}{silent}; {again}")
        if silence >= 1 and not run.history:
            self.record.note(silent=sorted({*self.record.facts.get("silent", []), run.key}))
        self.plan.on_cutoff(run)

    def _fail(self, key: str, reason: str, tries: float) -> None:
        """Charge a training with so many tries, and queue it again if it has any left."""
        self.tries[key] += tries
        if self.tries[key] < TRIES:
            self.waiting.append(self.active.pop(key).run)
        else:
            self._end(self.active[key].run, "FAIL", {"reason": reason})

    def _complete(self, run: Run, outcome: Outcome) -> None:
        """End a training that has run to its end. It fails if it lacks a metric that the search needs."""
        needed = self.record.spec.objective.further_metrics if run.role == "trial" else []
        outcome = self.plan.final_outcome(run, outcome)
        if "repeat" not in run.place and run.role in ("trial", "baseline"):
            outcome = outcome | self.task.measures(self.record.settings_of(run), outcome)
        if missing := [key for key in needed if metric_of(outcome, key) is None]:
            given = ", ".join(list(outcome.get("metrics", ()))[:10])
            self._end(run, "FAIL", {"reason": f"it gave no finite {missing[0]}, only {given}"})
        else:
            self._end(run, "COMPLETE", outcome)

    def _end(self, run: Run, state: str, outcome: Outcome) -> None:
        if state == "FAIL":
            outcome = {"reason": mask_text(outcome["reason"], self.task.secrets.values())}
        if (active := self.active.pop(run.key, None)) and active.attributes:
            outcome = outcome | {"user_attrs": active.attributes}
        self.tries.pop(run.key, None)
        self._furthest.pop(run.key, None)
        run = self.record.finish(run, state, outcome)
        self.plan.on_end(run)
        if self.storage:
            self.storage.delete(run.key)
        if state != "FAIL" or outcome["reason"] == STOPPED:
            return
        self.failures.append(run)
        self.progress.say(f"{run.role} {run.number} failed: {outcome['reason']}")
        hope = any(each.state == "COMPLETE" for each in self.record.runs[self.record.main_role])
        hope = hope or any(each.alive and each.run.role == run.role for each in self.active.values())
        if len(self.failures) >= FAILURES_TO_GIVE_UP and not hope:
            raise all_failed(self.record, self.failures[0])


def _starts_over(run: Run, report: Report) -> bool:
    """Return whether a worker sends a first epoch other than the stored one, as when its checkpoint was damaged."""
    first = report.epochs[0] if report.epochs and run.history else None
    return first is not None and first["epoch"] == 0 and first["seconds"] != run.history[0]["seconds"]


def _named(run: Run) -> str:
    return f"{run.role} {run.number}" + (f" ({assignments(run.params)})" if run.params else "")


def all_failed(record: Record, first: Run) -> SanSearchError:
    command = shlex.join(["san-search", "logs", record.spec.name, first.key])
    logs = f"\nFor all that it printed, run: {command}" if record.files(first).output else ""
    return SanSearchError(f"every training failed; {first.role} {first.number} with: {first.outcome['reason']}{logs}")
