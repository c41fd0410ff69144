"""Which settings a search tries next: the defaults, the listed points, and then Optuna's draws."""

from optuna.study import Study
from optuna.trial import FrozenTrial

from san_search.execution.task import Task
from san_search.record.record import Record, Run
from san_search.search.points import Point, Points
from san_search.search.sampler import Sampler
from san_search.support.settings import Settings

#: When so many of Optuna's draws in a row give no new point, a random new one is taken.
DRAWS = 5


class PointSampler:
    def __init__(self, record: Record, task: Task) -> None:
        self._record, self._trials, spec = record, record.runs["trial"], record.spec
        self._points = Points(spec, task, (run.params for run in self._trials if not _is_undrawn(run)))
        #: The points of the first trials. Trial 0 has the defaults.
        self.listed = self._points.listed()
        self._sampler = Sampler(spec.distributions, spec.settings["seed"], len(self._trials))
        #: The hyperparameters that every trial so far has.
        self._common = set(spec.space).intersection(*(run.params for run in self._trials if run.params))

    def next_trial(self) -> Run | None:
        """Add a trial to the record, or return None if the space has no untried point."""
        if len(self._trials) < len(self.listed):
            return self._record.add("trial", *self._take(self.listed[len(self._trials)]))
        spare = self._points.any_new()
        return self._draw(spare) if spare else None

    def finish_draws(self) -> None:
        """Give values to the trials that a stopped search had begun but not yet drawn."""
        for run in filter(_is_undrawn, self._trials):
            self._draw(self._points.any_new() or self.listed[0], run.number)

    def foreseen(self, trials: int) -> list[Settings]:
        """Return the values that a search of so many trials is known to use."""
        space = self._record.spec.space if trials > len(self.listed) else {}
        sampled = [{key: choice} for key, dimension in space.items() for choice in dimension.get("choices", ())]
        return [*(point.params for point in self.listed[:trials]), *sampled]

    def _draw(self, spare: Point, number: int | None = None) -> Run:
        def draw(study: Study, trial: FrozenTrial) -> tuple[Settings, Settings]:
            drawn = (self._points.new(self._sampler.draw(study, trial, self._common)) for _ in range(DRAWS))
            return self._take(next(filter(None, drawn), spare))

        return self._record.sample(draw, number)

    def _take(self, point: Point) -> tuple[Settings, Settings]:
        self._points.tried(point)
        self._common &= point.params.keys()
        return point.params, point.changes


def _is_undrawn(trial: Run) -> bool:
    return trial.state == "RUNNING" and trial.number > 0 and not trial.params
