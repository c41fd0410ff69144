"""What a training has printed."""

import time
from collections.abc import Callable
from typing import TypedDict

from san_search.record.holding import is_held
from san_search.record.record import Record
from san_search.record.store import Location, Store

POLL_SECONDS = 0.3


class Logs(TypedDict):
    name: str
    training: str
    state: str
    #: Why it failed, or was stopped.
    reason: str | None
    #: It is empty if it went to `follow`.
    output: str


def logs(
    name: str, trial: int | str, *, follow: Callable[[str], object] | bool | None = None, store: Location = None
) -> Logs:
    """Return what a training has printed, with its traceback if it raised.

    `trial` is a trial's number, or any training's key such as `confirmation-2`. With `follow`, the output goes to that
    function, or for True to standard output, until the training or the search ends.
    """
    record = Record(folder := Store.at(store).existing(name))
    output = record.files(run := record.find(trial)).output
    while follow:
        goes_on = run.state == "RUNNING" and is_held(folder)
        if text := output.read():
            print(text, end="", flush=True) if follow is True else follow(text)
        if not goes_on:
            break
        time.sleep(POLL_SECONDS)
        record.refresh()
        run = record.find(run.key)
    text = "" if follow else output.read()
    return {"name": name, "training": run.key, "state": run.state, "reason": run.outcome.get("reason"), "output": text}
