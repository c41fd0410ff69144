"""The interface between the training loop and a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from san_search.support.settings import Settings, override, pick
from san_search.text.data.examples import Examples
from san_search.text.data.features import FeatureSettings
from san_search.text.methods.batches import Batches, Draw, Metrics
from san_search.text.methods.losses import ClassSettings, balanced_weights
from san_search.text.nn.adam import Adam
from san_search.text.nn.encoders import set_word_vectors
from san_search.text.nn.steps import Rows


@dataclass(frozen=True)
class BagFeatures(FeatureSettings):
    """The feature settings of a method that reads only bags of terms, and never tokens in their order."""

    encoder: str = override(FeatureSettings, "encoder", choices=("mlp",))


@dataclass(frozen=True)
class Shape:
    """The sizes of a network that the data determines."""

    features: int
    classes: int
    domains: int
    #: The codes of the domains that have labelled rows.
    labelled: Sequence[int] = ()
    several_labels: bool = False
    #: How many domains have their own copy of the features.
    parts: int = 0

    @staticmethod
    def of(examples: Examples) -> "Shape":
        """Measure the examples. Only domains that have rows to train on are counted."""
        domains = len(np.unique(examples.domain[: examples.dev.start]))
        labelled = tuple(np.unique(examples.domain[: examples.train.stop]).tolist())
        featurizer, target = examples.featurizer, examples.target
        return Shape(featurizer.width, len(target.labels), domains, labelled, target.several, featurizer.part_count)


class DomainNetwork(nn.Module):
    """A network with parts for each labelled domain. It takes a batch of one domain, and that domain's slot or None."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        #: By the domain's code.
        self.slots: dict[int | None, int] = {code: slot for slot, code in enumerate(shape.labelled)}

    @property
    def uses_domains(self) -> bool:
        return True


def uses_domains(network: nn.Module) -> bool:
    return isinstance(network, DomainNetwork) and network.uses_domains


@dataclass
class Best:
    """The network as it was after the best epoch on dev so far, in evaluation mode."""

    network: nn.Module
    epoch: int = -1


class Method(ABC):
    """A way to train a network. All state between epochs is in `network` and `optimizers`, which are checkpointed."""

    #: The dataclasses of the settings that the method reads.
    PARTS: ClassVar[tuple[type, ...]]
    #: Settings by preset. A key such as `fast/text` adds to a preset on one kind of data; see `presets.kinds_of`.
    PRESETS: ClassVar[dict[str, Settings]]
    #: Whether it can train under `protocol=leave-one-out`.
    LEAVES_ONE_OUT: ClassVar[bool] = False
    #: Whether its network is a `DomainNetwork`.
    USES_DOMAINS: ClassVar[bool] = False
    #: Whether a row may have several labels.
    SEVERAL_LABELS: ClassVar[bool] = False
    USES_GPU: ClassVar[bool] = True
    #: Whether its step does the same work each time and reads nothing back, so that a GPU can replay it.
    REPLAYABLE: ClassVar[bool] = True
    #: What replaces its preset's values under `tuned_layers`. None if it cannot train an encoder.
    FINE_TUNING: ClassVar[Settings | None] = None

    def __init__(self, batches: Batches, settings: Settings) -> None:
        self.batches, self.settings = batches, settings
        self.network = self.fresh_network()
        batches.apart = isinstance(self.network, DomainNetwork)
        self.optimizers: list[Adam] = []

    @classmethod
    @abstractmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        """Build a network that maps a batch to class logits."""

    @property
    @abstractmethod
    def epochs(self) -> int: ...

    @cached_property
    def class_weights(self) -> Tensor | None:
        """Return each class's weight in the loss, or None if every row counts the same."""
        if pick(ClassSettings, self.settings).class_weights == "none":
            return None
        examples = self.batches.examples
        weights = balanced_weights(examples.target, examples.label[: examples.train.stop])
        return torch.tensor(weights, dtype=torch.float32, device=self.batches.inputs.device)

    def draws(self, epoch: int) -> dict[str, Draw]:
        """Return the rows that each step of an epoch needs, by name."""
        raise NotImplementedError

    def step(self, rows: Rows) -> dict[str, Tensor]:
        """Train on one step's rows, and return its metrics without reading them back."""
        raise NotImplementedError

    def train_epoch(self, epoch: int, best: Best, random: np.random.Generator) -> Metrics:
        """Train for one epoch, counted from 0, and return its metrics."""
        return self.batches.run(self.step, self.draws(epoch), random)

    @staticmethod
    def head_bias(network: nn.Module) -> Tensor | None:
        """Return the bias of the labels' logits, if it is trained by gradients."""
        return None

    def fresh_network(self) -> nn.Module:
        examples = self.batches.examples
        network = self.build_network(Shape.of(examples), self.settings)
        if examples.word_vectors is not None:
            set_word_vectors(network, examples.word_vectors)
        if examples.target.several and (head := self.head_bias(network)) is not None:
            # Most labels are rare, and the first epochs would otherwise go into learning just that.
            shares = (examples.target.counts(examples.label[examples.train]) + 0.5) / (len(examples.train) + 1)
            head.data.copy_(torch.tensor(examples.target.unlink(shares, 0)))
        return network.to(self.batches.inputs.device)

    def encode(self, encoder: nn.Module, rows: Rows, *names: str) -> dict[str, Tensor]:
        """Encode several batches in one pass, and return a [domain, row, feature] tensor for each."""
        wanted = {name: rows[name] for name in names if name in rows}
        joined = encoder(self.batches.inputs.take(torch.cat([part.flatten() for part in wanted.values()])))
        parts = joined.split([part.numel() for part in wanted.values()])
        return {name: part.unflatten(0, wanted[name].shape) for name, part in zip(wanted, parts, strict=True)}

    def encode_apart(self, encoders: Iterable[nn.Module], rows: Tensor) -> Tensor:
        """Pass each domain's batch through its own encoder, and return [domain, row, feature]."""
        take = self.batches.inputs.take
        return torch.stack([encoder(take(batch)) for encoder, batch in zip(encoders, rows, strict=True)])
