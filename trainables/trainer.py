"""A training as a worker runs it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from san_search.support.errors import SanSearchError
from san_search.support.objective import Epoch, Outcome
from san_search.support.settings import Settings


@dataclass(frozen=True)
class Grant:
    """What the backend has given to one training."""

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

    def make_trainer(self, grant: Grant) -> "Trainer":
        return resolve_name(self.trainer)(self.settings, grant, *self.inputs)


class Trainer(ABC):
    """A trainer is made from the settings, a `Grant`, and the `inputs` of its `Work`."""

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
        """Return the number of epochs, or None where that shows only at the end."""
        return None

    @abstractmethod
    def run_epoch(self) -> None:
        """Add an epoch to the history, or find that the training is done."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """Return the scores of the best epoch, once the training is done."""

    def files(self) -> dict[str, bytes]:
        """Return what goes into the trial's folder, by name, once the training is done."""
        return {}

    def checkpoint(self) -> bytes:
        raise NotImplementedError

    def restore(self, checkpoint: bytes) -> bool:
        """Go back to where the checkpoint was made. Return False, and change nothing, if it cannot be read."""
        return False

    def close(self) -> None:  # noqa: B027
        """Release what the trainer holds, whether or not the training is done."""

    def explain(self, error: BaseException) -> str:
        return explain_failure(error)


def explain_failure(error: BaseException) -> str:
    return str(error) if isinstance(error, SanSearchError) else f"{type(error).__name__}: {error}"
