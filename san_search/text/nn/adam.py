"""AdamW as torch defines it, fused, and with a kernel of its own for tables that were read sparsely."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from san_search.support.internals.of_torch import fused_adamw
from san_search.text.nn import kernels
from san_search.text.nn.gaussian import GaussianLinear
from san_search.text.nn.rows import WeightRows

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """AdamW whose weight decay spares biases, batch norm, and ρ, which at zero would mean σ = 0.69."""

    def __init__(self, modules: Sequence[nn.Module], learning_rate: float, weight_decay: float = 0.0) -> None:
        parts = [part for module in modules for part in module.modules()]
        self.weights = [weight for module in modules for weight in module.parameters()]
        self.tables = {part.weight: part for part in parts if isinstance(part, WeightRows)}
        spared = {part.rho for part in parts if isinstance(part, GaussianLinear)}
        self.decays = [weight_decay if weight.ndim > 1 and weight not in spared else 0.0 for weight in self.weights]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        # Tensors, so that a replayed CUDA graph reads their present values.
        self.steps = self.weights[0].new_zeros(())
        self.learning_rate = self.weights[0].new_tensor(learning_rate)
        #: Tensors other than the weights, whose `grad` a step sets.
        self.inputs: list[Tensor] = []

    @property
    def state(self) -> list[Tensor]:
        return [self.steps, *self.means, *self.squares]

    def reset(self) -> None:
        for tensor in self.state:
            tensor.zero_()

    def minimize(self, loss: Tensor) -> None:
        """Take one step. Gradients are computed for this optimizer's unfrozen weights alone, and are not kept."""
        wanted = [*self.inputs, *(weight for weight in self.weights if weight.requires_grad)]
        gradients = iter(torch.autograd.grad(loss, wanted, allow_unused=True))
        for tensor in self.inputs:
            tensor.grad = next(gradients)
        self.apply([next(gradients) if weight.requires_grad else None for weight in self.weights])

    def apply(self, gradients: Sequence[Tensor | None]) -> None:
        """Take one step with a gradient for each weight, or None for a weight that stays as it is."""
        self.steps += 1
        by_decay = defaultdict(list)
        for place, gradient in enumerate(gradients):
            weight = self.weights[place]
            if (table := self.tables.get(weight)) and table.pending and weight.requires_grad:
                if gradient is None:
                    self._step_table(table, place)
                    continue
                gradient = table.add_pending(gradient)
            if gradient is not None:
                state = weight, gradient.contiguous(), self.means[place], self.squares[place]
                by_decay[self.decays[place]].append(state)
        for decay, states in by_decay.items():
            fused_adamw(
                *zip(*states, strict=True),
                steps=self.steps,
                learning_rate=self.learning_rate,
                betas=(BETA1, BETA2),
                epsilon=EPSILON,
                weight_decay=decay,
            )

    def _step_table(self, table: WeightRows, place: int) -> None:
        bags, gradient = table.take_pending()
        steps, rate = self.steps.item(), self.learning_rate.item()
        step_size, unbias, kept = rate / (1 - BETA1**steps), (1 - BETA2**steps) ** -0.5, 1 - rate * self.decays[place]
        constants = np.array([step_size, BETA1, 1 - BETA1, BETA2, 1 - BETA2, unbias, EPSILON, kept], np.float32)
        state = table.weight.detach().numpy(), self.means[place].numpy(), self.squares[place].numpy()
        kernels.adam_rows(*state, bags.offsets, bags.ids, bags.values, gradient, constants)
