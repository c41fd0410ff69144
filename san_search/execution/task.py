"""What the driver needs to know in order to run one record's trainings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from san_search.execution.capabilities import Baseline, Blending, Preparation, Publishing
from san_search.record.record import Record, Run
from san_search.record.spec import Spec
from san_search.support import user_code
from san_search.support.objective import Epoch, Outcome
from san_search.support.settings import Settings
from trainables.trainer import Work

#: Amounts by Ray's names, such as CPU and GPU.
Resources = dict[str, float]
#: Calls a function on a worker that has a whole GPU to itself. Returns None if no GPU is free, or if the call fails.
OnGpu = Callable[[Callable[[], Any]], Any]


@dataclass
class Needs:
    """What each piece of work asks a machine for. Here all ask for the same."""

    #: What a training of the defaults asks for.
    usual: Resources

    def of(self, settings: Settings) -> Resources:
        return self.usual

    @property
    def to_prepare(self) -> Resources:
        """Return what each worker of the task's preparation asks for."""
        return self.usual


class Task(ABC):
    """Holds the data or the code that one record trains on. A `Recipe` builds it."""

    #: Whether a training that resumes repeats the epochs after its checkpoint exactly.
    #: If not, the record forgets its epochs, and the worker sends those that its checkpoint has.
    RESUMES_EXACTLY: ClassVar[bool] = True
    #: The settings that decide a training's length and its stages. If there are none, any hyperparameter may.
    SCHEDULE: ClassVar[tuple[str, ...]] = ()
    #: The settings that are seeds. The first seeds the training, and any others choose its validation data.
    SEEDS: ClassVar[tuple[str, ...]] = ("seed",)
    #: About how long it takes to stop Ray and to write the result and its report.
    CLOSING_SECONDS: ClassVar[float] = 6
    #: About how long a new worker takes to start.
    STARTING_SECONDS: ClassVar[float] = 3
    #: How long the first result is waited for, however short `--time` is.
    FIRST_RESULT_SECONDS: ClassVar[float] = 0
    #: How a user keeps the trainings off GPUs, as part of a sentence.
    WITHOUT_GPU: ClassVar[str]

    #: Where workers write their checkpoints. If it is empty, they go through the driver into the store.
    checkpoint_storage = ""
    #: How many CPUs one training uses.
    cpus: float = 1
    #: Whether trainings take a GPU if the cluster has one.
    seeks_gpu = False
    #: Those of `SEEDS` that a repeat changes.
    repeat_seeds: Sequence[str] = SEEDS
    #: Modules that workers on other machines need a copy of.
    code: Sequence[Path] = ()
    #: A checksum of code that no file holds, such as a notebook's function.
    code_checksum = ""
    #: The values of the settings that the record holds masked, by their dotted names.
    secrets: Mapping[str, Any] = {}
    #: Warnings to show when the record is resumed.
    warnings: Sequence[str] = ()

    preparation: Preparation | None = None
    baseline: Baseline | None = None
    publishing: Publishing | None = None
    #: A task has this only if its search is to end in a blend.
    blending: Blending | None = None

    @abstractmethod
    def needs(self, machines: list[Resources], on_gpu: OnGpu) -> Needs:
        """Return what the trainings ask of these machines, or raise an `InputError` if none has it."""

    def may_run_in_driver(self, settings: Settings) -> bool:
        """Return whether the driver may train this itself before Ray has started. A user's code never does."""
        return False

    def planned(self, record: Record, run: Run) -> Settings:
        """Return what to add to a training's `changes` before its first epoch, so that it resumes as it began."""
        return {}

    def expected_seconds(self, settings: Settings) -> float:
        """Estimate the time of a training that is known to be far longer than the others, or else return 0."""
        return 0

    def resource_notes(self, resources: Resources) -> list[str]:
        """Return what the user should know about the resources that were chosen for them."""
        return []

    def code_files(self) -> dict[str, Path]:
        """Return the files of the user's own code, by the names under which a record keeps their checksums."""
        return user_code.files_of(path for path in self.code if not user_code.is_installed(path))

    @abstractmethod
    def work(self, spec: Spec, run: Run, settings: Settings) -> Work:
        """Return what a worker needs for a training, which has these settings."""

    @abstractmethod
    def best_of(self, history: Sequence[Epoch]) -> Outcome:
        """Return the outcome of a training that was stopped early, after at least one scored epoch."""

    def best_so_far(self, spec: Spec, history: Sequence[Epoch]) -> Outcome:
        """Return the outcome of a training that was stopped at any point. It is empty if no epoch has a score."""
        return self.best_of(history) if spec.objective.merits(history) else {}

    def grace_period(self, settings: Settings) -> int:
        """Return how many of a training's first scores say nothing of its hyperparameters."""
        return 0

    def common_start(self, settings: Settings) -> tuple[int, Settings]:
        """Return a number of first epochs, and the settings that they depend on. With 0, trainings share none."""
        return 0, settings

    def why_no_effect(self, key: str, trainings: Sequence[tuple[Settings, Outcome]]) -> str | None:
        """Return why a hyperparameter made no difference between these trainings, in words that follow "because"."""
        return None

    def measures(self, settings: Settings, outcome: Outcome) -> Outcome:
        """Return the metrics that the driver adds to the outcome of a complete trial."""
        return {}

    def settings_for(self, spec: Spec, values: Settings) -> Settings:
        """Return all settings of a training with these hyperparameters, or raise an `InputError` if they conflict."""
        return spec.settings | values

    def params_of(self, spec: Spec, settings: Settings) -> Settings:
        """Return the hyperparameters that affect a training with these settings, with values as the space has them."""
        return {key: settings[key] for key in spec.space if key in settings}
