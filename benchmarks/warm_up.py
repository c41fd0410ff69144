"""Time a sweep of λ_rplr over the paper's grid with and without shared warm-ups, and compare the scores.

python -m benchmarks.warm_up [DATA] [--preset NAME]
"""

import argparse
import tempfile
import time
from contextlib import nullcontext
from unittest.mock import patch

import san_search
from san_search.search.spaces import load_space
from san_search.support.patching import environment
from san_search.text.task.task import TextTask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default="amazon")
    parser.add_argument("--preset", default="fast")
    given, space = parser.parse_args(), {"lambda_rplr": load_space("amazon-sensitivity").dimensions["lambda_rplr"]}
    seconds, scores = [], set()
    with (
        tempfile.TemporaryDirectory() as store,
        environment({"SAN_SEARCH_BACKEND": "process", "SAN_SEARCH_TRACKING": "off"}),
    ):
        # This fills the caches, and compiles the kernels.
        san_search.train(given.data, preset=given.preset, settings={"warmup_epochs": 1, "rplr_epochs": 1}, store=store)
        # In this order, a steady drift of the machine's speed cancels out.
        for shares in (True, False, False, True):
            with nullcontext() if shares else patch.object(TextTask, "common_start", lambda _, settings: (0, settings)):
                started = time.perf_counter()
                result = san_search.sweep(space, data=given.data, preset=given.preset, seeds=2, store=store)
            seconds.append(time.perf_counter() - started)
            scores.add(tuple((run["score"], run["dev_log_loss"]) for run in result["runs"]))
    shared, apart = seconds[0] + seconds[3], seconds[1] + seconds[2]
    print(f"shared {shared:.0f} s, apart {apart:.0f} s, a ratio of {shared / apart:.2f}")
    print(f"the scores and log losses are {'the same' if len(scores) == 1 else 'DIFFERENT'}")


if __name__ == "__main__":
    main()
