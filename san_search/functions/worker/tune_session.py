"""Answers `tune.report`, `tune.get_checkpoint` and `tune.get_context`."""

import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from san_search.functions.worker.session import Session


class TuneSession:
    """Has the attributes that Ray reads from its own session."""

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
