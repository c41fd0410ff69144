"""Running one stored training again in this process, where a debugger can stop it."""

import math
import shutil
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import partial
from typing import Any, TypedDict

from san_search.execution.task import Task
from san_search.record.record import Record, Run
from san_search.record.secrets import find_secrets
from san_search.record.spec import Spec
from san_search.record.store import Location, Store
from san_search.record.trial_folder import TrialFolder
from san_search.search import provenance
from san_search.search.flags import Flags
from san_search.search.spaces import space_of
from san_search.support.errors import InputError
from san_search.support.masking import revealed, secrets_in
from san_search.support.objective import Outcome
from san_search.support.progress import Progress
from trainables.messages import Job
from trainables.runner import Runner
from trainables.trainer import Grant, Work

#: The folder of a record that holds the files of each training's last replay.
REPLAYS = "replays"


class Replayed(TypedDict):
    name: str
    training: str
    #: The score now, or None with the `reason` of its failure.
    score: float | None
    reason: str | None
    recorded_state: str
    recorded_score: float | None
    recorded_reason: str | None
    #: Whether it has the same score, or has failed for the same reason.
    same: bool
    #: The folder of the files that it has written, if there are any.
    folder: str | None


def replay(
    name: str,
    trial: int | str,
    *,
    trainable: Callable[[Any], Any] | None = None,
    data: Any = None,
    store: Location = None,
) -> Replayed:
    """Run a training again from its start, and say whether it ends the same. The record does not change.

    `trial` is a trial's number, or any training's key such as `confirmation-2`. A pruned one runs as far as it came.
    Give `trainable` if it was a function of a script or a notebook, which cannot be imported, and `data` if a text
    model's data was a table or has moved.
    """
    home = Store.at(store)
    record, flags = Record(home.existing(name)), Flags.of(trainable=trainable, data=data)
    spec, run = record.spec, record.find(trial)
    if spec.kind == "table":
        raise InputError(f"{name} is a table; only the trainings of a search or a sweep can be replayed")
    folder = TrialFolder(record.folder / REPLAYS / run.key)
    shutil.rmtree(folder.path(""), ignore_errors=True)
    with redirect_stdout(sys.stderr), nullcontext() if flags.options else provenance.where_it_began(spec):
        recipe = space_of(record, flags).recipe
        task, differences = recipe.resume(flags, spec, home.cache)
        for warning in differences + provenance.changes_since(spec, task):
            Progress(False, "").warn(warning)
        secrets = find_secrets(spec.settings, secrets_in(recipe.settings), home)
        work = task.work(spec, run, revealed(record.settings_of(run), secrets))
        outcome = _train(task, work, run, spec, folder)
    score, reason = outcome.get(spec.objective.metric), outcome.get("reason")
    recorded = run.outcome.get("reason") if run.state == "FAIL" else None
    return {
        "name": name,
        "training": run.key,
        "score": score,
        "reason": reason,
        "recorded_state": run.state,
        "recorded_score": run.score,
        "recorded_reason": recorded,
        "same": run.state != "RUNNING" and (score, reason) == (run.score, recorded),
        "folder": str(folder.own_files) if folder.own_files else None,
    }


def _train(task: Task, work: Work, run: Run, spec: Spec, folder: TrialFolder) -> Outcome:
    job = Job(run.key, work, spec.objective, checkpoint=None, known_epochs=0, files_from=-math.inf)
    runner = Runner(job, partial(work.make_trainer, Grant(task.cpus, is_the_driver=True)), is_debugged=True)
    history: list[dict[str, Any]] = []
    try:
        while True:
            history += (report := runner.step(0)).epochs
            if report.own_files is not None:
                folder.replace_own_files(report.own_files, durable=False)
            if report.failure is not None or report.outcome is not None:
                return {"reason": report.failure} if report.outcome is None else report.outcome
            if run.state == "PRUNED" and len(history) >= len(run.history):
                return task.best_so_far(spec, history)
    finally:
        runner.close()
