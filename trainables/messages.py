"""All that passes between the driver and a worker. Workers need no shared disk, and never open the store."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from san_search.support.objective import Epoch, Objective, Outcome
from trainables.storage import Storage
from trainables.trainer import Work

#: Says whether to stop a training, from its best merit and its scored epochs so far, and its total if that is known.
PruneRule = Callable[[float, int, int | None], bool]


@dataclass(frozen=True)
class Job:
    """One training, from its start or its checkpoint until it ends or pauses."""

    #: The training's name in the record, such as `trial-3`.
    key: str
    work: Work
    objective: Objective
    checkpoint: bytes | None
    #: How many epochs the driver has already.
    known_epochs: int
    #: The trainer's files are sent back if the merit of its score reaches this.
    files_from: float
    #: The rule as it stood at the start. A step ends at once where it applies, and the driver then decides.
    prune_rule: PruneRule | None = None
    #: A step also ends at these numbers of scored epochs, with a checkpoint if there can be one.
    looks: Collection[int] = ()
    #: After so many epochs the driver gets a checkpoint from which other trainings can start.
    shares_after: int | None = None
    #: Where checkpoints go in place of the driver.
    storage: Storage | None = None


@dataclass(frozen=True)
class Report:
    """The result of one step."""

    epochs: list[Epoch] = field(default_factory=list)
    total_epochs: int | None = None
    checkpoint: bytes | None = None
    #: The checkpoint of the job's `shares_after`.
    shared: bytes | None = None
    #: Whether the step has ended at one of the job's `looks`, and whether the training could go on from exactly here.
    is_look: bool = False
    can_pause: bool = False
    #: The outcome comes with the last epoch. The files, by name, go into the trial's folder.
    outcome: Outcome | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    #: Whether the training has stopped itself as hopeless. Its outcome may then have no score.
    gave_up: bool = False
    failure: str | None = None
    #: Whether another try may end otherwise, as when a GPU's memory ran out.
    may_pass: bool = False
    #: Why this worker cannot use the storage. It has trained nothing.
    refusal: str | None = None
    #: What the user should hear about the training, such as the epoch at which it resumed.
    notes: tuple[str, ...] = ()
    #: What the user should hear about the worker itself.
    warning: str | None = None
    #: Whether the step has ended in the middle of an epoch, without any new one.
    is_idle: bool = False

    #: The rest is for the user's own code. This is what it has printed since the last step.
    output: str = ""
    #: The files of its own folder, by their paths, which take the place of those sent before. None means no change.
    own_files: dict[str, bytes] | None = None
    #: What an Optuna objective has asked for since the last step, as each value with its dimension, and has noted.
    suggested: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
