"""The driver's side of tracking. A process of its own copies the record to MLflow, so logging holds nothing up."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from san_search.record.store import Store
from san_search.support.progress import Progress
from san_search.tracking.connection import environment, is_server, tracking_uri

#: How long the end of a search waits for the copy to a database, for one to a server, and when it was interrupted.
DATABASE_SECONDS, SERVER_SECONDS, INTERRUPTED_SECONDS = 300, 45, 20
#: The prefix of the line in which the copier warns that all was copied but the model.
REFUSED = "refused: "


def start_copier(folder: Path, store: Store) -> "subprocess.Popen[str]":
    """Start the copier. It makes a last copy when its input closes, which also happens if this process is killed."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "san_search.tracking.copier", str(folder), str(store.root)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=environment(),
        process_group=0,
    )


@contextmanager
def copying_to_mlflow(
    folder: Path, store: Store, progress: Progress, until: float = math.inf
) -> Iterator[Callable[[], None]]:
    """Copy a record to MLflow during the block, warning once at most. A copy not done by `until` goes on by itself.

    Yields a function that makes the copy catch up now.
    """
    copier, warned = start_copier(folder, store), threading.Event()
    assert copier.stdin and copier.stdout
    pipe = copier.stdin.fileno()

    def warn(trouble: str) -> None:
        if not warned.is_set():
            warned.set()
            progress.warn(f"{trouble}. Its copy catches up by itself, or by: san-search sync '{folder.name}'")

    def catch_up() -> None:
        with suppress(OSError):
            os.write(pipe, b"\n")

    def relay() -> None:
        for line in copier.stdout or ():
            if line.startswith(REFUSED):
                progress.warn(line.strip().removeprefix(REFUSED))
            else:
                warn(f"cannot log to MLflow ({line.strip()})")

    listener = threading.Thread(target=relay, daemon=True)
    listener.start()
    timeout = INTERRUPTED_SECONDS
    try:
        yield catch_up
        timeout = SERVER_SECONDS if is_server(tracking_uri(store)) else DATABASE_SECONDS
    finally:
        copier.stdin.close()
        try:
            failed = copier.wait(max(min(timeout, until - time.monotonic()), 0))
            listener.join()
            copier.stdout.close()
            if failed:
                warn("cannot log to MLflow")
        except subprocess.TimeoutExpired:
            warn("MLflow is slow")
