"""A sweep's trainings that begin alike. One trains their common epochs, and the others start from its checkpoint."""

from collections import defaultdict
from collections.abc import Sequence

from san_search.record.record import Record, Run
from san_search.record.trial_folder import SHARED_START
from san_search.support.settings import Settings

#: A training, as its repeat and its point's place in the design.
Slot = tuple[int, int]


class SharedStarts:
    def __init__(self, record: Record, starts: Sequence[tuple[int, Settings]]) -> None:
        """`starts` holds each point's `Task.common_start`."""
        self._record, alike = record, defaultdict[str, list[int]](list)
        for point, (epochs, settings) in enumerate(starts):
            alike[repr(sorted(settings.items())) if epochs else str(point)].append(point)
        self._alike = {point: points for points in alike.values() for point in points}
        self.epochs = [epochs if len(self._alike[point]) > 1 else 0 for point, (epochs, _) in enumerate(starts)]
        #: The number of each training that has been added.
        self.numbers: dict[Slot, int] = {}

    def group(self, slot: Slot) -> list[Slot]:
        """Return the trainings that begin as this one does, which include itself."""
        return [(slot[0], point) for point in self._alike[slot[1]]]

    def must_wait(self, slot: Slot) -> bool:
        """Return whether another training is on its way to the checkpoint that this one could start from."""
        runs = self._runs(slot)
        is_coming = any(run.state == "RUNNING" and len(run.history) < self.epochs[slot[1]] for run in runs)
        return is_coming and not self.holder(slot)

    def holder(self, slot: Slot) -> Run | None:
        """Return the training that has left the checkpoint."""
        runs = self._runs(slot) if self.epochs[slot[1]] else []
        return next((run for run in runs if SHARED_START in self._record.files(run)), None)

    def drop_if_spent(self, slot: Slot, due: Sequence[Slot]) -> None:
        is_running = any(run.state == "RUNNING" for run in self._runs(slot))
        if not is_running and (holder := self.holder(slot)) and set(self.group(slot)).isdisjoint(due):
            self._record.files(holder).remove(SHARED_START)

    def _runs(self, slot: Slot) -> list[Run]:
        return [self._record.runs["point"][self.numbers[it]] for it in self.group(slot) if it in self.numbers]
