"""Running schedules. Each occurrence is recorded before it starts, so it can neither be lost nor run twice."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir, nullcontext
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict
from zoneinfo import ZoneInfo

from san_search.record.secrets import stored_secrets
from san_search.record.store import Location, Store
from san_search.schedule.calendar import last_due
from san_search.schedule.stored import Busy, Occurrence, Schedule, existing, locked
from san_search.support.errors import InputError, SanSearchError
from san_search.support.masking import mask_text
from san_search.support.patching import environment
from san_search.text.data.read_flags import READ_FLAGS

if TYPE_CHECKING:
    from san_search.search.sweep import SweepRequest

NOTIFY_SECONDS = 600


class Ticked(TypedDict):
    ran: list[Occurrence]
    #: The schedules that another process is running.
    busy: list[str]


def schedule_tick(*, store: Location = None, progress: bool = False) -> Ticked:
    """Resume interrupted occurrences, and run those that are due.

    The result lists the occurrences that `ran`, and the schedules that are `busy` in another process.
    """
    return tick(Store.at(store), lambda: datetime.now(UTC), progress)


def tick(store: Store, clock: Callable[[], datetime], progress: bool) -> Ticked:
    ran: list[Occurrence] = []
    busy = []
    for name in store.schedule_names():
        try:
            with locked(store, name):
                schedule = Schedule.load(store, name)
                if schedule.interrupted:
                    ran.append(_run_last(schedule, store, progress))
                since = datetime.fromisoformat(schedule.served_until)
                if due := last_due(schedule.cron, schedule.timezone, since, clock()):
                    schedule.served_until = due.isoformat()
                    _begin(schedule, store, due)
                    ran.append(_run_last(schedule, store, progress))
        except Busy:
            busy.append(name)
        except InputError as error:
            # One damaged file does not stop the other schedules.
            ran.append({"schedule": name, "sweep": None, "state": "failed", "error": str(error), "changes": None})
    return {"ran": ran, "busy": busy}


def schedule_now(name: str, *, store: Location = None, progress: bool = False) -> Ticked:
    """Run one occurrence at once, or resume the interrupted one. The next due time does not change."""
    home = Store.at(store)
    with locked(home, existing(home, name)):
        schedule = Schedule.load(home, name)
        if not schedule.interrupted:
            _begin(schedule, home, datetime.now(UTC))
        return {"ran": [_run_last(schedule, home, progress)], "busy": []}


def request_of(schedule: Schedule, store: Store, name: str | None) -> "SweepRequest":
    """Return the request for the schedule's sweep, to be compared with its last finished one."""
    # These imports are slow, and a tick with nothing due does not need them.
    from san_search.search.flags import Flags
    from san_search.search.spaces import load_space
    from san_search.search.sweep import SweepRequest

    given, reading = schedule.sweep, {key: schedule.sweep.get(key) for key in READ_FLAGS}
    asked = Flags.of(given["settings"], data=given["data"], method=given["method"], preset=given["preset"], **reading)
    finished = [each["sweep"] or "" for each in schedule.occurrences if each["state"] == "finished"]
    kept = [each for each in finished if store.has(each)]
    return SweepRequest(
        store=store, name=name, experiment=schedule.name, space=load_space(given["space"], asked), asked=asked,
        start_from=[given["start_from"]] if given["start_from"] else (), seeds=given["seeds"],
        tolerance=given["tolerance"], max_seeds=given.get("max_seeds"), seconds=given.get("seconds"),
        own_tolerances=given.get("own_tolerances", {}),
        pairs=given.get("pairs", ()), trial_timeout=given.get("trial_timeout"), previous=kept[-1] if kept else None,
    )  # fmt: skip


def _begin(schedule: Schedule, store: Store, time: datetime) -> None:
    """Record a new occurrence, under a sweep name that is still free."""
    local = time.astimezone(ZoneInfo(schedule.timezone))
    stem, used = f"{schedule.name}-{local:%Y%m%d-%H%M}", {each["sweep"] for each in schedule.occurrences}
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(each for each in candidates if each not in used and not store.folder_of(each).exists())
    begun: Occurrence = {"sweep": name, "state": "started", "error": None, "changes": None}
    begun |= {"time": local.isoformat(timespec="seconds"), "verdicts": None, "report": None, "link": None}
    schedule.occurrences.append(begun)
    schedule.save(store)


def _run_last(schedule: Schedule, store: Store, progress: bool) -> Occurrence:
    """Run the schedule's last occurrence, and notify the user of a change or a failure.

    The outcome is saved after the notification, so a kill may repeat a notification but cannot lose one.
    """
    from san_search.search.lifecycle import carry_out
    from san_search.support.user_code import forgotten_afterwards

    occurrence, variables = schedule.occurrences[-1], dict(os.environ)
    try:
        variables = stored_secrets(store) | variables
        # The user's own code is imported, and reads its files, from where the schedule was added.
        folder = chdir(schedule.folder) if Path(schedule.folder).is_dir() else nullcontext()
        with folder, environment(variables), forgotten_afterwards():
            summary = carry_out(request_of(schedule, store, occurrence["sweep"]), schedule.sweep["address"], progress)
        occurrence |= {
            "state": "finished",
            "changes": summary["changes"],
            "report": summary["report"],
            "link": summary["link"],
        }
        occurrence["verdicts"] = {key: it["verdict"] for key, it in (summary["parameters"] | summary["pairs"]).items()}
    except KeyboardInterrupt as interrupt:
        interrupt.__notes__ = [f"The next tick resumes it, and so does: san-search schedule now '{schedule.name}'"]
        raise
    except Exception as error:
        reason = str(error) if isinstance(error, SanSearchError) else f"{type(error).__name__}: {error}"
        occurrence |= {"state": "failed", "error": mask_text(reason)}
    details: Occurrence = {"schedule": schedule.name, **occurrence}
    if schedule.notify and (occurrence["error"] or (occurrence["changes"] and occurrence["changes"]["changed"])):
        with environment(variables):
            details["notify_error"] = occurrence["notify_error"] = _notify(schedule.notify, schedule.folder, details)
    schedule.save(store)
    return details


def _notify(command: str, folder: str, details: Occurrence) -> str | None:
    """Run the user's command, and return why it failed, if it did. The details reach it only on standard input."""
    try:
        text = json.dumps(details).encode() + b"\n"
        code = subprocess.run(
            command, shell=True, cwd=folder, input=text, stdout=sys.__stderr__, timeout=NOTIFY_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return f"it exited with {code.returncode}" if code.returncode else None
