"""Which settings a search tries next: the defaults, the listed and the queued points, and then Optuna's draws."""

from typing import Any

from optuna.study import Study
from optuna.trial import FrozenTrial

from san_search.execution.task import Task
from san_search.record.dimensions import holds, is_number, nearest
from san_search.record.record import Record, Run
from san_search.search.points import Point, Points
from san_search.search.sampler import Sampler
from san_search.support.errors import InputError
from san_search.support.settings import Settings

#: When so many of Optuna's draws in a row give no new point, a random new one is taken.
DRAWS = 5


class PointSampler:
    def __init__(self, record: Record, task: Task) -> None:
        self._record, self._trials, spec = record, record.runs["trial"], record.spec
        self._points = Points(spec, task, (run.params for run in self._trials if not _is_undrawn(run)))
        #: The points of the first trials that the user has not queued. Trial 0 has the defaults.
        self.listed = self._points.listed()
        #: The numbers of the trials that have been started from that list.
        self._from_list = [run.number for run in self._trials if not _is_added(run)][: len(self.listed)]
        #: The hyperparameters that every trial so far has. Those of an objective's trial show only at its end.
        self._common: set[str] | None = None
        for run in self._trials:
            self.on_end(run) if spec.learns_space else self._narrow(run.params)
        self._start_sampler()

    def is_sampled(self, trial: Run) -> bool:
        return not _is_added(trial) and trial.number not in self._from_list

    def queued_trial(self) -> Run | None:
        """Add the next trial that the user has queued, unless its values have been tried."""
        for request in self._record.requests.waiting("add"):
            trial = self._add_by_hand(request.content)
            request.remove()
            if trial:
                return trial
        return None

    def next_trial(self) -> Run | None:
        """Add a trial to the record, or return None if the space has no untried point."""
        if len(self._from_list) < len(self.listed):
            # An objective's worker must tell a listed trial from a sampled one.
            place: dict[str, Any] = {"origin": "listed"} if self._record.spec.learns_space and self._from_list else {}
            trial = self._record.add("trial", *self._take(self.listed[len(self._from_list)]), **place)
            self._from_list.append(trial.number)
            return trial
        if self._record.spec.learns_space:
            return self._record.sample(self._propose)
        spare = self._points.any_new()
        return self._draw(spare) if spare else None

    def finish_draws(self) -> None:
        """Give values to the trials that a stopped search had begun but not yet drawn. An objective draws its own."""
        for run in filter(_is_undrawn, () if self._record.spec.learns_space else self._trials):
            self._draw(self._points.any_new() or self.listed[0], run.number)

    def foreseen(self, trials: int) -> list[Settings]:
        """Return the values that a search of so many trials is known to use."""
        space = self._record.spec.space if trials > len(self.listed) else {}
        sampled = [{key: choice} for key, dimension in space.items() for choice in dimension.get("choices", ())]
        return [*(point.params for point in self.listed[:trials]), *sampled]

    def on_end(self, trial: Run) -> None:
        if self._record.spec.learns_space and trial.state == "COMPLETE":
            self._narrow(trial.params)

    def _start_sampler(self) -> None:
        spec = self._record.spec
        self._space, self._placed = spec.space, dict[int, Settings]()
        self._sampler = Sampler(spec.distributions, spec.settings["seed"], len(self._trials), self._values_of)

    def _values_of(self, trial: FrozenTrial) -> Settings:
        """Return a trial's values that lie in the space. One that a narrowed range has lost counts at its edge."""
        if trial.number in self._placed:
            return self._placed[trial.number]
        run, placed = self._trials[trial.number], {}
        for key, value in ((run.proposed if run.state == "RUNNING" else {}) | run.params).items():
            dimension = self._space.get(key, {"choices": []})
            if holds(dimension, value):
                placed[key] = value
            elif "low" in dimension and key in trial.params and is_number(value):
                placed[key] = nearest(dimension, value)
        if run.state != "RUNNING":
            self._placed[trial.number] = placed
        return placed

    def _add_by_hand(self, values: Settings) -> Run | None:
        try:
            point = self._points.settle(values)
        except InputError:
            # The training then fails with the same reason, which the user gets to see.
            point = Point(values, {})
        if any(point.params in (run.params, run.proposed) for run in self._trials if run.state != "FAIL"):
            return None
        return self._record.add("trial", *self._take(point), origin="added")

    def _propose(self, study: Study, trial: FrozenTrial) -> tuple[Settings, Settings]:
        """Draw a value for each hyperparameter that an objective has ever asked for."""
        if self._space != self._record.spec.space:
            self._start_sampler()
        return self._sampler.draw(study, trial, self._common or ()), {}

    def _draw(self, spare: Point, number: int | None = None) -> Run:
        def draw(study: Study, trial: FrozenTrial) -> tuple[Settings, Settings]:
            drawn = (self._points.new(self._sampler.draw(study, trial, self._common or ())) for _ in range(DRAWS))
            return self._take(next(filter(None, drawn), spare))

        return self._record.sample(draw, number)

    def _take(self, point: Point) -> tuple[Settings, Settings]:
        if not self._record.spec.learns_space:
            self._points.tried(point)
            self._narrow(point.params)
        return point.params, point.changes

    def _narrow(self, params: Settings) -> None:
        if params:
            self._common = set(params) if self._common is None else self._common & params.keys()


def _is_added(trial: Run) -> bool:
    return trial.place.get("origin") == "added"


def _is_undrawn(trial: Run) -> bool:
    return trial.state == "RUNNING" and trial.number > 0 and not trial.params
