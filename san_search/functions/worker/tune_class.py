"""Steps a `Trainable` class of Ray Tune."""

import time
from pathlib import Path
from typing import Any

from ray import tune

from san_search.functions.worker.metrics import flat
from san_search.functions.worker.session import Session
from san_search.functions.worker.tune_session import TuneSession
from san_search.functions.worker.workspace import Pace
from san_search.support.internals.of_tune import make_trainable, restore_trainable


def train_class(session: Session, trainable: type[tune.Trainable]) -> None:
    """Step it until it is done. It is saved at its end, and on the way as often as that costs little time."""
    instance = make_trainable(trainable, session.training.config, session.call.folder, TuneSession(session))
    try:
        if checkpoint := session.last_checkpoint():
            restore_trainable(instance, checkpoint, session.epochs)
        filled_in = {*instance.get_auto_filled_metrics(), "training_iteration", "done"}
        label, pace = session.training.objective.label, Pace()
        while True:
            result = instance.train()
            given = flat({key: it for key, it in result.items() if key not in filled_in}, label)
            is_last, checkpoint = bool(result["done"]) or session.has_reached_stop(given), None
            if is_last or pace.is_due():
                started = time.monotonic()
                checkpoint = _saved(instance, session)
                pace.spent(time.monotonic() - started)
            session.report(given, checkpoint, is_last)
    finally:
        instance.stop()


def _saved(instance: Any, session: Session) -> Path | None:
    if type(instance).save_checkpoint is tune.Trainable.save_checkpoint:
        return None
    instance.save(str(folder := session.new_checkpoint()))
    return folder
