"""The process that clears up after a worker once its input closes, which also happens if the worker is killed.

It runs as a script, so it imports nothing of ours. The user's processes are known by a variable that they inherit,
since a launcher such as torchrun gives each of its own a new session.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

MARK = "SAN_SEARCH_PROCESS"
#: A process has this long to end by itself.
GRACE_SECONDS = 3


def end_marked(prefix: str) -> None:
    """End the processes whose mark starts with the prefix."""
    import psutil

    def send(number: int) -> bool:
        """Send a signal to each, and return whether there was any. Signal 0 does nothing."""
        found = False
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if psutil.Process(pid).environ().get(MARK, "").startswith(prefix):
                    os.kill(pid, number)
                    found = True
        return found

    deadline, is_running = time.monotonic() + GRACE_SECONDS, send(signal.SIGTERM)
    while is_running and time.monotonic() < deadline:
        time.sleep(0.02)
        is_running = send(0)
    if is_running:
        send(signal.SIGKILL)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Ray kills a worker's children with it, so the guard is a grandchild.
    if not os.fork():
        sys.stdin.read()
        end_marked(f"{sys.argv[1]}/")
        shutil.rmtree(sys.argv[1], ignore_errors=True)
