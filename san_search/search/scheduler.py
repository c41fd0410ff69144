"""Which of a search's trials go on, pause, resume or stop."""

from collections import defaultdict
from functools import partial

from san_search.execution.plan import schedule_of
from san_search.execution.task import Task
from san_search.record.dimensions import Dimension
from san_search.record.record import Record, Run
from san_search.search.pruning import Pruner
from trainables.messages import PruneRule


class Scheduler:
    """Lets every trial run to its end. It is not asked about trial 0 or the listed trials, which always do."""

    def prune_rule(self, trial: Run) -> PruneRule | None:
        """Return the rule by which the trial is stopped early, if it may be."""
        return None

    def pause_at(self, trial: Run) -> int | None:
        """Return the number of epochs at which the trial gives up its worker, if it is to pause."""
        return None

    def resume(self) -> Run | None:
        """Return a paused trial that should go on before any new one starts."""
        return None

    def on_pause(self, trial: Run) -> None:
        """Handle a trial that has paused. The search does not end before `resume` has returned it."""

    def on_end(self, trial: Run) -> None:
        """Handle a trial that has ended, now or before the search was resumed."""


class PruningScheduler(Scheduler):
    """Stops a trial that the complete trials of its schedule show to be out of reach of the best."""

    def __init__(self, record: Record, task: Task) -> None:
        self._objective, self._schedule = record.spec.objective, partial(schedule_of, record, task)
        #: The hyperparameters that may change a training's length. An objective shows them only as it runs.
        self._unknown: dict[str, Dimension] = {}
        self._space = (lambda: {}) if task.SCHEDULE else (lambda: record.spec.space)
        self._pruners: dict[object, Pruner] = defaultdict(partial(Pruner, self._unknown))

    def prune_rule(self, trial: Run) -> PruneRule | None:
        self._unknown |= self._space()
        return self._pruners[self._schedule(trial)].rule(trial.params)

    def on_end(self, trial: Run) -> None:
        if trial.state == "COMPLETE":
            self._unknown |= self._space()
            self._pruners[self._schedule(trial)].add(self._objective.merits(trial.history), trial.params)
