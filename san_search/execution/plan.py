"""What the executor asks of a search, a sweep or a table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection

from san_search.execution.task import Task
from san_search.execution.time_limit import NO_LIMIT, TimeLimit
from san_search.record.record import Record, Run
from san_search.support.masking import revealed
from san_search.support.objective import Outcome
from san_search.support.settings import Settings
from trainables.messages import PruneRule, Report
from trainables.trainer import Work


class Plan(ABC):
    """A plan keeps nothing that it could not rebuild from the record, which is how it resumes."""

    def __init__(self, record: Record, task: Task, limit: TimeLimit = NO_LIMIT) -> None:
        self.record, self.task, self.limit = record, task, limit

    def unfinished(self) -> list[Run]:
        return [run for run in self.record if run.state == "RUNNING"]

    @abstractmethod
    def next_run(self, workers: int) -> Run | None:
        """Add the next training to the record. None means that nothing can start before a running one ends."""

    def foreseen(self) -> list[Settings]:
        """Return the values of hyperparameters that are known to come, for the task to prepare for."""
        return [{}]

    @abstractmethod
    def progress(self) -> tuple[int, int, str]:
        """Return how many trainings have ended, how many are expected in all, and a remark."""

    def under_way(self, shares_done: float) -> float:
        """Return what the progress bar adds to that count, given the sum of the running trainings' shares."""
        return shares_done

    def seconds_left(self, run: Run, share_done: float) -> float:
        """Return how long the work must still last for this one training's sake, or 0 while that is unknown."""
        return seconds_to_end(run, share_done)

    def within_limit(self, seconds: float) -> float:
        """Return how long the trainings will still take under the time limit, given what they would without it."""
        return min(seconds, max(self.closing_time() - self.limit.clock(), 0))

    def closing_seconds(self) -> float:
        """Estimate the time from the last training's end to the result. It is mostly less than what is kept back."""
        return self.task.CLOSING_SECONDS / 2

    def work(self, run: Run) -> Work:
        return self.task.work(self.record.spec, run, revealed(self.record.settings_of(run), self.task.secrets))

    def schedule(self, run: Run) -> tuple[object, ...]:
        return schedule_of(self.record, self.task, run)

    def files_from(self, run: Run) -> float:
        """Return the merit from which the training's files are wanted."""
        return math.inf

    def prune_rule(self, run: Run) -> PruneRule | None:
        """Return the rule by which the training is stopped early, if it may be."""
        return None

    def looks(self, run: Run) -> Collection[int]:
        """Return the numbers of scored epochs at which `goes_on` is to be asked."""
        return ()

    def shared_epochs(self, run: Run) -> int:
        """Return how many of its first epochs the training may have in common with others."""
        return 0

    def shares_after(self, run: Run) -> int | None:
        """Return that number if this training is to leave its checkpoint there for the others."""
        return None

    def shared_start(self, run: Run) -> bytes | None:
        """Return the checkpoint that another training has left for this one."""
        return None

    def goes_on(self, run: Run, report: Report) -> bool:
        """Return whether a training that has reached one of its `looks` keeps its worker."""
        return True

    def pauses(self, run: Run) -> bool:
        """Return whether a training that does not go on is paused, if it can be, and not pruned."""
        return False

    def given_up(self) -> list[Run]:
        """Return the paused trainings that have come to be pruned since the last call."""
        return []

    def final_outcome(self, run: Run, outcome: Outcome) -> Outcome:
        """Return the outcome of a training that has run to its end, given its worker's."""
        return outcome

    def stopped_outcome(self, run: Run) -> Outcome:
        """Return the outcome of a training that ends early."""
        return self.task.best_so_far(self.record.spec, run.history)

    def has_result(self) -> bool:
        """Return whether the plan could conclude now."""
        return self.record.leader() is not None

    def closing_time(self) -> float:
        """Return the moment at which all training must stop, so that the result is handed over within the limit."""
        return self.limit.end - self.task.CLOSING_SECONDS

    def last_moment(self) -> float:
        """Return the closing time, or a later moment while a very short limit has left nothing to hand over."""
        if not self.limit.is_set or self.has_result():
            return self.closing_time()
        return max(self.closing_time(), self.limit.started + self.task.FIRST_RESULT_SECONDS)

    def cutoff(self, run: Run) -> float:
        """Return the moment at which this training is set aside, unfinished."""
        return self.last_moment()

    def preparation_cutoff(self) -> float:
        """Return the moment at which the task stops preparing for any training but the first."""
        return self.last_moment()

    def on_unprepared(self) -> None:  # noqa: B027
        """Handle a time limit that allowed the task to prepare only for the first training."""

    def on_cutoff(self, run: Run) -> None:  # noqa: B027
        """Handle a run that was set aside. It stays unfinished in the record, and goes on when that is resumed."""

    def on_stop(self) -> None:  # noqa: B027
        """Handle the user's request to stop. No further training is asked for."""

    def on_pause(self, run: Run) -> None:  # noqa: B027
        """Handle a run that has paused. It resumes from its checkpoint when `next_run` returns it again."""

    def on_end(self, run: Run) -> None:  # noqa: B027
        """Handle a run that has ended, once that is in the record."""

    def conclude(self) -> None:  # noqa: B027
        """Draw the result. This is called once the trainings have ended, if `has_result`."""

    def remarks(self) -> list[str]:
        """Return why the plan ended with fewer trainings than were asked for."""
        return []


def schedule_of(record: Record, task: Task, run: Run) -> tuple[object, ...]:
    """Return a key that is equal for trainings whose epochs are of one kind, as far as the task knows."""
    settings = record.settings_of(run)
    return tuple(settings.get(key) for key in task.SCHEDULE)


def seconds_to_end(run: Run, share_done: float) -> float:
    return run.seconds * (1 / share_done - 1) if share_done else 0
