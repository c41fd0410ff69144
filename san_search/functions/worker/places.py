"""The line of the user's code that a failure or a result came from."""

import linecache
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

from san_search.support.masking import mask_text
from san_search.support.user_code import is_installed

OURS = Path(__file__).parents[2]


def traced(function: Callable[[Any], Any], argument: Any) -> tuple[Any, FrameType | None]:
    """Call the function, and return its result and its frame, which still knows the line that returned."""
    frames: list[FrameType] = []

    def catch(frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            frames.append(frame)
            sys.setprofile(None)

    sys.setprofile(catch)
    try:
        return function(argument), next(iter(frames), None)
    finally:
        sys.setprofile(None)


def users_traceback(error: BaseException) -> TracebackType | None:
    """Return the traceback from the first frame on that is not ours."""
    rest = error.__traceback__
    while rest and Path(rest.tb_frame.f_code.co_filename).is_relative_to(OURS):
        rest = rest.tb_next
    return rest


def last_users_line(error: BaseException) -> tuple[str, int] | None:
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(users_traceback(error))]
    return next((place for place in reversed(places) if _is_users(place[0])), None)


def in_words(place: tuple[str, int] | None) -> str:
    if place is None:
        return ""
    code = mask_text(linecache.getline(*place)).strip()[:120]
    return f" ({Path(place[0]).name}, line {place[1]}" + (f": {code})" if code else ")")


def _is_users(filename: str) -> bool:
    path = Path(filename)
    is_compiled = path.suffix in (".pyx", ".pxi") or filename.startswith("<frozen")
    return not (path.is_relative_to(OURS) or is_installed(path) or is_compiled)
