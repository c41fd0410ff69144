"""A sweep: the base point and every other value of each hyperparameter in turn, once in each repeat."""

from pathlib import Path

from san_search.analysis.changes import compare_sweeps
from san_search.analysis.sensitivity import grid
from san_search.errors import InputError
from san_search.execution.plan import Plan
from san_search.progress import Progress
from san_search.record.record import Record, Run
from san_search.search.points import changes_for
from san_search.search.seeds import repeat_seeds
from san_search.tasks.task import Task

#: A sweep's seeds lie past any that a search confirmed its winner on, since those favour that winner.
FIRST_SEED = 1_000_000


class SweepPlan(Plan):
    def __init__(self, record: Record, task: Task, previous: Path | None = None) -> None:
        """`previous` is the folder of an earlier sweep to compare it with."""
        super().__init__(record, task)
        self.previous, spec = previous, record.spec
        base = {key: spec.settings[key] for key in spec.space}
        varied = [(key, value) for key in base for value in grid(spec.space[key], base[key]) if value != base[key]]
        self.points = [(None, base), *((key, base | {key: value}) for key, value in varied)]
        self.runs, self.total = record.runs["point"], len(self.points) * record.facts["seeds"]
        self.ended = sum(run.state != "RUNNING" for run in self.runs)

    def next_run(self, workers: int) -> Run | None:
        """A repeat at a time, so that a sweep that is stopped can be read as far as it came."""
        if len(self.runs) >= self.total:
            return None
        repeat, point = divmod(len(self.runs), len(self.points))
        varied, params = self.points[point]
        seeds = repeat_seeds(self.record.spec.settings, FIRST_SEED + repeat)
        spec, own = self.record.spec, {varied: params[varied]} if varied else {}
        try:
            changes = changes_for(spec, self.task.settings_for(spec, own), params)
        except InputError:
            # The training then fails with the same reason, and the sweep goes on.
            changes = {}
        return self.record.add("point", params, changes | seeds, varied=varied, repeat=repeat + 1)

    def on_end(self, run: Run) -> None:
        self.ended += 1

    def progress(self) -> tuple[int, int, str]:
        repeat = min(self.ended, self.total - 1) // len(self.points) + 1
        return self.ended, self.total, f"repeat {repeat} of {self.total // len(self.points)}"

    def conclude(self, progress: Progress) -> None:
        if self.previous:
            self.record.note(changes=compare_sweeps(Record(self.previous), self.record))
