"""Class weights, the linear model's penalty, and weight decay."""

import math
from typing import ClassVar

import numpy as np
import pytest
import torch

from san_search.text.data.target import Target
from san_search.text.methods.custom import CustomMethod
from san_search.text.methods.losses import balanced_weights, class_loss
from san_search.text.training.loop import Training, predict_logits
from tests.helpers import reviews, setup, trained


def test_balanced_weights_give_each_class_the_same_share_of_the_loss():
    weights = balanced_weights(Target((0, 1, 2)), np.array([0, 0, 0, 2]))
    assert weights.tolist() == pytest.approx([2 / 3, 0, 2])
    logits = torch.tensor([[[0.5, 0.1, 0.4]] * 2] * 2).log()
    loss = class_loss(logits, torch.tensor([[0, 0], [0, 2]]), torch.tensor(weights))
    assert loss.item() == pytest.approx(-math.log(0.5) - math.log(0.4))


@pytest.mark.parametrize("method", ["linear", "san", "man-nll", "mt-dnn"])
def test_balanced_weights_raise_the_rare_class(method):
    """The texts hold no cue, so the probability that a model gives is the class's share of the loss."""
    table = reviews(labels=("good",) * 9 + ("bad",), labelled=200, unlabeled=0).to_pandas()
    table["text"] = [f"the same words row{number}" for number in table.index]
    longer = {"linear": {}, "san": {"warmup_epochs": 5}}.get(method, {"epochs": 7})

    def rare_probability(class_weights):
        training = trained(table, method=method, class_weights=class_weights, max_features=3, **longer)
        rows = training.examples.dev
        logits = predict_logits(training.method.network, training.inputs, rows, training.examples.domain[rows])
        return logits.softmax(1)[:, training.examples.labels.index("bad")].mean().item()

    assert rare_probability("none") < 0.27 < rare_probability("balanced")


def test_a_given_penalty_is_the_linear_models_only_epoch():
    five, one = trained(method="linear").history, trained(method="linear", inverse_penalty=10).history
    assert [(it["inverse_penalty"], it["dev_log_loss"]) for it in one] == [(10, five[2]["dev_log_loss"])]


class Plain(CustomMethod):
    @staticmethod
    def make_network(encoder, width, classes, settings):
        return torch.nn.Sequential(encoder, torch.nn.Linear(width, classes))

    @staticmethod
    def loss(network, batch, settings):
        return torch.nn.functional.cross_entropy(network(batch.labelled), batch.labels)


class OwnDecay(Plain):
    SETTINGS: ClassVar = {"weight_decay": 0.5}


def test_a_custom_method_gets_weight_decay_unless_it_declares_its_own():
    def loss(name, **changes):
        _, settings, examples = setup(method=f"{__name__}:{name}", **changes)
        return Training(examples, settings).run_epoch()["dev_log_loss"]

    assert loss("OwnDecay") == loss("Plain") != loss("Plain", weight_decay=0.5)
