"""ASP-MTL (Liu et al. 2017): shared and private encoders, kept apart by an adversary and by orthogonality."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from san_search.support.settings import Settings, pick, setting
from san_search.text.methods.base import Shape
from san_search.text.methods.baselines import SharedPrivate
from san_search.text.methods.losses import domain_accuracy, domain_loss
from san_search.text.methods.multitask import Encoded, MultiTaskNetwork


@dataclass(frozen=True)
class AspSettings:
    lambda_adv: float = setting(0.05, least=0)
    lambda_orthogonal: float = setting(0.01, least=0)


def reversed_gradient(features: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient goes back times −weight."""
    return features.detach() - weight * (features - features.detach())


def orthogonality(shared: Tensor, private: Tensor) -> Tensor:
    """‖SᵀH‖²_F of each domain's batch, summed. SᵀH is a mean over the rows, so the batch's size does not count."""
    return (shared.mT @ private / shared.shape[1]).square().sum()


class AspMtl(SharedPrivate):
    PARTS = (*SharedPrivate.PARTS, AspSettings)

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        network = super().build_network(shape, settings)
        assert isinstance(network, MultiTaskNetwork) and network.shared is not None
        network.discriminator = nn.Linear(network.shared.width, len(shape.labelled))  # type: ignore[arg-type]
        return network

    def regularizers(self, encoded: Encoded, metrics: dict[str, Tensor]) -> Tensor:
        """λ weighs only the reversed gradient. Adam would take it out of the discriminator's own again."""
        own, shared = pick(AspSettings, self.settings), encoded.shared["labelled"]
        assert encoded.private is not None
        logits = self.network.get_submodule("discriminator")(reversed_gradient(shared, own.lambda_adv))
        logits = logits[..., : len(shared)]
        metrics["discriminator_loss"] = domain_loss(logits, torch.eye(len(shared), device=shared.device))
        metrics["discriminator_accuracy"] = domain_accuracy(logits)
        metrics["orthogonality_loss"] = orthogonality(shared, encoded.private)
        return metrics["discriminator_loss"] + own.lambda_orthogonal * metrics["orthogonality_loss"]
