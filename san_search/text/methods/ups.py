"""UPS-MTL (Meshgi and Mirzaei 2020). The paper leaves uncertainty undefined; here it is predictive entropy."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from san_search.support.settings import pick, setting
from san_search.text.methods.baselines import SharedPrivate
from san_search.text.methods.batches import NO_UNLABELED_BATCHES, BatchSettings, Draw
from san_search.text.methods.losses import entropy
from san_search.text.methods.multitask import Encoded


@dataclass(frozen=True)
class UpsSettings:
    #: The paper's λ1 and λ2.
    lambda_global: float = setting(0.01, least=0, idle=NO_UNLABELED_BATCHES)
    lambda_local: float = setting(0.025, least=0, idle=NO_UNLABELED_BATCHES)


class UpsMtl(SharedPrivate):
    """Lowers its uncertainty on the text of dev, whose labels it never reads."""

    PARTS = (*SharedPrivate.PARTS, UpsSettings, BatchSettings)

    @property
    def text(self) -> range:
        return self.batches.examples.dev

    @cached_property
    def pools(self) -> dict:
        """Return the text's rows by domain, with the domains that have a head first."""
        pools = self.batches.by_domain(self.text)
        pools.pop(self.batches.examples.left_out, None)
        return dict(sorted(pools.items(), key=lambda pair: pair[0] not in self.network.slots))

    def extra_draws(self) -> dict[str, Draw]:
        return {"text": Draw(list(self.pools.values()), self.batches.unlabeled_size)} if self.pools else {}

    def regularizers(self, encoded: Encoded, metrics: dict[str, Tensor]) -> Tensor | float:
        if not self.pools:
            return 0
        own, network, shared = pick(UpsSettings, self.settings), self.network, encoded.shared["text"]
        metrics["global_uncertainty"] = entropy(
            torch.stack([network.classify(it, shared, None) for it in self.sources])
        )
        loss = own.lambda_global * metrics["global_uncertainty"]
        if slots := [network.slots[domain] for domain in self.pools if domain in network.slots]:
            private = self.encode_apart([network.private[it] for it in slots], encoded.rows["text"][: len(slots)])
            metrics["local_uncertainty"] = entropy(self.logits(slots, shared[: len(slots)], private))
            loss = loss + own.lambda_local * metrics["local_uncertainty"]
        return loss


class UpsMtlPlus(UpsMtl):
    """Lowers its uncertainty on the unlabeled rows instead."""

    @property
    def text(self) -> range:
        return self.batches.examples.unlabeled
