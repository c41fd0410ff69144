import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, Exit, Option, Typer

from san_search.cli import options as o
from san_search.cli.printing import emit, facts
from san_search.cli.reading import reads_data
from san_search.reports import words
from san_search.text.data.read_flags import ReadFlags

if TYPE_CHECKING:
    from san_search.schedule.manage import Entry, Schedules
    from san_search.schedule.occurrences import Ticked
    from san_search.schedule.stored import Occurrence

app = Typer(no_args_is_help=True, help="Run sweeps on a recurring schedule.", rich_markup_mode=None)
Name = Annotated[str, Argument(metavar="NAME", help="Name of the schedule.")]
LISTED_OCCURRENCES = 3


@app.command()
@reads_data
def add(
    name: Name,
    space: o.Space,
    cron: Annotated[
        str, Option(metavar="WHEN", help='When to run: minute, hour, day, month and weekday, as in "0 2 * * *".')
    ],
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Time zone, such as Europe/Paris. Default: this machine's."),
    ] = None,
    notify: Annotated[
        str | None,
        Option(metavar="COMMAND", help="Shell command to run on a change or failure. It gets JSON on stdin."),
    ] = None,
    data: o.Data = None,
    pairs: o.Pairs = None,
    seeds: o.Seeds = None,
    max_seeds: o.MaxSeeds = None,
    time: o.Time = None,
    trial_timeout: o.TrialTimeout = None,
    tolerance: o.Tolerance = None,
    method: o.Method = None,
    preset: o.Preset = None,
    set_: o.Set = None,
    start_from: o.Base = None,
    address: o.Address = None,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
    **reading: Unpack[ReadFlags],
) -> None:
    """Add a recurring sweep.

    It runs only after `schedule install` has set up cron for this store.
    """
    entry = o.on(cluster).schedule_add(
        name, space, cron=cron, timezone=timezone, notify=notify, data=data, seeds=seeds, tolerance=tolerance,
        max_seeds=max_seeds, time=time, method=method, preset=preset, settings=o.settings(set_), start_from=start_from,
        pairs=pairs, trial_timeout=trial_timeout, address=address, store=store, **reading,
    )  # fmt: skip
    reminder = "", "it runs once cron calls tick on this store: san-search schedule install" + o.flags(cluster, store)
    emit(entry, as_json, lambda _: facts([*_schedule(entry), reminder]))


@app.command("list")
def list_(cluster: o.Cluster = None, store: o.Store = None, as_json: o.Json = False) -> None:
    """List the schedules, their next times and latest results."""

    def show(result: "Schedules") -> None:
        lines = [line for entry in result["schedules"] for line in (*_schedule(entry), ("", ""))]
        lines += [("error", error) for error in result["errors"]]
        facts(lines) if lines else print("No schedules yet. Add one with: san-search schedule add")

    emit(o.on(cluster).schedule_list(store=store), as_json, show)


@app.command()
def remove(name: Name, cluster: o.Cluster = None, store: o.Store = None, as_json: o.Json = False) -> None:
    """Remove a schedule, but keep its sweeps."""
    emit(o.on(cluster).schedule_remove(name, store=store), as_json, lambda _: facts([("removed", name)]))


@app.command()
def now(name: Name, cluster: o.Cluster = None, store: o.Store = None, as_json: o.Json = False) -> None:
    """Run a schedule's sweep now."""
    _report(o.on(cluster).schedule_now(name, store=store, progress=True), as_json)


@app.command()
def tick(cluster: o.Cluster = None, store: o.Store = None, as_json: o.Json = False) -> None:
    """Run the sweeps that are due, then exit."""
    result = o.on(cluster).schedule_tick(store=store, progress=True)
    if sys.stdout.isatty() and not as_json and not result["ran"]:
        print(f"Still running: {', '.join(result['busy'])}." if result["busy"] else "Nothing is due.")
    _report(result, as_json)


@app.command()
def install(
    print_only: Annotated[bool, Option("--print", help="Print the entry without changing the crontab.")] = False,
    cluster: o.Cluster = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Add the crontab entry that runs `tick` every minute."""
    result = o.on(cluster).schedule_install(write=not print_only, store=store)
    emit(result, as_json, lambda _: print(("" if print_only else "Your crontab now has:\n") + result["entry"]))
    for note in result["notes"]:
        print(f"note: {note}", file=sys.stderr)


def _report(result: "Ticked", as_json: bool) -> None:
    """Print the occurrences that ran, and exit with 1 if any of them failed."""
    emit(result, as_json, lambda _: facts(line for each in result["ran"] for line in _occurrence(each)))
    if any(each["error"] for each in result["ran"]):
        raise Exit(1)


def _schedule(entry: "Entry") -> Iterator[tuple[str, str]]:
    yield "schedule", f"{entry['name']}: {entry['space']} at {entry['cron']} ({entry['timezone']})"
    yield "next", ("due now, then " if entry["due"] else "") + entry["next"]
    for occurrence in entry["occurrences"][-LISTED_OCCURRENCES:]:
        yield from _occurrence(occurrence)


def _occurrence(occurrence: "Occurrence") -> Iterator[tuple[str, str]]:
    yield occurrence["state"], occurrence["sweep"] or occurrence["schedule"]
    if occurrence["error"]:
        yield "  error", occurrence["error"]
    if verdicts := occurrence.get("verdicts"):
        yield "  verdicts", ", ".join(f"{key} {verdict}" for key, verdict in verdicts.items())
    if occurrence["changes"]:
        yield from (("  changes", line) for line in words.changes(occurrence["changes"]))
    if report := occurrence.get("report"):
        yield "  report", report
    if occurrence.get("notify_error"):
        yield "  notify", f"the command failed: {occurrence['notify_error']}"
