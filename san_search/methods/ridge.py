"""Kernel ridge regression on one-hot labels, for all domains together. Each epoch fits it with a weaker penalty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from san_search.calibration import fit_weights
from san_search.data.features import WEIGHTINGS, Bags, FeatureSettings
from san_search.methods.base import Best, Method, Shape
from san_search.methods.batches import Batches, Metrics
from san_search.methods.losses import ClassSettings, balanced_weights
from san_search.methods.ridge_solvers import Kernel, NormalEquations, dual_weights
from san_search.settings import Settings, pick, setting

#: By epoch, for a kernel whose diagonal is about 1. The choice of epoch is then the choice of penalty.
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
#: Up to this many labelled rows, a linear kernel is solved exactly, and every row can be left out in turn.
MOST_EXACT_ROWS = 5_000
#: With more labelled rows than this the kernel would outgrow memory, so it is linear whatever `kernel_gamma` is.
MOST_KERNEL_ROWS = 10_000
#: Scores are never made so flat that rounding would decide which is the highest.
LEAST_SHARPNESS = 0.01


@dataclass(frozen=True)
class RidgeFeatures(FeatureSettings):
    encoder: str = setting("mlp", choices=("mlp",))
    max_features: int = setting(200_000, least=1, most=2_000_000)
    weighting: str = setting("cosine", choices=WEIGHTINGS)
    unlabeled_rows: str = setting("skip", choices=("use", "skip"))


@dataclass(frozen=True)
class RidgeSettings(ClassSettings):
    #: How fast the Gaussian kernel falls with distance. With 0, the kernel is linear.
    kernel_gamma: float = setting(0.5, least=0, most=100)
    #: With 0, each of PENALTIES is tried.
    penalty: float = setting(0.0, least=0)
    #: The scores are multiplied by this before the softmax. With 0, it is fitted to the held-out rows.
    sharpness: float = setting(0.0, least=0, searchable=False)

    @property
    def penalties(self) -> tuple[float, ...]:
        return (self.penalty,) if self.penalty else PENALTIES

    def targets(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """The scores that a row of each class is fitted to, as [class, class].

        Class weights raise a rare class's target. Weights on the rows' errors would change little, as ridge fits its
        training rows almost exactly. The whole weight would predict rare classes far too often, so it is the root.
        """
        heights = balanced_weights(labels, classes) ** 0.5 if self.class_weights == "balanced" else np.ones(classes)
        return np.diag(heights).astype(np.float32)

    def sharpness_for(self, scores: np.ndarray, truth: np.ndarray) -> float:
        """From held-out rows' scores. Without any, a score of 1 against 0 for the rest means about 98%."""
        if self.sharpness or not len(truth):
            return self.sharpness or float(np.log(50 * scores.shape[1]))
        return float(fit_weights(scores[None], truth, LEAST_SHARPNESS)[0])


class RidgeNetwork(nn.Module):
    """Weights for the features and an intercept or, with a Gaussian kernel, for the training rows, which it holds."""

    def __init__(self, shape: Shape, gamma: float) -> None:
        super().__init__()
        self.width, self.gamma = shape.features, gamma
        self.weights = nn.Parameter(torch.zeros(0, shape.classes), requires_grad=False)
        self.sharpness = nn.Buffer(torch.ones(()))
        self.offsets = nn.Buffer(torch.zeros(1, dtype=torch.int64))
        self.ids, self.values = nn.Buffer(torch.zeros(0, dtype=torch.int32)), nn.Buffer(torch.zeros(0))

    @property
    def is_linear(self) -> bool:
        return len(self.offsets) == 1

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel(Bags(self.offsets.numpy(), self.ids.numpy(), self.values.numpy()).matrix(self.width), self.gamma)

    def scores(self, rows: sparse.csr_array) -> np.ndarray:
        weights = self.weights.numpy()
        return rows @ weights[:-1] + weights[-1] if self.is_linear else self.kernel(rows) @ weights

    def forward(self, batch: Bags) -> Tensor:
        return torch.from_numpy(self.scores(batch.matrix(self.width))) * self.sharpness

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """The number of training rows is no part of a `Shape`, so a new network takes its sizes from what it loads."""
        if not len(self.weights):
            for name in ("weights", "offsets", "ids", "values"):
                getattr(self, name).data = torch.empty_like(state_dict[prefix + name])
        super()._load_from_state_dict(state_dict, prefix, *rest)


class Ridge(Method):
    """It runs on the CPU, whatever the device."""

    PARTS = (RidgeSettings, RidgeFeatures)
    PRESETS: ClassVar[dict[str, Settings]] = {"paper": {}, "fast": {}}
    #: It has nothing to freeze, and learns the target with the rest.
    LEAVES_ONE_OUT = True
    USES_GPU = False
    network: RidgeNetwork

    def __init__(self, batches: Batches, settings: Settings) -> None:
        self.own, examples = pick(RidgeSettings, settings), batches.examples
        self.rows, self.width = examples.bags.part(0, len(examples.train)), examples.featurizer.width
        self.labels, self.classes = examples.label[: len(examples.train)], len(examples.labels)
        self.targets = self.own.targets(self.labels, self.classes)
        # Dev rows count too, so that a refit on all the rows is the same kind of model as the one that was scored.
        labelled = len(examples.train) + len(examples.dev)
        self.gaussian = self.own.kernel_gamma > 0 and labelled <= MOST_KERNEL_ROWS
        self.exact = self.gaussian or labelled <= MOST_EXACT_ROWS
        super().__init__(batches, settings)

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> RidgeNetwork:
        return RidgeNetwork(shape, pick(RidgeSettings, settings).kernel_gamma)

    def fresh_network(self) -> nn.Module:
        network, rows = self.build_network(Shape.of(self.batches.examples), self.settings), self.rows
        network.weights.data = torch.zeros(len(rows) if self.gaussian else self.width + 1, self.classes)
        if self.gaussian:
            for name in ("offsets", "ids", "values"):
                setattr(network, name, torch.tensor(getattr(rows, name)))
        return network

    @property
    def epochs(self) -> int:
        return len(self.own.penalties)

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        examples, penalty = self.batches.examples, self.own.penalties[epoch]
        with threadpool_limits(torch.get_num_threads()):
            self.network.weights.copy_(torch.from_numpy(self._fit(penalty)))
            sharpness = self.own.sharpness_for(self._dev_scores(), examples.label[examples.scored])
        self.network.sharpness.fill_(sharpness)
        return {"penalty": penalty, "sharpness": sharpness}

    def _fit(self, penalty: float) -> np.ndarray:
        if not self.exact:
            return self._equations.solve(penalty, self.network.weights.numpy())
        weights = dual_weights(self._products, self.targets[self.labels], penalty)
        if self.gaussian:
            return weights
        return np.vstack([self.rows.matrix(self.width).T @ weights / self._kernel.scale, weights.sum(0)])

    def _dev_scores(self) -> np.ndarray:
        weights = self.network.weights.numpy()
        return self._dev_rows @ weights if self.gaussian else self.network.scores(self._dev_rows)

    @cached_property
    def _dev_rows(self) -> Any:
        """The scored rows' features or, under a Gaussian kernel, their likeness to the training rows."""
        examples = self.batches.examples
        rows = examples.bags.matrix(self.width)[examples.scored]
        return self._kernel(rows) if self.gaussian else rows

    @cached_property
    def _kernel(self) -> Kernel:
        return self.network.kernel if self.gaussian else Kernel(self.rows.matrix(self.width), 0)

    @cached_property
    def _products(self) -> np.ndarray:
        return self._kernel(self.rows.matrix(self.width))

    @cached_property
    def _equations(self) -> NormalEquations:
        return NormalEquations(self.rows, self.width, self.labels, self.targets)
