"""The only module that uses a private name of torch. A test fails when that name changes."""

from collections.abc import Sequence

import torch
from torch import Tensor


@torch.no_grad()
def fused_adamw(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    means: Sequence[Tensor],
    squares: Sequence[Tensor],
    *,
    steps: Tensor,
    learning_rate: Tensor,
    betas: tuple[float, float],
    epsilon: float,
    weight_decay: float,
) -> None:
    """Take one step of `torch.optim.AdamW(fused=True)`, without the seconds that it spends importing the compiler."""
    torch._fused_adamw_(
        tuple(weights),
        tuple(gradients),
        tuple(means),
        tuple(squares),
        max_exp_avg_sqs=[],
        state_steps=[steps] * len(weights),
        lr=learning_rate,
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=weight_decay,
        eps=epsilon,
        amsgrad=False,
        maximize=False,
    )
