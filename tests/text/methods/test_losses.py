"""The other methods' equations, their signs, and their sizes."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from san_search.text.data.features import Bags
from san_search.text.methods import asp, losses, man
from san_search.text.methods.base import Shape
from san_search.text.nn.lstm import TextLstm
from san_search.text.training.loop import Training
from tests.helpers import reviews, setup, trained


@cache
def last_epochs(**settings):
    histories = (trained(reviews(labelled=80), seed=seed, **settings).history for seed in range(2))
    return [epoch for history in histories for epoch in history[-3:]]


def late(name, **settings):
    """Return a metric's mean over the last epochs of two seeds."""
    return np.mean([epoch[name] for epoch in last_epochs(**settings)])


def test_each_term_has_the_value_worked_out_by_hand():
    logits = torch.tensor([[[0.5, 0.5], [0.9, 0.1]], [[0.5, 0.5], [0.5, 0.5]]]).log()
    sure = -0.9 * math.log(0.9) - 0.1 * math.log(0.1)
    assert losses.entropy(logits).item() == pytest.approx((math.log(2) + sure) / 2 + math.log(2))
    assert man.squared_error(logits, torch.eye(2)[:, None]).item() == pytest.approx((0.5 + 0.02) / 2 + 0.5)
    assert man.squared_error(logits, 0.5).item() == pytest.approx(0.32 / 2)
    shared, private = torch.tensor([[[1.0, 0], [0, 2]]]), torch.tensor([[[3.0], [1]]])
    assert asp.orthogonality(shared, private).item() == pytest.approx(1.5**2 + 1**2)
    features = torch.tensor([2.0], requires_grad=True)
    (turned := asp.reversed_gradient(features, 0.25)).backward()
    assert (turned.item(), features.grad.item()) == (2, -0.25)


def test_man_has_the_published_size():
    network = man.ManNetwork(Shape(5000, 2, 4, (0, 1, 2, 3)), {})
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(27.76e6, rel=0.001)


@pytest.mark.parametrize("method", ["san", "man-nll", "man-l2", "asp-mtl"])
def test_the_adversary_lowers_the_discriminators_accuracy(method):
    """The discriminator learns unopposed and then stands still. While both sides learn, chance decides who is ahead."""
    rows = reviews(labelled=120).to_pylist()
    table = pa.Table.from_pylist([row | {"text": row["text"] + f" {row['domain']}" * 6} for row in rows])
    changes = {"dropout": 0, "input_dropout": 0, "weighting": "counts", "first_hidden": 32, "second_hidden": 32}
    changes |= {"warmup_epochs": 9} if method == "san" else {"epochs": 9}
    if method != "asp-mtl":
        changes |= {"discriminator_norm": "pooled", "shared_size": 32}
    _, settings, examples = setup(table, method, lambda_adv=0, **changes)
    unopposed = Training(examples, settings)
    for _ in range(5):
        unopposed.run_epoch()

    def accuracy(lambda_adv):
        training = Training(examples, settings | {"lambda_adv": lambda_adv})
        training.restore(unopposed.checkpoint())
        if method == "asp-mtl":
            training.method.network.discriminator.requires_grad_(False)
        else:
            training.method.discriminator_optimizer.learning_rate.zero_()
        return [training.run_epoch()["discriminator_accuracy"] for _ in range(4)][-1]

    without, against = accuracy(0), accuracy(10)
    assert against < without - 0.15


@pytest.mark.parametrize("method", ["ups-mtl", "ups-mtl-plus"])
@pytest.mark.parametrize("kind", ["global", "local"])
def test_each_uncertainty_is_lowered_by_its_own_loss_alone(method, kind):
    off = {"method": method, "epochs": 6, "lambda_global": 0, "lambda_local": 0}
    assert late(f"{kind}_uncertainty", **off | {f"lambda_{kind}": 5}) < 0.85 * late(f"{kind}_uncertainty", **off)


def test_orthogonality_works_without_the_adversary():
    off = {"method": "asp-mtl", "epochs": 6, "lambda_adv": 0}
    assert (
        late("orthogonality_loss", **off, lambda_orthogonal=1)
        < late("orthogonality_loss", **off, lambda_orthogonal=0) / 2
    )


def test_ups_reads_no_label_of_dev():
    _, settings, examples = setup(method="ups-mtl")
    flipped = np.concatenate([examples.label[: examples.dev.start], 1 - examples.label[examples.dev]])
    epochs = [Training(it, settings).run_epoch() for it in (examples, replace(examples, label=flipped))]
    assert epochs[0]["global_uncertainty"] == epochs[1]["global_uncertainty"]
    assert epochs[0]["dev_accuracy"] == pytest.approx(1 - epochs[1]["dev_accuracy"])


@pytest.mark.parametrize("most", [0, 4])
def test_the_lstm_equals_torchs_packed_one(most):
    random = np.random.default_rng(0)
    texts = [random.integers(9, size=length, dtype=np.int32) for length in random.integers(9, size=150)]
    ids = np.concatenate(texts)
    torch.manual_seed(0)
    encoder = TextLstm(9, 3, 5, most)
    encoder.embedding.weight.data.normal_()
    found = encoder(Bags(np.cumsum([0, *map(len, texts)]), ids, np.ones(len(ids), np.float32)))
    read = [np.r_[text[:2], text[-2:]] if most and len(text) > most else text for text in texts if len(text)]
    packed = pack_sequence([encoder.embedding.weight[text] for text in read], enforce_sorted=False)
    empty = torch.tensor([not len(text) for text in texts])
    torch.testing.assert_close(found[~empty], encoder.lstm(packed)[1][0][0])
    assert empty.any() and not found[empty].any()
