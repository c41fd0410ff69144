"""What SAN and MAN share: a shared extractor, a classifier, and a discriminator that learns between their steps."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from san_search.support.settings import Idle, Settings, pick, setting, when
from san_search.text.methods.base import Method
from san_search.text.methods.batches import Batches, Draw
from san_search.text.methods.losses import domain_accuracy
from san_search.text.nn.adam import Adam
from san_search.text.nn.layers import DomainBatchNorm

ONE_DOMAIN = Idle(
    lambda settings, rows: (rows.labelled_domains if settings.get("unlabeled_rows") == "skip" else rows.domains) == 1,
    "only one domain has training rows, so there is no adversary",
)
NO_ADVERSARY = (
    ONE_DOMAIN,
    when("lambda_adv", 0, reason="lambda_adv is 0, so the discriminator does not change the classifier"),
)
NO_BATCH_NORM = when("classifier_norm", "none", reason="classifier_norm is none, so the classifier has no batch norm")


@dataclass(frozen=True)
class AdversarialSettings:
    lambda_adv: float = setting(1e-4, least=0, idle=(ONE_DOMAIN,))
    learning_rate: float = setting(1e-4, above=0)
    weight_decay: float = setting(0.0, least=0)
    shared_size: int = setting(128, least=1, most=16384)
    private_size: int = setting(64, least=1, most=16384)
    discriminator_steps: int = setting(5, least=1, most=100, idle=NO_ADVERSARY)
    #: Whose statistics the discriminator's batch norm takes. Each domain's own hide most of what tells domains apart.
    discriminator_norm: str = setting("domain", choices=("domain", "pooled"), idle=NO_ADVERSARY)
    norm_statistics: str = setting("running", choices=("running", "recomputed"), idle=(NO_BATCH_NORM,))


class Adversarial(Method):
    """A method whose network has the modules `shared`, `classifier` and `discriminator`."""

    def __init__(self, batches: Batches, settings: Settings) -> None:
        super().__init__(batches, settings)
        common = self.common = pick(AdversarialSettings, settings)
        parts = dict(self.network.named_children())
        self.shared, self.classifier, self.discriminator = parts["shared"], parts["classifier"], parts["discriminator"]
        learners = [part for part in parts.values() if part is not self.discriminator]
        self.optimizer = Adam(learners, common.learning_rate, common.weight_decay)
        self.discriminator_optimizer = Adam([self.discriminator], common.learning_rate, common.weight_decay)
        self.optimizers = [self.optimizer, self.discriminator_optimizer]
        self.lambda_adv = torch.tensor(common.lambda_adv, device=batches.inputs.device)

    @abstractmethod
    def discriminator_loss(self, logits: Tensor) -> Tensor: ...

    @abstractmethod
    def classifier_inputs(self, random: np.random.Generator) -> Tensor:
        """Return the classifier's input for one large batch, as [domain, row, feature]."""

    def adversary_draws(self) -> dict[str, Draw]:
        """Return the adversary's draws. With one domain there is no adversary, and so there are none."""
        mixed, size = self.batches.mixed, self.batches.size
        draws = {"adversarial": Draw(mixed, size), "discriminator": Draw(mixed, size, self.common.discriminator_steps)}
        return draws if len(mixed) > 1 else {}

    def discriminate(self, features: Tensor) -> Tensor:
        if self.common.discriminator_norm == "domain":
            return self.discriminator(features)
        return self.discriminator(features.flatten(0, 1)[None]).reshape(*features.shape[:2], -1)

    def train_discriminator(self, rows: Tensor) -> dict[str, Tensor]:
        """Train the discriminator. The shared extractor is fixed meanwhile, so one pass of it serves all batches."""
        with torch.no_grad():
            features = self.shared(self.batches.inputs.take(rows.flatten())).unflatten(0, rows.shape)
        for batch in features.split(len(self.batches.mixed)):
            logits = self.discriminate(batch)
            loss = self.discriminator_loss(logits)
            self.discriminator_optimizer.minimize(loss)
        return {"discriminator_loss": loss, "discriminator_accuracy": domain_accuracy(logits)}

    @torch.no_grad()
    def recompute_norm(self, random: np.random.Generator) -> None:
        """Recompute the batch norm's statistics without the noise of dropout and σ, which predictions lack."""
        assert isinstance(self.classifier, nn.Sequential)
        _, linear, norm, *_ = self.classifier
        if self.common.norm_statistics == "recomputed" and isinstance(norm, DomainBatchNorm):
            self.network.eval()
            norm.recompute(linear(self.classifier_inputs(random)))
