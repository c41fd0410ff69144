"""What a search or a sweep is. It is stored once, and the record keeps later changes of its space."""

import json
import time
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from optuna.distributions import BaseDistribution

from san_search.record.dimensions import Dimension, distribution
from san_search.record.migrations import FORMAT, migrated
from san_search.record.store import SPEC_FILE
from san_search.support.errors import InputError
from san_search.support.files import check_format, write_bytes
from san_search.support.objective import Objective
from san_search.support.settings import Settings

Kind = Literal["search", "sweep", "table"]


class DataFacts(TypedDict):
    """What was trained on. For a user's function, that is its name and the checksum of its source."""

    name: str
    rows: int
    checksum: str
    #: A built-in name or an absolute path. It is None for a table given from Python.
    source: str | None
    #: The flags with which it was read, or how the user's code is called.
    options: dict[str, Any]


class Provenance(TypedDict, total=False):
    """Who began a record, and with which code. Formats before 5 have none of it."""

    user: str
    host: str
    #: The working folder.
    folder: str
    #: The git commit of the user's code, and those of its tracked files that had uncommitted changes.
    commit: str | None
    uncommitted: list[str]
    #: The checksum of each file of the user's code, and the version of each installed package.
    code: dict[str, str]
    packages: dict[str, str]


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
    #: The searches that it learns from, and the values of their best trials, which it tries after trial 0.
    earlier: list[str] = field(default_factory=list)
    earlier_trials: list[Settings] = field(default_factory=list)
    #: The seeds of confirmations begin past this, so they are not those that an old search picked its winner on.
    seeds_used: int = 0
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    #: Whether the code itself asks for its hyperparameters, as an Optuna objective does. `space` then grows with them.
    learns_space: bool = False
    #: The settings that `--set` has fixed.
    fixed: list[str] = field(default_factory=list)
    #: What `--range` has given for each hyperparameter.
    ranges: dict[str, str] = field(default_factory=dict)
    #: For each hyperparameter that was added to the space later, the number of trials before that.
    added: dict[str, int] = field(default_factory=dict)
    created: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: Only `migrations` fills these two, and `save` writes neither: the secrets that an older file holds in plain
    #: text, and the names under which `checkpoint_storage` got the search's checkpoints before its upgrade.
    old_secrets: list[Any] = field(default_factory=list, repr=False)
    earlier_copies: list[str] = field(default_factory=list)

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: distribution(dimension) for key, dimension in self.space.items()}

    @property
    def declared(self) -> set[str]:
        """Return the hyperparameters whose values the user has named in a space or by `--range`."""
        return {*self.space_content.get("space", ()), *self.ranges}

    def save(self, folder: Path) -> None:
        stored = {key: value for key, value in asdict(self).items() if key not in ("old_secrets", "earlier_copies")}
        write_bytes(folder / SPEC_FILE, json.dumps({"format": FORMAT} | stored, indent=2).encode())

    @staticmethod
    def load(folder: Path) -> "Spec":
        try:
            stored = json.loads((folder / SPEC_FILE).read_bytes())
            check_format(folder, version := stored.pop("format"), FORMAT)
            stored = migrated(stored, version)
            stored |= {"name": folder.name, "objective": Objective.from_json(stored["objective"])}
            return Spec(**stored)
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(f"{folder / SPEC_FILE} is damaged ({error}); restore it from a copy") from error
