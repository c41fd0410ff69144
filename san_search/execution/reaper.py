"""The process that clears up after a Ray session once its input closes, which also happens if the driver is killed.

Ray's agents outlive a killed driver by minutes. Each has the session's own new folder in its arguments.
"""

import contextlib
import os
import shutil
import signal
import sys

import psutil


def end_processes(folder: str) -> None:
    for process in psutil.process_iter(["cmdline"]):
        if any(f"{folder}/session_" in word for word in process.info["cmdline"] or ()) and _is_ray(process):
            with contextlib.suppress(psutil.Error):
                process.kill()


def _is_ray(process: psutil.Process) -> bool:
    """Tell one of Ray's processes from, say, the user's pager on one of its logs."""
    return any(f"{os.sep}ray{os.sep}" in word for word in process.info["cmdline"][:3])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.read()
    end_processes(sys.argv[1])
    shutil.rmtree(sys.argv[1], ignore_errors=True)
