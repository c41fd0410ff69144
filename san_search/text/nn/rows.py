"""A large weight matrix of which a batch reads few rows: the first layer on counts, and word embeddings."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from san_search.text.data.features import Bags
from san_search.text.nn import kernels
from san_search.text.nn.packed import PackedBags, sum_rows


class WeightRows(nn.Module):
    """Computes `x @ weight`. For `Bags` no dense gradient is made: its two factors wait in `pending` for `Adam`."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.pending: list[tuple[Bags, np.ndarray]] = []

    def forward(self, x: Bags | PackedBags | Tensor) -> Tensor:
        if isinstance(x, PackedBags):
            return sum_rows(x, self.weight)
        return _SumRows.apply(self.weight, x, self.pending) if isinstance(x, Bags) else x @ self.weight

    def rows(self, ids: np.ndarray) -> Tensor:
        return self(Bags(np.arange(len(ids) + 1), ids, np.ones(len(ids), np.float32)))

    def take_pending(self) -> tuple[Bags, np.ndarray]:
        """Return and forget the rows of every sparse read since the last step, and the gradients of the results."""
        bags, gradient = self.pending[0]
        if len(self.pending) > 1:
            parts = [(np.diff(it.offsets), it.ids, it.values, found) for it, found in reversed(self.pending)]
            lengths, ids, values, gradient = map(np.concatenate, zip(*parts, strict=True))
            bags = Bags(np.cumulative_sum(lengths, include_initial=True), ids, values)
        self.pending.clear()
        return bags, gradient

    def add_pending(self, dense: Tensor) -> Tensor:
        """Return the whole gradient of a table that a loss also read directly, as an L2 term does."""
        bags, gradient = self.take_pending()
        whole = dense.clone(memory_format=torch.contiguous_format)
        kernels.add_table_gradient(whole.numpy(), bags.offsets, bags.ids, bags.values, gradient)
        return whole


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bags: Bags, pending: list[tuple[Bags, np.ndarray]]) -> Tensor:
        ctx.bags, ctx.pending = bags, pending
        return torch.from_numpy(kernels.sum_rows(bags.offsets, bags.ids, bags.values, weight.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, None]:
        ctx.pending.append((ctx.bags, gradient.contiguous().numpy()))
        return None, None, None
