"""Multinomial Adversarial Networks (Chen and Cardie 2018): SAN's ancestor, with a private extractor per domain."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from san_search.support.settings import Settings, override, pick, setting
from san_search.text.data.features import FeatureSettings
from san_search.text.data.vectors import VectorSettings
from san_search.text.methods.adversarial import Adversarial, AdversarialSettings
from san_search.text.methods.base import Best, DomainNetwork, Shape
from san_search.text.methods.batches import Batches, Draw, LabelledBatchSettings, Metrics
from san_search.text.methods.fine_tuning import TuningSettings
from san_search.text.methods.losses import ClassSettings, class_loss, domain_loss
from san_search.text.methods.presets import MAN, TUNED_MAN
from san_search.text.nn.encoders import EncoderSettings, build_extractor
from san_search.text.nn.inputs import Batch
from san_search.text.nn.layers import head
from san_search.text.nn.steps import Rows


@dataclass(frozen=True)
class ManSettings(AdversarialSettings):
    lambda_adv: float = override(AdversarialSettings, "lambda_adv", default=0.05)
    epochs: int = setting(30, least=1, most=100_000)


class ManNetwork(DomainNetwork):
    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape)
        sizes, dropout = pick(ManSettings, settings), pick(EncoderSettings, settings).dropout
        self.shared = build_extractor(shape.features, sizes.shared_size, settings)
        self.private = nn.ModuleList(build_extractor(shape.features, sizes.private_size, settings) for _ in self.slots)
        self.classifier = head(sizes.shared_size + sizes.private_size, shape.classes, dropout)
        self.discriminator = head(sizes.shared_size, shape.domains, dropout)
        #: Batch norm takes each extractor's own offset out while training, and cannot when it predicts. Known only
        #: with `norm_statistics=recomputed`.
        self.offsets = nn.Buffer(torch.zeros(len(self.slots), sizes.private_size))

    def features(self, batch: Batch, slot: int | None) -> Tensor:
        """Return the shared and private features. A domain without labels has zeros as its private ones."""
        shared = self.shared(batch)
        if slot is None:
            return F.pad(shared, (0, self.offsets.shape[1]))
        return torch.cat([shared, self.private[slot](batch) - self.offsets[slot]], 1)

    def forward(self, batch: Batch, slot: int | None) -> Tensor:
        return self.classifier(self.features(batch, slot))


class ManNll(Adversarial):
    """The discriminator learns the domain by cross-entropy, and the shared extractor raises that loss."""

    PARTS = (
        ManSettings,
        ClassSettings,
        LabelledBatchSettings,
        EncoderSettings,
        FeatureSettings,
        VectorSettings,
        TuningSettings,
    )
    PRESETS: ClassVar[dict[str, Settings]] = MAN
    FINE_TUNING, USES_DOMAINS = TUNED_MAN, True
    network: ManNetwork

    def __init__(self, batches: Batches, settings: Settings) -> None:
        super().__init__(batches, settings)
        self.one_hot = torch.eye(len(batches.mixed), device=batches.inputs.device)

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        return ManNetwork(shape, settings)

    @property
    def epochs(self) -> int:
        return pick(ManSettings, self.settings).epochs

    def discriminator_loss(self, logits: Tensor) -> Tensor:
        return domain_loss(logits, self.one_hot)

    def extractor_loss(self, logits: Tensor) -> Tensor:
        return -self.discriminator_loss(logits)

    def draws(self, epoch: int) -> dict[str, Draw]:
        return {"labelled": Draw(self.batches.labelled, self.batches.size)} | self.adversary_draws()

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        metrics = super().train_epoch(epoch, best, random)
        self.recompute_norm(random)
        return metrics

    def step(self, rows: Rows) -> dict[str, Tensor]:
        metrics = self.train_discriminator(rows["discriminator"]) if "discriminator" in rows else {}
        shared = self.encode(self.shared, rows, "labelled", "adversarial")
        private = self.encode_apart(self.network.private, rows["labelled"])
        logits = self.classifier(torch.cat([shared["labelled"], private], 2))
        loss = metrics["class_loss"] = class_loss(logits, self.batches.targets[rows["labelled"]], self.class_weights)
        if "adversarial" in rows:
            metrics["adversarial_loss"] = self.extractor_loss(self.discriminate(shared["adversarial"]))
            loss = loss + self.lambda_adv * metrics["adversarial_loss"]
        self.optimizer.minimize(loss)
        return metrics

    def classifier_inputs(self, random: np.random.Generator) -> Tensor:
        batches = map(self.batches.inputs.take, self.batches.sample(random, self.batches.labelled))
        features = torch.stack([self.network.features(batch, slot) for slot, batch in enumerate(batches)])
        private = features[..., -self.common.private_size :]
        self.network.offsets.add_(means := private.mean(1))
        private -= means[:, None]
        return features


class ManL2(ManNll):
    """The discriminator learns by squared error, and the shared extractor draws its output towards a uniform one."""

    def discriminator_loss(self, logits: Tensor) -> Tensor:
        return squared_error(logits, self.one_hot[:, None])

    def extractor_loss(self, logits: Tensor) -> Tensor:
        return squared_error(logits, 1 / len(logits))


def squared_error(logits: Tensor, target: Tensor | float) -> Tensor:
    return (logits.softmax(2) - target).square().sum(2).mean(1).sum()
