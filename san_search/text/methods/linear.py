"""The baseline: one logistic regression on tf-idf for all domains. Each epoch fits it with a weaker penalty."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from san_search.support.settings import Settings, override, pick, setting
from san_search.text.data.features import Bags
from san_search.text.methods.base import BagFeatures, Best, Method, Shape
from san_search.text.methods.batches import Metrics
from san_search.text.methods.losses import ClassSettings
from san_search.text.nn.rows import WeightRows

#: scikit-learn's C, by epoch. The choice of epoch on dev is then the choice of C.
INVERSE_PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0)


@dataclass(frozen=True)
class LinearFeatures(BagFeatures):
    max_features: int = override(BagFeatures, "max_features", default=200_000)
    weighting: str = override(BagFeatures, "weighting", default="tfidf")


@dataclass(frozen=True)
class LinearSettings(ClassSettings):
    #: scikit-learn's C. With 0, each of `INVERSE_PENALTIES` is an epoch.
    inverse_penalty: float = setting(0.0, least=0)


class LinearNetwork(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.table = WeightRows(torch.zeros(shape.features, shape.classes))
        self.bias = nn.Parameter(torch.zeros(shape.classes))

    def forward(self, batch: Bags | Tensor) -> Tensor:
        return self.table(batch) + self.bias


class Linear(Method):
    PARTS = (LinearSettings, LinearFeatures)
    PRESETS: ClassVar[dict[str, Settings]] = {"paper": {}, "fast": {}}
    #: It has nothing to freeze, and learns the target with the rest.
    LEAVES_ONE_OUT = True
    network: LinearNetwork

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        return LinearNetwork(shape)

    @property
    def inverse_penalties(self) -> tuple[float, ...]:
        given = pick(LinearSettings, self.settings).inverse_penalty
        return (given,) if given else INVERSE_PENALTIES

    @property
    def epochs(self) -> int:
        return len(self.inverse_penalties)

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        self.fit(self.inverse_penalties[epoch])
        return {"inverse_penalty": self.inverse_penalties[epoch]}

    @torch.no_grad()
    def fit(self, inverse_penalty: float, solver: str = "lbfgs") -> None:
        from scipy import sparse
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        examples, network = self.batches.examples, self.network
        bags, rows = examples.bags, len(examples.train)
        stored = bags.offsets[rows]
        shape = rows, len(network.table.weight)
        features = sparse.csr_array((bags.values[:stored], bags.ids[:stored], bags.offsets[: rows + 1]), shape=shape)
        weighing = None if self.class_weights is None else "balanced"
        regression = LogisticRegression(C=inverse_penalty, class_weight=weighing, solver=solver, max_iter=300)
        with warnings.catch_warnings(action="ignore"), threadpool_limits(torch.get_num_threads()):
            fitted = regression.fit(features, examples.label[:rows])
        # Of two classes scikit-learn scores only the second. A class without training rows is never predicted.
        scored = fitted.classes_[-len(fitted.coef_) :]
        network.bias.fill_(-1e4)[fitted.classes_] = 0
        network.bias[scored] = network.bias.new_tensor(fitted.intercept_)
        network.table.weight[:, scored] = network.bias.new_tensor(fitted.coef_.T)
