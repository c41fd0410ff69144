"""What MLflow's copy needs to know of a task. A task is looked up by name, so that the engine imports no wing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

#: The tasks that differ from the defaults of `TaskTracking`.
TRACKING = {"text": "san_search.text.task.tracking:TRACKING"}


class Serving(Protocol):
    """Describes a task's model folders to MLflow, and opens them for it."""

    def signature(self, folder: Path) -> "ModelSignature": ...

    def extras(self, folder: Path) -> list[str]:
        """Return the extras of this package that the model needs."""

    def objection(self, folder: Path) -> str | None:
        """Return why the model should not leave the store and what to do instead, or None if it may."""

    def load(self, folder: Path) -> Any:
        """Return an object with the `predict` method that MLflow calls."""


@dataclass(frozen=True)
class TaskTracking:
    baseline_name: str = "baseline"
    #: For each entry of an epoch that holds several named values, the name under which MLflow groups them.
    metric_groups: Mapping[str, str] = field(default_factory=dict)
    #: None for a task that publishes no models.
    serving: Serving | None = None


def tracking_of(task: str) -> TaskTracking:
    return resolve_name(TRACKING[task]) if task in TRACKING else TaskTracking()


def serving_of(task: str) -> Serving:
    serving = tracking_of(task).serving
    assert serving, f"the task {task} publishes no models"
    return serving
