"""Working out when a schedule is due. cronsim treats clock changes as Debian's cron does."""

import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile

import tzlocal
from cronsim import CronSim, CronSimError

from san_search.support.errors import InputError, unknown

SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def check_cron(given: str) -> str:
    """Return the cron expression as five fields, or refuse it."""
    cron = SHORTHANDS.get(given.strip().lower(), " ".join(given.split()))
    advice = 'give minute, hour, day, month and weekday, as in "0 2 * * *"'
    if len(cron.split()) != 5:
        raise InputError(f"--cron {given!r} does not have five fields; {advice}")
    try:
        next(CronSim(cron, datetime.now()))
    except (CronSimError, StopIteration) as error:
        raise InputError(f"--cron {given!r}: {str(error).lower() or 'that time never comes'}; {advice}") from None
    return cron


def check_zone(given: str | None) -> str:
    """Return the time zone's standard name, or this machine's time zone if none is given."""
    if given is None:
        return tzlocal.get_localzone_name() or "UTC"
    zones = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if (zone := zones.get(given.strip().lower().replace(" ", "_"))) is None:
        hint = unknown("time zone", given, zones.values())
        raise InputError(hint if "did you mean" in hint else f"unknown time zone {given!r}; try one like Europe/Paris")
    return zone


def times_after(cron: str, zone: str, moment: datetime) -> Iterator[datetime]:
    """Return the due times after `moment` in UTC. Local times compare by the wall clock, which can repeat an hour."""
    times = (time.astimezone(UTC) for time in CronSim(cron, moment.astimezone(zoneinfo.ZoneInfo(zone))))
    return (time for time in times if time > moment)


def last_due(cron: str, zone: str, since: datetime, now: datetime) -> datetime | None:
    """Return the last due time between `since` and `now`, so that only one run catches up after downtime."""
    return max(takewhile(lambda time: time <= now, times_after(cron, zone, since)), default=None)
