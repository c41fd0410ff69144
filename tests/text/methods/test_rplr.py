import math

import numpy as np
import pytest
import torch

from san_search.text.methods import rplr


def one_group(values):
    values = torch.tensor(values, dtype=torch.float64)
    return values, rplr.Groups(torch.zeros(len(values), dtype=torch.int64), 1)


def reliability(distances, random):
    return rplr.reliability(*one_group(distances * random.choice([-1, 1], len(distances)))).numpy()


def mixture(d, beta):
    d, groups = one_group(d)
    return [it.item() for it in rplr.mixture_update(d, one_group(beta)[0], torch.tensor([len(d)]), groups)]


def test_distance_is_the_angle_to_the_centre_less_the_smallest():
    angles = np.radians([-40, -10, 10, 40])
    distances = rplr.distances_to_centre(*one_group(np.stack([np.cos(angles), np.sin(angles)], 1)))
    assert np.degrees(distances.numpy()) == pytest.approx([30, 0, 0, 30], abs=1e-6)


def test_the_e_step():
    # 0.25 · N(1; 0, 4) = 0.25 · 0.176033 = 0.044008, against 0.75 · 0.1.
    d, groups = one_group([1.0])
    beta = rplr.gaussian_posterior(d, *(torch.tensor([it]) for it in (0.25, 4.0, 0.1)), groups)
    assert beta.item() == pytest.approx(0.044008 / 0.119008, abs=1e-5)


def test_the_m_step():
    # Σβ = 1.2, so π = 0.4, and Σβd² = 2.4. The factors (1 − β)/(1 − π) are 1/3, 1 and 5/3.
    assert mixture([-1.0, 2, 3], [0.8, 0.4, 0.0])[:2] == pytest.approx([0.4, 2.4 / 1.2])
    # With d = (−1, 2, −1): q₁ = 0 and q₂ = (1/3 + 4 + 5/3)/1.2 = 5, so δ = √15.
    assert mixture([-1.0, 2, -1], [0.8, 0.4, 0.0])[2] == pytest.approx(1 / (2 * math.sqrt(15)))
    assert mixture([-1.0, 1], [0.9, 0.8])[0] == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_planted_outliers_get_weight_zero(seed):
    random = np.random.default_rng(seed)
    weights = reliability(np.r_[np.abs(random.normal(0, 0.05, 900)), random.uniform(0.5, 1.5, 100)], random)
    assert not weights[900:].any()
    assert (weights[:900] > 0.5).mean() > 0.9 and weights.max() <= 1


@pytest.mark.parametrize("distances", [[0], [0, 0, 0], [0, 0.3], [0, 0, 1e-5]])
def test_degenerate_classes_give_finite_weights(distances):
    weights = reliability(np.array(distances, float), np.random.default_rng(0))
    assert ((weights == 0) | ((weights > 0.5) & (weights <= 1))).all()


def test_groups_that_are_fitted_together_get_what_each_gets_alone():
    random = np.random.default_rng(0)
    of = random.choice([0, 1, 3], 900)
    signed = random.standard_t(3, 900) * (1 + of)
    together = rplr.reliability(torch.tensor(signed), rplr.Groups(torch.tensor(of), 4))
    for group in (0, 1, 3):
        np.testing.assert_allclose(together[of == group], rplr.reliability(*one_group(signed[of == group])), atol=1e-6)


def test_the_loss_is_a_weighted_mean_within_each_domain_and_a_weightless_batch_adds_nothing():
    logits = torch.tensor([[[0.5, 0.5], [0.2, 0.8]], [[0.9, 0.1], [0.9, 0.1]]]).log().requires_grad_()
    loss = rplr.weighted_cross_entropy(logits, torch.tensor([[0, 1], [1, 1]]), torch.tensor([[0.6, 0.9], [0, 0]]))
    assert loss.item() == pytest.approx(-(0.6 * math.log(0.5) + 0.9 * math.log(0.8)) / 1.5)
    assert not torch.autograd.grad(loss, logits)[0][1].any()


def test_centres_are_taken_per_domain_and_class_and_an_empty_class_is_no_trouble():
    logits = torch.eye(3)[[0, 2, 0, 0, 2]]
    labels = rplr.PseudoLabels(logits, torch.rand(5, 4), np.array([0, 0, 0, 1, 1]))
    assert labels.groups.of.tolist() == [0, 2, 0, 3, 5] and not labels.distances[[1, 3, 4]].any()
    assert labels.weights(np.random.default_rng(0)).isfinite().all()
