"""Adding, listing and removing schedules."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack
from zoneinfo import ZoneInfo

from san_search.record.secrets import stored_secrets, variable_of
from san_search.record.store import Location, Store, check_name
from san_search.schedule.calendar import check_cron, check_zone, last_due, times_after
from san_search.schedule.occurrences import request_of
from san_search.schedule.stored import Busy, Occurrence, Schedule, existing, locked
from san_search.search.arguments import check_budget, check_timeout
from san_search.search.pairs import Pairs, split_pairs
from san_search.support.errors import InputError
from san_search.support.masking import secrets_in
from san_search.support.progress import Progress
from san_search.support.user_code import is_importable, name_of
from san_search.text.data.read_flags import ReadFlags, check_read_flags

#: This is less than a search's limit, because an occurrence's name adds the date.
LONGEST_NAME = 100


class Entry(TypedDict):
    name: str
    space: str
    data: str | None
    cron: str
    timezone: str
    notify: str | None
    due: bool
    next: str
    occurrences: list[Occurrence]


class Schedules(TypedDict):
    schedules: list[Entry]
    #: A message for each file that cannot be read.
    errors: list[str]


class Removed(TypedDict):
    removed: str


def schedule_add(
    name: str,
    space: str | os.PathLike[str],
    *,
    cron: str,
    timezone: str | None = None,
    notify: str | None = None,
    data: str | os.PathLike[str] | None = None,
    pairs: Pairs | None = None,
    seeds: int | str | None = None,
    max_seeds: int | None = None,
    time: str | float | None = None,
    trial_timeout: str | float | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    method: str | type | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    start_from: str | None = None,
    address: str | None = None,
    store: Location = None,
    **reading: Unpack[ReadFlags],
) -> Entry:
    """Store a recurring sweep, and return its entry in `schedule_list`. The other arguments are those of `sweep`.

    The space and the data are read once now, so that a mistake shows at once and not at night.
    """
    home, cron, zone = Store.at(store), check_cron(cron), check_zone(timezone)
    check_name(name, LONGEST_NAME)
    check_read_flags(reading)
    if not isinstance(data, str | os.PathLike | None):
        raise InputError("a schedule reads its data again on every run; save the table, and give its path")
    if not isinstance(space, str | os.PathLike):
        raise InputError("a schedule reads its space again on every run; save it as a YAML file, and give its path")
    if isinstance(method, type) and not is_importable(name_of(method)):
        raise InputError(f"a schedule imports {method.__name__} each time; move it into a module")
    from san_search.execution.ray_session import check_address

    budget = check_budget(seeds, max_seeds, time, tolerance)
    check_address(address)
    sweep: dict[str, Any] = {"space": space, "data": data, **budget}
    sweep |= {"method": name_of(method), "preset": preset, "settings": dict(settings or {}), "start_from": start_from}
    sweep |= {"pairs": split_pairs(pairs), "trial_timeout": check_timeout(trial_timeout), "address": address, **reading}
    schedule = Schedule(name, cron, zone, sweep, notify, str(Path.cwd()), datetime.now(UTC).isoformat())
    request = request_of(schedule, home, None)
    spec, task = request.describe()
    sweep |= {"space": spec.space_source, "data": data and spec.data["source"]}
    sweep["settings"] = request.checked(spec.settings)[1]
    with locked(home, name):
        if name in home.schedule_names():
            raise InputError(f"there is a schedule {name} already; remove it first, or give another name")
        schedule.save(home)
    for secret in task.secrets.keys() - secrets_in(request.space.recipe.settings).keys():
        if (variable := variable_of(secret)) not in stored_secrets(home):
            advice = f"write the line {variable}=... into {home.secrets}, and run chmod 600 on it"
            Progress(False, "").warn(f"{secret} is a secret, so the schedule does not keep it; {advice}")
    return _entry(schedule, running=False)


def schedule_list(*, store: Location = None) -> Schedules:
    """Return the `schedules`, each with its `cron`, `timezone`, `next` time, `due` state and `occurrences`."""
    home = Store.at(store)
    schedules, errors = [], []
    for name in home.schedule_names():
        try:
            schedules.append(_entry(Schedule.load(home, name), _is_running(home, name)))
        except InputError as error:
            errors.append(str(error))
    return {"schedules": schedules, "errors": errors}


def schedule_remove(name: str, *, store: Location = None) -> Removed:
    """Remove a schedule. Its sweeps stay in the store."""
    home = Store.at(store)
    with locked(home, existing(home, name)):
        home.schedule_file(name).unlink()
    return {"removed": name}


def _is_running(store: Store, name: str) -> bool:
    try:
        with locked(store, name):
            return False
    except Busy:
        return True
    except OSError:
        # The store is read-only.
        return False


def _entry(schedule: Schedule, running: bool) -> Entry:
    now, since = datetime.now(UTC), datetime.fromisoformat(schedule.served_until)
    upcoming = next(times_after(schedule.cron, schedule.timezone, max(now, since)))
    if schedule.interrupted:
        schedule.occurrences[-1]["state"] = "running" if running else "interrupted"
    return {
        "name": schedule.name,
        "space": schedule.sweep["space"],
        "data": schedule.sweep["data"],
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "notify": schedule.notify,
        "due": last_due(schedule.cron, schedule.timezone, since, now) is not None,
        "next": upcoming.astimezone(ZoneInfo(schedule.timezone)).isoformat(),
        "occurrences": schedule.occurrences,
    }
