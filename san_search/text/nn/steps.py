"""Runs an epoch's steps, one by one or by replaying a CUDA graph, with nothing read back to the host."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

#: Row numbers by name: [domain, row] for one step, [step, domain, row] for an epoch.
Rows = dict[str, Tensor]
#: Trains on one step's rows and returns its metrics, as tensors.
Step = Callable[[Rows], dict[str, Tensor]]


class Steps:
    def run(self, step: Step, plan: Rows, shapes: Hashable) -> dict[str, Tensor]:
        """Run the steps and return each metric's mean. `shapes` must change whenever the step's work or shapes do."""
        count = len(next(iter(plan.values())))
        total: Tensor | int = 0
        for number in range(count):
            metrics = self._step(step, {name: rows[number] for name, rows in plan.items()}, shapes)
            total = total + torch.stack(list(metrics.values())).detach()
        return dict(zip(metrics, torch.div(total, count), strict=True))

    def _step(self, step: Step, rows: Rows, shapes: Hashable) -> dict[str, Tensor]:
        return step(rows)


class GraphSteps(Steps):
    """Records the step as a CUDA graph once it has run a few times, and from then on replays it on new rows."""

    EAGER_STEPS = 3

    def __init__(self) -> None:
        self.shapes: Hashable = None
        self.stream = torch.cuda.Stream()

    def _step(self, step: Step, rows: Rows, shapes: Hashable) -> dict[str, Tensor]:
        if shapes != self.shapes:
            self.shapes, self.taken = shapes, 0
        self.taken += 1
        if self.taken <= self.EAGER_STEPS:
            # Libraries set themselves up in these steps, which must happen on the stream that will be recorded.
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                metrics = {name: value.detach() for name, value in step(rows).items()}
            torch.cuda.current_stream().wait_stream(self.stream)
            return metrics
        if self.taken == self.EAGER_STEPS + 1:
            self.rows = {name: tensor.clone() for name, tensor in rows.items()}
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.metrics = {name: value.detach() for name, value in step(self.rows).items()}
        for name, tensor in rows.items():
            self.rows[name].copy_(tensor)
        self.graph.replay()
        return self.metrics
