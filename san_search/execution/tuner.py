"""Ray Tune, with an executor in the place of its searcher, scheduler and stopper.

Tune's own state is thrown away at the end. To resume is to start a fresh Tuner on what the record has unfinished.
"""

import io
import time
from collections.abc import Callable, Collection
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Protocol

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from san_search.execution.task import Resources
from san_search.support.internals.of_ray import actor_of, losses_as_deaths
from trainables.adapter import TuneAdapter
from trainables.messages import Job, Parcel, Report

#: The executor looks at its trainings and machines this often.
LOOK_SECONDS = 0.2


class Listener(Protocol):
    def suggest(self, trial_id: str) -> dict[str, Parcel[Job]] | str | None: ...

    def take(self, trial_id: str, report: Report) -> bool: ...

    def lose(self, trial_id: str, reason: str, may_pass: bool, died: bool) -> None: ...

    def look_around(self, running: Collection[str]) -> list[str]:
        """Called several times a second with the trials that have a worker. Return those to end at once."""


def run_trials(executor: Listener, needs: Resources, scratch: Path) -> None:
    link = _Link(executor)
    tuning = tune.TuneConfig(search_alg=_Searcher(link), scheduler=_Scheduler(link), num_samples=-1, reuse_actors=True)
    running = tune.RunConfig(name="tune", storage_path=str(scratch), verbose=0, stop=_Stopper(link))
    running.checkpoint_config = tune.CheckpointConfig(checkpoint_at_end=False)
    sized = tune.with_resources(TuneAdapter, tune.PlacementGroupFactory([needs]))
    with losses_as_deaths():
        tune.Tuner(sized, tune_config=tuning, run_config=running).fit()
    if link.error:
        raise link.error


class _Link:
    """Tune's way to the executor. Tune would pickle the executor, and would wrap or swallow its exceptions."""

    def __init__(self, executor: Listener) -> None:
        self.executor = executor
        self.error: Exception | None = None
        #: Tune's controller, once it has a trial.
        self.controller: Any = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()

    def call(self, method: Callable[..., Any], *arguments: Any, after_error: Any) -> Any:
        if self.error is None:
            try:
                return method(*arguments)
            except Exception as error:
                self.error = error
        return after_error


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def suggest(self, trial_id: str) -> Any:
        return self.link.call(self.link.executor.suggest, trial_id, after_error=Searcher.FINISHED)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Stopper(tune.Stopper):
    """After an error it ends the trials that wait for a machine too."""

    def __init__(self, link: _Link) -> None:
        self.link, self.looked = link, 0.0

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        link = self.link
        if link.error is None and time.monotonic() - self.looked < LOOK_SECONDS:
            return False
        self.looked = time.monotonic()
        live = {trial.trial_id: trial for trial in link.controller.get_live_trials()} if link.controller else {}
        running = [key for key, trial in live.items() if trial.status == Trial.RUNNING]
        for key in live.keys() & link.call(link.executor.look_around, running, after_error=running):
            # Tune would ask the worker to stop, and wait ten minutes for one that hangs.
            if key in running:
                ray.kill(actor_of(live[key]))
            else:
                # Tune announces this on standard output, which belongs to our result.
                with redirect_stdout(io.StringIO()):
                    link.controller.stop_trial(live[key])
        return link.error is not None


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.link.controller = tune_controller

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        goes_on = self.link.call(self.link.executor.take, trial.trial_id, result["report"].open(), after_error=False)
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        cause = str(trial.get_pickled_error() or "").strip().splitlines()
        reason = "its worker died again and again" + (f": {cause[-1][:300]}" if cause else "")
        self.link.call(self.link.executor.lose, trial.trial_id, reason, True, True, after_error=None)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """The stock version looks through every trial that has ever run, at each step."""
        return next((trial for trial in tune_controller.get_live_trials() if trial.status == Trial.PENDING), None)
