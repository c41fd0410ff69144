"""Optuna's journal file, for a single writer."""

import json
from pathlib import Path
from typing import Any

from optuna.storages.journal import JournalFileBackend, JournalStorage

from san_search.support.files import append


class _OneWriter(JournalFileBackend):
    """Appends without Optuna's lock, which would outlive a killed writer, and syncs to disk only when a trial ends."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.path = path

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = "".join(json.dumps(log) + "\n" for log in logs).encode()
        append(self.path, lines, durable=any("datetime_complete" in log for log in logs))


def open_journal(path: Path) -> JournalStorage:
    return JournalStorage(_OneWriter(path))
