"""The running totals of a search's trials, which its budget and its finisher read."""

from bisect import insort
from collections.abc import Callable

from san_search.record.record import Record, Run


class Standings:
    def __init__(self, record: Record) -> None:
        self._record, self.trials = record, record.runs["trial"]
        #: How many trials have ended or were set aside, and how many are complete.
        self.ended, self.complete = 0, 0
        #: The epochs and the seconds of the complete trials together, and the seconds of the longest.
        self.epochs, self.seconds, self.longest = 0, 0.0, 0.0
        #: How many trials are paused.
        self.paused: Callable[[], int] = lambda: 0
        #: The trials other than trial 0 that may win, best first.
        self.ranked: list[Run] = []

    @property
    def running(self) -> int:
        return len(self.trials) - self.ended - self.paused()

    @property
    def mean_seconds(self) -> float:
        return self.seconds / max(self.complete, 1)

    def add(self, trial: Run) -> None:
        """Count a trial that has ended or was set aside."""
        self.ended += 1
        if trial.state == "COMPLETE":
            self.complete += 1
            self.epochs += len(trial.history)
            self.seconds += trial.seconds
            self.longest = max(self.longest, trial.seconds)
            if trial.number and self._record.may_win(trial):
                insort(self.ranked, trial, key=lambda each: (-self._record.merit(each), each.number))
