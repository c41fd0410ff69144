"""The text encoder: embeddings, convolutions of three widths, ReLU, and the maximum over each text.

A window starts at every token and sees zeros past the end of its text, so no text's result depends on its batch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from san_search.text.data.features import Bags
from san_search.text.nn import kernels
from san_search.text.nn.inputs import PackedTokens
from san_search.text.nn.rows import WeightRows

WIDTHS = (3, 4, 5)


class TextCnn(nn.Module):
    def __init__(self, words: int, embedding_size: int, kernels: int) -> None:
        super().__init__()
        self.embedding = WeightRows(torch.zeros(words, embedding_size))
        self.convolutions = nn.ModuleList(MaxConvolution(embedding_size, kernels, width) for width in WIDTHS)
        self.width = kernels * len(WIDTHS)

    def forward(self, texts: Bags | PackedTokens) -> Tensor:
        if isinstance(texts, Bags):
            distinct, places = np.unique(texts.ids, return_inverse=True)
            words, texts = self.embedding.rows(distinct), Bags(texts.offsets, places, texts.values)
        else:
            words = F.embedding(texts.ids, self.embedding.weight)
        return torch.cat([convolution(words, texts) for convolution in self.convolutions], 1)


class MaxConvolution(nn.Module):
    def __init__(self, embedding_size: int, kernels: int, width: int) -> None:
        super().__init__()
        bound = (embedding_size * width) ** -0.5  # as nn.Conv1d starts
        self.weight = nn.Parameter(torch.empty(width, kernels, embedding_size).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(kernels).uniform_(-bound, bound))

    def forward(self, words: Tensor, texts: Bags | PackedTokens) -> Tensor:
        """Convolve and pool. `words` has a vector for each distinct token of Bags, or for each packed position."""
        if isinstance(texts, Bags):
            return (_BestWindows.apply(words, self.weight, texts) + self.bias).relu()
        width, count, places = len(self.weight), len(self.bias), len(words)
        words, owners = F.pad(words, (0, 0, 0, width)), F.pad(texts.owners, (0, width), value=-1)
        shifted = [words[i : i + places] * (owners[i : i + places] == texts.owners)[:, None] for i in range(width)]
        responses = F.linear(torch.cat(shifted, 1), self.weight.transpose(0, 1).flatten(1), self.bias)
        # The zeros that the maximum starts from are the ReLU.
        best = responses.new_zeros(texts.texts + 1, count)
        return best.scatter_reduce(0, texts.owners[:, None].expand(-1, count), responses, "amax")[:-1]


class _BestWindows(torch.autograd.Function):
    """Projects each distinct token once, and sends gradients back through the winning windows alone."""

    @staticmethod
    def forward(ctx: Any, words: Tensor, weight: Tensor, texts: Bags) -> Tensor:
        projected = (words @ weight.flatten(0, 1).T).unflatten(1, weight.shape[:2])
        best, ctx.winners = kernels.best_windows(texts.offsets, texts.ids, projected.numpy())
        ctx.texts = texts
        ctx.save_for_backward(words, weight)
        return torch.from_numpy(best)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        words, weight = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        to_words, to_weight = kernels.winner_gradients(
            ctx.texts.offsets, ctx.texts.ids, ctx.winners, gradient.contiguous().numpy(), words, weight
        )
        return torch.from_numpy(to_words), torch.from_numpy(to_weight), None
