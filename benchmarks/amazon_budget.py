"""`run amazon --budget 12` against the 40 trials and the confirmations of another checkout, both on real Ray.

Each winner is then trained on seeds that no search has seen, and scored on dev. No test score is read.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from san_search.text.data.sources import load_corpus
from san_search.text.training.loop import Training
from san_search.text.training.settings import resolve
from san_search.text.training.validation import prepare_for

FRESH_SEEDS = range(5000, 5006)


@cache
def fresh_scores(params: str) -> list[float]:
    corpus = load_corpus("amazon")
    given = (json.loads(params) | {"seed": it, "dev_seed": it, "threads": 1} for it in FRESH_SEEDS)
    each = (resolve("san", "fast", corpus, it) for it in given)
    return [Training(prepare_for(corpus, it).examples, it).finish().score or 0 for it in each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the tree whose search runs")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 100, 200])
    parser.add_argument("--budget", help="without it, the search has its 40 trials")
    given = parser.parse_args()
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as store:
            flags = ["--set", f"seed={seed}", "--store", store, *(["--budget", given.budget] if given.budget else [])]
            command, started = [sys.executable, "-m", "san_search", "run", "amazon", "--json", *flags], time.monotonic()
            environment = os.environ | {"PYTHONPATH": str(given.checkout), "SAN_SEARCH_TRACKING": "off"}
            result = json.loads(subprocess.check_output(command, cwd=given.checkout, env=environment))
        seconds, best = time.monotonic() - started, result["trials"][result["best_trial"]]
        epochs = sum(run["epochs"] for run in [*result["trials"], *result["confirmations"]])
        scores = fresh_scores(json.dumps(best["params"]))
        cost = f"{epochs / best['epochs']:.1f} trainings in {seconds:.0f} s"
        print(f"seed {seed}: trial {best['number']} after {cost}, {statistics.mean(scores):.2%} on fresh seeds")
        print(f"  {best['params']} {[round(it, 4) for it in scores]}", flush=True)


if __name__ == "__main__":
    main()
