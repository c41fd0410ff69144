"""An RPLR epoch of the paper preset on one thread, with pseudo-labelling and dev score, against the plain baseline."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

from benchmarks.plain import paper_setup, plain_epoch_seconds
from san_search.support.settings import Settings
from san_search.text.data.examples import Examples
from san_search.text.training.loop import Training


def rplr_epoch_seconds(examples: Examples, settings: Settings, epochs: int) -> float:
    """Return the median epoch time. Every epoch labels anew, which a real training does only for a new teacher."""
    training = Training(examples, settings | {"warmup_epochs": 1, "rplr_epochs": epochs, "rplr_start": "continue"})
    while not training.done:
        training.method.teacher_epoch = None
        training.run_epoch()
    return statistics.median(epoch["seconds"] for epoch in training.history[1:])


def fastest(work: Callable[[], object]) -> float:
    times = []
    for _ in range(10):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def print_bound(examples: Examples, plain: float) -> None:
    """Print a lower bound for Amazon's epoch, from this machine's best rate at each kind of work, with no overlap."""
    torch.set_num_threads(1)
    weights, steps, rows = 11.19e6, 150, 4 * 8
    state, left, right = torch.ones(3 * int(weights)), torch.randn(512, 1000), torch.randn(1000, 500)
    rewrite_rate = state.nbytes / fastest(lambda: state.mul_(1))
    flop_rate = 2 * 512 * 1000 * 500 / fastest(lambda: left @ right)
    table, ids = torch.randn(5000, 1000), torch.tensor(examples.bags.ids[:100_000]).long()
    gather_rate = len(ids) / fastest(lambda: torch.embedding_bag(table, ids, torch.arange(0, len(ids), 100)))
    # Batches through the shared encoder: 5 forward only, and 3 with both gradients. Through the private one: 2.
    shared, private, terms = (
        2 * (1000 * 500 + 500 * 128),
        2 * (1000 * 500 + 500 * 64),
        len(examples.bags.ids) / len(examples.bags),
    )
    predicted = len(examples.unlabeled) + len(examples.dev)
    parts = {
        "Adam's memory traffic": steps * 3 * 4 * weights / rewrite_rate,
        "matrix products": (steps * rows * (14 * shared + 6 * private) + predicted * (shared + private)) / flop_rate,
        "gathers": (steps * rows * (10 + 5) * 0.6 + 2 * predicted) * terms / gather_rate,
    }
    print(f"measured: {2 * rewrite_rate / 1e9:.0f} GB/s read and written, {flop_rate / 1e9:.0f} GFLOP/s")
    listed = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in parts.items())
    print(f"bound: {sum(parts.values()):.2f} s ({listed}), or {plain / sum(parts.values()):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["amazon", "fdu-mtl"])
    data = parser.parse_args().data
    examples, settings = paper_setup(data)
    plain = plain_epoch_seconds(examples)
    ours = rplr_epoch_seconds(examples, settings | {"device": "cpu"}, 5 if data == "amazon" else 1)
    print(f"plain {plain:.1f} s, san-search {ours:.2f} s: {plain / ours:.1f}x")
    if data == "amazon":
        print_bound(examples, plain)


if __name__ == "__main__":
    main()
