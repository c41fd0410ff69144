"""The scheduler of a search whose cost or time is limited: asynchronous successive halving, with pauses."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from functools import partial

from san_search.execution.plan import schedule_of
from san_search.execution.task import Task
from san_search.record.record import Record, Run
from san_search.record.trial_folder import CHECKPOINT
from san_search.search.budget import Budget
from san_search.search.rungs import GROWTH, Rung
from san_search.search.scheduler import Scheduler

#: Only the epochs between these shares of a training's length are rungs.
FIRST_RUNG, LAST_RUNG = 1 / 64, 0.6
#: From this share of the length on, half as many trials go on. From the next, they wait for the end of the search.
LATE, WAITING = 1 / 6, 0.4
#: To check the early ranks, the leader runs to its end once the search has cost so much, and again after each step.
FIRST_CHECK, CHECK_STEP = 3, 8
#: So does the best trial with a choice that no complete one has, if at least so many have it.
TRIALS_OF_A_CHOICE = 2
#: The worst of the paused trials are pruned beyond this number, or beyond this size of their checkpoints.
MOST_PAUSED, MOST_PAUSED_BYTES, FEWEST_PAUSED = 100, 4e9, 4
END = math.inf


class HalvingScheduler(Scheduler):
    def __init__(self, record: Record, task: Task, budget: Budget) -> None:
        super().__init__(record, task)
        self._budget, self._trials = budget, record.runs["trial"]
        #: For each schedule, the rungs by their epochs.
        self._ladders: dict[Hashable, dict[float, Rung]] = defaultdict(partial(defaultdict, Rung))
        #: For each trial, its schedule and the last rung that it has reached.
        self._schedules: dict[int, Hashable] = {}
        self._reached: dict[int, int] = defaultdict(int)
        #: The trials that stand at a rung or between two, and the size of each paused one's checkpoint.
        self._open: set[int] = set()
        self._paused: dict[int, int] = {}
        #: The trials that run to their end as a check, and the choices that they or a complete trial have.
        self._checks: set[int] = set()
        self._checked_choices: set[tuple[str, object]] = set()
        #: How many trials besides trial 0 are complete.
        self._finished = 0
        #: These are found again when new scores come.
        self._shares: dict[tuple[Hashable, int], float] = {}
        self._leaders: list[int] | None = None
        self._first = self.grace_period(record.spec.settings)
        for trial in self._trials:
            self.on_end(trial) if trial.ended else self.on_look(trial)
            if record.is_paused(trial):
                self.on_pause(trial)

    def looks(self, trial: Run) -> Collection[int]:
        steps = (self._first + GROWTH**power for power in range(11))
        return [epoch for epoch in steps if epoch > self._reached[trial.number] and self._is_rung(trial, epoch)]

    def next_stop(self, trial: Run) -> float:
        return END if trial.number in self._checks else min(self.looks(trial), default=END)

    def on_look(self, trial: Run) -> None:
        number, ladder, grace = trial.number, self._ladder(trial), self.grace_of(trial)
        objective = self.record.spec.objective
        scored = [epoch for epoch in trial.history if objective.metric in epoch]
        merits, before = objective.merits(scored), self._reached[number]
        for epoch in [it for it in self.looks(trial) if it <= len(scored) - (trial.state == "COMPLETE")]:
            if number in ladder[before].standings:
                ladder[before].passed.add(number)
            self._reached[number] = before = epoch
            if epoch > grace:
                ladder[epoch].add(number, (-objective.violation(scored[epoch - 1]), max(merits[grace:epoch])))
        self._open.add(number)
        self._leaders = None
        # Another trial on the first rung hardly changes how well that foretells.
        if self._reached[number] > self._first + 1 or trial.state == "COMPLETE":
            self._shares.clear()

    def goes_on(self, trial: Run, can_wait: bool) -> bool:
        rung = self._rung(trial.number)
        if trial.number not in rung.standings or trial.number in self._checks:
            return self._budget.has_left()
        return self._pass_on(trial, can_wait)

    def on_pause(self, trial: Run) -> None:
        files = self.record.files(trial)
        self._paused[trial.number] = files.path(CHECKPOINT).stat().st_size if CHECKPOINT in files else 0

    def holds(self, trial: Run) -> bool:
        return trial.number in self._paused

    @property
    def paused(self) -> int:
        return len(self._paused)

    def resume(self) -> Run | None:
        best: dict[tuple[int, Hashable], int] = {}
        for number in (ranked := sorted(self._paused, key=self._rank)):
            best.setdefault((self._reached[number], self._schedules[number]), number)
        tried = sorted(best.values(), key=lambda number: -self._reached[number])
        # The best trial with an unchecked choice may stand anywhere on the first rung.
        tried += list(filter(self._unchecked, ranked)) if self._has_choices and self._may_audit() else []
        return next((self._take(it) for it in tried if self._pass_on(self._trials[it], can_wait=True)), None)

    def finish(self, only_leader: bool) -> Run | None:
        leader = self._leader()
        for number in sorted(self._paused, key=lambda number: (number != leader, self._rank(number))):
            if (number == leader or not only_leader) and self._fits(self._trials[number]):
                self._rung(number).passed.add(number)
                if number == leader:
                    self._checks.add(number)
                return self._take(number)
        return None

    def owed(self, but: Run | None = None) -> float:
        leader = self._leader()
        return 0 if leader is None or (but and but.number == leader) else self._budget.unplanned(self._trials[leader])

    def given_up(self, everything: bool) -> list[Run]:
        found: list[Run] = []
        while self._paused and (everything or self._has_too_many()):
            found.append(self._take(next(iter(self._paused)) if everything else max(self._paused, key=self._rank)))
        return found

    def on_end(self, trial: Run) -> None:
        self.on_look(trial)
        number, ladder = trial.number, self._ladder(trial)
        self._open.discard(number)
        self._paused.pop(number, None)
        if self.record.may_win(trial):
            self._rung(number).passed.add(number)
            ladder[END].add(number, (0, self.record.merit(trial)))
        elif trial.state != "PRUNED":
            # A trial that has failed, or that breaks a constraint, must hold no other back.
            for rung in ladder.values():
                rung.remove(number)
        if trial.state == "COMPLETE":
            self._finished += trial.number > 0
            self._checked_choices |= self._choices(trial)

    def _pass_on(self, trial: Run, can_wait: bool) -> bool:
        """Let a trial go on from its rung if it has earned that, and if the budget could see it to its end."""
        number, rung = trial.number, self._rung(trial.number)
        is_check = self._is_audit(number) or (number == self._leader() and can_wait and self._is_check_due())
        if not (is_check or self._earns(trial, can_wait)) or not self._fits(trial):
            return False
        rung.passed.add(number)
        if is_check:
            self._checks.add(number)
            self._checked_choices |= self._choices(trial)
        return True

    def _earns(self, trial: Run, can_wait: bool) -> bool:
        epoch, rung = self._reached[trial.number], self._rung(trial.number)
        length = self._budget.length(trial, scored=True)
        is_first = epoch == self._first + 1 or not self._is_rung(trial, self._first + (epoch - self._first) // GROWTH)
        least = 1 / GROWTH / (2 if epoch >= LATE * (length or END) and not is_first else 1)
        share, ahead = self._share(trial, least), rung.ahead_of(trial.number)
        if can_wait and share == least and epoch >= WAITING * (length or END) and not is_first:
            return False
        if ahead == 0 or share == 1:
            return True
        # As the sampler improves, most new trials are among the best so far. So the number that goes on is limited too.
        return ahead + 1 <= share * len(rung) > len(rung.passed)

    def _share(self, trial: Run, least: float) -> float:
        key = self._schedules[trial.number], (epoch := self._reached[trial.number])
        if key not in self._shares:
            ladder = self._ladder(trial)
            following = self._first + GROWTH * (epoch - self._first)
            self._shares[key] = ladder[epoch].needed_share(least, ladder[following], ladder[END])
        return self._shares[key]

    def _is_check_due(self) -> bool:
        under_way = len(self._checks & self._open)
        return not under_way and self._budget.spent >= FIRST_CHECK + CHECK_STEP * self._finished

    def _may_audit(self) -> bool:
        return self._budget.unit.is_known and len(self._checks) < self._budget.spent / (CHECK_STEP / 2)

    def _is_audit(self, number: int) -> bool:
        """Return whether a trial is the best here with a choice that may rise late, for all that is known."""
        if not self._may_audit():
            return False
        standings = self._rung(number).standings
        for key, choice in self._unchecked(number):
            peers = [it for other, it in standings.items() if self._trials[other].params.get(key) == choice]
            if len(peers) >= TRIALS_OF_A_CHOICE and standings[number] == max(peers):
                return True
        return False

    def _unchecked(self, number: int) -> set[tuple[str, object]]:
        return self._choices(self._trials[number]) - self._checked_choices

    def _choices(self, trial: Run) -> set[tuple[str, object]]:
        """Return the choices that may change a training's schedule. A task that knows its schedules has none."""
        space = self.record.spec.space if self._has_choices else {}
        return {(key, it) for key, it in trial.params.items() if "choices" in space.get(key, {})}

    @property
    def _has_choices(self) -> bool:
        return not self.task.SCHEDULE and any("choices" in it for it in self.record.spec.space.values())

    def _leader(self) -> int | None:
        """Return the unfinished trial that is likeliest to win, if it is ahead of every complete one at its rung."""
        if self._leaders is None:
            standings = {it: found for it in self._open if it and (found := self._rung(it).standings.get(it))}
            best = heapq.nlargest(GROWTH, standings, key=standings.__getitem__)
            self._leaders = [it for it in best if self._is_ahead(it) and self._budget.could_end(self._trials[it])]
        return next(iter(self._leaders), None)

    def _is_ahead(self, number: int) -> bool:
        standings, complete = self._rung(number).standings, self._ladder(self._trials[number])[END].standings
        best = max(complete, key=complete.__getitem__, default=None)
        return best not in standings or standings[number] > standings[best]

    def _fits(self, trial: Run) -> bool:
        return self._budget.fits(trial, self.owed(but=trial))

    def _rank(self, number: int) -> tuple[int, int]:
        rung = self._rung(number)
        return rung.ahead_of(number) if number in rung.standings else 0, -self._reached[number]

    def _has_too_many(self) -> bool:
        count = len(self._paused)
        return count > MOST_PAUSED or (count > FEWEST_PAUSED and sum(self._paused.values()) > MOST_PAUSED_BYTES)

    def _take(self, number: int) -> Run:
        del self._paused[number]
        return self._trials[number]

    def _is_rung(self, trial: Run, epoch: int) -> bool:
        length = self._budget.length(trial, scored=True)
        return not length or FIRST_RUNG * length <= epoch <= LAST_RUNG * length or epoch > length

    def _ladder(self, trial: Run) -> dict[float, Rung]:
        if trial.number not in self._schedules:
            self._schedules[trial.number] = schedule_of(self.record, self.task, trial)
        return self._ladders[self._schedules[trial.number]]

    def _rung(self, number: int) -> Rung:
        return self._ladder(self._trials[number])[self._reached[number]]
