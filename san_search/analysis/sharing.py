"""A record as others may see it. Its notes and the reasons of its failures end before anything that may quote data."""

import copy
import re
from dataclasses import replace

from san_search.record.record import Record, Run

#: A note puts cells and headings in quotes. An apostrophe follows a letter, so it opens none.
_QUOTATION = re.compile(r"(?<!\w)['\"].*", re.S)
#: An exception's message follows a colon, and can hold anything.
_MESSAGE = re.compile(r"(: |['\"]).*", re.S)
#: The reason may end in the line of the user's code at which the training failed.
_PLACE = re.compile(r"(.*)( \([^\s()]+, line \d+(?:: [^\n]*)?\))", re.S)


def without_texts(record: Record) -> Record:
    """Return a copy that is only for reading, and that does not follow the record's later changes."""
    shared = copy.copy(record)
    shared.spec = replace(record.spec, notes=[_QUOTATION.sub("…", note) for note in record.spec.notes])
    shared.runs = {role: list(map(run_without_texts, runs)) for role, runs in record.runs.items()}
    return shared


def run_without_texts(run: Run) -> Run:
    """Keep the kind of a failure and its place in the code."""
    if not (reason := run.outcome.get("reason")):
        return run
    cause, place = found.groups() if (found := _PLACE.fullmatch(reason)) else (reason, "")
    cause = _MESSAGE.sub(lambda cut: ": …" if cut[1] == ": " else "…", cause)
    return replace(run, outcome=run.outcome | {"reason": cause + place})
