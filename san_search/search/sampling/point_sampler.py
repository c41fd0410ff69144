"""Which settings a search tries next: the defaults, the listed and the queued points, and then Optuna's draws."""

from typing import Any

from san_search.execution.task import Task
from san_search.record.record import Record, Run
from san_search.search.sampling.points import Point, Points
from san_search.search.sampling.study import SamplerStudy
from san_search.support.errors import InputError
from san_search.support.settings import Settings

#: When so many of Optuna's draws in a row give no new point, a random new one is taken.
DRAWS = 5


class PointSampler:
    def __init__(self, record: Record, task: Task) -> None:
        self._record, self._trials, spec = record, record.runs["trial"], record.spec
        self._points = Points(spec, task, (run.params for run in self._trials if not _is_undrawn(run)))
        #: The points of the first trials that the user has not queued. Trial 0 has the defaults.
        self.listed = self._points.listed([*spec.earlier_trials, *spec.seeded_trials])
        self._own = self._points.listed(spec.seeded_trials)
        #: The numbers of the trials that have been started from that list.
        self._from_list = [run.number for run in self._trials if not _is_added(run)][: len(self.listed)]
        for run in filter(_is_undrawn, () if spec.learns_space else self._trials):
            record.set_values(run, *self._take(self._points.any_new() or self.listed[0]))
        self._study = self._new_study()

    def is_chosen(self, trial: Run) -> bool:
        """Return whether the user chose the trial's values, as those of the defaults, of `start` or of `add`."""
        return _is_added(trial) or (trial.number in self._from_list and trial.place.get("origin") != "earlier")

    def queued_trial(self) -> Run | None:
        """Add the next trial that the user has queued, unless its values have been tried."""
        for request in self._record.requests.waiting("add"):
            trial = self._add_by_hand(request.content)
            request.remove()
            if trial:
                return trial
        return None

    def next_trial(self, first_step: int) -> Run | None:
        """Add a trial to the record, or return None if the space has no untried point.

        The scores of trials with fewer epochs than `first_step` are not learnt from.
        """
        spec = self._record.spec
        if len(self._from_list) < len(self.listed):
            point = self.listed[len(self._from_list)]
            # An objective's worker must tell a listed trial from a sampled one.
            place = {"origin": "listed"} if spec.learns_space and self._from_list else {}
            trial = self._add(point, **(place if point in self._own else {"origin": "earlier"}))
            self._from_list.append(trial.number)
            return trial
        if spec.learns_space:
            if self._study.space != spec.space:
                self._study = self._new_study()
            return self._add(Point(self._study.draw(first_step), {}))
        for _ in range(DRAWS):
            if drawn := self._points.new(self._study.draw(first_step)):
                return self._add(drawn)
            self._study.drop()
        spare = self._points.any_new()
        return self._add(spare) if spare else None

    def foreseen(self, trials: int) -> list[Settings]:
        """Return the values that a search of so many trials is known to use."""
        space = self._record.spec.space if trials > len(self.listed) else {}
        sampled = [{key: choice} for key, dimension in space.items() for choice in dimension.get("choices", ())]
        return [*(point.params for point in self.listed[:trials]), *sampled]

    def on_look(self, trial: Run) -> None:
        self._study.on_look(trial)

    def on_end(self, trial: Run) -> None:
        self._study.on_end(trial)

    def _new_study(self) -> SamplerStudy:
        starts = [self._record.spec.settings | point.params for point in self.listed]
        return SamplerStudy(self._record, starts, self._is_new)

    def _is_new(self, values: Settings) -> bool:
        # The sampler leaves out a hyperparameter that has one value.
        single = {key: it["choices"][0] for key, it in self._record.spec.space.items() if "choices" in it}
        return self._points.new(single | values) is not None

    def _add_by_hand(self, values: Settings) -> Run | None:
        try:
            point = self._points.settle(values)
        except InputError:
            # The training then fails with the same reason, which the user gets to see.
            point = Point(values, {})
        if any(point.params in (run.params, run.proposed) for run in self._trials if run.state != "FAIL"):
            return None
        return self._add(point, origin="added")

    def _add(self, point: Point, **place: Any) -> Run:
        trial = self._record.add("trial", *self._take(point), **place)
        self._study.on_start(trial)
        return trial

    def _take(self, point: Point) -> tuple[Settings, Settings]:
        self._points.tried(point)
        return point.params, point.changes


def _is_added(trial: Run) -> bool:
    return trial.place.get("origin") == "added"


def _is_undrawn(trial: Run) -> bool:
    return trial.state == "RUNNING" and trial.number > 0 and not trial.params
