"""The errors that reach users as one message, without a traceback."""

import difflib
import errno
import textwrap
from collections.abc import Iterable

from san_search.support.masking import mask_text


class SanSearchError(Exception):
    """The work failed. The command line exits with 1."""


class InputError(SanSearchError, ValueError):
    """A file, flag or setting cannot be used. The message says where, and what to do. The command line exits with 2."""


def explain(error: BaseException) -> tuple[str, int]:
    """Return the message and the exit code for one of our errors, an interrupt, or an operating system error."""
    notes = getattr(error, "__notes__", [])
    if isinstance(error, KeyboardInterrupt):
        return " ".join(["Interrupted.", *notes]), 130
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        if error.errno == errno.ENOSPC:
            cause += "; free some room there"
        return ". ".join([f"{error.filename or 'the system'}: {cause}", *notes]), 1
    return mask_text(str(error)), 2 if isinstance(error, InputError) else 1


def cause_of(error: BaseException) -> str:
    """Describe a library's error briefly, by the operating system error that caused it or else by its first line."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and cause.strerror:
            return f"{cause.filename}: {cause.strerror}" if cause.filename else cause.strerror
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    first_line = mask_text(str(error)).strip().partition("\n")[0]
    return textwrap.shorten(first_line, 200, placeholder=" …") or type(error).__name__


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the error message for a name that does not exist, suggesting the nearest one that does."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; " + (f"choose from {', '.join(names)}" if names else "there are none yet")
