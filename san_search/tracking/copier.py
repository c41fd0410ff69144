"""The process that copies one record to MLflow, again and again until its input closes. It prints its first trouble."""

import contextlib
import signal
import sys
import threading
from pathlib import Path

import filelock

from san_search.record.record import Record
from san_search.record.store import Store
from san_search.tracking.mirror import Mirror

PAUSE_SECONDS = 5


def keep_copying(folder: Path, store: Store) -> bool:
    """Whether the last copy succeeded."""
    closed = threading.Event()

    def wait_for_the_driver() -> None:
        sys.stdin.read()
        closed.set()

    threading.Thread(target=wait_for_the_driver, daemon=True).start()
    mirror, warned = None, False
    while True:
        last = closed.is_set()
        try:
            mirror = mirror or Mirror(Record(folder), store)
            mirror.copy(live=not last)
        except Exception as error:
            # What reached MLflow is unknown, so the next copy starts by asking it.
            mirror = None
            if not warned:
                cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
                with contextlib.suppress(BrokenPipeError):
                    print(cause, file=sys.__stdout__, flush=True)
            warned = True
        if last:
            return mirror is not None
        closed.wait(PAUSE_SECONDS)


if __name__ == "__main__":
    # Ray stops a job by signalling all of its processes, and the last copy is still to be made.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # MLflow prints a link for each run that it ends on a server, which the driver would take for trouble.
    sys.stdout = sys.stderr
    # The copier of a killed driver may still be at its last copy.
    with filelock.FileLock(Path(sys.argv[1]) / "mlflow.lock"):
        sys.exit(0 if keep_copying(Path(sys.argv[1]), Store(Path(sys.argv[2]))) else 1)
