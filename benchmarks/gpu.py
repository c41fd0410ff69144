"""The paper preset on a GPU against the plain baseline on the same GPU. It needs neither Ray, Optuna nor MLflow."""

import argparse
import multiprocessing
import time
from typing import Any

import torch

from benchmarks.epoch import rplr_epoch_seconds
from benchmarks.plain import paper_setup, plain_epoch_seconds
from san_search.text.training.loop import Training

#: A training of 30 warm-up and 30 RPLR epochs costs the baseline about this many of its RPLR epochs.
PLAIN_EPOCHS_PER_TRAINING = 50


def train_together(data: str, graph: int, start: Any) -> None:
    examples, settings = paper_setup(data)
    training = Training(examples, settings | {"device": "cuda", "cuda_graph": graph})
    start.wait(600)
    training.finish()


def trainings_per_hour(data: str, graph: int, count: int) -> float:
    """Measure the throughput of `count` processes that share the GPU, as Ray's fractional shares make them do."""
    context = multiprocessing.get_context("spawn")
    start = context.Barrier(count + 1)
    workers = [context.Process(target=train_together, args=(data, graph, start)) for _ in range(count)]
    for worker in workers:
        worker.start()
    start.wait(600)
    started = time.perf_counter()
    for worker in workers:
        worker.join()
    return 3600 * sum(worker.exitcode == 0 for worker in workers) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["amazon", "fdu-mtl"])
    parser.add_argument("--together", type=int, default=8, help="trainings at once; 0 skips that part")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    examples, settings = paper_setup(arguments.data)
    plain = plain_epoch_seconds(examples, "cuda")
    print(f"{torch.cuda.get_device_name()}: plain {plain:.2f} s an epoch")
    for graph in (0, 1):
        torch.cuda.reset_peak_memory_stats()
        ours = rplr_epoch_seconds(examples, settings | {"device": "cuda", "cuda_graph": graph}, 5)
        memory = torch.cuda.max_memory_reserved() / 1e9
        print(f"cuda_graph={graph}: {ours:.3f} s an epoch, {plain / ours:.1f}x, {memory:.1f} GB")
        if arguments.together:
            rate = trainings_per_hour(arguments.data, graph, arguments.together)
            print(f"  {rate:.0f} trainings an hour, {rate * plain * PLAIN_EPOCHS_PER_TRAINING / 3600:.0f}x")


if __name__ == "__main__":
    main()
