"""SAN's stochastic layer, whose weights are drawn from learned Gaussians."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from san_search.support.settings import setting


@dataclass(frozen=True)
class GaussianSettings:
    sigma_init: float = setting(0.127, least=1e-12, most=1000)
    sigma_init_shape: str = setting("spread", choices=("spread", "uniform", "constant"))


def inverse_softplus(sigma: Tensor) -> Tensor:
    return sigma + torch.log(-torch.expm1(-sigma))


def initial_rho(shape: tuple[int, int], settings: GaussianSettings) -> Tensor:
    """Draw ρ such that the median of σ = softplus(ρ) is `sigma_init`."""
    sigma = torch.full(shape, settings.sigma_init)
    if settings.sigma_init_shape == "uniform":
        sigma = 2 * sigma * (1 - torch.rand(shape))
    rho = inverse_softplus(sigma)
    return rho + torch.randn(shape) if settings.sigma_init_shape == "spread" else rho


class GaussianLinear(nn.Module):
    """w = μ + σ ⊙ ε, with a fresh ε for each domain's batch. Evaluation uses μ."""

    def __init__(self, inputs: int, outputs: int, settings: GaussianSettings) -> None:
        super().__init__()
        self.mu = nn.Parameter(torch.zeros(inputs, outputs))
        self.rho = nn.Parameter(initial_rho((inputs, outputs), settings))
        self.bias = nn.Parameter(torch.zeros(outputs))

    @property
    def sigma(self) -> Tensor:
        return F.softplus(self.rho)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return torch.addmm(self.bias, x, self.mu)
        epsilon = torch.randn(len(x), *self.mu.shape, device=x.device)
        return torch.baddbmm(self.bias, x, torch.addcmul(self.mu, self.sigma, epsilon))


def sigma_histogram(network: nn.Module) -> list[tuple[float, int]]:
    """Count the network's σ in bins of log10 σ that are a twentieth wide, and return (lower edge, count) pairs."""
    sigmas = [layer.sigma.detach().flatten() for layer in network.modules() if isinstance(layer, GaussianLinear)]
    if not sigmas:
        return []
    bins, counts = (torch.cat(sigmas).log10() * 20).floor().unique(return_counts=True)
    return [(edge / 20, n) for edge, n in zip(bins.tolist(), counts.tolist(), strict=True) if math.isfinite(edge)]
