"""How many trainings a cluster takes, as its machines come and go, and what the user is told while it takes none."""

import time
from datetime import timedelta

from san_search.execution.machines import Machines, deaths, live, on_a_free_gpu, slots
from san_search.execution.task import Task
from san_search.support.errors import SanSearchError
from san_search.support.progress import Progress

LOOK_SECONDS = 1
FEW_WORKERS = 4
#: After so long without a machine the user is told where to look, and then the search stops, so a schedule can notify.
ADVISE_AFTER, GIVE_UP_AFTER = timedelta(minutes=10), timedelta(hours=6)
WHY = "`ray monitor CLUSTER_FILE` shows why none starts"


class Capacity:
    def __init__(self, task: Task, progress: Progress) -> None:
        self._machines, self._progress = Machines.of_cluster(), progress
        self._waiting_since: float | None = None
        self._without_gpu = task.WITHOUT_GPU
        # Deciding before the first worker has joined would leave the whole search on CPUs.
        while self._machines.awaited and task.seeks_gpu and _only_a_head_without_gpu():
            self._wait(f"a worker to join; {task.WITHOUT_GPU} the head starts alone")
            time.sleep(LOOK_SECONDS)
        while not any(each.get("CPU") for each in self._machines.possible()):
            self._wait("a worker to join, since the head takes no trainings")
            time.sleep(LOOK_SECONDS)
        self.resources = task.resources(self._machines.possible(), on_a_free_gpu)
        progress.notes(task.resource_notes(self.resources))
        self._planned = slots(self._machines.planned, self.resources)
        self._looked = -float("inf")
        self.look()

    def look(self) -> None:
        """Count the machines anew, if that was not done just now."""
        if time.monotonic() - self._looked < LOOK_SECONDS:
            return
        self._looked, self.now, self.deaths = time.monotonic(), slots(live(), self.resources), deaths()
        if self.now:
            self._waiting_since = None
        elif "GPU" in self.resources:
            unseen = f"; if workers have none, start {self._without_gpu}" if self._machines.kuberay else ""
            self._wait(f"a worker with a GPU{unseen}")
        else:
            self._wait("a worker")

    @property
    def wanted(self) -> int:
        """Return how many trainings to hand out. One that waits takes a freed actor, or makes the autoscaler grow."""
        return max(self.now, self._planned) + 1

    def is_one_small_machine(self) -> bool:
        return len(live()) == 1 and "GPU" not in self.resources and max(self._planned, 1) <= self.now <= FEW_WORKERS

    def _wait(self, what: str) -> None:
        first, now = self._waiting_since is None, time.monotonic()
        since = self._waiting_since = now if self._waiting_since is None else self._waiting_since
        if (waited := timedelta(seconds=round(now - since))) > GIVE_UP_AFTER:
            raise SanSearchError(f"no worker came in {waited}; {WHY}. The same command goes on")
        advice = f"; {WHY}" if waited > ADVISE_AFTER else ""
        self._progress.show(f"waiting {waited} for {what}{advice}", urgent=first)


def _only_a_head_without_gpu() -> bool:
    head, *workers = live()
    return not workers and not head.get("GPU")
