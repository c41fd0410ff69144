"""What the executor asks of a search, a sweep or a table."""

import math
from abc import ABC, abstractmethod

from san_search.progress import Progress
from san_search.record.record import Record, Run
from san_search.settings import Settings
from san_search.tasks.task import Task
from san_search.tasks.trainer import Work
from trainables.messages import Hopeless


class Plan(ABC):
    """A plan keeps nothing that it could not rebuild from the record, which is how it resumes."""

    def __init__(self, record: Record, task: Task) -> None:
        self.record, self.task = record, task

    def unfinished(self) -> list[Run]:
        return [run for run in self.record if run.state == "RUNNING"]

    @abstractmethod
    def next_run(self, workers: int) -> Run | None:
        """Add the next training to the record. None means that nothing can start before a running one ends."""

    def foreseen(self) -> list[Settings]:
        """Values of hyperparameters that are known to come, for the task to prepare for."""
        return [{}]

    @abstractmethod
    def progress(self) -> tuple[int, int, str]:
        """The trainings that have ended, those that are expected in all, and a remark."""

    def seconds_left(self, run: Run, share_done: float) -> float:
        """How long the work must still last for this one training's sake, or 0 while that is unknown."""
        return run.seconds * (1 / share_done - 1) if share_done else 0

    def work(self, run: Run) -> Work:
        return self.task.work(self.record.settings_of(run))

    def weights_from(self, run: Run) -> float:
        """The merit from which the run's weights are wanted."""
        return math.inf

    def pruning(self, run: Run) -> Hopeless | None:
        """The rule by which the run is given up, if it may be."""
        return None

    def on_end(self, run: Run) -> None:  # noqa: B027
        """Hear of a run that has ended, once that is in the record."""

    def conclude(self, progress: Progress) -> None:  # noqa: B027
        """Called once every training has ended, and at least one of them well."""

    def remarks(self) -> list[str]:
        """Why it ended with fewer trainings than were asked for."""
        return []
