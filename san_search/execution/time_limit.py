"""The limit that `--time` sets, and the clock that it runs on."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from san_search.support.errors import SanSearchError

#: The work may run over by this share of its time, or by these seconds if that is more.
GRACE_SHARE, GRACE_SECONDS = 0.1, 10


class OutOfTime(SanSearchError):
    """The time ended before there was anything to hand over."""


class Interrupted(BaseException):
    """Raised by `TimeLimit.interrupted_at`. Like Ctrl-C, it passes the handlers of ordinary errors."""


@dataclass
class VirtualClock:
    """The clock of a simulation. Only the backend moves it."""

    now: float = 0

    def __call__(self) -> float:
        return self.now


@dataclass(frozen=True)
class TimeLimit:
    started: float = 0
    seconds: float = math.inf
    clock: Callable[[], float] = time.monotonic

    @property
    def is_set(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def deadline(self) -> float:
        """Return the moment that plans aim at."""
        return self.started + self.seconds

    @property
    def end(self) -> float:
        """Return the moment by which the command must have ended."""
        return self.deadline + max(GRACE_SHARE * self.seconds, GRACE_SECONDS)

    @contextmanager
    def interrupted_at(self, moment: float, or_when: Callable[[], bool] | None = None) -> Iterator[None]:
        """Raise `Interrupted` in the block at that moment, or within a second of the condition's coming true.

        Only the main thread can be interrupted, and only in real time.
        """
        is_main = threading.current_thread() is threading.main_thread()
        if (math.isinf(moment) and not or_when) or not is_main or isinstance(self.clock, VirtualClock):
            yield
            return

        def set_timer() -> tuple[float, float]:
            seconds = max(moment - self.clock(), 0.001)
            return signal.setitimer(signal.ITIMER_REAL, min(seconds, 1) if or_when else seconds)

        def interrupt(*_: object) -> None:
            if not or_when or or_when() or self.clock() >= moment:
                raise Interrupted
            set_timer()

        handler = signal.signal(signal.SIGALRM, interrupt)
        timer = set_timer()
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)


NO_LIMIT = TimeLimit()
