"""The Ray actor that calls one function on batch after batch."""

from collections.abc import Callable
from typing import Any

from trainables.trainer import Grant


class BatchWorker:
    def __init__(self, function: Callable[[Any, Grant], Any], grant: Grant) -> None:
        self.function, self.grant = function, grant

    def started(self) -> None:
        """Answer once the actor is ready."""

    def call(self, batch: Any) -> Any:
        return self.function(batch, self.grant)
