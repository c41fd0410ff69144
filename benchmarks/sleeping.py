"""A training that sleeps. It imports no torch, so that 64 of them fit on a small machine."""

import os
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WORKERS, EPOCHS, SLEEP_SECONDS = 64, 60, 0.05


def sleep(config: dict[str, Any]) -> Iterator[dict[str, float]]:
    """Wait for all workers to start, which busy ones would delay on a small machine, and then report epochs."""
    (arrived := Path(os.environ["SLEEPERS"])).joinpath(str(os.getpid())).touch()
    while len(list(arrived.iterdir())) < WORKERS:
        time.sleep(1)
    for _ in range(EPOCHS):
        time.sleep(SLEEP_SECONDS)
        yield {"dev_accuracy": random.random(), "worker": os.getpid()}
