"""A kind of training as the driver sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

from san_search.execution.capabilities import Baseline, Blending, Preparation, Publishing
from san_search.record.dimensions import Dimension
from san_search.record.spec import DataFacts, Spec
from san_search.support.objective import Epoch, Objective, Outcome
from san_search.support.settings import Rule, Settings
from trainables.trainer import Work

#: Amounts by Ray's names, such as CPU and GPU.
Resources = dict[str, float]
#: Calls a function on a worker that has a whole GPU to itself. Gives None if none is free, or if the call fails.
OnGpu = Callable[[Callable[[], Any]], Any]
#: Each is imported only when it is used, so searching a user's function does not load torch.
TASKS = {"text": "san_search.text.task.task:TextTask", "function": "san_search.functions.task:FunctionTask"}


@dataclass(frozen=True)
class Recipe:
    """What to train, as a space or as a command's flags say it. None, or nothing, leaves a choice open."""

    data: Any = None
    #: How to read the data: flags such as `text` and `encoding`.
    reading: Mapping[str, Any] = field(default_factory=dict)
    method: str | None = None
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    trainable: str | None = None
    metric: str | None = None
    mode: str | None = None
    resources: Mapping[str, float] | None = None
    #: Where a space's file lies. Its paths and its module are looked for from there.
    folder: Path | None = None


@dataclass(frozen=True)
class Start:
    """What a new record is to be made from."""

    #: The space's name or path.
    source: str
    written: Recipe
    asked: Recipe
    space: dict[str, Dimension]
    #: The record that `--from` names, and its winner's settings if this record is to repeat that training.
    earlier: Spec | None = None
    inherited: Settings | None = None
    #: The hyperparameters that flags have taken out of the space.
    fixed: Sequence[str] = ()
    #: Whether it is a search. A sweep is asked about settings without an effect too, and makes no blend.
    searches: bool = False
    #: A search's `start` list and its time budget.
    points: Sequence[Settings] = ()
    seconds: float | None = None


@dataclass(frozen=True)
class Setup:
    """A task's share of a new record's spec."""

    objective: Objective
    reported: list[str]
    data: DataFacts
    preset: str
    settings: Settings
    #: Those of the space's hyperparameters that this training has.
    space: dict[str, Dimension]
    notes: list[str]
    #: The flags that name the data.
    flags: list[str]
    #: The `start` list, with values for those hyperparameters only.
    points: list[Settings]
    #: The settings that the user or the space gave.
    given: Settings = field(default_factory=dict)


class Task(ABC):
    """The class checks what was asked for. An instance holds the data or the code, and serves one record."""

    #: Whether an unfinished training goes on where it was. If not, it starts over.
    RESUMES: ClassVar[bool] = True
    #: The settings that say where and how a training runs. A record may go on with other values.
    MACHINE_SETTINGS: ClassVar[tuple[str, ...]] = ()
    #: The settings that decide a training's length and its stages. Without any, each hyperparameter may.
    SCHEDULE: ClassVar[tuple[str, ...]] = ()
    #: About how long Ray takes to stop, and the result and its report to be written.
    CLOSING_SECONDS: ClassVar[float] = 6
    #: About how long a new worker takes to start.
    STARTING_SECONDS: ClassVar[float] = 3
    #: However short `--time` is, the first result is waited for this long.
    FIRST_RESULT_SECONDS: ClassVar[float] = 0
    #: How a user keeps the trainings off GPUs, as part of a sentence.
    WITHOUT_GPU: ClassVar[str]

    #: Where workers write their checkpoints. Without it they go through the driver into the store.
    checkpoint_storage = ""
    #: How many CPUs one training uses.
    cpus: float = 1
    #: Whether trainings take a GPU if the cluster has one.
    seeks_gpu = False
    #: Whether the data sets its dev rows apart itself. Repeats then keep them, and change only the seed.
    has_own_dev = False
    #: Modules that workers on other machines need a copy of.
    code: Sequence[Path] = ()
    #: The values of the settings that the record holds masked, by their dotted names.
    secrets: Mapping[str, Any] = {}
    #: What the user should hear as the record goes on.
    warnings: Sequence[str] = ()

    preparation: Preparation | None = None
    baseline: Baseline | None = None
    publishing: Publishing | None = None
    #: A task has it only if its search is to end in a blend.
    blending: Blending | None = None

    @staticmethod
    def named(name: str) -> "type[Task]":
        return resolve_name(TASKS[name])

    @staticmethod
    def setting_name(key: str) -> str:
        """The name that the user means by what they typed."""
        return key

    @classmethod
    @abstractmethod
    def check(cls, written: Recipe, asked: Recipe, space: Mapping[str, Any]) -> tuple[Recipe, dict[str, Rule] | None]:
        """A space's recipe with its defaults and checked values, and the rule of each setting, or None if any goes."""

    @classmethod
    @abstractmethod
    def check_changes(
        cls, written: Recipe, asked: Recipe, space: Mapping[str, Dimension], stored: Settings
    ) -> Settings:
        """The checked values of `--set`. `stored` are the settings of the stored training that they change, if any."""

    @classmethod
    @abstractmethod
    def begin(cls, start: Start, cache: Path) -> tuple[Self, Setup]:
        """Read the data or import the code, and resolve every setting."""

    @classmethod
    @abstractmethod
    def resume(cls, written: Recipe, asked: Recipe, spec: Spec, cache: Path) -> tuple[Self, list[str]]:
        """Also gives the ways in which the data is no longer that of the record."""

    @abstractmethod
    def resources(self, machines: list[Resources], on_gpu: OnGpu) -> Resources:
        """What one training asks of Ray. Needs that none of the machines meets are refused."""

    def settings_for(self, spec: Spec, values: Settings) -> Settings:
        """All the settings of a training with these values of hyperparameters. Impossible ones are refused."""
        return spec.settings | values

    def as_chosen(self, key: str, dimension: Dimension, value: Any) -> Any:
        """A setting's value as the space spells it."""
        return value

    def idle(self, settings: Settings) -> Collection[str]:
        """Those of a training's settings that have no effect on it."""
        return ()

    @abstractmethod
    def work(self, settings: Settings) -> Work: ...

    @abstractmethod
    def best_of(self, history: Sequence[Epoch]) -> Outcome:
        """The outcome of a training that was stopped early."""


def as_flags(flags: Mapping[str, Any], changes: Mapping[str, Any] = {}) -> list[str]:
    """Words of a command line. A switch is True or False, and a flag without a value is left out."""
    words = []
    for flag, value in [*flags.items(), *(("set", f"{key}={it}") for key, it in changes.items())]:
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            words += [f"--{flag}", str(value)]
    return words
