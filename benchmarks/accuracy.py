"""Measure test accuracy over five folds, or a search's over five split seeds, beside the linear method's."""

import argparse
import resource
import time

import numpy as np

import san_search
from benchmarks.plain import paper_setup, plain_epoch_seconds


def listed(scores: list[float]) -> str:
    return f"{np.mean(scores):.2%} ({', '.join(f'{100 * score:.2f}' for score in scores)})"


def folds(data: str, preset: str, count: int) -> None:
    started = time.process_time()
    results = [san_search.train(data, preset=preset, fold=fold, settings={"device": "cpu"}) for fold in range(count)]
    seconds, peak = (time.process_time() - started) / count, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{preset}: {listed([each['test_accuracy'] for each in results])} on test")
    print(f"  {listed([each['test_accuracy_without_repeats'] for each in results])} without repeats of training rows")
    print(f"  {seconds:.1f} CPU seconds a training with its reading and scoring, at most {peak * 1024 / 1e9:.2f} GB")
    if data == "amazon":
        print(f"  {seconds / plain_epoch_seconds(paper_setup(data)[0]):.3f} plain epochs a training")
    linear = [san_search.train(data, method="linear", fold=fold)["test_accuracy"] for fold in range(count)]
    print(f"linear: {listed(linear)}")


def searches(data: str) -> None:
    ours, linear = [], []
    for seed in range(5):
        started = time.perf_counter()
        result = san_search.run("default", data=data, settings={"split_seed": seed})
        ours.append(result["best"]["test_accuracy"])
        linear.append(result["baseline"]["test_accuracy"])
        print(f"{result['name']}: {time.perf_counter() - started:.0f} s", flush=True)
    print(f"winner: {listed(ours)}\nlinear: {listed(linear)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--search", action="store_true", help="run the default space on each of five splits")
    given = parser.parse_args()
    if given.search:
        searches(given.data)
    else:
        folds(given.data, given.preset, 1 if given.data == "fdu-mtl" else 5)


if __name__ == "__main__":
    main()
