import copy
import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from san_search.text.methods import losses, san
from san_search.text.methods.base import Shape
from san_search.text.training.loop import Training
from tests.helpers import reviews, setup, trained


def test_smoothing_leaves_gamma_on_the_true_domain():
    assert losses.smoothed_domain_labels(4, 0.7)[1].tolist() == pytest.approx([0.1, 0.7, 0.1, 0.1])
    assert torch.equal(losses.smoothed_domain_labels(3, 1), torch.eye(3))


def test_losses_are_means_within_a_domain_summed_over_domains():
    logits = torch.tensor([[[0.5, 0.5], [0.8, 0.2]], [[0.1, 0.9], [0.1, 0.9]]]).log()
    log = math.log
    first = (log(0.5) + 0.9 * log(0.8) + 0.1 * log(0.2)) / 2
    expected = -first - (0.1 * log(0.1) + 0.9 * log(0.9))
    assert losses.domain_loss(logits, losses.smoothed_domain_labels(2, 0.9)).item() == pytest.approx(expected)
    expected = -(log(0.5) + log(0.2)) / 2 - (log(0.9) + log(0.1)) / 2
    assert losses.class_loss(logits, torch.tensor([[0, 1], [1, 0]])).item() == pytest.approx(expected)


def test_the_papers_network_has_the_published_sizes():
    network = san.SanNetwork(Shape(5000, 2, 4), {})
    assert sum(weight.numel() for weight in network.shared.parameters()) == 5001 * 1000 + 1001 * 500 + 501 * 128
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(11.2e6, rel=0.002)


def test_a_step_equals_the_papers_written_out_one_domain_at_a_time():
    still = {"dropout": 0, "input_dropout": 0, "sigma_init": 1e-12, "sigma_init_shape": "constant"}
    own = {"lambda_adv": 0.3, "lambda_rplr": 0.7, "gamma": 0.8, "discriminator_steps": 2}
    _, settings, examples = setup(reviews(("a", "b", "c")), **still, **own)
    method = Training(examples, settings).method
    torch.manual_seed(0)
    method.network.gaussian.mu.data.normal_()
    method.weights.uniform_()
    plain, targets = copy.deepcopy(method.network), method.batches.targets
    rows = {name: plan[0] for name, plan in method.batches.plan(method.draws(2), np.random.default_rng(0)).items()}
    dense = torch.from_numpy(examples.bags.matrix(examples.featurizer.width).toarray())

    def domain_loss(batches):
        smoothed = torch.eye(3) * 0.7 + 0.1
        logits = (plain.discriminator(plain.shared(dense[batch])[None])[0] for batch in batches)
        return sum(F.cross_entropy(each, smoothed[domain].expand_as(each)) for domain, each in enumerate(logits))

    def row_losses(batch):
        features = [plain.shared(dense[batch])[None], plain.gaussian(plain.private_encoder(dense[batch])[None])]
        return F.cross_entropy(plain.classifier(torch.cat(features, 2))[0], targets[batch], reduction="none")

    optimizer = torch.optim.Adam(plain.discriminator.parameters(), settings["learning_rate"])
    for batches in rows["discriminator"].split(3):
        optimizer.zero_grad()
        domain_loss(batches).backward()
        optimizer.step()
    pseudo = sum(row_losses(batch) @ method.weights[batch] / method.weights[batch].sum() for batch in rows["pseudo"])
    loss = (
        sum(row_losses(batch).mean() for batch in rows["labelled"])
        + 0.7 * pseudo
        - 0.3 * domain_loss(rows["adversarial"])
    )
    learners = [weight for name, weight in plain.named_parameters() if not name.startswith("discriminator")]

    method.step(rows)
    # After its first step, Adam's mean is a tenth of the gradient.
    gradients = [10 * mean for mean in method.optimizer.means]
    torch.testing.assert_close(gradients, torch.autograd.grad(loss, learners), atol=2e-4, rtol=1e-3)


def test_rplr_begins_after_the_warm_up_and_a_fresh_start_resets_adam():
    fresh, continued = (trained(rplr_start=start) for start in ("fresh", "continue"))
    assert ["rplr_loss" in epoch for epoch in fresh.history] == [False, False, True, True]
    assert continued.method.optimizer.steps == 2 * fresh.method.optimizer.steps > 0
    assert not any("rplr_loss" in epoch for epoch in trained(lambda_rplr=0).history)
