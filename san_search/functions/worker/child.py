"""A process that runs the user's code, with all that it starts in turn."""

import os
import selectors
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from san_search.functions.worker.guard import MARK, end_marked
from san_search.functions.worker.output import STDERR, STDOUT

#: A pipe holds this many bytes.
PIPE_BYTES = 2**16


@cache
def guarded_folder() -> Path:
    """Return this worker's scratch folder. When the worker dies, a guard removes it and ends the worker's children."""
    folder = tempfile.mkdtemp(prefix="san-worker-")
    # The worker holds the pipe's other end until it dies.
    watched, _ = os.pipe()
    command = [sys.executable, "-P", str(Path(__file__).with_name("guard.py")), folder]
    subprocess.run(command, stdin=watched, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    os.close(watched)
    return Path(folder)


class Child:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str], **options: Any) -> None:
        """Start it, with the options of `Popen`."""
        self._mark = f"{guarded_folder()}/{uuid.uuid4().hex}"
        variables = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", **os.environ, **variables, MARK: self._mark}
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        self.process = subprocess.Popen(command, env=variables, start_new_session=True, bufsize=0, **options)
        self._selector = selectors.DefaultSelector()
        for stream, pipe in {STDOUT: self.process.stdout, STDERR: self.process.stderr}.items():
            if pipe:
                self._selector.register(pipe, selectors.EVENT_READ, stream)

    @property
    def has_pipes(self) -> bool:
        """Return whether any process may still write to its output."""
        return any(key.data for key in self._selector.get_map().values())

    def also_wake_for(self, file: Any) -> None:
        self._selector.register(file, selectors.EVENT_READ)

    def read(self, seconds: float) -> tuple[list[tuple[int, bytes]], bool]:
        """Wait for output. Return it by stream, and whether the file of `also_wake_for` can be read."""
        chunks, is_woken = [], False
        for key, _ in self._selector.select(seconds):
            if key.data is None:
                is_woken = True
            elif content := os.read(key.fd, PIPE_BYTES):
                chunks.append((key.data, content))
            else:
                self._selector.unregister(key.fileobj)
        return chunks, is_woken

    def how_it_ended(self) -> str:
        if (code := self.process.wait()) >= 0:
            return f"exited with code {code}"
        advice = ", as when memory runs out" if -code == signal.SIGKILL else ""
        return f"was ended by signal {-code} ({signal.strsignal(-code)}){advice}"

    def end(self) -> None:
        """End it, and whatever it has left running."""
        if self.process.poll() is None or self.has_pipes:
            end_marked(self._mark)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._selector.close()
        with self.process:
            pass
