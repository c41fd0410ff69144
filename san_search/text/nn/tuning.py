"""The transformer's part of a training step, around the step of a method that reads its outputs.

The method sees plain vectors. Their gradient is then carried back through the transformer, in one go if memory allows
and otherwise for a few texts at a time. The transformer has no dropout and no batch norm, so both give the same result.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from san_search.text.data.features import Bags
from san_search.text.nn.adam import Adam
from san_search.text.nn.inputs import Batch, Inputs
from san_search.text.nn.steps import Rows, Step, Steps
from san_search.text.nn.transformer import TokenInputs, Transformer

Result = TypeVar("Result")
#: A CPU does not always report that memory has run out: the process may be killed. So a step keeps at most this much.
MOST_CPU_BYTES = 1.5e9
#: The rows of a step by these names only train the discriminator, and give the transformer no gradient.
UNGRADED = ("discriminator",)


class Outputs(Inputs):
    """Hands out the transformer's outputs as a method's inputs. Each of a step's texts is encoded once."""

    def __init__(self, tokens: TokenInputs) -> None:
        self.tokens, self.bags, self.device = tokens, tokens.bags, tokens.device
        #: What encodes the texts outside a step, and what encodes those that get pseudo-labels.
        self.transformer: Transformer
        self.teacher: Transformer
        #: During a step, its row numbers in ascending order and their outputs.
        self.step: tuple[Tensor, Tensor] | None = None

    def take(self, rows: Tensor) -> Tensor:
        if self.step is None:
            return self.transformer(self.tokens.take(rows))
        known, outputs = self.step
        return outputs[torch.searchsorted(known, rows)]

    def large_batches(self, rows: range | np.ndarray) -> Iterator[Batch]:
        return map(self.teacher, self.tokens.large_batches(rows))


class TuningSteps(Steps):
    """`begin` must be called before the first step."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        #: How many steps the training has taken.
        self.taken = 0

    def begin(self, own: Adam, heads: Sequence[Adam], rate: Callable[[int], float], longest_gradient: float) -> None:
        """`own` trains the transformer, and the first of `heads` what reads it. `rate` scales all learning rates."""
        self.own, self.head, self.rate, self.longest_gradient = own, heads[0], rate, longest_gradient
        self.peaks = [(optimizer, optimizer.learning_rate.clone()) for optimizer in (own, *heads)]
        self.transformer = transformer = self.outputs.transformer
        #: The most tokens, padding included, whose activations are kept at once.
        self.room = 2**31
        if transformer.device.type == "cpu":
            longest = int(np.diff(self.outputs.bags.offsets).max())
            self.room = int(MOST_CPU_BYTES / transformer.bytes_per_token(longest))

    def _step(self, step: Step, rows: Rows, shapes: Hashable) -> dict[str, Tensor]:
        for optimizer, peak in self.peaks:
            optimizer.learning_rate.copy_(peak * self.rate(self.taken))
        self.taken += 1
        numbers = {name: each.cpu().numpy().ravel() for name, each in rows.items()}
        graded = np.unique(np.concatenate([each for name, each in numbers.items() if name not in UNGRADED]))
        others = np.setdiff1d(np.concatenate(list(numbers.values())), graded)
        batch = self.outputs.bags.take(graded)
        #: The groups' outputs with their graphs, for as long as there is room for those.
        self.kept: list[tuple[np.ndarray, Tensor]] = []
        outputs = self._patiently(batch, lambda: self._forward(batch)).requires_grad_()
        rest = [self._patiently(batch, lambda: self._plain(self.outputs.bags.take(others)))] if len(others) else []
        known = np.concatenate([graded, others])
        order = np.argsort(known)
        self.outputs.step = torch.from_numpy(known[order]).to(outputs.device), torch.cat([outputs, *rest])[order]
        self.head.inputs = [outputs]
        try:
            metrics = step(rows)
        finally:
            self.outputs.step, self.head.inputs = None, []
        self._patiently(batch, lambda: self._backward(batch, outputs.grad))
        torch.nn.utils.clip_grad_norm_(self.own.weights, self.longest_gradient, foreach=True)
        self.own.apply([weight.grad for weight in self.own.weights])
        self.transformer.zero_grad()
        return metrics

    def _forward(self, batch: Bags) -> Tensor:
        groups, lengths = list(self.transformer.groups(batch, self.room)), np.diff(batch.offsets)
        if sum(len(rows) * lengths[rows].max() for rows in groups) > self.room:
            return self._plain(batch)
        self.kept = [(rows, self.transformer.pooled(batch, rows)) for rows in groups]
        return self.transformer.joined([(rows, output.detach()) for rows, output in self.kept])

    @torch.no_grad()
    def _plain(self, batch: Bags) -> Tensor:
        return self.transformer(batch, self.room)

    def _backward(self, batch: Bags, gradient: Tensor | None) -> None:
        assert gradient is not None
        self.transformer.zero_grad()
        again = ((rows, self.transformer.pooled(batch, rows)) for rows in self.transformer.groups(batch, self.room))
        for rows, output in self.kept or again:
            output.backward(gradient[rows])
        self.kept = []

    def _patiently(self, batch: Bags, work: Callable[[], Result]) -> Result:
        """Do the work, with half as many tokens at once each time that memory runs out, down to a single text."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                no_memory = isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)
                if not no_memory or self.room <= np.diff(batch.offsets).min():
                    raise
            self.kept, self.room = [], min(self.room, len(batch.ids)) // 2 or 1
