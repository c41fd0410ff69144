"""A call of the user's function as a worker's trainer."""

import copy
import inspect
import linecache
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from types import FrameType
from typing import Any

from san_search.support.errors import SanSearchError
from san_search.support.masking import mask_text, secrets_in
from san_search.support.objective import Epoch, Objective, Outcome
from san_search.support.settings import Settings
from san_search.support.user_code import UserCode, is_installed
from trainables.trainer import Grant, Trainer, explain_failure

#: Keys that an epoch or an outcome has already. A user's metric of such a name is stored as `reported_NAME`.
RESERVED = ("epoch", "time", "seconds", "run", "restart", "per_domain", "best_epoch", "metrics", "host", "reason")
#: Without this limit, a function that never ends would fill the store.
MOST_EPOCHS = 100_000
ADVICE = "return a number or a dict of metrics, or yield one such dict an epoch"


def stored_name(metric: str) -> str:
    return f"reported_{metric}" if metric in RESERVED else metric


def best_of(history: Sequence[Epoch], objective: Objective) -> Outcome:
    """Return the metrics of the first epoch that has the best score."""
    best = max(history, key=lambda epoch: objective.merit(epoch[objective.metric]))
    metrics = {name: value for name, value in best.items() if name not in RESERVED}
    return {objective.metric: best[objective.metric], "best_epoch": best["epoch"], "metrics": metrics}


class FunctionTrainer(Trainer):
    def __init__(self, settings: Settings, grant: Grant, code: UserCode, objective: Objective) -> None:
        self.function, self.settings, self.objective = code.load(), settings, objective
        self._history: list[Epoch] = []
        self._results, self._done = self._call(), False
        #: The file and the line at which the function last returned or yielded.
        self._place: tuple[str, int] | None = None

    @property
    def history(self) -> list[Epoch]:
        return self._history

    @property
    def done(self) -> bool:
        return self._done

    def run_epoch(self) -> None:
        started = time.perf_counter()
        for result in self._results:
            if len(self._history) == MOST_EPOCHS:
                raise self._bad_result(f"more than {MOST_EPOCHS:,} results; yield once an epoch")
            timing = {"epoch": len(self._history), "seconds": time.perf_counter() - started}
            self._history.append(timing | self._metrics(result))
            return
        if not self._history:
            raise self._bad_result(f"no result; {ADVICE}")
        self._done = True

    def outcome(self) -> Outcome:
        return best_of(self._history, self.objective)

    def close(self) -> None:
        """Let a generator that was stopped early run its `finally` blocks."""
        self._results.close()

    def explain(self, error: BaseException) -> str:
        """Describe an error, with the last line of the user's code that it passed through."""
        inner = dropwhile(lambda frame: frame.filename != __file__, traceback.extract_tb(error.__traceback__))
        frames = [frame for frame in inner if _is_users(frame.filename)]
        reason = mask_text(explain_failure(error), secrets_in(self.settings).values()).strip()
        reason = reason if len(reason) <= 300 else f"{reason[:300]}…"
        return reason + (_where(frames[-1].filename, frames[-1].lineno or 0) if frames else "")

    def _call(self) -> Any:
        """Yield each of the function's results, and note the line that it came from."""
        result, frame = _traced(self.function, copy.deepcopy(self.settings))
        if not isinstance(result, Iterator):
            self._place, frame = _place_of(frame), None
            yield result
            return
        frame = result.gi_frame if inspect.isgenerator(result) else frame
        self._place = _place_of(frame)
        try:
            for each in result:
                self._place = _place_of(frame)
                yield each
        finally:
            if inspect.isgenerator(result):
                result.close()

    def _metrics(self, result: Any) -> dict[str, float]:
        """Return the finite numbers in a result, and raise an error if the objective is not among them."""
        name = self.objective.label
        given = result if isinstance(result, Mapping) else {name: result}
        if name not in given:
            raise self._bad_result(f"no {name!r}, only {', '.join(map(repr, list(given)[:10])) or 'an empty dict'}")
        numbers = {str(key): number for key, value in given.items() if (number := _number(value)) is not None}
        if name not in numbers:
            shown = mask_text(repr(given[name]), secrets_in(self.settings).values())[:60]
            raise self._bad_result(f"{shown} as {name!r}, which is not a number; {ADVICE}")
        if not math.isfinite(numbers[name]):
            raise self._bad_result(f"{'NaN' if math.isnan(numbers[name]) else 'an infinite value'} as {name!r}")
        return {stored_name(key): number for key, number in numbers.items() if math.isfinite(number)}

    def _bad_result(self, what: str) -> SanSearchError:
        return SanSearchError(f"the function gave {what}" + (_where(*self._place) if self._place else ""))


def _number(value: Any) -> float | None:
    """Convert a number, a NumPy scalar or a tensor with one element to a float. Return None for anything else."""
    try:
        return None if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None


def _traced(function: Callable[[Settings], Any], settings: Settings) -> tuple[Any, FrameType | None]:
    """Call the function, and return its result and its frame, which still knows the line that returned."""
    frames: list[FrameType] = []

    def catch(frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            frames.append(frame)
            sys.setprofile(None)

    sys.setprofile(catch)
    try:
        return function(settings), next(iter(frames), None)
    finally:
        sys.setprofile(None)


def _place_of(frame: FrameType | None) -> tuple[str, int] | None:
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def _is_users(filename: str) -> bool:
    ours = Path(filename).is_relative_to(Path(__file__).parents[1])
    return not (ours or is_installed(Path(filename)) or filename.endswith(".pyx") or filename.startswith("<frozen"))


def _where(filename: str, line: int) -> str:
    code = mask_text(linecache.getline(filename, line)).strip()[:120]
    return f" ({Path(filename).name}, line {line}" + (f": {code})" if code else ")")
