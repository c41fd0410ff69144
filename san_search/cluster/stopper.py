"""A watchdog process that stops a job on the head once its input closes, even if the job's client is killed."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def stopped_afterwards(cluster: str, job: str, has_ended: Callable[[], bool]) -> Iterator[None]:
    """Have the job stopped, over a new connection, unless it has ended by the end of the block."""
    command = [sys.executable, "-P", "-m", __name__, cluster, job]
    quiet = subprocess.DEVNULL
    stopper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)
    assert stopper.stdin
    with stopper.stdin:
        try:
            yield
        finally:
            if has_ended():
                stopper.kill()
                stopper.wait()


if __name__ == "__main__":
    sys.stdin.read()
    from san_search.cluster.client import stop_job

    stop_job(*sys.argv[1:])
