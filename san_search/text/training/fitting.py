"""The trainings that dev does not score: cross-validation, and the refit on all rows."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits

from san_search.support.settings import Settings, pick
from san_search.text.data.examples import Examples
from san_search.text.methods.batches import Metrics
from san_search.text.methods.fourier import COSINES
from san_search.text.methods.ridge import RidgeSettings
from san_search.text.methods.ridge_solvers import leave_groups_out
from san_search.text.training import state
from san_search.text.training.loop import Fitting, Training
from san_search.text.training.scores import Epoch
from san_search.text.training.validation import TrainingData, ValidationSettings


def start_fitting(data: TrainingData, settings: Settings) -> Fitting:
    """Start the kind of training that `validation` names. `data` must come from `prepare_for` with these settings."""
    validation = pick(ValidationSettings, settings).validation
    if validation == "cross":
        return FoldTraining(data, settings) if data.groups is None else LeaveGroupsOut(data, settings)
    return Training(data.examples, settings) if validation == "dev" else Refit(data.examples, settings)


def refit_settings(settings: Settings, outcome: Mapping[str, Any]) -> Settings:
    """Return the settings that train a finished candidate on all its rows, for as long as its held-out scores chose."""
    return settings | {"validation": "none"} | outcome["refit"]


class _Unscored(Training):
    """Trains one network without letting any score choose the epoch, so the latest network is the one that is kept."""

    def _predict(self) -> None:
        return None

    def _is_best(self, latest: Epoch) -> bool:
        # The kept network is also SAN's teacher, which must stay once SAN has started afresh on its pseudo-labels.
        return not (self.settings.get("rplr_start") == "fresh" and "pseudo_labels_kept" in latest)


class Refit(_Unscored):
    """Trains on all the rows. Its epochs have the method's metrics and no scores, and the last epoch is kept."""

    @property
    def epochs(self) -> int:
        whole = self.method.epochs
        return min(pick(ValidationSettings, self.settings).refit_epochs or whole, whole)

    @property
    def score(self) -> None:
        return None

    @property
    def outcome(self) -> Mapping[str, Any]:
        return {"best_epoch": len(self.history) - 1}

    def held_out(self) -> None:
        return None

    def _is_best(self, latest: Epoch) -> bool:
        return self.done or super()._is_best(latest)


class _CrossValidation(Fitting):
    """Predicts all the held-out rows in each epoch, and scores them together."""

    def __init__(self, settings: Settings, held_out: Sequence[tuple[Examples, range]]) -> None:
        super().__init__(settings, held_out)
        self.folds: list[_Unscored] = []
        self._best_probabilities = np.zeros((len(self.rows), len(self.examples.labels)), np.float32)

    @property
    def best_probabilities(self) -> np.ndarray:
        return self._best_probabilities

    def _keep(self, number: int, probabilities: np.ndarray | None) -> None:
        self._best_probabilities = np.array(probabilities, np.float32, order="C")

    def checkpoint(self) -> bytes:
        folds = {f"fold{number}": state.as_tensor(fold.checkpoint()) for number, fold in enumerate(self.folds)}
        return state.pack({"history": self.history}, folds | {"probabilities": torch.tensor(self.best_probabilities)})

    def restore(self, content: bytes) -> None:
        facts, stored = state.unpack(content)
        if stored.keys() != {"probabilities", *(f"fold{number}" for number in range(len(self.folds)))}:
            raise state.BrokenCheckpoint("the checkpoint is of another kind of training, or another number of folds")
        if stored["probabilities"].shape != self.best_probabilities.shape:
            raise state.BrokenCheckpoint("the checkpoint is of other rows")
        # These are new, so that a broken later fold leaves the earlier ones as they were.
        folds = [_Unscored(fold.examples, fold.settings) for fold in self.folds]
        for number, fold in enumerate(folds):
            fold.restore(stored[f"fold{number}"].numpy().tobytes())
        self.folds, self.history, self._best_probabilities = folds, facts["history"], stored["probabilities"].numpy()


class FoldTraining(_CrossValidation):
    """Trains a network for each fold. They go through their epochs side by side, and share the choice of the best."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(settings, [(examples, examples.dev) for examples in data.folds])
        self.folds = [_Unscored(examples, settings) for examples in data.folds]
        self.parameters, self.device = self.folds[0].parameters, self.folds[0].device

    @property
    def epochs(self) -> int:
        return min(fold.epochs for fold in self.folds)

    def sigma_histograms(self) -> dict[str, list[tuple[float, int]]]:
        """Return the first fold's histograms, with `after` taken from its last teacher."""
        return self.folds[0].sigma_histograms()

    def _train(self, number: int) -> tuple[Metrics, np.ndarray]:
        each = [cast(dict[str, float], fold.run_epoch()) for fold in self.folds]
        names = [name for name in each[0] if name not in ("epoch", "seconds") and all(name in it for it in each)]
        metrics: Metrics = {name: float(np.mean([epoch[name] for epoch in each])) for name in names}
        probabilities = []
        with self._timing_prediction():
            for fold in self.folds:
                with fold.seeded(0):
                    probabilities.append(fold.dev_probabilities(fold.method.network))
        return metrics, np.concatenate(probabilities)


class LeaveGroupsOut(_CrossValidation):
    """Runs ridge's exact cross-validation, in which every group of rows is a fold. Each epoch tries one penalty."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(settings, [(data.examples, data.examples.train)])
        assert data.groups is not None
        self.groups, self.ridge = data.groups, pick(RidgeSettings, settings)
        featurizer, cosines = self.examples.featurizer, COSINES if self.ridge.is_gaussian(self.examples) else 0
        inputs = featurizer.width + 1 + cosines * (1 + featurizer.part_count)
        self.parameters, self.device = inputs * len(self.examples.labels), torch.device("cpu")

    @property
    def epochs(self) -> int:
        return len(self.ridge.penalties)

    @cached_property
    def _kernel(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the rows' kernel, and the part of it that each row loses when its group is left out."""
        featurizer = self.examples.featurizer
        with self._timing_prediction():
            kernel = self.ridge.kernel(self.examples)
        return kernel.matrix(), kernel.lost_without(self.groups, featurizer.terms, featurizer.settings.least_texts)

    def _train(self, number: int) -> tuple[Metrics, np.ndarray]:
        penalty, target = self.ridge.penalties[number], self.examples.target
        with threadpool_limits(self.own.threads):
            kernel, lost = self._kernel
            scores = leave_groups_out(
                kernel, self.ridge.targets(target, self.truth)[self.truth], penalty, self.groups, lost
            )
            line = self.ridge.line_for(target, scores, self.truth)
        return {"penalty": penalty, **line}, target.link(line["sharpness"] * scores + line.get("shift", 0))
