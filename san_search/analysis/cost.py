"""What a search's trainings cost, in trainings of the defaults."""

import statistics
from dataclasses import dataclass

import numpy as np

from san_search.record.record import Record, Run

#: Trainings are alike if the middle half of them take at most this factor of the defaults' time for as many epochs.
#: They may be shorter by its square, since early epochs are often cheaper, and counting those in full overruns nothing.
ALIKE_FACTOR = 1.5
#: Shorter times than this are mostly noise.
NOISE_SECONDS = 0.1
#: So many trials must have an epoch to tell whether trainings are alike.
FEWEST_TRIALS = 4
#: Until then, one on a worker that is not new tells it if it takes this many times as long.
FAR_FACTOR = 3
#: A new worker's first epoch includes its imports and compilation, which take up to this long.
COLD_SECONDS = 10


@dataclass(frozen=True)
class Unit:
    """One training of the defaults, by which costs are measured."""

    epochs: int
    #: The time of a usual epoch, the further time that a start takes, and the whole time.
    pace: float
    start: float
    seconds: float
    #: Whether it is that of a complete trial. Until one is, the longest trial so far stands in.
    is_known: bool

    @staticmethod
    def of(record: Record) -> "Unit":
        """Measure trial 0. If that has failed or was stopped, the first complete trial takes its place."""
        trials = [run for run in record.runs["trial"] if run.history]
        if not trials:
            return Unit(1, 1, 0, 1, is_known=False)
        first = record.runs["trial"][0]
        whole = (run for run in trials if run.state == "COMPLETE" and (run is first or first.state != "RUNNING"))
        model = next(whole, None) or (first if first.history and not first.ended else None)
        model = model or max(trials, key=lambda run: len(run.history))
        own, *later = (epoch["seconds"] for epoch in model.history)
        usual = statistics.median_low(run.history[0]["seconds"] for run in trials)
        own = min(own, max(usual, own - COLD_SECONDS))
        pace = statistics.median(later or [own])
        whole_time = max(own + sum(later), 1e-9)
        return Unit(len(model.history), pace, max(own - pace, 0), whole_time, model.state == "COMPLETE")

    def cost(self, epochs: float, seconds: float, in_time: bool) -> float:
        return seconds / self.seconds if in_time else epochs / self.epochs

    def seconds_for(self, run: Run, epochs: float) -> float:
        """Estimate the time of further epochs of a training."""
        if len(run.history) > 2:
            return epochs * statistics.median(epoch["seconds"] for epoch in run.history[-9:])
        expected = self.start + len(run.history) * self.pace
        return epochs * self.pace * (run.seconds / expected if run.history and expected else 1)


def differ_in_time(record: Record, unit: Unit, workers: int) -> bool:
    """Return whether the trials' epochs are a poor measure of their time, as when their sizes or their starts weigh."""
    trials = [run for run in record.runs["trial"] if run.history]
    each = unit.seconds / unit.epochs
    ratios = [(run.seconds + NOISE_SECONDS) / (each * len(run.history) + NOISE_SECONDS) for run in trials]
    if len(trials) < FEWEST_TRIALS + workers and max(ratios[workers:], default=0) > FAR_FACTOR:
        return True
    if len(trials) < FEWEST_TRIALS:
        return False
    # The first epochs on new workers are left out as far as the trials allow.
    ratios = ratios[len(trials) // 3 :]
    low, high = np.quantile(ratios, 0.25, method="higher"), np.quantile(ratios, 0.75, method="lower")
    return bool(low < 1 / ALIKE_FACTOR**2 or high > ALIKE_FACTOR)


def spent(record: Record, unit: Unit, without_epochs: int) -> float:
    """Return the cost so far. So many trainings have failed before their first epoch, and each counts as one."""
    return unit.cost(*record.trained, record.facts.get("costs_time", False)) + without_epochs / unit.epochs


def total_cost(record: Record) -> float:
    return spent(record, Unit.of(record), sum(bool(run.ended) and not run.history for run in record))


def costs_at_end(record: Record) -> dict[str, float]:
    """Return what the search had cost when each training had its last epoch, by the training's key."""
    unit, in_time = Unit.of(record), record.facts.get("costs_time", False)
    epochs = sorted((epoch["time"], epoch["seconds"], run.key) for run in record for epoch in run.history)
    totals = np.cumsum([unit.cost(1, seconds, in_time) for _, seconds, _ in epochs]).tolist()
    return {key: total for (_, _, key), total in zip(epochs, totals, strict=True)}
