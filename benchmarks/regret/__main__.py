"""Run searches on recorded curves, and add their regrets to a file. It goes on where it stopped.

LCBench and TaskSet are read from `curves` under SAN_SEARCH_DATA. `summary` prints the file and draws the plot.
"""

import argparse
import itertools
import json
import tempfile
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.regret import ours
from benchmarks.regret.peers import PEERS, trace_of
from benchmarks.regret.tasks import Curve, Task, portfolio, tasks_of

EARLIER_KINDS = ("related", "unrelated", "portfolio")
OURS = ("ours", *(f"ours, {kind}" for kind in ("no checkpoints", "all busy", *EARLIER_KINDS)))
#: A trace is stored as its regrets at these costs.
COSTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60, 80, 100, 120, 160)
#: The earlier searches are of so many dev tasks, and each has this cost.
EARLIER_TASKS, EARLIER_COST = 5, 20


@cache
def earlier_store(benchmark: str, kind: str, scratch: Path) -> Path:
    """Return a store of earlier searches of one of three kinds.

    `related` ones have searched some dev tasks. `unrelated` ones have the same space, and scores that are drawn at
    random. Those of `portfolio` each have one of the five points that come with the curves as their winner.
    """
    store, random = scratch / f"{benchmark}-{kind}", np.random.default_rng(0)
    makers = list(tasks_of(benchmark, "dev").values())[:EARLIER_TASKS]
    for at, values in enumerate(portfolio(benchmark) if kind == "portfolio" else ()):
        ours.search(replace(makers[0](), defaults=values), store, 0, 1, name=str(at), trials=1)
    for seed, make in enumerate(() if kind == "portfolio" else makers):
        task = make() if kind == "related" else replace(make(), train=lambda *_: Curve([random.random()]), seconds=2)
        ours.search(task, store, seed, 4, name=str(seed), budget=ours.budget_for(task, EARLIER_COST), repeats=0)
    return store


def measure(task: Task, run: dict[str, Any], scratch: Path) -> dict[str, Any]:
    method, seed, workers, cost = (run[key] for key in ("method", "seed", "workers", "cost"))
    if method in PEERS:
        trace = trace_of(PEERS[method](task, seed), workers, cost)
    elif method.endswith("busy"):
        trace = ours.all_busy(task, seed, workers, cost)
    else:
        kind = method.removeprefix("ours, ")
        earlier = earlier_store(run["benchmark"], kind, scratch) if kind in EARLIER_KINDS else None
        return ours.with_budget(task, seed, workers, cost, "checkpoints" not in method, earlier)
    reached = {at: [score for spent, score in trace if spent <= at][-1] for at in COSTS if at <= cost}
    return {"regrets": {at: task.regret(score) for at, score in reached.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--methods", nargs="+", default=["ours"], choices=[*OURS, *PEERS])
    parser.add_argument("--benchmarks", nargs="+", default=["lcbench", "taskset"], help="also recorded and misleading")
    parser.add_argument("--split", default="test", choices=["dev", "test"], help="tune on dev only")
    parser.add_argument("--costs", nargs="+", type=int, default=[10, 20, 40], help="a peer needs only the largest")
    parser.add_argument("--workers", nargs="+", type=int, default=[4])
    parser.add_argument("--runs", type=int, default=24, help="for each benchmark, shared among its tasks")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    done = [json.loads(line)["run"] for line in given.file.read_text().splitlines()] if given.file.exists() else []
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1), given.file.open("a") as file:
        grid = itertools.product(range(given.runs), given.benchmarks, given.workers, given.methods, given.costs)
        for seed, benchmark, workers, method, cost in grid:
            tasks = tasks_of(benchmark, given.split)
            name = list(tasks)[seed % len(tasks)]
            run = {"benchmark": benchmark, "task": name, "seed": seed, "workers": workers, "method": method}
            if (run := run | {"cost": cost}) not in done:
                print(json.dumps({"run": run} | measure(tasks[name](), run, Path(scratch))), file=file, flush=True)


if __name__ == "__main__":
    main()
