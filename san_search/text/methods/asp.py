"""ASP-MTL (Liu et al. 2017): shared and private encoders, kept apart by an adversary and by orthogonality."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from san_search.support.settings import Idle, Settings, pick, setting
from san_search.text.methods.adversarial import ONE_DOMAIN
from san_search.text.methods.base import Shape
from san_search.text.methods.baselines import SharedPrivate
from san_search.text.methods.losses import domain_accuracy, domain_loss
from san_search.text.methods.multitask import Encoded, MultiTaskNetwork

#: This adversary sees only labelled rows.
ONE_LABELLED_DOMAIN = Idle(lambda _, rows: rows.labelled_domains == 1, ONE_DOMAIN.reason)


@dataclass(frozen=True)
class AspSettings:
    lambda_adv: float = setting(0.05, least=0, idle=(ONE_LABELLED_DOMAIN,))
    lambda_orthogonal: float = setting(0.01, least=0)


def reversed_gradient(features: Tensor, weight: float) -> Tensor:
    """Return the same values, with their gradient multiplied by −weight."""
    return features.detach() - weight * (features - features.detach())


def orthogonality(shared: Tensor, private: Tensor) -> Tensor:
    """Sum ‖SᵀH‖²_F over the domains. SᵀH is a mean over the rows, so the batch size has no effect."""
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
        """Add the adversarial and orthogonality losses.

        λ weighs only the reversed gradient, since Adam would normalise it away in the discriminator's own.
        """
        own, shared = pick(AspSettings, self.settings), encoded.shared["labelled"]
        assert encoded.private is not None
        logits = self.network.get_submodule("discriminator")(reversed_gradient(shared, own.lambda_adv))
        logits = logits[..., : len(shared)]
        metrics["discriminator_loss"] = domain_loss(logits, torch.eye(len(shared), device=shared.device))
        metrics["discriminator_accuracy"] = domain_accuracy(logits)
        metrics["orthogonality_loss"] = orthogonality(shared, encoded.private)
        return metrics["discriminator_loss"] + own.lambda_orthogonal * metrics["orthogonality_loss"]
