"""Search the space `auto` on a built-in corpus, and print each fold's test accuracy and blend members."""

import argparse
import time

import numpy as np

import san_search
from san_search.cli.options import settings as parse_settings
from san_search.execution.ray_session import ray_session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--folds", type=int, default=1, help="FDU-MTL has a split of its own, and so just one")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given, scores = parser.parse_args(), []
    with ray_session(None):
        for fold in range(given.folds):
            started, settings = time.perf_counter(), parse_settings(given.set) | {"fold": fold}
            result = san_search.run(data=given.data, trials=given.trials, settings=settings)
            best, seconds = result["best"], time.perf_counter() - started
            members = ", ".join(f"{it['family']} {it['share']:.0%}" for it in result["leaderboard"] if it["share"])
            scores.append(100 * best["test_accuracy"])
            print(f"fold {fold}: {scores[-1]:.2f} in {seconds:.0f} s, from {members}", flush=True)
    print(f"mean {np.mean(scores):.2f}")


if __name__ == "__main__":
    main()
