"""A plain head: dropout and one linear layer for all domains. On a fine-tuned encoder it is the usual classifier."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from san_search.support.settings import Settings, pick, setting
from san_search.text.data.features import FeatureSettings
from san_search.text.methods import presets
from san_search.text.methods.base import BagFeatures, Method, Shape
from san_search.text.methods.batches import Batches, Draw, LabelledBatchSettings
from san_search.text.methods.fine_tuning import TuningSettings
from san_search.text.methods.linear import LinearNetwork
from san_search.text.methods.losses import ClassSettings, class_loss
from san_search.text.methods.multitask import TaskSettings
from san_search.text.nn.adam import Adam
from san_search.text.nn.layers import Dropout
from san_search.text.nn.steps import Rows


@dataclass(frozen=True)
class PlainSettings(TaskSettings):
    dropout: float = setting(0.1, least=0, below=1)
    label_smoothing: float = setting(0.0, least=0, below=1)


class Plain(Method):
    PARTS = (PlainSettings, ClassSettings, LabelledBatchSettings, BagFeatures, TuningSettings)
    PRESETS: ClassVar[dict[str, Settings]] = presets.PLAIN
    FINE_TUNING, SEVERAL_LABELS = presets.TUNED_PLAIN, True

    def __init__(self, batches: Batches, settings: Settings) -> None:
        super().__init__(batches, settings)
        self.own = pick(PlainSettings, settings)
        self.optimizers = [Adam([self.network], self.own.learning_rate, self.own.weight_decay)]

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        tuned = pick(FeatureSettings, settings).tuned_layers
        # A head of zeros would give the encoder no gradient at first.
        head = nn.Linear(shape.features, shape.classes) if tuned else LinearNetwork(shape)
        return nn.Sequential(Dropout(pick(PlainSettings, settings).dropout), head)

    @staticmethod
    def head_bias(network: nn.Module) -> Tensor:
        return network.get_parameter("1.bias")

    @property
    def epochs(self) -> int:
        return self.own.epochs

    def draws(self, epoch: int) -> dict[str, Draw]:
        return {"labelled": Draw(self.batches.labelled, self.batches.size)}

    def step(self, rows: Rows) -> dict[str, Tensor]:
        logits, labels = self.encode(self.network, rows, "labelled")["labelled"], self.batches.targets[rows["labelled"]]
        self.optimizers[0].minimize(loss := class_loss(logits, labels, self.class_weights, self.own.label_smoothing))
        return {"class_loss": loss}
