"""Ridge regression on labels as zeros and ones. Each epoch fits it with a weaker penalty."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from san_search.support.settings import Idle, Settings, override, pick, setting
from san_search.text.data.examples import Examples
from san_search.text.data.features import Bags
from san_search.text.data.idle import FINE_TUNED, NO_PRETRAINED
from san_search.text.data.target import Target
from san_search.text.methods.base import BagFeatures, Best, Method, Shape
from san_search.text.methods.batches import Batches, Metrics
from san_search.text.methods.calibration import fit_line
from san_search.text.methods.fourier import COSINES, cosines
from san_search.text.methods.losses import ClassSettings, balanced_weights
from san_search.text.methods.ridge_solvers import Kernel, Layout, NormalEquations, dual_weights

#: By epoch, for a kernel whose diagonal is about 1. The choice of epoch is then the choice of penalty.
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
#: Up to this many labelled rows, a linear kernel is solved exactly, and every row can be left out in turn.
MOST_EXACT_ROWS = 5_000
#: With more labelled rows than this the kernel would outgrow memory, so it is linear whatever `kernel_gamma` is.
MOST_KERNEL_ROWS = 10_000

MANY_ROWS = Idle(
    lambda _, rows: rows.labelled > MOST_KERNEL_ROWS,
    f"with over {MOST_KERNEL_ROWS:,} labelled rows, ridge's kernel is linear",
)
WEIGHT_CANCELS = Idle(
    lambda settings, rows: (
        rows.labelled <= MOST_EXACT_ROWS and settings.get("ngrams") == settings.get("characters") == 0
    ),
    "ridge scales its kernel, so the weight of its only features cancels",
)


@dataclass(frozen=True)
class RidgeFeatures(BagFeatures):
    max_features: int = override(BagFeatures, "max_features", default=200_000)
    weighting: str = override(BagFeatures, "weighting", default="cosine")
    unlabeled_rows: str = override(BagFeatures, "unlabeled_rows", default="skip")
    pretrained_weight: float = override(
        BagFeatures, "pretrained_weight", idle=(WEIGHT_CANCELS, NO_PRETRAINED, FINE_TUNED)
    )


@dataclass(frozen=True)
class RidgeSettings(ClassSettings):
    #: How fast the Gaussian kernel of the embeddings falls with distance. With 0, the kernel is linear.
    kernel_gamma: float = setting(0.5, least=0, most=100, idle=(MANY_ROWS, NO_PRETRAINED))
    #: With 0, each of PENALTIES is tried.
    penalty: float = setting(0.0, least=0)
    #: The scores are multiplied by this before they become probabilities. With 0, it is fitted to the held-out rows.
    sharpness: float = setting(0.0, least=0, searchable=False)
    #: With several labels to a row and a `sharpness` that is set, this is added to give the log odds.
    shift: float = setting(0.0, searchable=False)

    @property
    def penalties(self) -> tuple[float, ...]:
        return (self.penalty,) if self.penalty else PENALTIES

    def targets(self, target: Target, truth: np.ndarray) -> np.ndarray:
        """Return the scores that a row is fitted to, as [code, label].

        Class weights raise a rare class's target. Weights on the rows' errors would change little, as ridge fits its
        training rows almost exactly. The whole weight would predict rare classes far too often, so it is the root.
        """
        heights = balanced_weights(target, truth) ** 0.5 if self.class_weights == "balanced" else 1
        return (target.table.toarray() * heights).astype(np.float32)

    def line_for(self, target: Target, scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
        """Fit the sharpness and the shift to held-out scores. Without any, a 1 among zeros means about 98%."""
        if self.sharpness:
            sharpness, shift = self.sharpness, self.shift
        elif len(truth):
            sharpness, shift = fit_line(target, scores, truth)
        else:
            sharpness, shift = float(np.log(50 * scores.shape[1])), -4.0
        return {"sharpness": sharpness} | ({"shift": shift} if target.several else {})

    def is_gaussian(self, examples: Examples) -> bool:
        # Dev rows count too, so that a refit on all the rows is the same kind of model as the one that was scored.
        labelled = len(examples.train) + len(examples.dev)
        return self.kernel_gamma > 0 and examples.featurizer.embedded is not None and labelled <= MOST_KERNEL_ROWS

    def kernel(self, examples: Examples) -> Kernel:
        """Return the kernel of the training rows."""
        featurizer = examples.featurizer
        rows = examples.bags.part(0, len(examples.train)).matrix(featurizer.width)
        return Kernel(
            rows,
            Layout(featurizer.embedding_size, featurizer.part_count),
            self.kernel_gamma if self.is_gaussian(examples) else 0,
        )


class RidgeNetwork(nn.Module):
    """Weights for the features and an intercept and, with `gamma` above 0, for the cosines of the embedding."""

    def __init__(self, shape: Shape, gamma: float) -> None:
        super().__init__()
        self.width, self.parts, self.gamma = shape.features, shape.parts, gamma
        self.weights = nn.Parameter(torch.zeros(shape.features + 1, shape.classes), requires_grad=False)
        #: The shared weights, and beside them those of each domain's part.
        of_cosines = torch.zeros(COSINES if gamma else 0, (1 + shape.parts) * shape.classes)
        self.cosine_weights = nn.Parameter(of_cosines, requires_grad=False)
        #: The cosines are of so many of the last features, whose mean squared length was `square`. With 0, none count.
        self.embedded, self.square = nn.Buffer(torch.zeros((), dtype=torch.int64)), nn.Buffer(torch.ones(()))
        self.sharpness = nn.Buffer(torch.ones(()))
        # A softmax would ignore it.
        self.shift = nn.Buffer(torch.zeros(()), persistent=shape.several_labels)

    def scores(self, rows: sparse.csr_array) -> np.ndarray:
        weights = self.weights.numpy()
        scores = rows @ weights[:-1] + weights[-1]
        if (embedded := int(self.embedded)) and len(scores):
            vectors = rows[:, -embedded:].toarray()
            by_part = cosines(vectors, self.gamma, float(self.square)) @ self.cosine_weights.numpy()
            shares = Layout(embedded, self.parts).part_weights(rows)
            scores += np.einsum("rp,rpc->rc", shares, by_part.reshape(*shares.shape, -1))
        return scores

    def forward(self, batch: Bags) -> Tensor:
        return torch.from_numpy(self.scores(batch.matrix(self.width))) * self.sharpness + self.shift


class Ridge(Method):
    """Ridge regression, which runs on the CPU whatever the device."""

    PARTS = (RidgeSettings, RidgeFeatures)
    PRESETS: ClassVar[dict[str, Settings]] = {"paper": {}, "fast": {}}
    #: It has nothing to freeze, and learns the target with the rest.
    LEAVES_ONE_OUT = True
    USES_GPU, SEVERAL_LABELS = False, True
    network: RidgeNetwork

    def __init__(self, batches: Batches, settings: Settings) -> None:
        self.own, examples = pick(RidgeSettings, settings), batches.examples
        self.rows, self.width = examples.bags.part(0, len(examples.train)), examples.featurizer.width
        self.labels = examples.label[: len(examples.train)]
        self.targets = self.own.targets(examples.target, self.labels)
        self.gaussian = self.own.is_gaussian(examples)
        self.exact = self.gaussian or len(examples.train) + len(examples.dev) <= MOST_EXACT_ROWS
        super().__init__(batches, settings)

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> RidgeNetwork:
        return RidgeNetwork(shape, pick(RidgeSettings, settings).kernel_gamma if settings["pretrained"] else 0)

    @property
    def epochs(self) -> int:
        return len(self.own.penalties)

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        examples, penalty = self.batches.examples, self.own.penalties[epoch]
        with threadpool_limits(torch.get_num_threads()):
            self._fit(penalty)
            line = self.own.line_for(
                examples.target, self.network.scores(self._dev_rows), examples.label[examples.scored]
            )
        for name, value in line.items():
            self.network.get_buffer(name).fill_(value)
        return {"penalty": penalty, **line}

    def _fit(self, penalty: float) -> None:
        network, featurizer = self.network, self.batches.examples.featurizer
        if not self.exact:
            network.weights.copy_(torch.from_numpy(self._equations.solve(penalty, network.weights.numpy())))
            return
        linear, of_cosines = self._kernel.weights(dual_weights(self._products, self.targets[self.labels], penalty))
        network.weights.copy_(torch.from_numpy(linear))
        if self.gaussian:
            network.cosine_weights.copy_(torch.from_numpy(of_cosines))
            network.embedded.fill_(featurizer.embedding_size)
            network.square.fill_(self._kernel.square)

    @cached_property
    def _dev_rows(self) -> sparse.csr_array:
        examples = self.batches.examples
        return examples.bags.matrix(self.width)[examples.scored]

    @cached_property
    def _kernel(self) -> Kernel:
        return self.own.kernel(self.batches.examples)

    @cached_property
    def _products(self) -> np.ndarray:
        return self._kernel.matrix()

    @cached_property
    def _equations(self) -> NormalEquations:
        return NormalEquations(self.rows, self.width, self.labels, self.targets)
