"""The base of a user's own method."""

from abc import abstractmethod
from dataclasses import make_dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

from torch import Tensor, nn

from san_search.support.settings import Settings, Value, pick, setting
from san_search.text.data.features import FeatureSettings
from san_search.text.data.vectors import VectorSettings
from san_search.text.methods.base import Method, Shape
from san_search.text.methods.batches import Batches, BatchSettings, Draw
from san_search.text.methods.multitask import TaskSettings
from san_search.text.methods.presets import CUSTOM
from san_search.text.nn.adam import Adam
from san_search.text.nn.encoders import EncoderSettings, build_encoder
from san_search.text.nn.steps import Rows


class CustomMethod(Method):
    """The base class of a user's method. Subclass it, and name the subclass as `package.module:Class`.

    Only `SETTINGS`, `make_network` and `loss` are public. Batches, Adam, checkpoints and the model are taken care of.
    """

    #: The method's own settings with their defaults. Spaces may vary them, and no preset overrules them.
    SETTINGS: ClassVar[dict[str, Value]] = {}
    #: A user's loss may branch on a tensor or keep a counter.
    REPLAYABLE = False

    @staticmethod
    @abstractmethod
    def make_network(encoder: nn.Module, width: int, classes: int, settings: Settings) -> nn.Module:
        """Build a network from a batch to class logits. `encoder` turns a batch into [row, width]."""

    @staticmethod
    @abstractmethod
    def loss(network: nn.Module, batch: Any, settings: Settings) -> Tensor:
        """Return the loss of a batch.

        `batch` has `labelled`, its `labels` and `domains` as numbers, and `unlabeled`, which may be None.
        """

    def __init_subclass__(cls) -> None:
        if odd := [key for key, it in cls.SETTINGS.items() if type(it) not in (int, float, str)]:
            raise TypeError(f"the setting {odd[0]} must be a number or a text; for a switch, use 0 and 1")
        cls.PRESETS = {
            name: {key: preset[key] for key in preset.keys() - cls.SETTINGS} for name, preset in CUSTOM.items()
        }
        own = make_dataclass("Own", [(key, type(it), setting(it)) for key, it in cls.SETTINGS.items()], frozen=True)
        cls.PARTS = (TaskSettings, BatchSettings, EncoderSettings, FeatureSettings, VectorSettings, own)

    def __init__(self, batches: Batches, settings: Settings) -> None:
        super().__init__(batches, settings)
        task = pick(TaskSettings, settings)
        # A method that declares a weight_decay of its own applies it in its loss, and must not get it twice.
        weight_decay = 0.0 if "weight_decay" in self.SETTINGS else task.weight_decay
        self.optimizers = [Adam([self.network], task.learning_rate, weight_decay)]
        self.domains = batches.targets.new_tensor(batches.examples.domain)

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        encoder = build_encoder(shape.features, settings)
        return cls.make_network(encoder, encoder.width, shape.classes, settings)

    @property
    def epochs(self) -> int:
        return pick(TaskSettings, self.settings).epochs

    def draws(self, epoch: int) -> dict[str, Draw]:
        batches = self.batches
        unlabeled = {"unlabeled": Draw(batches.unlabeled, batches.unlabeled_size)} if batches.unlabeled else {}
        return {"labelled": Draw(batches.labelled, batches.size)} | unlabeled

    def step(self, rows: Rows) -> dict[str, Tensor]:
        inputs = {"unlabeled": None} | {name: self.batches.inputs.take(each.flatten()) for name, each in rows.items()}
        known = rows["labelled"].flatten()
        batch = SimpleNamespace(**inputs, labels=self.batches.targets[known], domains=self.domains[known])
        self.optimizers[0].minimize(loss := self.loss(self.network, batch, self.settings))
        return {"loss": loss}
