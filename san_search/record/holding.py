"""The lock that lets one process write a record, while any number read it."""

import fcntl
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from san_search.record.history import drop_torn_line
from san_search.record.migrations import upgrade
from san_search.record.record import HISTORY, JOURNAL
from san_search.record.requests import Requests
from san_search.record.spec import Spec
from san_search.record.store import is_record
from san_search.record.trial_folder import TRIALS
from san_search.support.errors import InputError
from san_search.support.files import DRAFT, write_bytes

LOCK, HOLDER = "lock", "holder"


class Held(InputError):
    """Another process is writing the record."""


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the folder as its one writer, and repair what an earlier one left. The lock is freed if its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(timeout=1)
    except filelock.Timeout:
        holder = (folder / HOLDER).read_text() if (folder / HOLDER).exists() else "another process"
        raise Held(f"{folder.name} is being run by {holder}; wait for it, or give another --name") from None
    with lock:
        for draft in [*folder.glob(f"*/{DRAFT}*"), *folder.glob(f"{TRIALS}/*/{DRAFT}*")]:
            shutil.rmtree(draft)
        write_bytes(folder / HOLDER, f"process {os.getpid()} on {socket.gethostname()}".encode())
        if is_record(folder):
            # This refuses a damaged spec and a newer format, before anything of the record is changed.
            Spec.load(folder)
            upgrade(folder)
        # A request to stop was meant for the writer before this one.
        Requests(folder).withdraw_stop()
        for name in (JOURNAL, HISTORY):
            drop_torn_line(folder / name)
        yield


def is_held(folder: Path) -> bool:
    """Return whether a process is writing the record."""
    try:
        with filelock.FileLock(folder / LOCK, blocking=False):
            return False
    except filelock.Timeout:
        return True
    except OSError:
        # The store is read-only here. Its writer, if it has one, can still be seen.
        return _is_locked(folder / LOCK)


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
