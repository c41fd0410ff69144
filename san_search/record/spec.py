"""What a search or a sweep is, fixed when it starts."""

import json
import time
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from optuna.distributions import BaseDistribution

from san_search.record.dimensions import Dimension, distribution
from san_search.record.migrations import migrated
from san_search.record.store import SPEC_FILE
from san_search.support.errors import InputError
from san_search.support.files import check_format, write_bytes
from san_search.support.objective import Objective
from san_search.support.settings import Settings

FORMAT = 4
Kind = Literal["search", "sweep", "table"]


class DataFacts(TypedDict):
    """What was trained on. For a user's function, that is its name and the checksum of its source."""

    name: str
    rows: int
    checksum: str
    #: A built-in name or an absolute path. It is None for a table given from Python.
    source: str | None
    #: The flags with which it was read.
    options: dict[str, Any]


@dataclass(frozen=True)
class Spec:
    kind: Kind
    #: The name or path of the space, and its content. For a table, these are its name and its columns.
    space_source: str
    space_content: dict[str, Any]
    #: The name of its `Task`.
    task: str
    objective: Objective
    #: The parts of a training's outcome that its row in a result shows.
    reported: list[str]
    data: DataFacts
    preset: str
    #: Every setting. Trial 0, or a sweep's base point, trains with exactly these.
    settings: Settings
    space: dict[str, Dimension]
    #: The arguments that start this again, without the store, the name and the budget.
    arguments: list[str]
    #: The settings that the user or the space gave. A trial of another method takes those that its method has.
    given: Settings = field(default_factory=dict)
    name: str = ""
    #: The name of its experiment in MLflow.
    experiment: str = ""
    #: Values that the trials after trial 0 take before the sampler is asked.
    seeded_trials: list[Settings] = field(default_factory=list)
    #: The seeds of confirmations begin past this, so they are not those that an old search picked its winner on.
    seeds_used: int = 0
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    created: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: Only `migrations` fills these two, and `save` writes neither: the secrets that an older file holds in plain
    #: text, and the names under which `checkpoint_storage` got the search's checkpoints before its upgrade.
    old_secrets: list[Any] = field(default_factory=list, repr=False)
    earlier_copies: list[str] = field(default_factory=list)

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: distribution(dimension) for key, dimension in self.space.items()}

    def save(self, folder: Path) -> None:
        stored = {key: value for key, value in asdict(self).items() if key not in ("old_secrets", "earlier_copies")}
        write_bytes(folder / SPEC_FILE, json.dumps({"format": FORMAT} | stored, indent=2).encode())

    @staticmethod
    def load(folder: Path) -> "Spec":
        try:
            stored = json.loads((folder / SPEC_FILE).read_bytes())
            check_format(folder, version := stored.pop("format"), FORMAT)
            stored = migrated(stored, version)
            stored |= {"name": folder.name, "objective": Objective(**stored["objective"])}
            return Spec(**stored)
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(f"{folder / SPEC_FILE} is damaged ({error}); restore it from a copy") from error
