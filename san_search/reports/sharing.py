"""A record as others may see it. Its notes and the reasons of its failures end before anything that may quote data."""

import copy
import re
from dataclasses import replace

from san_search.record.record import Record, Run

#: A note puts cells and headings in quotes. An apostrophe follows a letter, so it opens none.
_QUOTATION = re.compile(r"(?<!\w)['\"].*", re.S)
#: An exception's message follows a colon, and can hold anything.
_MESSAGE = re.compile(r"(: |['\"]).*", re.S)


def has_texts(record: Record) -> bool:
    """Return whether the record has rows of data. A search of a user's function has none."""
    return record.spec.data["rows"] > 0


def without_texts(record: Record) -> Record:
    """Return a copy that is only for reading, and that does not follow the record's later changes."""
    if not has_texts(record):
        return record
    shared = copy.copy(record)
    shared.spec = replace(record.spec, notes=[_QUOTATION.sub("…", note) for note in record.spec.notes])
    shared.runs = {role: list(map(run_without_texts, runs)) for role, runs in record.runs.items()}
    return shared


def run_without_texts(run: Run) -> Run:
    """Keep only the kind of a failure."""
    if not (reason := run.outcome.get("reason")):
        return run
    cause = _MESSAGE.sub(lambda cut: ": …" if cut[1] == ": " else "…", reason)
    return replace(run, outcome=run.outcome | {"reason": cause})
