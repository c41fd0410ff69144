"""A method on top of a transformer that is trained with it."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from san_search.support.settings import Settings, pick, setting
from san_search.text.data.backbone import load_backbone
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.idle import NOT_FINE_TUNED
from san_search.text.methods.base import Best, DomainNetwork, Method, Shape
from san_search.text.methods.batches import Batches, Draw, Metrics
from san_search.text.nn.adam import Adam
from san_search.text.nn.steps import Rows
from san_search.text.nn.transformer import TokenInputs, Transformer
from san_search.text.nn.tuning import Outputs, TuningSteps

WEIGHT_DECAY = 0.01


@dataclass(frozen=True)
class TuningSettings:
    #: The encoder's highest learning rate. `learning_rate` is that of the layers on top.
    encoder_learning_rate: float = setting(1e-4, above=0, idle=(NOT_FINE_TUNED,))
    #: The share of the steps in which the learning rates rise. They then fall in a straight line to zero.
    learning_rate_warmup: float = setting(0.1, least=0, below=1, idle=(NOT_FINE_TUNED,))


def _rate(steps: int, warmup: float, step: int) -> float:
    """Return the share of their highest values that the learning rates have in this step, counted from 0."""
    rising = warmup * steps
    return min((step + 1) / max(rising, 1), (steps - step) / (steps - rising), 1)


class TunedNetwork(DomainNetwork):
    """A method's network, which reads the transformer's outputs."""

    def __init__(self, shape: Shape, settings: Settings, top: nn.Module) -> None:
        super().__init__(shape)
        features = pick(FeatureSettings, settings)
        assert features.tuned_encoder
        self.transformer, self.top = Transformer(load_backbone(features.tuned_encoder), features.tuned_layers), top

    @property
    def uses_domains(self) -> bool:
        return isinstance(self.top, DomainNetwork)

    def forward(self, batch: Bags, slot: int | None = None) -> Tensor:
        outputs = self.transformer(batch)
        return self.top(outputs, slot) if self.uses_domains else self.top(outputs)


class FineTuning(Method):
    #: The method on top. `around` makes a subclass for each.
    TOP: type[Method]
    REPLAYABLE = False

    def __init__(self, batches: Batches, settings: Settings) -> None:
        assert isinstance(batches.inputs, TokenInputs)
        self.settings, self.own = settings, pick(TuningSettings, settings)
        self.batches, self.outputs = batches.twin(), Outputs(batches.inputs)
        self.steps = TuningSteps(self.outputs)
        self.batches.inputs, self.batches.steps = self.outputs, self.steps
        self.top = self.TOP(self.batches, settings)
        network = TunedNetwork(Shape.of(batches.examples), settings, self.top.network).to(self.outputs.device)
        self.network, self.outputs.transformer = network, network.transformer
        optimizer = Adam([network.transformer], self.own.encoder_learning_rate, WEIGHT_DECAY)
        self.optimizers = [*self.top.optimizers, optimizer]
        # A bound method here would form a cycle, and the weights would outlive the training.
        self.rate = partial(_rate, self.epochs * self.batches.steps_per_epoch, self.own.learning_rate_warmup)
        # The losses are sums over the domains, so the gradient's limit is 1 for each.
        self.steps.begin(optimizer, self.top.optimizers, self.rate, most_norm=len(batches.labelled))

    @staticmethod
    @cache
    def around(top: type[Method]) -> type[Method]:
        return type(f"Tuned{top.__name__}", (FineTuning,), {"TOP": top})

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        return TunedNetwork(shape, settings, cls.TOP.build_network(shape, settings))

    @property
    def epochs(self) -> int:
        return self.top.epochs

    def draws(self, epoch: int) -> dict[str, Draw]:
        return self.top.draws(epoch)

    def step(self, rows: Rows) -> dict[str, Tensor]:
        return self.top.step(rows)

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        teacher: Any = best.network
        self.steps.taken, self.outputs.teacher = epoch * self.batches.steps_per_epoch, teacher.transformer
        return self.top.train_epoch(epoch, Best(teacher.top, best.epoch), random)
