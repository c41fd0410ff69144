"""The two places in which a trainer runs the user's function: a process of its own, or the calling one."""

import io
import shutil
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import redirect_stderr, redirect_stdout, suppress
from multiprocessing.connection import Connection
from typing import ClassVar, TextIO

from greenlet import getcurrent, greenlet

from san_search.functions.worker.calls import Call, Ended, Event, Result, Resumed
from san_search.functions.worker.child import Child
from san_search.functions.worker.output import STDOUT, Output
from san_search.support.user_code import UserCode

#: A function that is stopped has this long for its `finally` blocks.
TIDYING_SECONDS = 10
HOST = (
    "import sys; sys.path[:] = sys.argv[2:]; from san_search.functions.worker import host; host.serve(int(sys.argv[1]))"
)


class Link(ABC):
    """One call of the function. It waits after each `Result` until it is asked for its next event, or is closed."""

    @abstractmethod
    def next_event(self, seconds: float) -> Event | None:
        """Let the function go on, and return what it does next, or None if it does nothing in about that time."""

    @abstractmethod
    def close(self) -> None:
        """Stop the function if it has not ended."""


class _Host:
    """A process that has the user's code. Keeping it between trainings saves its imports and keeps its caches."""

    #: The one that waits for this worker's next training.
    idle: ClassVar["_Host | None"] = None
    #: The code that has been seen to fail in a used process and to work in a new one.
    single_use: ClassVar[UserCode | None] = None

    def __init__(self, code: UserCode) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-c", HOST, str(theirs.fileno()), *sys.path]
            self.child = Child(command, _our_ray(), pass_fds=[theirs.fileno()], stderr=subprocess.STDOUT)
        self.code, self.connection, self.is_used = code, Connection(ours.detach()), False
        self.child.also_wake_for(self.connection)
        self.send(code)

    @classmethod
    def take(cls, code: UserCode) -> "_Host":
        host, cls.idle = cls.idle, None
        if host and host.code == code and host.child.process.poll() is None:
            return host
        if host:
            host.end()
        return cls(code)

    def send(self, message: object) -> None:
        # If it has died, the next read says so.
        with suppress(ConnectionError):
            self.connection.send(message)

    def end(self) -> None:
        self.child.end()
        self.connection.close()


def _our_ray() -> dict[str, str]:
    """Return the variable with which a function that calls Ray joins the worker's, and does not start its own."""
    ray = sys.modules.get("ray")
    return {"RAY_ADDRESS": ray.get_runtime_context().gcs_address} if ray and ray.is_initialized() else {}


class ProcessLink(Link):
    """In a process of its own, the function has the main thread, and its output outlives a crash."""

    def __init__(self, code: UserCode, call: Call, output: Output) -> None:
        self._host, self._output = _Host.take(code), output
        self._is_waiting, self._goes_on = False, True
        self._ended: Ended | None = None
        #: Whether it has given a result, and whether it is being tried again.
        self._call, self._has_begun, self._is_retried = call, False, False
        self._host.send(call)

    def next_event(self, seconds: float) -> Event | None:
        """Code may be unable to start twice in one process. If it raises in a used one, it is tried in a new one."""
        event = self._receive(seconds)
        has_raised = isinstance(event, Ended) and event.raised
        if has_raised and self._host.is_used and not self._has_begun:
            self._retry()
            return None
        if isinstance(event, Result) or (isinstance(event, Resumed) and self._call.checkpoint):
            self._has_begun = True
        if self._is_retried and isinstance(event, Result):
            _Host.single_use = self._host.code
        return event

    def _retry(self) -> None:
        self._host.end()
        self._output.add(STDOUT, b"[An earlier training ran in that process, so this one is tried in a new one.]\n")
        if not self._call.checkpoint:
            shutil.rmtree(self._call.folder, ignore_errors=True)
            self._call.folder.mkdir(exist_ok=True)
        self._host, self._ended, self._is_retried = _Host(self._host.code), None, True
        self._host.send(self._call)

    def _receive(self, seconds: float) -> Event | None:
        host, deadline = self._host, time.monotonic() + seconds
        if self._is_waiting:
            self._is_waiting = False
            host.send(self._goes_on)
        while not self._read(max(deadline - time.monotonic(), 0)):
            if time.monotonic() >= deadline:
                # A process that it has forked may keep the connection open.
                return None if host.child.process.poll() is None else self._death()
        try:
            event = host.connection.recv()
        except (EOFError, ConnectionError):
            return self._death()
        self._is_waiting = isinstance(event, Result)
        if isinstance(event, Ended):
            self._ended = event
            self._read(0)
        return event

    def close(self) -> None:
        # Only a function that waits can be told to stop.
        deadline, self._goes_on = time.monotonic() + (TIDYING_SECONDS if self._is_waiting else 0), False
        while not self._ended and (left := deadline - time.monotonic()) > 0:
            self._receive(left)
        is_reusable = self._call.training.reuses_process and self._host.code != _Host.single_use
        if is_reusable and self._ended and not self._ended.is_spent:
            _Host.idle, self._host.is_used = self._host, True
        else:
            self._host.end()

    def _read(self, seconds: float) -> bool:
        """Read the output, and return whether an event has come."""
        chunks, has_event = self._host.child.read(seconds)
        for stream, content in chunks:
            self._output.add(stream, content)
        return has_event

    def _death(self) -> Ended:
        reason = f"its process {self._host.child.how_it_ended()}"
        self._read(0)
        self._ended = Ended(reason, may_pass=True, is_spent=True)
        return self._ended


class HereLink(Link):
    """Runs the function in the calling thread, where a debugger can stop it. Its output is also shown."""

    def __init__(self, code: UserCode, call: Call, output: Output) -> None:
        from san_search.functions.worker.session import Session

        self._events: deque[Event] = deque()
        self._function = greenlet(lambda _: self._events.append(Session(call, self._tell).run(code)))
        self._tee = _Tee(output, sys.stderr)

    def next_event(self, seconds: float) -> Event | None:
        if not self._events:
            self._switch(True)
        return self._events.popleft()

    def close(self) -> None:
        while self._function:
            self._switch(False)

    def _switch(self, goes_on: bool) -> None:
        with redirect_stdout(self._tee), redirect_stderr(self._tee):
            self._function.switch(goes_on)

    def _tell(self, event: Event) -> bool:
        self._events.append(event)
        # One of the function's own threads cannot be paused.
        if isinstance(event, Result) and getcurrent() is self._function:
            return self._function.parent.switch()
        return True


class _Tee(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, output: Output, shown: TextIO) -> None:
        self._output, self._shown = output, shown

    def write(self, text: str) -> int:
        self._output.add(STDOUT, text.encode(errors="replace"))
        return self._shown.write(text)

    def flush(self) -> None:
        if not self._shown.closed:
            self._shown.flush()

    def fileno(self) -> int:
        return self._shown.fileno()
