"""Every epoch of every training, and its pauses, as JSON lines that are only ever appended."""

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
        #: The keys of the trainings that are paused.
        self.paused: set[str] = set()
        #: The numbers of epochs at which each training has ever paused.
        self.pauses: dict[str, list[int]] = {}
        #: The number and the time of all epochs that were trained, with those that a restart has discarded.
        self.trained, self.seconds = 0, 0.0
        self._discarded: dict[str, list[Epoch]] = {}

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

    def set_paused(self, key: str, is_paused: bool) -> None:
        if is_paused != (key in self.paused):
            self._write([{"run": key, "paused": is_paused}])

    def _write(self, entries: list[Epoch]) -> None:
        append(self._path, lines := "".join(json.dumps(entry) + "\n" for entry in entries).encode())
        self._read += len(lines)
        for entry in entries:
            self._take(entry)

    def _take(self, entry: Epoch) -> None:
        epochs = self.epochs[key := entry.pop("run")]
        if "epoch" in entry:
            # The epochs before a checkpoint come again after a restart, and were trained only once.
            earlier = self._discarded.get(key, [])[len(epochs) : len(epochs) + 1]
            if not earlier or earlier[0]["seconds"] != entry["seconds"]:
                self.trained, self.seconds = self.trained + 1, self.seconds + entry["seconds"]
            epochs.append(entry)
        elif "paused" in entry:
            if entry["paused"]:
                self.pauses.setdefault(key, []).append(len(epochs))
            (self.paused.add if entry["paused"] else self.paused.discard)(key)
        else:
            self._discarded[key] = epochs.copy()
            epochs.clear()


def drop_torn_line(path: Path) -> None:
    """Cut off the incomplete last line of a writer that was killed, since it would corrupt the next line."""
    if path.exists() and path.stat().st_size:
        with path.open("rb+") as file:
            with mmap.mmap(file.fileno(), 0) as content:
                whole = content.rfind(b"\n") + 1
            file.truncate(whole)
