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
from benchmarks.regret.tasks import Curve, Task, tasks_of

OURS = ("ours", "ours, no checkpoints", "ours, related", "ours, unrelated", "ours, all busy")
#: A trace is stored as its regrets at these costs.
COSTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60, 80, 100, 120, 160)
#: The earlier searches are of so many dev tasks, and each has this cost.
EARLIER_TASKS, EARLIER_COST = 5, 20


@cache
def earlier_store(benchmark: str, is_related: bool, scratch: Path) -> Path:
    """Search some dev tasks. Unrelated ones have the same space, and scores that are drawn at random."""
    store, random = scratch / f"{benchmark}-{is_related}", np.random.default_rng(0)
    for seed, make in enumerate(list(tasks_of(benchmark, "dev").values())[:EARLIER_TASKS]):
        task = make() if is_related else replace(make(), train=lambda *_: Curve([random.random()]), seconds=2)
        ours.search(task, store, seed, 4, name=str(seed), budget=ours.budget_for(task, EARLIER_COST), repeats=0)
    return store


def measure(task: Task, run: dict[str, Any], scratch: Path) -> dict[str, Any]:
    method, seed, workers, cost = (run[key] for key in ("method", "seed", "workers", "cost"))
    if method in PEERS:
        trace = trace_of(PEERS[method](task, seed), workers, cost)
    elif method.endswith("busy"):
        trace = ours.all_busy(task, seed, workers, cost)
    else:
        earlier = earlier_store(run["benchmark"], "unrel" not in method, scratch) if "related" in method else None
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
