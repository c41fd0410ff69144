"""Our optimizer against torch's own."""

import re

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from san_search.text.nn.adam import Adam
from san_search.text.nn.gaussian import GaussianLinear, GaussianSettings
from san_search.text.nn.rows import WeightRows
from tests.helpers import ROOT
from tests.text.nn.test_kernels import counts

close = torch.testing.assert_close


@pytest.mark.parametrize(
    ("reads", "l2", "weight_decay", "frozen"),
    [
        (1, 0, 0, None),
        (2, 0, 0, None),
        (1, 0, 2, None),
        (1, 0.01, 0, None),
        (2, 0.01, 2, None),
        (1, 0, 2, 0),
        (1, 0, 2, 1),
    ],
)
def test_it_equals_torchs_adamw_also_in_rows_that_a_batch_skips(reads, l2, weight_decay, frozen):
    """With an L2 term the table has a dense gradient beside its sparse one."""
    torch.manual_seed(0)
    table, top = WeightRows(torch.randn(40, 6)), nn.Linear(6, 1)
    weights = [table.weight, top.weight, top.bias]
    plain = [nn.Parameter(weight.detach().clone()) for weight in weights]
    if frozen is not None:
        weights[frozen].requires_grad = plain[frozen].requires_grad = False
    ours = Adam([table, top], 0.01, weight_decay)
    theirs = torch.optim.AdamW([{"params": plain[:2]}, {"params": plain[2:], "weight_decay": 0}], 0.01)
    theirs.param_groups[0]["weight_decay"] = weight_decay
    for _ in range(20):
        batches = [counts(3, 40) for _ in range(reads)]
        loss = sum(top(table(bags).tanh()).square().sum() for _, bags in batches)
        ours.minimize(loss + l2 * table.weight.square().sum() if l2 else loss)
        theirs.zero_grad()
        loss = sum(F.linear((dense @ plain[0]).tanh(), *plain[1:]).square().sum() for dense, _ in batches)
        (loss + l2 * plain[0].square().sum() if l2 else loss).backward()
        theirs.step()
    close(weights, plain)
    for place in {0, 1, 2} - {frozen}:
        close(ours.means[place], theirs.state[plain[place]]["exp_avg"])
        close(ours.squares[place], theirs.state[plain[place]]["exp_avg_sq"])
    assert not table.pending


def test_weight_decay_leaves_sigma_alone():
    layer = GaussianLinear(3, 2, GaussianSettings())
    layer.mu.data.fill_(1)
    sigma = layer.sigma.detach()
    Adam([layer], 0.1, weight_decay=1).minimize(0 * layer(torch.ones(1, 2, 3)).sum())
    close((layer.mu.data, layer.sigma.data), (torch.full((3, 2), 0.9), sigma))


def test_torchs_private_operation_still_takes_what_we_pass():
    """The tests above show that it still computes AdamW."""
    arguments = torch.ops.aten._fused_adamw_.tensor_lr._schema.arguments
    assert " ".join(it.name for it in arguments if not it.has_default_value()) == (
        "self grads exp_avgs exp_avg_sqs max_exp_avg_sqs state_steps lr beta1 beta2 weight_decay eps amsgrad maximize"
    )


def test_one_module_holds_every_private_name_of_torch():
    private = re.compile(r"\b(torch|nn|F)(\.\w+)*\._[a-zA-Z]|from torch\S* import .*\b_[a-zA-Z]")
    sources = [path for package in ("san_search", "trainables") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in sources if private.search(path.read_text())] == ["of_torch.py"]
