"""Networks with a head for each domain, over a shared encoder, private ones, or both (after Liu et al. 2017).

With `protocol=leave-one-out` the target domain sits out the `epochs`. Then the rest is frozen, and its own head learns.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from san_search.support.settings import Settings, pick, setting, when
from san_search.text.data.features import FeatureSettings
from san_search.text.data.vectors import VectorSettings
from san_search.text.methods.base import Best, DomainNetwork, Method, Shape
from san_search.text.methods.batches import Batches, Draw, LabelledBatchSettings, Metrics
from san_search.text.methods.losses import ClassSettings, class_loss
from san_search.text.methods.presets import RECURRENT
from san_search.text.nn.adam import Adam
from san_search.text.nn.encoders import EncoderSettings, build_encoder, share_embedding
from san_search.text.nn.inputs import Batch
from san_search.text.nn.layers import Dropout
from san_search.text.nn.steps import Rows

NO_TRANSFER = when("protocol", "multi-domain", "adaptation", reason="no domain is left out")


@dataclass(frozen=True)
class TaskSettings:
    learning_rate: float = setting(1e-3, above=0)
    weight_decay: float = setting(0.0, least=0)
    epochs: int = setting(15, least=1, most=100_000)


@dataclass(frozen=True)
class TransferSettings:
    transfer_epochs: int = setting(10, least=1, most=100_000, idle=(NO_TRANSFER,))


@dataclass(frozen=True)
class PrivateTransferSettings(TransferSettings):
    #: With 1, the target also gets a new private encoder. That is LSTM-X.
    transfer_private: int = setting(0, least=0, most=1, idle=(NO_TRANSFER,))


ENCODER_PARTS = (TaskSettings, ClassSettings, LabelledBatchSettings, EncoderSettings, FeatureSettings, VectorSettings)


class MultiTaskNetwork(DomainNetwork):
    def __init__(
        self, shape: Shape, shared: nn.Module | None, private: list[nn.Module], heads: list[nn.Module]
    ) -> None:
        super().__init__(shape)
        self.shared, self.private, self.heads = shared, nn.ModuleList(private), nn.ModuleList(heads)
        #: 0 for a domain whose head reads zeros in place of private features.
        self.has_private = nn.Buffer(torch.ones(len(heads)))

    def classify(self, slot: int, shared: Tensor | None, private: Tensor | None) -> Tensor:
        if self.private and shared is not None:
            private = torch.zeros_like(shared) if private is None else private * self.has_private[slot]
        return self.heads[slot](torch.cat([part for part in (shared, private) if part is not None], -1))

    def forward(self, batch: Batch, slot: int | None) -> Tensor:
        """Return logits. A domain without a head gets the mean of all heads, from shared features if there are any."""
        shared = None if self.shared is None else self.shared(batch)
        if slot is not None:
            return self.classify(slot, shared, self.private[slot](batch) if self.private else None)
        slots = range(len(self.heads))
        answers = [self.classify(it, shared, self.private[it](batch) if shared is None else None) for it in slots]
        return torch.stack(answers).log_softmax(2).logsumexp(0)


@dataclass(frozen=True)
class Encoded:
    """One step's features by the name of their draw, each as [domain, row, feature]."""

    rows: Rows
    shared: dict[str, Tensor]
    private: Tensor | None


class MultiTask(Method):
    PRESETS: ClassVar[dict[str, Settings]] = RECURRENT
    USES_DOMAINS = True
    SHARED: ClassVar[bool] = True
    PRIVATE: ClassVar[bool] = True
    ONE_EMBEDDING: ClassVar[bool] = True
    network: MultiTaskNetwork

    def __init__(self, batches: Batches, settings: Settings) -> None:
        super().__init__(batches, settings)
        self.task, self.transfer = pick(TaskSettings, settings), pick(PrivateTransferSettings, settings)
        network, self.target = self.network, self.network.slots.get(batches.examples.left_out)
        #: The slots of the domains that train together.
        self.sources = [slot for slot in network.slots.values() if slot != self.target]
        self.optimizers = [Adam([network], self.task.learning_rate, self.task.weight_decay)]
        if self.target is not None:
            own = [network.heads[self.target], *network.private[self.target : self.target + 1]]
            self.optimizers.append(
                Adam(own[: 1 + self.transfer.transfer_private], self.task.learning_rate, self.task.weight_decay)
            )
            network.has_private[self.target] = self.transfer.transfer_private

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        shared = [build_encoder(shape.features, settings)] if cls.SHARED else []
        private = [build_encoder(shape.features, settings) for _ in shape.labelled if cls.PRIVATE]
        if cls.ONE_EMBEDDING:
            share_embedding([*shared, *private])
        width, dropout = sum(each.width for each in shared + private[:1]), pick(EncoderSettings, settings).dropout
        heads = [nn.Sequential(Dropout(dropout), nn.Linear(width, shape.classes)) for _ in shape.labelled]
        return MultiTaskNetwork(shape, shared[0] if shared else None, [*private], [*heads])

    @property
    def epochs(self) -> int:
        return self.task.epochs + (0 if self.target is None else self.transfer.transfer_epochs)

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        stage: Metrics = {} if self.target is None else {"source_stage": float(epoch < self.task.epochs)}
        return super().train_epoch(epoch, best, random) | stage

    def draws(self, epoch: int) -> dict[str, Draw]:
        if self.target is not None and epoch >= self.task.epochs:
            return {"target": Draw([self.batches.labelled[self.target]], self.batches.size)}
        return {
            "labelled": Draw([self.batches.labelled[it] for it in self.sources], self.batches.size)
        } | self.extra_draws()

    def extra_draws(self) -> dict[str, Draw]:
        """Return the further draws that `regularizers` needs."""
        return {}

    def regularizers(self, encoded: Encoded, metrics: dict[str, Tensor]) -> Tensor | float:
        """Return what the method adds to the task's loss, and write its terms into `metrics`."""
        return 0

    def step(self, rows: Rows) -> dict[str, Tensor]:
        if "target" in rows:
            return self.transfer_step(rows["target"])
        network, labelled = self.network, rows["labelled"]
        shared = {} if network.shared is None else self.encode(network.shared, rows, *rows)
        private = self.encode_apart([network.private[it] for it in self.sources], labelled) if network.private else None
        logits = self.logits(self.sources, shared.get("labelled"), private)
        metrics = {"class_loss": class_loss(logits, self.batches.targets[labelled], self.class_weights)}
        self.optimizers[0].minimize(metrics["class_loss"] + self.regularizers(Encoded(rows, shared, private), metrics))
        return metrics

    def transfer_step(self, rows: Tensor) -> dict[str, Tensor]:
        network, batch = self.network, self.batches.inputs.take(rows[0])
        assert network.shared is not None and self.target is not None
        with torch.no_grad():
            shared = network.shared.eval()(batch)
        private = network.private[self.target](batch) if self.transfer.transfer_private else None
        logits = network.classify(self.target, shared, private)[None]
        loss = class_loss(logits, self.batches.targets[rows], self.class_weights)
        self.optimizers[1].minimize(loss)
        return {"class_loss": loss}

    def logits(self, slots: list[int], shared: Tensor | None, private: Tensor | None) -> Tensor:
        """Pass each domain's batch through its own head."""
        parts = ([None] * len(slots) if part is None else part.unbind() for part in (shared, private))
        return torch.stack([self.network.classify(*each) for each in zip(slots, *parts, strict=True)])
