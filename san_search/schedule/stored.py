"""A schedule's file: what to run and when, and how each occurrence went."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, NotRequired, TypedDict

import filelock

from san_search.record.facts import Changes
from san_search.record.files import REPORT, Files
from san_search.record.store import Store
from san_search.support.errors import InputError, unknown
from san_search.support.files import check_format, write_bytes

FORMAT = 3


class Busy(InputError):
    """Another process holds the schedule."""


class Occurrence(TypedDict):
    #: The sweep's name.
    sweep: str | None
    time: NotRequired[str]
    #: The state is started, finished or failed.
    state: str
    error: str | None
    changes: Changes | None
    verdicts: NotRequired[dict[str, str] | None]
    report: NotRequired[str | None]
    link: NotRequired[str | None]
    #: Why the user's command failed.
    notify_error: NotRequired[str | None]
    #: The schedule's name, where the occurrence is shown without its schedule.
    schedule: NotRequired[str]


@dataclass
class Schedule:
    name: str
    cron: str
    timezone: str
    #: The arguments of `sweep`, with absolute paths. Older files lack the pairs and some flags for reading data.
    sweep: dict[str, Any]
    #: A shell command, and the folder to run it in.
    notify: str | None
    folder: str
    #: Every time up to this one has been served, or lies before the schedule was added.
    served_until: str
    occurrences: list[Occurrence] = field(default_factory=list)

    @property
    def interrupted(self) -> bool:
        """Return whether the last occurrence has not ended. If the caller has the lock, it was interrupted."""
        return bool(self.occurrences) and self.occurrences[-1]["state"] == "started"

    def save(self, store: Store) -> None:
        """Write the file. It names each report only by its file name, so that the store can be moved."""
        stored: dict[str, Any] = {"format": FORMAT} | asdict(self)
        for occurrence in stored["occurrences"]:
            if occurrence.get("report"):
                occurrence["report"] = REPORT
        write_bytes(store.schedule_file(self.name), json.dumps(stored, indent=2).encode())

    @staticmethod
    def load(store: Store, name: str) -> "Schedule":
        path = store.schedule_file(existing(store, name))
        try:
            stored = json.loads(path.read_bytes())
            check_format(path, stored.pop("format"), FORMAT)
            for occurrence in stored.get("occurrences", ()):
                if occurrence.get("report"):
                    occurrence["report"] = str(Files(store.folder_of(occurrence["sweep"])).path(REPORT))
            return Schedule(**stored | {"name": name})
        except (json.JSONDecodeError, UnicodeError, AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}); remove the schedule and add it again") from error


def existing(store: Store, name: str) -> str:
    """Return the name, or refuse it if the store has no such schedule."""
    if name not in (names := store.schedule_names()):
        raise InputError(f"{store.root}: {unknown('schedule', name, names)}")
    return name


@contextmanager
def locked(store: Store, name: str) -> Iterator[None]:
    """Hold the schedule's lock, which the system frees if its holder dies. The timeout outlasts a `list`."""
    try:
        lock = filelock.FileLock(store.schedule_lock(name)).acquire(timeout=0.3)
    except filelock.Timeout:
        raise Busy(f"the schedule {name} is running now; wait for it to end") from None
    with lock:
        yield
