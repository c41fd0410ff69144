"""The Optuna study that a search's sampler reads. It lives in memory, and is made anew from the record."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import optuna
from optuna.trial import TrialState

from san_search.record.dimensions import holds, is_number, nearest, rounded
from san_search.record.record import Record, Run
from san_search.search.sampling.curve_sampler import CurveSampler
from san_search.search.sampling.observations import EXCESSES, VALUES
from san_search.search.sampling.optunas import make_sampler
from san_search.support.errors import InputError
from san_search.support.objective import metric_of
from san_search.support.settings import Settings


class SamplerStudy:
    """The record's own study cannot serve, since it has one objective and keeps the distributions of earlier spaces."""

    def __init__(self, record: Record, starts: Sequence[Settings], accepts: Callable[[Settings], bool]) -> None:
        spec, trials = record.spec, record.runs["trial"]
        self.space, self._distributions, self._objective = spec.space, spec.distributions, spec.objective
        self._objectives, self._named = (spec.objective, *spec.objective.others), record.facts.get("sampler")
        # With the same seed, a resumed search would draw its first values again.
        seed = int(np.random.default_rng([spec.settings["seed"], len(trials)]).integers(2**32))
        #: Optuna's trial for each of ours that has not ended, and the one that was drawn last.
        self._open: dict[int, optuna.Trial] = {}
        self._drawn: optuna.Trial | None = None
        with self._sampling():
            own = self._own = CurveSampler(seed, self._distributions, starts, accepts)
            self._study = optuna.create_study(
                directions=[{"max": "maximize", "min": "minimize"}[it.mode] for it in self._objectives],  # type: ignore[misc]
                sampler=make_sampler(self._named, self.space, seed) if self._named and self.space else own,
            )
        for trial in trials:
            self.on_start(trial)
            self.on_end(trial) if trial.ended else self.on_look(trial)

    def draw(self, first_step: int) -> Settings:
        """Return a value for every hyperparameter. They belong to the next trial, unless they are dropped."""
        self._own.first_step = first_step
        with self._sampling():
            self._drawn = self._study.ask(self._distributions)
        return {key: rounded(value, self._distributions[key]) for key, value in self._drawn.params.items()}

    def drop(self) -> None:
        """Forget the last draw, whose values conflict or have been tried."""
        assert self._drawn
        self._drawn.set_user_attr(VALUES, {})
        self._tell(self._drawn, None, TrialState.FAIL)
        self._drawn = None

    def on_start(self, trial: Run) -> None:
        values = trial.params or trial.proposed
        if not self._drawn:
            placed = {key: values[key] for key, it in self.space.items() if key in values and holds(it, values[key])}
            # A number that a narrowed range has lost counts at its edge.
            numbers = {key: it for key, it in values.items() if is_number(it) and "low" in self.space.get(key, {})}
            placed = {key: nearest(self.space[key], it) for key, it in numbers.items()} | placed
            with self._sampling():
                self._study.enqueue_trial(placed)
                self._drawn = self._study.ask({key: self._distributions[key] for key in placed})
        self._open[trial.number], self._drawn = self._drawn, None
        self._open[trial.number].set_user_attr(VALUES, values)

    def on_look(self, trial: Run) -> None:
        """Report the best score so far."""
        objective = self._objective
        if (merits := objective.merits(trial.history)) and not objective.others:
            best = max(merits) if trial.score is None else objective.merit(trial.score)
            with self._sampling():
                self._open[trial.number].report(objective.sign * best, len(merits))
            if excesses := objective.excesses(trial.outcome or trial.history[-1]):
                self._open[trial.number].set_user_attr(EXCESSES, excesses)

    def on_end(self, trial: Run) -> None:
        self.on_look(trial)
        own = self._open.pop(trial.number)
        if trial.params != own.user_attrs[VALUES]:
            own.set_user_attr(VALUES, trial.params)
        if trial.state != "COMPLETE":
            self._tell(own, None, TrialState[trial.state])
            return
        with self._sampling():
            for name, excess in self._objective.excesses(trial.outcome).items():
                own.set_constraint(name, excess)
        self._tell(own, [metric_of(trial.outcome, it.metric) or 0 for it in self._objectives], TrialState.COMPLETE)

    def _tell(self, trial: optuna.Trial, values: list[float] | None, state: TrialState) -> None:
        # A sampler that has run out of points calls `Study.stop`, which raises this outside `optimize`.
        with self._sampling(), suppress(RuntimeError):
            self._study.tell(trial, values, state)

    @contextmanager
    def _sampling(self) -> Iterator[None]:
        """Keep Optuna's warnings from the user, and name the sampler that cannot serve."""
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (ImportError, TypeError, ValueError) as error:
            if not self._named:
                raise
            raise InputError(f"sampler {self._named['name']}: {error}; mend that, or give sampler: default") from error
