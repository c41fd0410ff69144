"""The running totals of a search's trials, which its budget and its finisher read."""

from bisect import insort

from san_search.record.record import Record, Run


class Standings:
    def __init__(self, record: Record) -> None:
        self._record, self.trials = record, record.runs["trial"]
        #: How many trials have ended or were set aside, and how many are complete.
        self.ended, self.complete = 0, 0
        #: The seconds of the complete trials together, and those of the longest.
        self.seconds, self.longest = 0.0, 0.0
        #: The complete trials other than trial 0, best first.
        self.ranked: list[Run] = []

    @property
    def running(self) -> int:
        return len(self.trials) - self.ended

    @property
    def mean_seconds(self) -> float:
        return self.seconds / max(self.complete, 1)

    def add(self, trial: Run) -> None:
        """Count a trial that has ended or was set aside."""
        self.ended += 1
        if trial.state == "COMPLETE":
            self.complete += 1
            self.seconds += trial.seconds
            self.longest = max(self.longest, trial.seconds)
            if trial.number:
                insort(self.ranked, trial, key=lambda each: (-self._record.merit(each), each.number))
