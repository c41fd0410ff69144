"""Answers `tune.report`, `tune.get_checkpoint` and `tune.get_context`, without importing Ray for code that does not."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from san_search.functions.worker.session import Session

#: Tune's functions pass their calls to the private variable `_session` of this module.
MODULE = "ray.train._internal.session"


class TuneSession:
    """Has the attributes that Ray reads from its own session."""

    current: "TuneSession | None" = None
    #: Ray tells a session of Tune from one of Ray Train by this.
    world_rank = None

    def __init__(self, session: "Session") -> None:
        self._session, training = session, session.training
        self.experiment_name, self.trial_dir = training.search, str(session.call.folder)
        self.trial_name = self.trial_id = training.key
        self.granted = {"CPU": session.call.cpus, "GPU": session.call.gpus}

    @property
    def trial_resources(self) -> Any:
        from ray import tune

        return tune.PlacementGroupFactory([self.granted])

    @property
    def loaded_checkpoint(self) -> Any:
        from ray import tune

        return tune.Checkpoint(str(folder)) if (folder := self._session.last_checkpoint()) else None

    def report(self, metrics: Mapping[str, Any], checkpoint: Any = None) -> None:
        copy = None
        if checkpoint:
            with checkpoint.as_directory() as folder:
                copy = shutil.copytree(folder, self._session.new_checkpoint(), dirs_exist_ok=True)
        self._session.report(metrics, copy, is_last=isinstance(metrics, Mapping) and metrics.get("done") is True)


@contextmanager
def answering(session: "Session") -> Iterator[None]:
    TuneSession.current = TuneSession(session)
    _install(sys.modules.get(MODULE))
    try:
        yield
    finally:
        TuneSession.current = None
        _install(sys.modules.get(MODULE))


def _install(module: ModuleType | None) -> None:
    if module:
        vars(module)["_session"] = TuneSession.current


def answer_for_the_worker() -> None:
    """Let Ray tell a function its resources, as it would inside the worker that started this process."""

    def patch(ray: Any) -> None:
        def granted(_: object) -> dict[str, float]:
            bundle = TuneSession.current.granted if TuneSession.current else {}
            return {kind: amount for kind, amount in bundle.items() if amount}

        def gpu_ids() -> list[str]:
            return os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if "GPU" in granted(None) else []

        ray.get_gpu_ids, ray.runtime_context.RuntimeContext.get_assigned_resources = gpu_ids, granted

    wrapt.register_post_import_hook(patch, "ray")


# A function may import Tune only once it runs.
wrapt.register_post_import_hook(_install, MODULE)
