"""The one record of a search or a sweep: a folder with its spec, its Optuna studies, its history and its files.

One process writes, holding the folder's lock. Any number may read meanwhile.
"""

import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

import optuna
from optuna.storages.journal import JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from san_search.record.dimensions import Dimension, covering, distribution, holds
from san_search.record.facts import Facts
from san_search.record.files import Files
from san_search.record.history import History
from san_search.record.journal import Journal
from san_search.record.marks import Marks
from san_search.record.migrations import masked_outcome
from san_search.record.mlflow_copy import Links, read_links
from san_search.record.requests import Requests
from san_search.record.spec import Spec
from san_search.record.store import copy_id
from san_search.record.trial_folder import CHECKPOINT, TRIALS, TrialFolder
from san_search.support.errors import InputError
from san_search.support.files import write_bytes
from san_search.support.objective import Epoch, Outcome
from san_search.support.settings import Settings

Role = Literal["trial", "baseline", "confirmation", "refit", "point", "cell"]
ROLES: dict[str, tuple[Role, ...]] = {
    "search": ("trial", "baseline", "confirmation", "refit"),
    "sweep": ("point",),
    "table": ("cell",),
}
JOURNAL, HISTORY = "optuna.journal", "history.jsonl"
#: Optuna gets at most about this many of a trial's epochs as intermediate values. The history has them all.
MOST_STEPS = 100


class Place(TypedDict, total=False):
    """Where a training stands in its plan."""

    #: The trial that a confirmation or a refit repeats.
    trial: int
    #: The number of the repeat, counted from 1. The trainings of one repeat share their seeds.
    repeat: int
    #: `added` for a trial that the user has queued by hand, `earlier` for one that an earlier search has suggested,
    #: and `listed` for an objective's trial from `start`.
    origin: str
    #: The hyperparameter that a sweep's point varies, or the two as `A,B`, or None at its base.
    varied: str | None
    #: A cell's method, and its target domain.
    column: str
    target: str


@dataclass(frozen=True)
class Run:
    """One training. Each role's trainings are the trials of an Optuna study of that name."""

    role: Role
    number: int
    #: Optuna's state: RUNNING (also while it is paused or the search is stopped), COMPLETE, PRUNED or FAIL.
    state: str
    #: The value of each of the space's hyperparameters.
    params: Settings
    #: What else differs from the spec's settings, such as a repeat's seeds.
    changes: Settings
    place: Place
    #: The outcome is empty until the training has ended.
    outcome: Outcome
    score: float | None
    history: list[Epoch]
    started: float
    ended: float | None
    #: The values that an objective's trial is offered. Its `params` are those that it has asked for.
    proposed: Settings = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """Return the time that the epochs took."""
        return sum(epoch["seconds"] for epoch in self.history)

    @property
    def key(self) -> str:
        return f"{self.role}-{self.number}"


class Record:
    def __init__(self, folder: Path) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.folder, self.spec = folder, Spec.load(folder)
        #: What is made from the record for its readers, such as the report and its plots.
        self.outputs, self.requests = Files(folder), Requests(folder)
        self._journal = Journal(folder / JOURNAL)
        storage = self._storage = JournalStorage(self._journal)
        # A role that was added after the record began has no study.
        stored = optuna.get_all_study_names(storage)
        roles = [role for role in ROLES[self.spec.kind] if role in stored]
        self.studies = {role: optuna.load_study(study_name=role, storage=storage) for role in roles}
        self._study_ids = {role: storage.get_study_id_from_name(role) for role in self.studies}
        self.main_role = ROLES[self.spec.kind][0]
        self._history = History(folder / HISTORY)
        self.runs: dict[Role, list[Run]] = {role: [] for role in ROLES[self.spec.kind]}
        self.refresh()

    @staticmethod
    def create(folder: Path, spec: Spec) -> "Record":
        """Start a record. The spec is written last, since a folder without one is no record yet."""
        storage = JournalStorage(Journal(folder / JOURNAL))
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        direction = StudyDirection.MAXIMIZE if spec.objective.mode == "max" else StudyDirection.MINIMIZE
        for role in ROLES[spec.kind]:
            optuna.create_study(study_name=role, storage=storage, direction=direction, load_if_exists=True)
        spec.save(folder)
        return Record(folder)

    def refresh(self) -> None:
        """Read what the writer has added. The history is read last, so that an ended run has all of its epochs."""
        # The space is read after the trials, so that it has each of their hyperparameters.
        trials = {role: study.get_trials(deepcopy=False) for role, study in self.studies.items()}
        self._facts: Facts | None = None
        added, self.spec = self.spec.added, replace(self.spec, **self.facts.get("revised", {}))
        for role, known in self.runs.items():
            for trial in trials.get(role, ()):
                if trial.number == len(known):
                    known.append(self._run(role, trial))
                elif known[trial.number].state == "RUNNING" or added != self.spec.added:
                    known[trial.number] = self._run(role, trial)
        self._history.refresh()

    def __iter__(self) -> Iterator[Run]:
        return (run for runs in self.runs.values() for run in runs)

    @property
    def facts(self) -> Facts:
        """Return the facts as they were at the last `refresh` or `note`. They must not be changed in place."""
        if self._facts is None:
            self._facts = cast(Facts, self.studies[self.main_role].user_attrs)
        return self._facts

    @property
    def copy_id(self) -> str:
        return copy_id(self.folder)

    @property
    def links(self) -> Links:
        return read_links(self.folder)

    @property
    def has_only_failed(self) -> bool:
        runs = self.runs[self.main_role]
        failed = self.facts.get("state") == "failed" and any(run.state == "FAIL" for run in runs)
        return failed and all(run.state == "FAIL" or (run.state == "RUNNING" and not run.history) for run in runs)

    def emptied(self, spec: Spec) -> "Record":
        """Remove every training, and return the record with this spec and its budget. It gets new MLflow runs."""
        facts = {name: value for name, value in self.facts.items() if name != "revised"}
        write_bytes(self.folder / HISTORY, b"")
        shutil.rmtree(self.folder / TRIALS, ignore_errors=True)
        for role in self.studies:
            optuna.delete_study(study_name=role, storage=self._storage)
        record = Record.create(self.folder, replace(spec, id=uuid.uuid4().hex, added={}))
        record.note(**facts)
        return record

    def find(self, given: int | str) -> Run:
        """Return the training of a key such as `confirmation-2`, or the trial or the sweep's point of a number."""
        key = re.sub(r"[\s_-]+", "-", str(given).strip().lower())
        key = f"{self.main_role}-{int(key)}" if key.isdecimal() else key
        if found := next((run for run in self if run.key == key), None):
            return found
        have = [f"{role}-0 to {role}-{len(runs) - 1}" for role, runs in self.runs.items() if runs]
        raise InputError(f"{self.spec.name} has no {key}; it has {', '.join(have) or 'no trainings yet'}")

    def merit(self, run: Run) -> float:
        """Return a key that sorts trainings from worst to best."""
        return self.spec.objective.merit(run.score)

    def may_win(self, run: Run) -> bool:
        """Return whether a training is complete and, in a search, keeps to the constraints."""
        return run.state == "COMPLETE" and not (
            self.spec.kind == "search" and self.spec.objective.violation(run.outcome)
        )

    def leader(self) -> Run | None:
        """Return the best of the trials or points that may win."""
        return max(filter(self.may_win, self.runs[self.main_role]), key=self.merit, default=None)

    def is_paused(self, run: Run) -> bool:
        return run.state == "RUNNING" and run.key in self._history.paused

    def pauses_of(self, run: Run) -> list[int]:
        return self._history.pauses.get(run.key, [])

    def set_paused(self, run: Run, is_paused: bool) -> None:
        self._history.set_paused(run.key, is_paused)

    @property
    def trained(self) -> tuple[int, float]:
        """Return the number of all epochs that were ever trained, and their seconds."""
        return self._history.trained, self._history.seconds

    def note(self, **facts: Any) -> None:
        for name, value in facts.items():
            self.studies[self.main_role].set_user_attr(name, value)
        self._facts = None

    def revise(self, **fields: Any) -> None:
        """Change the spec's fields that describe its space. The earlier trials had a new hyperparameter's default."""
        if new := [key for key in fields.get("space", ()) if key not in self.spec.space and not self.spec.learns_space]:
            fields["added"] = self.spec.added | dict.fromkeys(new, len(self.runs["trial"]))
        self.note(revised=self.facts.get("revised", {}) | fields)
        self.refresh()

    def settings_of(self, run: Run) -> Settings:
        return self.spec.settings | run.params | run.changes

    def add(self, role: Role, params: Settings, changes: Settings | None = None, **place: Any) -> Run:
        """Start a training. Optuna gets those of its values that lie inside the space."""
        attributes: dict[str, Any] = {"params": params, "changes": changes or {}, "place": place}
        if role == "trial" and self.spec.learns_space:
            attributes, params = attributes | {"params": {}, "proposed": params}, {}
        inside, distributions = self._inside(params), self.spec.distributions
        self.studies[role].add_trial(
            optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=inside,
                distributions={key: distributions[key] for key in inside},
                user_attrs=attributes,
            )
        )
        return self._update(role, len(self.runs[role]))

    def set_values(self, trial: Run, params: Settings, changes: Settings) -> None:
        """Give values to a trial that has none. Up to format 5, a trial began before they were drawn."""
        stored = self._id("trial", trial.number)
        self._storage.set_trial_user_attr(stored, "changes", changes)
        self._storage.set_trial_user_attr(stored, "params", params)
        self._tell_optuna(stored, params)
        self._update("trial", trial.number)

    def change(self, run: Run, changes: Settings) -> Run:
        """Add to the changes of a training that has no epoch yet."""
        self._storage.set_trial_user_attr(self._id(run.role, run.number), "changes", run.changes | changes)
        return self._update(run.role, run.number)

    def learn(self, trial: Run, suggested: dict[str, tuple[Any, Dimension]]) -> Run:
        """Store the values that an objective's trial has asked for, and widen the space to their dimensions."""
        space, declared = dict(self.spec.space), self.spec.declared
        for key, (_, dimension) in suggested.items():
            if key not in declared:
                space[key] = covering(space.get(key, dimension), dimension)
        if space != self.spec.space:
            self.revise(space=space)
        stored, values = self._id("trial", trial.number), {key: value for key, (value, _) in suggested.items()}
        self._storage.set_trial_user_attr(stored, "params", trial.params | values)
        self._tell_optuna(stored, {key: it for key, it in values.items() if key not in trial.params})
        return self._update("trial", trial.number)

    def add_epochs(self, run: Run, *epochs: Epoch) -> None:
        self._history.append(run.key, [epoch | {"time": time.time()} for epoch in epochs])

    def start_over(self, run: Run) -> None:
        if run.history:
            self._history.restart(run.key)

    def finish(self, run: Run, state: str, outcome: Outcome) -> Run:
        trial, score = self._id(run.role, run.number), outcome.get(self.spec.objective.metric)
        curve = {
            it["epoch"]: it.get(self.spec.objective.metric) for it in run.history[:: len(run.history) // MOST_STEPS + 1]
        }
        # Optuna ranks a pruned trial by its last value, which must therefore be its best.
        curve |= {len(run.history) - 1: score} if state == "PRUNED" else {}
        with self._journal.batch():
            self._storage.set_trial_user_attr(trial, "outcome", outcome)
            for step, value in curve.items():
                if value is not None and run.role == self.main_role:
                    self._storage.set_trial_intermediate_value(trial, step, value)
        # Optuna wants a value for every complete trial. A refit has no held-out rows, so it takes its trial's.
        score = self.runs["trial"][run.place["trial"]].score if run.role == "refit" else score
        # `Study.tell` would do the same, and copy the whole trial besides.
        self._storage.set_trial_state_values(trial, TrialState[state], None if score is None else [float(score)])
        self.files(run).remove(CHECKPOINT)
        return self._update(run.role, run.number)

    def drop_spent_checkpoints(self) -> None:
        """Remove the checkpoints of a writer that was stopped just as a training ended."""
        for run in self:
            if run.state != "RUNNING":
                self.files(run).remove(CHECKPOINT)

    def files(self, run: Run) -> TrialFolder:
        """Return a training's folder. That of an older record is filled once `writing` has upgraded the record."""
        return TrialFolder(self.folder / TRIALS / run.key)

    def model(self, key: str) -> Path:
        """Return the folder of the model that has this key, which is that of a training or of a blend."""
        return self.folder / "models" / key

    def read_marks(self, key: str) -> Marks | None:
        return Marks.read(self._marks(key))

    def write_marks(self, key: str, marks: Marks) -> None:
        marks.write(self._marks(key))

    def _marks(self, key: str) -> Path:
        return self.folder / "marks" / f"{key}.safetensors"

    def _tell_optuna(self, trial: int, params: Settings) -> None:
        for key, value in self._inside(params).items():
            # Optuna refuses choices or a scale that have changed. The attribute `params` has the value all the same.
            with suppress(ValueError):
                each = distribution(self.spec.space[key])
                self._storage.set_trial_param(trial, key, each.to_internal_repr(value), each)

    def _inside(self, params: Settings) -> Settings:
        return {
            key: value for key, value in params.items() if key in self.spec.space and holds(self.spec.space[key], value)
        }

    def _id(self, role: Role, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_ids[role], number)

    def _update(self, role: Role, number: int) -> Run:
        run = self._run(role, self._storage.get_trial(self._id(role, number)))
        self.runs[role][number : number + 1] = [run]
        return run

    def _run(self, role: Role, trial: FrozenTrial) -> Run:
        stored, ended = trial.user_attrs, trial.datetime_complete
        outcome = masked_outcome(stored.get("outcome", {}), self.spec.old_secrets) if ended else {}
        params, changes = stored.get("params", trial.params), stored.get("changes", {})
        if role == "trial" and (later := [key for key, count in self.spec.added.items() if trial.number < count]):
            had = self.spec.settings | changes
            params = params | {key: had[key] for key in later if key in had}
        return Run(
            role,
            trial.number,
            trial.state.name,
            params=params,
            changes=changes,
            place=stored.get("place", {}),
            outcome=outcome,
            score=outcome.get(self.spec.objective.metric),
            history=self._history.epochs[f"{role}-{trial.number}"],
            started=trial.datetime_start.timestamp() if trial.datetime_start else self.spec.created,
            ended=ended.timestamp() if ended else None,
            proposed=stored.get("proposed", {}),
        )
