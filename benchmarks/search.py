"""Time a whole command on Amazon, in plain epochs. The arguments go to san-search, as in `run amazon`."""

import json
import os
import subprocess
import sys
import time

from benchmarks.plain import paper_setup, plain_epoch_seconds


def main() -> None:
    plain, started = plain_epoch_seconds(paper_setup("amazon")[0]), time.perf_counter()
    result = json.loads(subprocess.check_output([sys.executable, "-m", "san_search", *sys.argv[1:], "--json"]))
    seconds = time.perf_counter() - started
    runs = result.get("runs") or [*result["trials"], *result["confirmations"], result["baseline"]]
    share = sum(run["seconds"] for run in runs) / seconds / len(os.sched_getaffinity(0))
    pruned = sum(run["state"] == "PRUNED" for run in runs)
    print(f"{result['name']}: {len(runs)} trainings, {pruned} pruned, in {seconds:.0f} s")
    print(f"{seconds / plain:.2f} plain epochs of {plain:.1f} s; workers were inside an epoch {share:.1%} of the time")


if __name__ == "__main__":
    main()
