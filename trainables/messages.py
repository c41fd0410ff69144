"""All that passes between the driver and a trainable. Workers need no shared disk, and never open the store."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from san_search.support.objective import Epoch, Objective, Outcome
from trainables.storage import Storage
from trainables.trainer import Work

Content = TypeVar("Content")
#: Whether to give up on a training, from its best merit so far, its epochs so far, and its total if that is known.
PruneRule = Callable[[float, int, int | None], bool]


@dataclass(frozen=True)
class Job:
    #: Its `needs` are references into Ray's object store, which sends each of them once to a node.
    work: Work
    objective: Objective
    checkpoint: bytes | None
    #: How many epochs the driver has already.
    known_epochs: int
    #: The weights and the held-out predictions are sent back if the score's merit reaches this.
    weights_from: float
    #: The pruning rule as it stood at the start. A step ends at once where it applies, and the driver then decides.
    hopeless: PruneRule | None
    #: Where checkpoints go in place of the driver, and this training's name there.
    storage: Storage | None = None
    key: str = ""


@dataclass(frozen=True)
class Report:
    """The result of one step."""

    epochs: list[Epoch] = field(default_factory=list)
    total_epochs: int | None = None
    checkpoint: bytes | None = None
    #: These three come with the last epoch.
    outcome: Outcome | None = None
    weights: bytes | None = None
    held_out: bytes | None = None
    failure: str | None = None
    #: Whether another try may end otherwise, as when a GPU's memory ran out.
    may_pass: bool = False
    #: Why this worker cannot use the storage. It has trained nothing.
    refusal: str | None = None
    #: What the user should hear, such as where the training was taken up.
    notes: tuple[str, ...] = ()
    #: About the worker itself.
    warning: str | None = None


class Parcel(Generic[Content]):
    """Tune copies, prints and keeps every config and result. It leaves a parcel alone, and an opened one is empty."""

    def __init__(self, content: Content) -> None:
        self._content = [content]

    def open(self) -> Content:
        return self._content.pop()

    def discard(self) -> None:
        self._content.clear()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return "parcel"
