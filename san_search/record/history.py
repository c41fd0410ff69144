"""Every epoch of every training, as JSON lines that are only ever appended."""

import json
import mmap
from collections import defaultdict
from pathlib import Path

from san_search.support.files import append
from san_search.support.objective import Epoch


class History:
    def __init__(self, path: Path) -> None:
        self._path, self._read = path, 0
        #: Each training's epochs, by its key. The lists grow in place.
        self.epochs: dict[str, list[Epoch]] = defaultdict(list)

    def refresh(self) -> None:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._read += len(line)
                self._take(json.loads(line))

    def append(self, key: str, epochs: list[Epoch]) -> None:
        """Store epochs, except those that are stored already because the training fell back to a checkpoint."""
        new: list[Epoch] = []
        for epoch in epochs:
            if epoch["epoch"] == len(self.epochs[key]) + len(new):
                new.append({"run": key} | epoch)
        if new:
            self._write(new)

    def restart(self, key: str) -> None:
        """Record that a training starts over, which discards its epochs so far."""
        self._write([{"run": key, "restart": True}])

    def _write(self, entries: list[Epoch]) -> None:
        append(self._path, lines := "".join(json.dumps(entry) + "\n" for entry in entries).encode())
        self._read += len(lines)
        for entry in entries:
            self._take(entry)

    def _take(self, entry: Epoch) -> None:
        epochs = self.epochs[entry.pop("run")]
        if entry.get("restart"):
            epochs.clear()
        else:
            epochs.append(entry)


def drop_torn_line(path: Path) -> None:
    """Cut off the incomplete last line of a writer that was killed, since it would corrupt the next line."""
    if path.exists() and path.stat().st_size:
        with path.open("rb+") as file:
            with mmap.mmap(file.fileno(), 0) as content:
                whole = content.rfind(b"\n") + 1
            file.truncate(whole)
