"""The scheduler of a search whose cost or time is limited: asynchronous successive halving, with pauses."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from functools import partial

from san_search.execution.task import Task
from san_search.record.record import Record, Run
from san_search.record.trial_folder import CHECKPOINT
from san_search.search.budget import Budget
from san_search.search.rungs import FAR_BEHIND, GROWTH, Rung, Trust
from san_search.search.scheduler import Scheduler

#: Only the epochs between these shares of a training's length are rungs.
FIRST_RUNG, LAST_RUNG = 1 / 64, 0.6
#: From this share of the length on, half as many trials go on. From the next, they wait for the end of the search.
LATE, WAITING = 1 / 6, 0.4
#: To check the early ranks, the leader runs to its end once the search has cost so much, and again after each step.
#: So does the best trial with a choice that lags, unless one of the best with that choice has done so.
FIRST_CHECK, CHECK_STEP = 3, 8
#: Without a leader, and after every second step, so does a trial that stands between these places of its rung.
LAGGING = 0.5, 0.85
#: The worst of the paused trials are pruned beyond this number, or beyond this size of their checkpoints.
MOST_PAUSED, MOST_PAUSED_BYTES, FEWEST_PAUSED = 100, 4e9, 4
END = math.inf


class HalvingScheduler(Scheduler):
    def __init__(self, record: Record, task: Task, budget: Budget) -> None:
        super().__init__(record, task)
        self._budget, self._trials = budget, record.runs["trial"]
        #: For each schedule, the rungs by their epochs.
        self._ladders: dict[Hashable, dict[float, Rung]] = defaultdict(partial(defaultdict, Rung))
        #: For each trial, the last rung that it has reached.
        self._reached: dict[int, int] = defaultdict(int)
        #: The trials that stand at a rung or between two, and the size of each paused one's checkpoint.
        self._open: set[int] = set()
        self._paused: dict[int, int] = {}
        #: The trials that are not stopped any more, and how many were let run so for their choice.
        self._unstopped: set[int] = set()
        self._audited = int(budget.spent // CHECK_STEP)
        #: The costs from which the next check is due, and the next one of a trial that lags.
        self._check_at, self._laggard_at = budget.spent + FIRST_CHECK, budget.spent + FIRST_CHECK + CHECK_STEP
        #: The number of trials when one last resumed from a rung that has misled.
        self._resumed_at = 0
        #: These are found again when new scores come.
        self._trusts: dict[tuple[Hashable, int], Trust] = {}
        self._stale: set[tuple[Hashable, int]] = set()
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
        return END if trial.number in self._unstopped else min(self.looks(trial), default=END)

    def on_look(self, trial: Run) -> None:
        number, ladder, grace = trial.number, self._ladder(trial), self.grace_of(trial)
        objective, self._first = self.record.spec.objective, grace if number == 0 else self._first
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
            self._stale = set(self._trusts)

    def goes_on(self, trial: Run, can_wait: bool) -> bool:
        rung = self._rung(trial.number)
        if trial.number not in rung.standings or trial.number in self._unstopped:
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
        waiting: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
        for number in sorted(self._paused, key=self._rank):
            waiting[self._reached[number], self._budget.schedule(self._trials[number])].append(number)
        for numbers in sorted(waiting.values(), key=lambda numbers: -self._reached[numbers[0]]):
            rung, trust, tried = self._rung(numbers[0]), self._trust(numbers[0]), numbers[:1]
            if (upset := trust.upset) is not None:
                # Trials like the one that has caught up are worth more than the leaders here.
                gaps = {it: abs(rung.place_of(it) - upset) if it in rung.standings else 0 for it in numbers}
                tried = sorted((it for it in numbers if gaps[it] <= FAR_BEHIND), key=gaps.__getitem__)[:1]
            # A sampler that knows of the doubt draws better trials than those that wait, so it gets every other turn.
            tried = [] if trust.has_misled and self._resumed_at == len(self._trials) else tried
            for number in [*tried, *self._audits(numbers[0], numbers)]:
                if self._pass_on(self._trials[number], can_wait=True):
                    self._resumed_at = len(self._trials) if trust.has_misled else self._resumed_at
                    return self._take(number)
        return None

    def first_telling_epoch(self) -> int:
        misleading = (epoch for (_, epoch), it in self._trusts.items() if it.has_misled)
        return max(misleading, default=self._first) + 1

    def finish(self, only_leader: bool) -> Run | None:
        leader = self._leader()
        for number in sorted(self._paused, key=lambda number: (number != leader, self._rank(number))):
            if (number == leader or not only_leader) and self._fits(self._trials[number]):
                self._rung(number).passed.add(number)
                if number == leader:
                    self._unstopped.add(number)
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
            if number and number not in self._unstopped and self._budget.unit.is_known and self._reached[number]:
                # It has tested the ranks as well as a check would.
                self._check_at = max(self._check_at, self._budget.spent + CHECK_STEP / 2)
        elif trial.state != "PRUNED":
            # A trial that has failed, or that breaks a constraint, must hold no other back.
            for rung in ladder.values():
                rung.remove(number)

    def _pass_on(self, trial: Run, can_wait: bool) -> bool:
        """Let a trial go on from its rung if it has earned that, and if the budget could see it to its end."""
        number, rung = trial.number, self._rung(trial.number)
        is_audit = bool(self._audits(number, [number]))
        is_check = self._is_check(number, can_wait)
        if not (is_audit or is_check or self._earns(trial, can_wait)) or not self._fits(trial):
            return False
        rung.passed.add(number)
        if is_audit or is_check:
            self._unstopped.add(number)
            self._audited += is_audit
            self._check_at = self._budget.spent + CHECK_STEP if is_check else self._check_at
            if is_check and rung.ahead_of(number):
                self._laggard_at = self._budget.spent + 2 * CHECK_STEP
        return True

    def _earns(self, trial: Run, can_wait: bool) -> bool:
        epoch, rung = self._reached[trial.number], self._rung(trial.number)
        # The best of an earlier search has shown that it ends well, so it passes the first two rungs.
        is_spared = trial.place.get("origin") == "earlier" and epoch - self._first < GROWTH**2
        if trial.number not in rung.standings or is_spared:
            return True
        length = self._budget.length(trial, scored=True)
        if can_wait and not length and not self._trials[0].ended:
            # Until the defaults have ended, any further rung may lie beyond the end.
            length = GROWTH * (epoch - self._first) + self._first
            if length > len(self.record.spec.objective.merits(self._trials[0].history)):
                return False
            length = None
        before = self._first + (epoch - self._first) // GROWTH
        is_first = before == self._first or not self._is_rung(trial, before)
        progress = 0 if is_first or not length else epoch / length
        least = 1 / GROWTH / (2 if progress >= LATE else 1)
        # With few points left to try, the budget may allow more of them to go on.
        share = max(self._trust(trial.number).share(least), min(self._budget.for_each_point(), 1))
        ahead = rung.ahead_of(trial.number)
        if can_wait and share == least and progress >= WAITING:
            return False
        if ahead == 0 or share == 1:
            return True
        # As the sampler improves, most new trials are among the best so far. So the number that goes on is limited too.
        return ahead + 1 <= share * len(rung) > len(rung.passed)

    def _trust(self, number: int, epoch: int | None = None) -> Trust:
        """Return how well a trial's rung has foretold the later ones. By default it is the one at which it stands."""
        key = self._budget.schedule(self._trials[number]), (epoch := epoch or self._reached[number])
        if key not in self._trusts or key in self._stale:
            ladder = self._ladder(self._trials[number])
            before = self._first + (epoch - self._first) // GROWTH
            is_suspect = before > self._first and len(ladder[before]) > 0 and self._trust(number, before).has_misled
            self._trusts[key] = ladder[epoch].trust([ladder[it] for it in sorted(ladder) if it > epoch], is_suspect)
            self._stale.discard(key)
        return self._trusts[key]

    def _is_check(self, number: int, can_wait: bool) -> bool:
        """Return whether a trial should run to its end to test the ranks: the leader, or now and then one that lags."""
        spent, rung = self._budget.spent, self._rung(number)
        if not self._budget.unit.is_known or spent < min(self._check_at, self._laggard_at):
            return False
        if spent >= self._check_at and (leader := self._leader()) is not None:
            return can_wait and number == leader
        return number in rung.standings and len(rung) > GROWTH and LAGGING[0] <= rung.place_of(number) <= LAGGING[1]

    def _audits(self, at: int, numbers: list[int]) -> list[int]:
        """Return those of some trials on one rung that are the best with a choice that may yet rise late."""
        space, budget = {} if self.task.SCHEDULE else self.record.spec.space, self._budget
        if not budget.unit.is_known or budget.spent < FIRST_CHECK + CHECK_STEP * self._audited:
            return []
        standings, ended = self._rung(at).standings, self._ladder(self._trials[at])[END].standings
        found = []
        for key in (key for key, dimension in space.items() if "choices" in dimension):
            peers = defaultdict(list)
            for number in sorted(standings, key=standings.__getitem__, reverse=True):
                peers[self._trials[number].params.get(key)].append(number)
            for best in (each[: len(each) // GROWTH] for each in peers.values()):
                if best and best[0] in numbers and not any(it in ended or it in self._unstopped for it in best):
                    found += best[:1] if self._rung(at).place_of(best[0]) > 1 / GROWTH / 2 else []
        return found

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
        return self._budget.fits(trial, self.owed(but=trial), is_urgent=trial.number == self._leader())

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
        return self._ladders[self._budget.schedule(trial)]

    def _rung(self, number: int) -> Rung:
        return self._ladder(self._trials[number])[self._reached[number]]
