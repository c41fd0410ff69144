"""Time the overhead of `run demo` and the prediction of one row of counts, beside an older checkout."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from san_search.support.machine import usable_cores


def timed(checkout: Path, *arguments: object) -> tuple[Any, float]:
    command = [sys.executable, "-m", "san_search", *map(str, arguments), "--json"]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)}, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout), time.perf_counter() - started


def outside_training(checkout: Path, scratch: Path) -> float:
    """Return the seconds that `run demo` spends outside training, in a new store."""
    result, seconds = timed(checkout, "run", "demo", "--store", tempfile.mkdtemp(dir=scratch))
    runs = [*result["trials"], *result["confirmations"], result["baseline"]]
    return seconds - sum(run["seconds"] for run in runs) / usable_cores()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older", type=Path, help="a checkout of the release, with its dependencies installed")
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    checkouts = given.older.resolve(), Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (rows := scratch / "rows.svmlight").write_text("".join(f"{n % 2} {n % 2}:1 {n + 2}:1\n" for n in range(2000)))
        (one := scratch / "one.svmlight").write_text("1 1:1 5:2\n")
        # These also leave each checkout's kernels compiled.
        model, _ = (timed(it, "train", "--data", rows, "--store", scratch)[0]["model"] for it in checkouts)
        works = {
            "predicting one row": lambda it: timed(it, "predict", model, one, "--output", scratch / "out.csv")[1],
            "outside training in run demo": lambda it: outside_training(it, scratch),
        }
        for name, work in works.items():
            turns = [[work(it) for it in checkouts] for _ in range(given.repeats)]
            old, new = map(statistics.median, zip(*turns, strict=True))
            print(f"{name}: {old:.1f} s before, {new:.1f} s now, or {new / old:.0%}", flush=True)


if __name__ == "__main__":
    main()
