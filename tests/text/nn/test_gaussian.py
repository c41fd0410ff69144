import math

import pytest
import torch

from san_search.text.nn.gaussian import GaussianLinear, GaussianSettings, sigma_histogram


def layer(sigma, shape, size=300):
    torch.manual_seed(0)
    return GaussianLinear(size, size, GaussianSettings(sigma, shape))


@pytest.mark.parametrize("shape", ["spread", "uniform", "constant"])
@pytest.mark.parametrize("sigma", [1e-6, 0.127, 50])
def test_sigma_init_is_the_median(sigma, shape):
    made = layer(sigma, shape)
    assert made.sigma.median().item() == pytest.approx(sigma, rel=0.02)
    assert made.rho.isfinite().all() and not made.mu.any() and not made.bias.any()


def test_the_three_shapes():
    spread, uniform, constant = (layer(0.127, shape) for shape in ("spread", "uniform", "constant"))
    assert [spread.rho.mean().item(), spread.rho.std().item()] == pytest.approx([-2, 1], abs=0.01)
    assert uniform.sigma.quantile(torch.tensor([0, 0.25, 1])).tolist() == pytest.approx([0, 0.0635, 0.254], abs=0.002)
    assert constant.sigma.unique().tolist() == pytest.approx([0.127])


def test_each_domain_draws_its_own_weights_and_evaluation_uses_the_mean():
    made = layer(0.5, "constant", size=2)
    made.mu.data, made.bias.data = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([10.0, 20])
    out = made(torch.tensor([3.0, 4]).expand(20_000, 2, 2))
    assert torch.equal(out[:, 0], out[:, 1])
    assert out.mean((0, 1)).tolist() == pytest.approx([25, 42], abs=0.06)
    assert out.std((0, 1)).tolist() == pytest.approx([0.5 * math.hypot(3, 4)] * 2, rel=0.02)
    assert torch.autograd.grad(out.square().mean(), made.rho)[0].abs().min() > 0
    assert made.eval()(torch.tensor([[3.0, 4]])).tolist() == [[25, 42]]


def test_the_histogram_counts_every_weight():
    assert sigma_histogram(layer(0.127, "constant", size=3)) == [(-0.9, 9)]
