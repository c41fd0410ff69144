"""What other processes ask of a record's one writer. Each request is a file, which stays until it has been met."""

import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from san_search.support.files import write_bytes

REQUESTS = "requests"
STOP_FILE = "stop"
#: To queue a trial with these values, to end the training of this key, or to revise these fields of the spec.
Kind = Literal["add", "end", "revise"]


@dataclass(frozen=True)
class Request:
    content: Any
    path: Path

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


class Requests:
    def __init__(self, record_folder: Path) -> None:
        self._folder = record_folder / REQUESTS

    def send(self, kind: Kind, content: Any) -> Request:
        path = self._folder / f"{kind}-{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
        write_bytes(path, json.dumps(content).encode())
        return Request(content, path)

    def waiting(self, kind: Kind) -> list[Request]:
        """Return the requests of one kind, oldest first."""
        found = []
        for path in sorted(self._folder.glob(f"{kind}-*.json")):
            with suppress(FileNotFoundError):
                found.append(Request(json.loads(path.read_bytes()), path))
        return found

    def send_stop(self) -> None:
        write_bytes(self._folder / STOP_FILE, b"")

    def has_stop(self) -> bool:
        return (self._folder / STOP_FILE).exists()

    def withdraw_stop(self) -> None:
        (self._folder / STOP_FILE).unlink(missing_ok=True)
