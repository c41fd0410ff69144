"""Optuna's journal file, for a single writer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from optuna.storages.journal import JournalFileBackend

from san_search.support.files import append


class Journal(JournalFileBackend):
    """Appends without Optuna's lock, which would outlive a killed writer, and syncs to disk only when a trial ends."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.path = path
        self._batch: list[dict[str, Any]] | None = None

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        if self._batch is not None:
            self._batch += logs
            return
        lines = "".join(json.dumps(log) + "\n" for log in logs).encode()
        append(self.path, lines, durable=any("datetime_complete" in log for log in logs))

    def read_logs(self, log_number_from: int) -> Any:
        return super().read_logs(log_number_from) if self._batch is None else []

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Write the block's changes at once, at its end. Within it, the storage does not show them."""
        logs: list[dict[str, Any]] = []
        self._batch = logs
        try:
            yield
        finally:
            self._batch = None
        self.append_logs(logs)
