"""A sweep: the base point and every other value of each hyperparameter in turn, once in each repeat."""

from collections import deque
from pathlib import Path

from san_search.analysis.changes import compare_sweeps
from san_search.analysis.sensitivity import findings, grid
from san_search.execution.plan import Plan
from san_search.execution.task import Task
from san_search.execution.time_limit import NO_LIMIT, TimeLimit
from san_search.record.record import Record, Run
from san_search.search.sampling.points import changes_for
from san_search.search.seeds import repeat_seeds
from san_search.support.errors import InputError
from san_search.support.settings import Settings

#: A sweep's seeds lie past any that a search confirmed its winner on, since those favour that winner.
FIRST_SEED = 1_000_000


class SweepPlan(Plan):
    def __init__(self, record: Record, task: Task, previous: Path | None = None, limit: TimeLimit = NO_LIMIT) -> None:
        """Plan what is left of a sweep. `previous` is the folder of an earlier sweep to compare it with."""
        super().__init__(record, task, limit)
        self.previous, spec = previous, record.spec
        base = {key: spec.settings[key] for key in spec.space}
        varied = [(key, value) for key in base for value in grid(spec.space[key], base[key]) if value != base[key]]
        #: Each with the hyperparameter that it varies.
        self.points: list[tuple[str | None, Settings]] = [(None, base), *((k, base | {k: it}) for k, it in varied)]
        self.runs, self.out_of_time = record.runs["point"], False
        self.ended = sum(run.state != "RUNNING" for run in self.runs)
        #: The repeat and the point's position of each training that is to come, and how many had ended by then.
        self.due, self.planned_at = self._due(), self.ended
        self.had_nothing_to_do = not self.due and self.ended == len(self.runs)

    def next_run(self, workers: int) -> Run | None:
        """Train one repeat at a time, so that a sweep that is stopped can be read as far as it came."""
        if not self.due and self.planned_at != self.ended and not self.out_of_time:
            self.due, self.planned_at = self._due(), self.ended
        if self.due and not self._fits(self.due[0][0], workers):
            self.due, self.out_of_time = deque(), True
        if not self.due:
            return None
        repeat, point = self.due.popleft()
        varied, params = self.points[point]
        spec, own = self.record.spec, {varied: params[varied]} if varied else {}
        try:
            changes = changes_for(spec, self.task.settings_for(spec, own), params)
        except InputError:
            # The training then fails with the same reason, and the sweep goes on.
            changes = {}
        seeds = repeat_seeds(self.record, self.task, FIRST_SEED + repeat - 1)
        return self.record.add("point", params, changes | seeds, varied=varied, repeat=repeat)

    def foreseen(self) -> list[Settings]:
        return [{varied: params[varied]} if varied else {} for varied, params in self.points]

    def on_end(self, run: Run) -> None:
        self.ended += 1

    def progress(self) -> tuple[int, int, str]:
        repeat = self.runs[-1].place["repeat"]
        last = max(repeat, self.due[-1][0] if self.due else 0)
        return self.ended, len(self.runs) + len(self.due), f"repeat {repeat} of {last}"

    def conclude(self) -> None:
        if self.previous:
            self.record.note(changes=compare_sweeps(Record(self.previous), self.record))

    def remarks(self) -> list[str]:
        repeats = max(run.place["repeat"] for run in self.runs)
        if self.limit.is_set and self.had_nothing_to_do:
            return ["the sweep was complete, so --time adds nothing; raise --seeds, or --max-seeds under --seeds auto"]
        if self.out_of_time:
            return [f"the time allowed {repeats} repeats; run it again with its --name for more"]
        return []

    def _due(self) -> deque[tuple[int, int]]:
        """List the trainings to come. With looks, a hyperparameter goes on to its next one, and the base as far."""
        facts, space = self.record.facts, self.record.spec.space
        wanted: dict[str | None, int] = dict.fromkeys(space, facts["seeds"])
        if facts.get("looks"):
            wanted = {key: found["next_look"] or 0 for key, found in findings(self.record).items()}
        wanted[None] = max(wanted.values())
        started = {(run.place["repeat"], self.points.index((run.place["varied"], run.params))) for run in self.runs}
        return deque(
            (repeat, point)
            for repeat in range(1, wanted[None] + 1)
            for point, (varied, _) in enumerate(self.points)
            if repeat <= wanted[varied] and (repeat, point) not in started
        )

    def _fits(self, repeat: int, workers: int) -> bool:
        """Return whether a repeat can end in time, as far as the trainings so far tell. The first always may begin."""
        if not self.limit.is_set or repeat == 1 or repeat == self.runs[-1].place["repeat"]:
            return True
        took = [run.seconds for run in self.runs if run.state == "COMPLETE"]
        trainings = sum(each == repeat for each, _ in self.due) + len(self.runs) - self.ended
        return self.limit.clock() + trainings * sum(took) / max(len(took), 1) / workers < self.limit.deadline
