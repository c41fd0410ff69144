"""The limit that `--time` sets. All moments are on the clock of `time.monotonic`."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from san_search.support.errors import SanSearchError

#: The work may run over by this share of its time, or by these seconds if that is more.
GRACE_SHARE, GRACE_SECONDS = 0.1, 10


class OutOfTime(SanSearchError):
    """The time ended before there was anything to hand over."""


class Interrupted(BaseException):
    """Raised by `interrupted_at`. Like Ctrl-C, it passes the handlers of ordinary errors."""


@dataclass(frozen=True)
class TimeLimit:
    started: float = 0
    seconds: float = math.inf

    @property
    def deadline(self) -> float | None:
        """Return the moment that plans aim at, or None without a limit."""
        return self.started + self.seconds if math.isfinite(self.seconds) else None

    @property
    def end(self) -> float:
        """Return the moment by which the command must have ended."""
        return self.started + self.seconds + max(GRACE_SHARE * self.seconds, GRACE_SECONDS)


NO_LIMIT = TimeLimit()


@contextmanager
def interrupted_at(moment: float) -> Iterator[None]:
    """Raise `Interrupted` in the block at that moment. Only the main thread can be interrupted."""
    if math.isinf(moment) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise Interrupted

    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, max(moment - time.monotonic(), 0.001))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
