"""Networks of SAN that train side by side, and perhaps a linear model. They predict by their mean probabilities."""

import numpy as np
import torch
from torch import Tensor, nn

from san_search.support.settings import Settings
from san_search.text.methods.base import Best, Method, Shape
from san_search.text.methods.batches import Batches, Draw, Metrics
from san_search.text.methods.linear import Linear, LinearNetwork
from san_search.text.methods.san import San
from san_search.text.nn.inputs import Batch
from san_search.text.nn.steps import Rows


class Vote(nn.Module):
    def __init__(
        self, members: list[nn.Module], linear: LinearNetwork | None, linear_share: float, shape: Shape
    ) -> None:
        super().__init__()
        self.several_labels = shape.several_labels
        self.members, self.linear, self.linear_share = nn.ModuleList(members), linear, linear_share

    def forward(self, batch: Batch) -> Tensor:
        mean = self._link(torch.stack([member(batch) for member in self.members])).mean(0)
        if self.linear is not None:
            # A linear model that has not been fitted yet has only zeros, and no vote.
            share = self.linear_share * self.linear.table.weight.any()
            mean = mean.lerp(self._link(self.linear(batch)), share)
        return mean.logit(1e-7) if self.several_labels else mean.clamp(min=1e-30).log()

    def _link(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.several_labels else logits.softmax(-1)


def first_member(network: nn.Module) -> nn.Module:
    return network.members[0] if isinstance(network, Vote) else network


class Committee(Method):
    """Trains members that each have their own initial weights, batches and teacher, and share the choice of epoch."""

    def __init__(self, batches: Batches, settings: Settings) -> None:
        self.batches, self.settings = batches, settings
        self.members = [San(batches.twin(), settings) for _ in range(settings["members"])]
        share = settings["linear_share"]
        self.linear = Linear(batches.twin(), settings) if share else None
        linear = self.linear.network if self.linear else None
        self.network = Vote([it.network for it in self.members], linear, share, Shape.of(batches.examples))
        self.optimizers = [optimizer for member in self.members for optimizer in member.optimizers]

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        members = [San.build_network(shape, settings) for _ in range(settings["members"])]
        share = settings["linear_share"]
        return Vote(members, LinearNetwork(shape) if share else None, share, shape)

    @property
    def epochs(self) -> int:
        return self.members[0].epochs

    def draws(self, epoch: int) -> dict[str, Draw]:
        return self.members[0].draws(epoch)

    def step(self, rows: Rows) -> dict[str, Tensor]:
        """Step all members on the same rows. This is only for timing: in an epoch each member draws its own."""
        metrics = [member.step(rows) for member in self.members]
        return metrics[0]

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        assert isinstance(best.network, Vote)
        own = self.members[0].own
        joins = own.warmup_epochs - 1 if self.linear and own.linear_start == "late" else 0
        if self.linear and epoch == joins:
            # With many classes Newton's method is several times quicker.
            solver = "newton-cg" if len(self.batches.examples.labels) > 2 else "lbfgs"
            self.linear.fit(own.inverse_penalty, solver)
        each = [
            member.train_epoch(epoch, Best(teacher, best.epoch), random)
            for member, teacher in zip(self.members, best.network.members, strict=True)
        ]
        stage: Metrics = {"before_vote": float(epoch < joins)} if joins else {}
        return {name: sum(metrics[name] for metrics in each) / len(each) for name in each[0]} | stage
