"""Sparse rows on a GPU, and their product with a table. The shapes are fixed, and nothing waits for the host."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class PackedBags:
    """The rows' ids and values end to end. The spare places are shared out among the rows, and have the value 0."""

    ids: Tensor
    values: Tensor
    #: For each place its row, and for each row its first place.
    owners: Tensor
    starts: Tensor


def sum_rows(bags: PackedBags, table: Tensor) -> Tensor:
    return _SumRows.apply(table, bags)


class _SumRows(torch.autograd.Function):
    """Computes the table's gradient as the same kind of sum, over the rows that have each id, without atomics."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, bags: PackedBags) -> Tensor:
        ctx.bags, ctx.width = bags, len(table)
        return F.embedding_bag(bags.ids, table.detach(), bags.starts, mode="sum", per_sample_weights=bags.values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        bags = ctx.bags
        ids, order = bags.ids.sort(stable=True)
        starts = torch.searchsorted(ids, torch.arange(ctx.width, device=ids.device))
        owners, values = bags.owners[order], bags.values[order]
        return F.embedding_bag(owners, gradient.contiguous(), starts, mode="sum", per_sample_weights=values), None
