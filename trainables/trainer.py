"""A training as a worker runs it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from san_search.support.errors import SanSearchError
from san_search.support.objective import Epoch, Outcome
from san_search.support.settings import Settings


@dataclass(frozen=True)
class Grant:
    """What Ray has given to one training."""

    cpus: float = 1
    gpus: float = 0


@dataclass(frozen=True)
class Work:
    """All that a worker needs for one training."""

    #: The `Trainer`, as `module:Class`, so that the driver need not import it.
    trainer: str
    settings: Settings
    #: Its further arguments, such as the data. Each is sent to a machine once, however many trainings need it.
    inputs: tuple[Any, ...] = ()


class Trainer(ABC):
    """It is made from the settings, a `Grant`, and the `inputs` of its `Work`."""

    #: The least time between two checkpoints. A trainer that cannot save itself leaves it infinite.
    checkpoint_seconds = math.inf
    #: What the user should hear about this worker.
    warning: str | None = None

    @property
    @abstractmethod
    def history(self) -> list[Epoch]: ...

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @property
    def total_epochs(self) -> int | None:
        """None where that shows only at the end."""
        return None

    @abstractmethod
    def run_epoch(self) -> None:
        """Add an epoch to the history, or find that the training is done."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """The scores of the best epoch, once the training is done."""

    def weights(self) -> bytes | None:
        """What the task needs to make a model of this training."""
        return None

    def held_out(self) -> bytes | None:
        """Its predictions for the rows that it was scored on."""
        return None

    def checkpoint(self) -> bytes:
        raise NotImplementedError

    def restore(self, checkpoint: bytes) -> bool:
        """Whether the training now stands where the checkpoint was made. If not, it is as it was."""
        return False

    def close(self) -> None:  # noqa: B027
        """Give back what it holds. It may not be done."""

    def explain(self, error: BaseException) -> str:
        return explain_failure(error)


def explain_failure(error: BaseException) -> str:
    return str(error) if isinstance(error, SanSearchError) else f"{type(error).__name__}: {error}"
