"""Steering a stored search from another process, whether or not it is running."""

import time
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from san_search.record.dimensions import Dimension, in_effect, is_number
from san_search.record.holding import is_held
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Location, Store
from san_search.search.ranges import check_value
from san_search.search.task_kinds import task_kinds
from san_search.support.errors import InputError, unknown
from san_search.support.masking import secrets_in
from san_search.support.nesting import flattened
from san_search.support.settings import Rule, Settings, Typed, as_meant, plain_name

#: `stop` waits this long for the search to have done what was asked.
WAIT_SECONDS = 120


class Added(TypedDict):
    name: str
    params: Settings
    #: If the search is not running, the trial waits until it is resumed.
    running: bool


class Stopped(TypedDict):
    name: str
    #: The key of the training, or None for the whole search.
    training: str | None
    #: Its state afterwards.
    state: str
    #: Whether it had ended before.
    had_ended: bool


def add(name: str, params: Mapping[str, Any], *, store: Location = None) -> Added:
    """Queue a trial with these values. The other hyperparameters keep their defaults.

    It runs before any sampled trial and is never pruned. It also runs if the search's trials are used up.
    """
    record = Record(folder := Store.at(store).existing(name))
    if record.spec.kind != "search":
        raise InputError(f"{name} is a {record.spec.kind}; only a search takes a hand-picked trial")
    if not params:
        raise InputError("give at least one value, as in lr=0.01")
    spec = record.spec
    values = dict(_checked(spec, key, value) for key, value in flattened(params).items())
    whole = {key: it for key, it in (spec.settings | values).items() if key in spec.space}
    active = in_effect(spec.space, spec.settings | values)
    if idle := [key for key in values if key in spec.space and key not in active]:
        raise InputError(f"{idle[0]} has an effect only when {spec.space[idle[0]]['when']}; give such values too")
    whole = {key: it for key, it in whole.items() if key in active}
    for run in record.runs["trial"]:
        if run.state != "FAIL" and run.params == whole:
            raise InputError(f"trial {run.number} of {name} has these values already")
    record.requests.send("add", values)
    return {"name": name, "params": values, "running": is_held(folder)}


def stop(name: str, trial: int | str | None = None, *, store: Location = None) -> Stopped:
    """Stop a search or a sweep, which ends with the result that it has and can be resumed, or stop one training.

    `trial` is a trial's number, or any training's key such as `confirmation-2`.
    """
    record = Record(folder := Store.at(store).existing(name))
    if trial is None:
        if was_running := is_held(folder):
            record.requests.send_stop()
            _wait_while(lambda: is_held(folder))
        record.refresh()
        state = "stopping" if is_held(folder) else record.facts.get("state", "stopped")
        return {"name": name, "training": None, "state": state, "had_ended": not was_running}
    run = record.find(trial)
    if run.state == "RUNNING":
        request = record.requests.send("end", run.key)
        _wait_while(lambda: request.path.exists() and is_held(folder))
        record.refresh()
    state = record.find(run.key).state.replace("RUNNING", "stopping")
    return {"name": name, "training": run.key, "state": state, "had_ended": run.state != "RUNNING"}


def _wait_while(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while condition() and time.monotonic() < deadline:
        time.sleep(0.1)


def _checked(spec: Spec, key: str, value: Any) -> tuple[str, Any]:
    """Return a hyperparameter's name and its value. As in `start`, a number may lie outside the space."""
    key = key if key in spec.space or plain_name(key) not in spec.space else plain_name(key)
    if key not in spec.space and (spec.space or not spec.learns_space):
        raise InputError(f"{spec.name}: {unknown('hyperparameter', key, spec.space)}")
    dimension: Dimension = spec.space.get(key, {})
    rule = next(kind.rules for kind in task_kinds() if kind.name == spec.task).get(key)
    if "low" in dimension:
        return key, (rule or Rule(dimension["low"])).check(key, value)
    choices = dimension.get("choices", [])
    value = str(value) if isinstance(value, Typed) and value in choices else check_value(key, as_meant(value), None)
    value = rule.check(key, value) if rule and is_number(value) else value
    if choices and value not in choices and not (is_number(value) and all(map(is_number, choices))):
        advice = f"choose from {', '.join(map(str, choices))}, or add it to the space first"
        raise InputError(f"{key} has no choice {value!r}; {advice}")
    if secrets_in({key: value}):
        raise InputError(f"{key} holds a secret, which would be stored")
    return key, choices[choices.index(value)] if value in choices else value
