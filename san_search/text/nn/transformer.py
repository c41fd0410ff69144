"""A pretrained transformer whose top layers are trained. It turns each text into the mean of its tokens' outputs."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from san_search.text.data.backbone import PASS_COST, PASS_TOKENS, Backbone, by_length, run, twin, without_lower
from san_search.text.data.features import Bags
from san_search.text.data.pretrained import has_bfloat16
from san_search.text.nn.inputs import Inputs

#: A narrower encoder's products are too small to repay the conversion on a CPU.
LEAST_BFLOAT16_WIDTH = 256


class TokenInputs(Inputs):
    """Batches of token ids, perhaps with the frozen layers' outputs as their values. They wait in the host's memory."""

    def __init__(self, bags: Bags, device: torch.device) -> None:
        self.bags, self.device = bags, device

    def take(self, rows: Tensor) -> Bags:
        return self.bags.take(rows.cpu().numpy())


class Transformer(nn.Module):
    """A transformer whose parameters are only its trained weights, so checkpoints and models hold no others."""

    def __init__(self, backbone: Backbone, tuned_layers: int | str) -> None:
        super().__init__()
        self.backbone, self.tuned_layers = backbone, tuned_layers
        self.frozen_layers = backbone.frozen_layers(tuned_layers)
        trained = _trained_weights(backbone, self.frozen_layers)
        self.tuned = nn.ParameterDict(
            {name.replace(".", "/"): nn.Parameter(it.clone()) for name, it in trained.items()}
        )
        #: By device: the whole model, and the model without its frozen layers. Both hold the weights in `tuned`.
        self._models: dict[torch.device, tuple[Any, Any]] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Transformer":
        other = Transformer(self.backbone, self.tuned_layers).to(self.device)
        other.load_state_dict(self.state_dict())
        return other

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, batch: Bags, most_tokens: int | None = None) -> Tensor:
        return self.joined([(rows, self.pooled(batch, rows)) for rows in self.groups(batch, most_tokens)])

    def groups(self, batch: Bags, most_tokens: int | None = None) -> Iterator[np.ndarray]:
        """Split the batch's rows into groups of similar length, each of which makes one pass."""
        kind = self.device.type
        return by_length(np.diff(batch.offsets), PASS_COST[kind], most_tokens or PASS_TOKENS[kind])

    @staticmethod
    def joined(parts: list[tuple[np.ndarray, Tensor]]) -> Tensor:
        """Join the groups' outputs in the order of the batch."""
        rows, outputs = zip(*parts, strict=True)
        return torch.cat(outputs)[np.argsort(np.concatenate(rows))]

    def pooled(self, batch: Bags, rows: np.ndarray) -> Tensor:
        """Encode some of the batch's texts in one pass, padded to the longest of them."""
        part, (whole, top) = batch.take(rows), self._on_device()
        ids, mask = self.backbone.pad(np.split(part.ids, part.offsets[1:-1]), self.device)
        with self._precision():
            if part.values.ndim == 1:
                states = run(whole, ids, mask)
            else:
                below = torch.zeros(*mask.shape, part.values.shape[1], device=self.device)
                below.masked_scatter_(mask[..., None], torch.from_numpy(part.values).to(below))
                states = run(top, ids, mask, self.backbone.stack, below)
        return (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def bytes_per_token(self, length: int) -> float:
        """Measure the memory that is kept for the backward pass, per token of a text of this length."""
        weights = {weight.untyped_storage().data_ptr() for weight in self._on_device()[0].parameters()}
        kept: dict[int, int] = {}

        def count(tensor: Tensor) -> Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            # An operation that kept its own output would form a cycle, which not even the collector frees.
            return tensor.detach()

        text = Bags(np.array([0, length]), np.zeros(length, np.int32), np.ones(length, np.float32))
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            self(text)
        return sum(size for address, size in kept.items() if address not in weights) / length

    @contextmanager
    def _precision(self) -> Iterator[None]:
        """Compute in bfloat16 where that is faster. The weights stay float32, and so do a CPU's predictions."""
        kind = self.device.type
        pays = kind == "cuda" or (self.training and self.backbone.width >= LEAST_BFLOAT16_WIDTH)
        halved = pays and has_bfloat16(kind)
        # In bfloat16, the backward pass of a CPU's fused attention is several times slower than the plain one.
        attention = sdpa_kernel(SDPBackend.MATH) if halved and kind == "cpu" else nullcontext()
        with torch.autocast(kind, torch.bfloat16, enabled=halved), attention:
            yield

    def _on_device(self) -> tuple[Any, Any]:
        if self.device not in self._models:
            base = self.backbone.model
            own = {id(it): nn.Parameter(it.to(self.device), requires_grad=False) for it in base.parameters()}
            own |= {id(base.get_parameter(name.replace("/", "."))): it for name, it in self.tuned.items()}
            whole, stack = copy.deepcopy(base, own).to(self.device), self.backbone.stack
            top = without_lower(twin(whole), stack, self.frozen_layers) if stack else whole
            self._models = {self.device: (whole, top)}
        return self._models[self.device]


def _trained_weights(backbone: Backbone, frozen_layers: int) -> dict[str, Tensor]:
    """Return the weights to train. The embedding tables stay frozen: they are large, and a text reads few rows."""
    model = backbone.model
    if backbone.stack:
        layers = model.get_submodule(backbone.stack)[frozen_layers:]
        wanted = set(layers.parameters())
    else:
        tables = {it.weight for it in model.modules() if isinstance(it, nn.Embedding)}
        wanted = {it for name, it in model.named_parameters() if it not in tables and not name.startswith("pooler")}
    return {name: weight for name, weight in model.named_parameters() if weight in wanted}
