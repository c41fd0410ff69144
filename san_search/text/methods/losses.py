"""Losses that several methods share. Each takes [domain, row, …], and is a mean within domains, summed over them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from san_search.support.settings import setting
from san_search.text.data.target import Target


@dataclass(frozen=True)
class ClassSettings:
    #: With `balanced`, every class counts as much in the loss, however few rows it has.
    class_weights: str = setting("none", choices=("none", "balanced"))


def balanced_weights(target: Target, codes: np.ndarray) -> np.ndarray:
    """Return weights that are inverse to the labels' rows and average 1 over those. An absent label gets 0."""
    counts = target.counts(codes)
    return (counts > 0) * counts.sum() / (max(np.count_nonzero(counts), 1) * counts.clip(1))


def smoothed_domain_labels(domains: int, gamma: float) -> Tensor:
    """Return a matrix whose row i is domain i's target: γ on itself, and the rest shared equally by the others."""
    return torch.full((domains, domains), (1 - gamma) / max(domains - 1, 1)).fill_diagonal_(gamma)


def domain_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy to each domain's target."""
    return -(logits.log_softmax(2).mean(1) * targets).sum()


def row_losses(logits: Tensor, labels: Tensor, class_weights: Tensor | None = None, smoothing: float = 0.0) -> Tensor:
    """Return each row's cross-entropy. `labels` holds a class for each row, or else a 0 or a 1 for each logit.

    `smoothing` is the share of each label that is spread evenly over all classes.
    """
    if labels.shape == logits.shape:
        wanted = labels * (1 - smoothing) + smoothing / logits.shape[2]
        return F.binary_cross_entropy_with_logits(logits, wanted, pos_weight=class_weights, reduction="none").sum(2)
    losses = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none", label_smoothing=smoothing)
    # torch's own weighted mean divides by the batch's weight, which undoes the weights in a batch of common classes.
    return losses.view_as(labels) if class_weights is None else class_weights[labels] * losses.view_as(labels)


def class_loss(logits: Tensor, labels: Tensor, class_weights: Tensor | None = None, smoothing: float = 0.0) -> Tensor:
    if class_weights is None and labels.shape != logits.shape:
        return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), label_smoothing=smoothing) * len(logits)
    return row_losses(logits, labels, class_weights, smoothing).mean(1).sum()


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1).mean(-1).sum()


def domain_accuracy(logits: Tensor) -> Tensor:
    return (logits.argmax(2) == torch.arange(len(logits), device=logits.device)[:, None]).float().mean()
