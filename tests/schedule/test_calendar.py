from datetime import datetime, timedelta

import pytest

from san_search.schedule.calendar import check_cron, check_zone, last_due
from san_search.support.errors import InputError


def ticks(cron, start, hours):
    """What a tick every ten minutes would run, as days and times in UTC."""
    served = begun = datetime.fromisoformat(start + "Z")
    ran = []
    for step in range(6 * hours):
        if due := last_due(cron, "Europe/Berlin", served, begun + timedelta(minutes=10 * step)):
            served = due
            ran.append(f"{due:%d %H:%M}")
    return ran


def test_a_time_that_the_clock_skips_runs_once_and_so_does_one_that_comes_twice():
    assert ticks("30 2 * * *", "2027-03-27T00:00", 72) == ["27 01:30", "28 01:00", "29 00:30"]
    assert ticks("30 2 * * *", "2027-10-30T00:00", 72) == ["30 00:30", "31 00:30", "01 01:30"]
    assert ticks("30 * * * *", "2027-10-30T23:00", 4) == ["30 23:30", "31 00:30", "31 01:30", "31 02:30"]


def test_after_downtime_only_the_last_time_is_due_and_a_clock_set_back_repeats_nothing():
    served, now = datetime.fromisoformat("2027-01-01T02:00Z"), datetime.fromisoformat("2027-01-20T09:00Z")
    assert last_due("0 2 * * *", "UTC", served, now) == now.replace(hour=2)
    assert last_due("0 2 * * *", "UTC", now, served) is None


@pytest.mark.parametrize("cron", ["0 2 * *", "61 2 * * *", "0 2 30 2 *", "nightly", "* * * * * *"])
def test_bad_cron_lines(cron):
    with pytest.raises(InputError, match="give minute, hour"):
        check_cron(cron)


def test_cron_lines_and_zones_as_people_type_them():
    assert (check_cron(" 0  2 * * mon "), check_cron("@Daily")) == ("0 2 * * mon", "0 0 * * *")
    assert check_zone("america/new york") == "America/New_York"
    with pytest.raises(InputError, match="did you mean 'Europe/Berlin'"):
        check_zone("Europe/Berln")
