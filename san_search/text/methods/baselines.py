"""The baselines of the UPS-MTL paper that differ only in what their domains share."""

from typing import ClassVar

from torch import nn

from san_search.support.settings import Settings, pick
from san_search.text.methods import presets
from san_search.text.methods.base import BagFeatures, Shape
from san_search.text.methods.batches import LabelledBatchSettings
from san_search.text.methods.losses import ClassSettings
from san_search.text.methods.multitask import (
    ENCODER_PARTS,
    MultiTask,
    MultiTaskNetwork,
    PrivateTransferSettings,
    TaskSettings,
    TransferSettings,
)
from san_search.text.nn.encoders import BagLayer, MlpSettings
from san_search.text.nn.layers import Dropout


class SingleTask(MultiTask):
    """A model for each domain, with nothing shared but the choice of epoch."""

    PARTS = ENCODER_PARTS
    SHARED = ONE_EMBEDDING = False


class FullyShared(MultiTask):
    PARTS = (*ENCODER_PARTS, TransferSettings)
    PRIVATE, LEAVES_ONE_OUT = False, True


class SharedPrivate(MultiTask):
    PARTS: ClassVar[tuple[type, ...]] = (*ENCODER_PARTS, PrivateTransferSettings)
    LEAVES_ONE_OUT = True


class MtCnn(MultiTask):
    """A CNN for each domain over shared embeddings."""

    PARTS = ENCODER_PARTS
    PRESETS: ClassVar[dict[str, Settings]] = presets.MT_CNN
    SHARED = False


class MtDnn(MultiTask):
    """A bag of words, one shared hidden layer, and one for each domain."""

    PARTS = (TaskSettings, ClassSettings, LabelledBatchSettings, MlpSettings, BagFeatures, TransferSettings)
    PRESETS: ClassVar[dict[str, Settings]] = presets.MT_DNN
    LEAVES_ONE_OUT = True

    @classmethod
    def build_network(cls, shape: Shape, settings: Settings) -> nn.Module:
        sizes = pick(MlpSettings, settings)

        def head() -> nn.Module:
            hidden = nn.Linear(sizes.first_hidden, sizes.second_hidden)
            return nn.Sequential(
                Dropout(sizes.dropout), hidden, nn.ReLU(), nn.Linear(sizes.second_hidden, shape.classes)
            )

        return MultiTaskNetwork(shape, BagLayer(shape.features, sizes), [], [head() for _ in shape.labelled])
