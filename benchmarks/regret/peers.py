"""Real samplers, pruners and schedulers of Optuna, Ray Tune and Syne Tune, with their defaults, on a virtual clock.

A peer is credited with the best score of any epoch, whether or not that trial ends, and deciding costs it nothing.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import optuna
from optuna.pruners import HyperbandPruner, MedianPruner, NopPruner
from optuna.samplers import RandomSampler, TPESampler
from optuna.samplers._tpe import _truncnorm
from optuna.trial import TrialState
from scipy import special

from benchmarks.regret.tasks import START_SECONDS, Curve, Task
from san_search.record.dimensions import distribution, middle
from san_search.search.pruning import Pruner

# Optuna computes these in plain Python, which would take most of the benchmark's time. The values are the same.
_truncnorm._log_ndtr, _truncnorm._ndtr, _truncnorm._ndtri_exp = special.log_ndtr, special.ndtr, special.ndtri_exp


class Training:
    def __init__(self, number: int, curve: Curve, handle: Any) -> None:
        self.trial_id, self.curve, self.handle, self.epochs = number, curve, handle, 0

    @property
    def last(self) -> float:
        return self.curve.scores[self.epochs - 1]

    @property
    def is_done(self) -> bool:
        return self.epochs == len(self.curve.scores)


class Optuna:
    def __init__(self, task: Task, seed: int, sampler: Any = TPESampler, pruner: Any = NopPruner) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.task, self.seed, self.storage = task, seed, optuna.storages.InMemoryStorage()
        parts = {"sampler": sampler(seed=seed), "pruner": pruner(), "storage": self.storage}
        self.study = optuna.create_study(study_name=str(seed), direction="maximize", **parts)
        self.space = {key: distribution(it) for key, it in task.space.items()}

    def start(self, number: int) -> Training:
        trial = self.study.ask(self.space)
        curve = self.task.train(trial.params, self.seed)
        # The sampler is told which row of a table it has got.
        for key, value in (curve.values or {}).items():
            self.storage.set_trial_param(trial.number, key, value, self.space[key])
        return Training(number, curve, trial)

    def goes_on(self, training: Training) -> bool:
        training.handle.report(training.last, training.epochs)
        return not training.handle.should_prune()

    def end(self, training: Training) -> None:
        best = max(training.curve.scores) if training.is_done else None
        self.study.tell(training.handle, best, TrialState.COMPLETE if training.is_done else TrialState.PRUNED)

    def result(self, training: Training) -> tuple[float, float] | None:
        """Return the seconds that ending the search now would add, and its score, if this epoch gives a result."""
        return 0, training.last if training.curve.expected is None else training.curve.expected


class TuneAsha(Optuna):
    """Tune's `OptunaSearch` tells Optuna the last score of a stopped trial as a complete one's."""

    def __init__(self, task: Task, seed: int, sampler: Any) -> None:
        from ray.tune.schedulers import ASHAScheduler

        super().__init__(task, seed, sampler)
        self.asha = ASHAScheduler(metric="score", mode="max", max_t=int(task.seconds) * 4)

    def start(self, number: int) -> Training:
        self.asha.on_trial_add(None, training := super().start(number))
        return training

    def goes_on(self, training: Training) -> bool:
        result = {"training_iteration": training.epochs, "score": training.last}
        return self.asha.on_trial_result(None, training, result) == self.asha.CONTINUE

    def end(self, training: Training) -> None:
        self.study.tell(training.handle, training.last)


class SyneBohb(Optuna):
    def __init__(self, task: Task, seed: int) -> None:
        from syne_tune import config_space
        from syne_tune.optimizer.baselines import BOHB

        def domain(it: Any) -> Any:
            kind = ("log" if it["log"] else "") + ("randint" if isinstance(it["low"], int) else "uniform")
            return getattr(config_space, kind)(it["low"], it["high"])

        self.task, self.seed = task, seed
        space = {key: domain(it) for key, it in task.space.items()}
        self.bohb = BOHB(space, "score", "epoch", int(task.seconds), do_minimize=False, random_seed=seed)

    def start(self, number: int) -> Training:
        from syne_tune.backend.trial_status import Trial

        curve = self.task.train(values := self.bohb.suggest().config, self.seed)
        self.bohb.on_trial_add(trial := Trial(number, curve.values or values, datetime.now()))
        return Training(number, curve, trial)

    def goes_on(self, training: Training) -> bool:
        return self.bohb.on_trial_result(training.handle, {"epoch": training.epochs, "score": training.last}) != "STOP"

    def end(self, training: Training) -> None:
        if training.is_done:
            self.bohb.on_trial_complete(training.handle, {"epoch": training.epochs, "score": training.last})


class Release(Optuna):
    """The search of releases up to 0.5.0: the defaults, TPE, the cautious pruner, and five repeats of each finalist."""

    def __init__(self, task: Task, seed: int) -> None:
        super().__init__(task, seed, partial(TPESampler, multivariate=True, constant_liar=True))
        self.study.enqueue_trial({key: middle(it) for key, it in task.space.items()} | task.defaults)
        self.pruner, self.complete, self.started = Pruner(), list[Training](), 0

    def start(self, number: int) -> Training:
        self.started = number + 1
        return super().start(number)

    def goes_on(self, training: Training) -> bool:
        scores, rule = training.curve.scores, training.trial_id and self.pruner.rule()
        if stops := rule and rule(best := max(scores[: training.epochs]), training.epochs, len(scores)):
            training.handle.report(best, training.epochs)
        return not stops

    def end(self, training: Training) -> None:
        super().end(training)
        if training.is_done:
            self.pruner.add(training.curve.scores)

    def result(self, training: Training) -> tuple[float, float] | None:
        if not training.is_done:
            return None
        self.complete.append(training)
        ranked = sorted(self.complete, key=lambda it: (it.trial_id != 0, -max(it.curve.scores)))
        finalists = [it.curve for it in ranked[: 1 + min(3, max(1, self.started // 8))]]
        seconds = sum(START_SECONDS + len(it.scores) * it.epoch_seconds for it in finalists)
        return 5 * seconds * (len(finalists) > 1), max(it.true_score for it in finalists)


PEERS: dict[str, Callable[[Task, int], Optuna]] = {
    "TPE, median pruner": partial(Optuna, pruner=MedianPruner),
    "TPE, Hyperband": lambda task, seed: Optuna(task, seed, pruner=partial(HyperbandPruner, 1, int(task.seconds))),
    "TPE, ASHA": partial(TuneAsha, sampler=TPESampler),
    "random, ASHA": partial(TuneAsha, sampler=RandomSampler),
    "Syne Tune's BOHB": SyneBohb,
    "release 0.5.0": Release,
}


def trace_of(peer: Optuna, workers: int, cost: float) -> list[tuple[float, float]]:
    """Return the true score of the peer's choice against the cost, which is the workers times the clock."""
    task, numbers, due = peer.task, itertools.count(), list[tuple[float, int, Training]]()
    trace, leading = [(0.0, -math.inf)], -math.inf

    def start(now: float) -> None:
        training = peer.start(next(numbers))
        heapq.heappush(due, (now + START_SECONDS + training.curve.epoch_seconds, training.trial_id, training))

    for _ in range(workers):
        start(0)
    while due[0][0] * workers <= cost * task.seconds:
        now, number, training = heapq.heappop(due)
        training.epochs += 1
        is_release = isinstance(peer, Release)
        if (is_release or training.last > leading) and (result := peer.result(training)):
            leading = training.last
            trace.append(((now * workers + result[0]) / task.seconds, result[1]))
        if not training.is_done and peer.goes_on(training):
            heapq.heappush(due, (now + training.curve.epoch_seconds, number, training))
        else:
            peer.end(training)
            start(now)
    return sorted(trace)
