"""How long the driver takes to choose the next training as the trials mount up, beside a draw of stock TPE."""

import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import optuna

from benchmarks.regret import ours
from benchmarks.regret.tasks import Curve, Task
from san_search.record.dimensions import Dimension
from san_search.record.record import Run
from san_search.search.search_plan import SearchPlan

SPACE = {key: Dimension(low=0.0, high=1.0, log=False) for key in "abcdefgh"}
TRIALS = 2000


def main() -> None:
    seconds, next_run = {}, SearchPlan.next_run

    def timed(plan: SearchPlan, workers: int) -> Run | None:
        started, run = time.perf_counter(), next_run(plan, workers)
        if run and run.role == "trial":
            seconds.setdefault(run.number, time.perf_counter() - started)
        return run

    def train(values: dict[str, float], seed: int) -> Curve:
        return Curve([-sum((values[key] - 0.3) ** 2 for key in SPACE) - 1 / epoch for epoch in range(1, 21)])

    with tempfile.TemporaryDirectory(dir=ours.SCRATCH) as store, patch.object(SearchPlan, "next_run", timed):
        record = ours.search(Task(SPACE, train, 0, -1), Path(store), 0, 4, trials=TRIALS + 50, budget=TRIALS)[0]
        stock = optuna.create_study(direction="maximize")
        stock.add_trials(record.studies["trial"].trials)
    started = time.perf_counter()
    for _ in range(10):
        stock.ask(record.spec.distributions)
    tpe = (time.perf_counter() - started) / 10
    for at in (100, TRIALS):
        near = [1000 * seconds[number] for number in range(at - 50, at + 50)]
        print(f"at trial {at}: {statistics.mean(near):.1f} ms on average, and {max(near):.0f} ms at most")
    print(f"that is {statistics.mean(near) / 1000 / tpe:.2f} of the {1000 * tpe:.0f} ms of TPE at trial {TRIALS}")


if __name__ == "__main__":
    main()
