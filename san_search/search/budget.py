"""Whether a search may start more: its number of trials and its time."""

import math
from dataclasses import dataclass

from san_search.execution.task import Task
from san_search.execution.time_limit import TimeLimit
from san_search.record.record import Record, Run
from san_search.search.standings import Standings

#: Preparing for later trials may last until this share of the time to the limit's end has passed.
PREPARATION_SHARE = 0.65


@dataclass(frozen=True)
class Pace:
    """The seconds that a further training will take, and those that are needed at the end besides."""

    each: float
    at_end: float = 0


class Budget:
    def __init__(self, record: Record, task: Task, standings: Standings, limit: TimeLimit) -> None:
        self._record, self._task, self._standings, self.limit = record, task, standings, limit
        #: The number of trials at which the search ends. The time may lower it from what was `asked_for`.
        self.trials = self.asked_for = record.facts["trials"]
        #: How many trainings run at once.
        self.workers = 1
        #: The longest that publishing one of the complete trials would take.
        self._publishing = 0.0

    def on_end(self, trial: Run) -> None:
        if trial.state == "COMPLETE" and self.limit.is_set and self._task.publishing:
            self._publishing = max(self._publishing, self._task.publishing.seconds(self._record, trial))

    def end_trials(self) -> None:
        """Start no further trial."""
        self.trials = max(len(self._standings.trials), 1)
        self._record.note(trials=self.trials)

    def closing_time(self) -> float:
        """Return the moment at which all training must stop, so that the result is handed over within the limit."""
        return self.limit.end - self._task.CLOSING_SECONDS - self._publishing

    def last_planned_moment(self) -> float:
        """Return the moment by which trainings are planned to end. The limit's grace lies beyond it."""
        return min(self.limit.deadline, self.closing_time())

    def preparation_cutoff(self) -> float:
        return self.limit.started + PREPARATION_SHARE * (self.limit.end - self.limit.started)

    def awaits_a_pace(self) -> bool:
        """Return whether every worker has a trial, and none has yet shown how long a trial takes."""
        standings, silent = self._standings, len(self._record.facts.get("silent", ()))
        return not standings.complete and standings.running - silent >= self.workers

    def room(self, pace: Pace) -> float:
        """Return how many trainings would still end in time. Until one is complete, their length is unknown."""
        if not self._standings.seconds:
            return math.inf if self.limit.deadline > self.limit.clock() else 0
        return self.workers * (max(self.last_planned_moment() - self.limit.clock() - pace.at_end, 0) // pace.each)
