"""A candidate's training under each kind of validation, behind one interface."""

import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import numpy as np
import safetensors.numpy
import torch
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from san_search.support.files import check_format
from san_search.support.settings import Settings, pick
from san_search.text.data.examples import Examples
from san_search.text.data.splits import SplitSettings
from san_search.text.methods.fourier import COSINES
from san_search.text.methods.ridge import RidgeSettings
from san_search.text.methods.ridge_solvers import leave_groups_out
from san_search.text.training import state
from san_search.text.training.held_out import HeldOut
from san_search.text.training.loop import Diverged, Training
from san_search.text.training.scores import OBJECTIVES, Epoch, best_of, epoch_scores, has_learnt
from san_search.text.training.settings import LoopSettings
from san_search.text.training.validation import TrainingData, ValidationSettings

#: Of the checkpoints that are not a plain training's.
FORMAT = 1


class Fitting(ABC):
    """Whatever its held-out rows are, their scores have the names of dev's, such as `dev_accuracy`."""

    history: list[Epoch]
    #: The number of trained weights in one model.
    parameters: int
    device: torch.device

    def __init__(self, settings: Settings) -> None:
        self.own = pick(LoopSettings, settings)
        self.metric = OBJECTIVES[self.own.objective].metric
        #: How long the last prediction of the held-out rows took from their features.
        self._predicting = 0.0

    @property
    @abstractmethod
    def epochs(self) -> int:
        """How many there will be in all."""

    @property
    def done(self) -> bool:
        return len(self.history) >= self.epochs

    @property
    def score(self) -> float | None:
        """The objective at the best epoch so far. A refit has none."""
        return self.history[best_of(self.history, self.metric)["best_epoch"]][self.metric]  # type: ignore[literal-required]

    @property
    @abstractmethod
    def outcome(self) -> Mapping[str, Any]:
        """A candidate's is that of a `Training`, with `held_out_rows` and with `refit`, for `refit_settings`."""

    @abstractmethod
    def run_epoch(self) -> Epoch: ...

    @abstractmethod
    def checkpoint(self) -> bytes: ...

    @abstractmethod
    def restore(self, content: bytes) -> None:
        """Bring a new one to where the checkpoint was made. After BrokenCheckpoint it is as it was."""

    def held_out(self) -> HeldOut | None:
        """The probabilities of the best epoch so far. A refit has none."""
        return None

    def weights(self) -> bytes | None:
        """What `inference.model.save` takes. Cross-validation leaves no one model, and has none."""
        return None

    def sigma_histograms(self) -> dict[str, list[tuple[float, int]]]:
        return {"before": [], "after": []}

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._predicting = time.perf_counter() - started

    def _choices(self, rows: int) -> dict[str, Any]:
        best = best_of(self.history, self.metric)["best_epoch"]
        epoch: Mapping[str, Any] = self.history[best]
        refit = {"refit_epochs": best + 1} | ({"sharpness": epoch["sharpness"]} if "sharpness" in epoch else {})
        return {"held_out_rows": rows, "refit": refit, "predict_seconds": self._predicting / rows or None}


def start_fitting(data: TrainingData, settings: Settings) -> Fitting:
    """`data` comes from `prepare_for` with these settings."""
    validation = pick(ValidationSettings, settings).validation
    if validation == "cross":
        return FoldTraining(data, settings) if data.groups is None else LeaveGroupsOut(data, settings)
    return DevTraining(data.examples, settings) if validation == "dev" else Refit(data.examples, settings)


def refit_settings(settings: Settings, outcome: Mapping[str, Any]) -> Settings:
    """The settings that train a finished candidate on all its rows, as far as its held-out scores chose."""
    return settings | {"validation": "none"} | outcome["refit"]


class _OneNetwork(Fitting):
    def __init__(self, examples: Examples, settings: Settings) -> None:
        super().__init__(settings)
        self.training = Training(examples, settings)
        self.history = self.training.history
        self.parameters, self.device = self.training.parameters, self.training.inputs.device

    def checkpoint(self) -> bytes:
        return state.checkpoint(self.training)

    def restore(self, content: bytes) -> None:
        state.restore(self.training, content)
        self.history = self.training.history

    def weights(self) -> bytes:
        return state.best_weights(self.training)

    def sigma_histograms(self) -> dict[str, list[tuple[float, int]]]:
        return self.training.sigma_histograms()


class DevTraining(_OneNetwork):
    """A plain `Training`. Its dev rows choose the epoch, and with it SAN's teacher."""

    @property
    def epochs(self) -> int:
        return self.training.method.epochs

    @property
    def outcome(self) -> Mapping[str, Any]:
        rows = len(self.held_out().rows)
        return {**self.training.outcome, **self._choices(rows)}

    def run_epoch(self) -> Epoch:
        return self.training.run_epoch()

    def held_out(self) -> HeldOut:
        examples = self.training.examples
        probabilities, self._predicting = self.training.best_probabilities, self.training.predict_seconds
        return HeldOut.of(examples.rows[examples.scored], probabilities)


class Refit(_OneNetwork):
    """A training on all the rows. Its epochs have the method's metrics and no scores, and the last one is kept."""

    @property
    def epochs(self) -> int:
        whole = self.training.method.epochs
        return min(pick(ValidationSettings, self.training.settings).refit_epochs or whole, whole)

    @property
    def score(self) -> None:
        return None

    @property
    def outcome(self) -> Mapping[str, Any]:
        return {"best_epoch": len(self.history) - 1}

    def run_epoch(self) -> Epoch:
        return _blind_epoch(self.training, last=len(self.history) + 1 == self.epochs)


class _CrossTraining(Fitting):
    """Each epoch predicts all the held-out rows, and they are scored together."""

    def __init__(self, settings: Settings, parts: list[tuple[Examples, range]]) -> None:
        """`parts` are the held-out rows, in the order of their predictions."""
        super().__init__(settings)
        self.history, self.least_rows = [], pick(SplitSettings, settings).least_domain_rows
        self.rows = np.concatenate([examples.rows[rows] for examples, rows in parts])
        self.truth = np.concatenate([examples.label[rows] for examples, rows in parts])
        self.domain = np.concatenate([examples.domain[rows] for examples, rows in parts])
        self.examples = parts[0][0]
        self.best_probabilities = np.zeros((len(self.rows), len(self.examples.labels)), np.float32)

    @abstractmethod
    def _predict(self, number: int) -> tuple[dict[str, float], np.ndarray]:
        """Train for an epoch, and give its metrics and the held-out probabilities."""

    @property
    def outcome(self) -> Mapping[str, Any]:
        known = self.examples.label[self.examples.train]
        learnt = has_learnt(
            self.truth, self.best_probabilities, self.domain, known, self.own.objective, self.least_rows
        )
        return {**best_of(self.history, self.metric), "learnt": learnt, **self._choices(len(self.rows))}

    def run_epoch(self) -> Epoch:
        started, number = time.perf_counter(), len(self.history)
        metrics, probabilities = self._predict(number)
        if not np.isfinite(probabilities).all():
            raise Diverged(f"a prediction is NaN or infinite in epoch {number}")
        scores = epoch_scores(self.truth, probabilities, self.domain, self.examples.domains, self.least_rows)
        epoch = cast(Epoch, {"epoch": number, **metrics, **scores})
        epoch["seconds"] = time.perf_counter() - started
        self.history.append(epoch)
        if best_of(self.history, self.metric)["best_epoch"] == number:
            self.best_probabilities = probabilities.astype(np.float32)
        return epoch

    def held_out(self) -> HeldOut:
        return HeldOut.of(self.rows, self.best_probabilities)

    def checkpoint(self) -> bytes:
        facts = json.dumps({"format": FORMAT, "history": self.history}).encode()
        nested = {"facts": facts} | {f"fold{number}": each for number, each in enumerate(self._fold_checkpoints())}
        stored = {name: np.frombuffer(content, np.uint8) for name, content in nested.items()}
        return safetensors.numpy.save(stored | {"probabilities": self.best_probabilities})

    def restore(self, content: bytes) -> None:
        try:
            stored = safetensors.numpy.load(content)
            facts, probabilities = json.loads(stored.pop("facts").tobytes()), stored.pop("probabilities")
            folds = [stored[f"fold{number}"].tobytes() for number in range(len(stored))]
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise state.BrokenCheckpoint(f"the checkpoint cannot be read: {error}") from error
        check_format("the checkpoint", facts["format"], FORMAT)
        if probabilities.shape != self.best_probabilities.shape:
            raise state.BrokenCheckpoint("the checkpoint is of other rows")
        self._restore_folds(folds)
        self.history, self.best_probabilities = facts["history"], probabilities

    def _fold_checkpoints(self) -> list[bytes]:
        return []

    def _restore_folds(self, checkpoints: list[bytes]) -> None:
        if checkpoints:
            raise state.BrokenCheckpoint("the checkpoint is of another kind of training")


class FoldTraining(_CrossTraining):
    """A network for each fold. They go through their epochs side by side, and share the choice of the best."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(settings, [(examples, examples.dev) for examples in data.folds])
        self.folds = [Training(examples, settings) for examples in data.folds]
        self.parameters, self.device = self.folds[0].parameters, self.folds[0].inputs.device

    @property
    def epochs(self) -> int:
        return min(fold.method.epochs for fold in self.folds)

    def sigma_histograms(self) -> dict[str, list[tuple[float, int]]]:
        """The first fold's, with `after` taken from its last teacher."""
        return self.folds[0].sigma_histograms()

    def _predict(self, number: int) -> tuple[dict[str, float], np.ndarray]:
        each = [cast(dict[str, float], _blind_epoch(fold)) for fold in self.folds]
        names = [name for name in each[0] if name not in ("epoch", "seconds") and all(name in it for it in each)]
        metrics = {name: float(np.mean([epoch[name] for epoch in each])) for name in names}
        with self._timed():
            return metrics, np.concatenate([_dev_probabilities(fold) for fold in self.folds])

    def _fold_checkpoints(self) -> list[bytes]:
        return [state.checkpoint(fold) for fold in self.folds]

    def _restore_folds(self, checkpoints: list[bytes]) -> None:
        if len(checkpoints) != len(self.folds):
            raise state.BrokenCheckpoint("the checkpoint is of another number of folds")
        restored = [Training(fold.examples, fold.settings) for fold in self.folds]
        for fold, content in zip(restored, checkpoints, strict=True):
            state.restore(fold, content)
        self.folds = restored


class LeaveGroupsOut(_CrossTraining):
    """Ridge's exact cross-validation, in which every group of rows is a fold. An epoch is a penalty."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(settings, [(data.examples, data.examples.train)])
        assert data.groups is not None
        self.groups, self.ridge = data.groups, pick(RidgeSettings, settings)
        inputs = self.examples.featurizer.width + 1 + (COSINES if self.ridge.is_gaussian(self.examples) else 0)
        self.parameters, self.device = inputs * len(self.examples.labels), torch.device("cpu")

    @property
    def epochs(self) -> int:
        return len(self.ridge.penalties)

    @cached_property
    def _kernel(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The rows' kernel, and the part of it that each row loses when its group is left out."""
        featurizer = self.examples.featurizer
        with self._timed():
            kernel = self.ridge.kernel(self.examples)
        return kernel.matrix(), kernel.lost_without(self.groups, featurizer.terms, featurizer.settings.least_texts)

    def _predict(self, number: int) -> tuple[dict[str, float], np.ndarray]:
        penalty, targets = self.ridge.penalties[number], self.ridge.targets(self.truth, len(self.examples.labels))
        with threadpool_limits(self.own.threads):
            kernel, lost = self._kernel
            scores = leave_groups_out(kernel, targets[self.truth], penalty, self.groups, lost)
            sharpness = self.ridge.sharpness_for(scores, self.truth)
        return {"penalty": penalty, "sharpness": sharpness}, softmax(sharpness * scores, axis=1)


def _blind_epoch(training: Training, last: bool = False) -> Epoch:
    """An epoch in which no held-out score chooses anything. The network that is kept is simply the latest.

    That network is SAN's teacher. Once SAN has started afresh for its pseudo-labels, the teacher stays as it was.
    """
    started, number, network = time.perf_counter(), len(training.history), training.method.network
    with training.seeded(number + 1) as random:
        network.train()
        metrics = {name: float(it) for name, it in training.method.train_epoch(number, training.best, random).items()}
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        raise Diverged(f"{broken[0]} is NaN or infinite in epoch {number}")
    if last or not (training.settings.get("rplr_start") == "fresh" and "pseudo_labels_kept" in metrics):
        training.best.network.load_state_dict(network.state_dict())
        training.best.epoch = number
    training.history.append(cast(Epoch, {"epoch": number, **metrics, "seconds": time.perf_counter() - started}))
    return training.history[-1]


def _dev_probabilities(training: Training) -> np.ndarray:
    with training.seeded(0):
        return training.dev_probabilities(training.method.network)
