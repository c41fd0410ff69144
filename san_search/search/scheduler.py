"""Which of a search's trials go on, pause, resume or stop."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from san_search.execution.plan import schedule_of
from san_search.execution.task import Task
from san_search.record.dimensions import Dimension, is_number
from san_search.record.record import Record, Run
from san_search.search.pruning import Pruner
from san_search.support.settings import Settings
from trainables.messages import PruneRule

#: The name under which a training's own results may give its grace period.
GRACE_PERIOD = "grace_period"


class Scheduler:
    """Lets every trial run to its end. Trials that the user chose always do, whatever a scheduler says."""

    def __init__(self, record: Record, task: Task) -> None:
        self.record, self.task = record, task

    @property
    def paused(self) -> int:
        """Return how many trials it holds."""
        return 0

    def grace_period(self, settings: Settings) -> int:
        """Return how many of its first scores a training with these settings must not be judged by."""
        given = self.record.facts.get(GRACE_PERIOD)
        count: Any = settings.get(given) if isinstance(given, str) else given
        return max(math.ceil(count), 0) if is_number(count) else self.task.grace_period(settings)

    def grace_of(self, trial: Run) -> int:
        reported = trial.history[0].get(GRACE_PERIOD, 0) if trial.history else 0
        return max(self.grace_period(self.record.settings_of(trial)), math.ceil(reported))

    def prune_rule(self, trial: Run) -> PruneRule | None:
        """Return the rule by which the trial is stopped at any epoch, if it may be."""
        return None

    def looks(self, trial: Run) -> Collection[int]:
        """Return the numbers of scored epochs at which the trial is still to be judged."""
        return ()

    def next_stop(self, trial: Run) -> float:
        """Return the number of scored epochs up to which the trial runs for certain."""
        return math.inf

    def on_look(self, trial: Run) -> None:
        """Take in the scores of a trial that has reached one of its looks."""

    def first_telling_epoch(self) -> int:
        """Return the number of scored epochs before which scores are known to mislead."""
        return 0

    def goes_on(self, trial: Run, can_wait: bool) -> bool:
        return True

    def on_pause(self, trial: Run) -> None:
        """Hold a trial until `resume`, `finish` or `given_up` returns it."""

    def holds(self, trial: Run) -> bool:
        return False

    def resume(self) -> Run | None:
        """Return a paused trial that should go on before any new one starts."""
        return None

    def finish(self, only_leader: bool) -> Run | None:
        """Return a paused trial that should go on now that no new one can start."""
        return None

    def owed(self) -> float:
        """Return the cost that must be kept back for seeing the leading trial to its end."""
        return 0

    def given_up(self, everything: bool) -> list[Run]:
        """Return the paused trials that are to be pruned: those that are too many, or all."""
        return []

    def on_end(self, trial: Run) -> None:
        """Handle a trial that has ended."""


class PruningScheduler(Scheduler):
    """Stops a trial that the complete trials of its schedule show to be out of reach of the best.

    It serves a search of a given number of trials, in which saved epochs would buy no further one.
    """

    def __init__(self, record: Record, task: Task) -> None:
        super().__init__(record, task)
        self._schedule = partial(schedule_of, record, task)
        #: The hyperparameters that may change a training's length. An objective shows them only as it runs.
        self._unknown: dict[str, Dimension] = {}
        self._space = (lambda: {}) if task.SCHEDULE else (lambda: record.spec.space)
        self._pruners: dict[object, Pruner] = defaultdict(partial(Pruner, self._unknown))
        for trial in record.runs["trial"]:
            self.on_end(trial)

    def prune_rule(self, trial: Run) -> PruneRule | None:
        self._unknown |= self._space()
        rule = self._pruners[self._schedule(trial)].rule(trial.params)
        return rule and replace(rule, grace_period=self.grace_of(trial))

    def on_end(self, trial: Run) -> None:
        if self.record.may_win(trial):
            self._unknown |= self._space()
            self._pruners[self._schedule(trial)].add(self.record.spec.objective.merits(trial.history), trial.params)
