"""Losses that several methods share. Each takes [domain, row, …], and is a mean within domains, summed over them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from san_search.support.settings import setting


@dataclass(frozen=True)
class ClassSettings:
    #: With `balanced`, every class counts as much in the loss, however few rows it has.
    class_weights: str = setting("none", choices=("none", "balanced"))


def balanced_weights(labels: np.ndarray, classes: int) -> np.ndarray:
    """Return class weights that are inverse to the class sizes and average 1 over the rows. An absent class gets 0."""
    counts = np.bincount(labels, minlength=classes)
    return (counts > 0) * len(labels) / (np.count_nonzero(counts) * counts.clip(1))


def smoothed_domain_labels(domains: int, gamma: float) -> Tensor:
    """Return a matrix whose row i is domain i's target: γ on itself, and the rest shared equally by the others."""
    return torch.full((domains, domains), (1 - gamma) / max(domains - 1, 1)).fill_diagonal_(gamma)


def domain_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy to each domain's target."""
    return -(logits.log_softmax(2).mean(1) * targets).sum()


def class_loss(logits: Tensor, labels: Tensor, class_weights: Tensor | None = None, smoothing: float = 0.0) -> Tensor:
    """Return the cross-entropy. `smoothing` is the share of each label that is spread evenly over all classes."""
    flat = logits.flatten(0, 1), labels.flatten()
    if class_weights is None:
        return F.cross_entropy(*flat, label_smoothing=smoothing) * len(logits)
    # torch's own weighted mean divides by the batch's weight, which undoes the weights in a batch of common classes.
    losses = F.cross_entropy(*flat, reduction="none", label_smoothing=smoothing).view_as(labels)
    return (class_weights[labels] * losses).mean(1).sum()


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1).mean(-1).sum()


def domain_accuracy(logits: Tensor) -> Tensor:
    return (logits.argmax(2) == torch.arange(len(logits), device=logits.device)[:, None]).float().mean()
