"""One call of the user's function, in the process in which it runs."""

import inspect
import os
import sys
import tempfile
import time
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir
from pathlib import Path
from pkgutil import resolve_name
from types import FrameType
from typing import Any

from san_search.functions.worker import places
from san_search.functions.worker.calls import MOST_EPOCHS, Call, Ended, Event, Loaded, Result, Resumed
from san_search.functions.worker.metrics import BadResult, flat, numbers_in
from san_search.functions.worker.tune_session import TuneSession
from san_search.functions.worker.workspace import variables_of
from san_search.support.errors import SanSearchError
from san_search.support.internals.of_tune_session import set_session
from san_search.support.masking import mask_text, secrets_in
from san_search.support.patching import replaced, variables
from san_search.support.user_code import UserCode
from trainables.trainer import breaks_the_gpu, explain_failure, lacks_memory

#: These import Ray Tune or Optuna, so they are imported only for code that needs them.
CALLERS = {
    "class": "san_search.functions.worker.tune_class:train_class",
    "objective": "san_search.functions.worker.objective:call_objective",
}


class Stopped(BaseException):
    """Unwinds the user's code when its training is over. Like Ctrl-C, it passes the handlers of ordinary errors."""


class Session:
    def __init__(self, call: Call, tell: Callable[[Event], bool]) -> None:
        """`tell` passes an event to the trainer. After a `Result`, it returns whether the training goes on."""
        self.call, self.training, self.tell = call, call.training, tell
        self.epochs, self._started = 0, time.monotonic()
        self._checkpoint, self._has_asked = call.checkpoint, False
        #: Whether the trainer has stopped the training, or the code has stopped itself as hopeless.
        self.is_pruned = False
        self._place: tuple[str, int] | None = None

    def run(self, code: UserCode) -> Ended:
        """Call the code, and return how it ended. Its traceback, if it raises, goes to standard error."""
        try:
            with ExitStack() as stack:
                stack.enter_context(chdir(Path.cwd()))
                stack.enter_context(replaced(sys, "argv", [code.name]))
                stack.enter_context(variables(variables_of(self.training, self.call.folder)))
                function = code.load()
                self.tell(Loaded(time.perf_counter()))
                stack.enter_context(variables({"TUNE_ORIG_WORKING_DIR": str(Path.cwd())}))
                if self.call.enters_folder:
                    os.chdir(self.call.folder)
                set_session(TuneSession(self))
                stack.callback(set_session, None)
                caller = CALLERS.get(self.call.interface)
                resolve_name(caller)(self, function) if caller else self._call_function(function)
        except Stopped:
            pass
        except BdbQuit:
            raise
        except (Exception, SystemExit) as error:
            traceback.print_exception(type(error), error, places.users_traceback(error))
            may_pass = lacks_memory(error) or breaks_the_gpu(error)
            return Ended(
                self._explain(error), may_pass, raised=not isinstance(error, SanSearchError), is_spent=may_pass
            )
        return Ended(pruned=self.is_pruned, place=places.in_words(self._place))

    def result_of(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Call the function, and note the line at which it returned."""
        result, frame = places.traced(function, argument)
        self._note(frame)
        return result

    def report(self, result: Any, checkpoint: Path | None = None, is_last: bool = False) -> None:
        """Hand over an epoch, and raise `Stopped` if it was the last."""
        objective = self.training.objective
        if objective.others and isinstance(result, tuple | list) and len(result) == 1 + len(objective.others):
            result = {each.label: value for each, value in zip((objective, *objective.others), result, strict=True)}
        given = flat(result, objective.label)
        is_last = is_last or self.has_reached_stop(given)
        if not self.hand_over(given, checkpoint, is_last) or is_last:
            raise Stopped

    def hand_over(self, given: dict[str, Any], checkpoint: Path | None = None, is_last: bool = False) -> bool:
        """Hand over an epoch's values, and return whether the trainer lets the training go on."""
        if self.is_pruned:
            raise Stopped
        if self.epochs == MOST_EPOCHS:
            advice = "give one an epoch, and end it yourself or with stop: {training_iteration: N}"
            raise BadResult(f"more than {MOST_EPOCHS:,} results; {advice}")
        self.epochs, self._checkpoint = self.epochs + 1, checkpoint or self._checkpoint
        self.is_pruned = not self.tell(Result(numbers_in(given, self.training.objective.label), checkpoint, is_last))
        return not self.is_pruned

    def has_reached_stop(self, given: dict[str, Any]) -> bool:
        """Return whether `stop` applies to the values of the epoch that is about to be handed over."""
        if not self.training.stop:
            return False
        spent = {"training_iteration": self.epochs + 1, "time_total_s": time.monotonic() - self._started}
        values = numbers_in(given, self.training.objective.label) | spent
        return self.training.has_reached_stop(values)

    def last_checkpoint(self) -> Path | None:
        """Return the last checkpoint. Code that asks for it before its first result goes on from there."""
        if not (self.epochs or self._has_asked):
            self._has_asked = True
            self.epochs, self._started = self.call.epochs, self._started - self.call.seconds
            self.tell(Resumed())
        return self._checkpoint

    def new_checkpoint(self) -> Path:
        """Return an empty folder, which belongs to the trainer once it has been reported."""
        return Path(tempfile.mkdtemp(dir=self.call.checkpoints))

    def _call_function(self, function: Callable[[Any], Any]) -> None:
        result = self.result_of(function, self.training.config)
        if not isinstance(result, Iterator):
            if result is not None or not self.epochs:
                self.report(result)
            return
        generator = result if inspect.isgenerator(result) else None
        try:
            for each in result:
                self._note(generator and generator.gi_frame)
                self.report(each)
        finally:
            if generator:
                generator.close()

    def _note(self, frame: FrameType | None) -> None:
        self._place = (frame.f_code.co_filename, frame.f_lineno) if frame else self._place

    def _explain(self, error: BaseException) -> str:
        """Describe an error, with the last line of the user's code that it passed through."""
        place, reason = places.last_users_line(error), explain_failure(error)
        if isinstance(error, BadResult):
            place, reason = place or self._place, f"the function gave {reason}"
        elif self.call.enters_folder and isinstance(error, FileNotFoundError):
            reason += "; code for Tune runs in its trial's folder, unless RAY_CHDIR_TO_TRIAL_DIR is 0"
        reason = mask_text(reason, secrets_in(self.training.config).values()).strip()
        return (reason if len(reason) <= 300 else f"{reason[:300]}…") + places.in_words(place)
