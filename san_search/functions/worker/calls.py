"""What a worker asks of the user's code, and what it hears back."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from san_search.functions.worker.metrics import stored_name
from san_search.support.objective import Objective
from san_search.support.settings import Settings

#: How a callable is used: with a dict of values, as a `Trainable` class of Ray Tune, or with an Optuna trial.
Interface = Literal["function", "class", "objective"]
#: Without this limit, code that never ends would fill the store.
MOST_EPOCHS = 100_000


@dataclass(frozen=True)
class Suggestions:
    """How an Optuna objective's `suggest_*` calls are answered, in this order."""

    #: These are given even if they lie outside the range that the objective asks for.
    exact: Settings = field(default_factory=dict)
    #: The sampler's values for the hyperparameters that it knows. Each is given if it lies inside that range.
    proposed: Settings = field(default_factory=dict)
    #: Whether any other is drawn at random. If not, it takes its default, or the middle of its range.
    draws: bool = False


@dataclass(frozen=True)
class Training:
    """One training of the user's code."""

    config: Settings
    objective: Objective
    #: The name of the search, and the training's key and number in it.
    search: str = ""
    key: str = "trial-0"
    number: int = 0
    #: The training ends once any of these metrics, or `training_iteration` or `time_total_s`, has reached its value.
    stop: dict[str, float] = field(default_factory=dict)
    hides_gpus: bool = False
    #: Whether the process may go on to call the function for another training.
    reuses_process: bool = True
    suggestions: Suggestions = field(default_factory=Suggestions)

    def has_reached_stop(self, numbers: dict[str, float]) -> bool:
        return any(numbers.get(stored_name(name), -math.inf) >= limit for name, limit in self.stop.items())


@dataclass(frozen=True)
class Call:
    """A training as the process that calls the user's function gets it."""

    training: Training
    interface: Interface
    #: Whether the code runs in its own folder, as it would under Ray Tune, and not in the working folder.
    enters_folder: bool
    cpus: float
    gpus: float
    folder: Path
    #: New checkpoints are made in this folder.
    checkpoints: Path
    #: The checkpoint to go on from, with the number and the seconds of the epochs before it.
    checkpoint: Path | None = None
    epochs: int = 0
    seconds: float = 0


@dataclass(frozen=True)
class Result:
    """An epoch's metrics. The code then waits to hear whether it goes on."""

    metrics: dict[str, float]
    checkpoint: Path | None = None
    #: Whether the code is ended after this. Going on from its checkpoint would then add an epoch too many.
    is_last: bool = False


@dataclass(frozen=True)
class Loaded:
    """The code has been imported. That is done once in a process, so it is no part of the first epoch."""

    #: On `time.perf_counter`, which the processes of one machine share.
    at: float


@dataclass(frozen=True)
class Resumed:
    """The code has asked for its checkpoint before its first result, so it goes on from there whenever it has one."""


@dataclass(frozen=True)
class Suggested:
    name: str
    value: Any
    dimension: dict[str, Any]


@dataclass(frozen=True)
class Noted:
    """An objective's `set_user_attr`."""

    name: str
    value: Any


@dataclass(frozen=True)
class Ended:
    failure: str | None = None
    #: Whether another try may end otherwise.
    may_pass: bool = False
    #: Whether it raised an exception, which what an earlier training left in the process may have caused.
    raised: bool = False
    #: Whether the code stopped itself as hopeless.
    pruned: bool = False
    #: The user's line that gave the last result, as words that can end a message.
    place: str = ""
    #: Whether the process must not be used again, because it leaks, holds state, or its GPU has failed.
    is_spent: bool = False


Event = Loaded | Result | Resumed | Suggested | Noted | Ended
