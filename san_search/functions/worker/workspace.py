"""A training's folder and its checkpoints on the worker's own disk."""

import io
import json
import shutil
import tempfile
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from san_search.functions.worker.calls import Training
from san_search.support import kept_files
from san_search.support.kept_files import BEST_CHECKPOINT, LAST_CHECKPOINT, MOST_BYTES, listing
from san_search.support.objective import Epoch

#: Saving and sending take about this share of a training's time at most. What takes less than `FREE_SECONDS` is free.
SAVING_SHARE, FREE_SECONDS = 0.1, 0.01
#: The share of the time that sending takes is estimated from these rates, since only the packing can be measured.
BYTES_A_SECOND, FILES_A_SECOND = 50e6, 500
FILES, STATE = "files", "state.json"


def variables_of(training: Training, folder: Path) -> dict[str, str]:
    """Return the environment variables that any kind of code gets."""
    own = {"TRIAL": training.key, "TRIAL_FOLDER": folder, "SEED": training.config.get("seed", 0)}
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if training.hides_gpus else {}
    return {f"SAN_SEARCH_{name}": str(value) for name, value in own.items()} | hidden


class Pace:
    """Spaces out a costly step, so that it takes its share of the time and no more."""

    def __init__(self) -> None:
        self._due = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def spent(self, seconds: float) -> None:
        self._due = time.monotonic() + (seconds / SAVING_SHARE if seconds > FREE_SECONDS else 0)


@dataclass(frozen=True)
class Saved:
    """A checkpoint, with the number of epochs before it and the merit of the last of those."""

    folder: Path
    epochs: int
    merit: float


class Workspace:
    def __init__(self, parent: Path | None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="san-trial-", dir=parent, ignore_cleanup_errors=True)
        self.root = Path(self._scratch.name)
        self.folder = self.root / FILES
        self.folder.mkdir()
        self.last: Saved | None = None
        self._best: Saved | None = None
        #: What the user should hear about files that are too large.
        self.warning: str | None = None
        self._packed: Saved | None = None
        self._sent: dict[str, tuple[int, int]] = {}
        self._packing, self._sending = Pace(), Pace()

    def add(self, saved: Saved) -> None:
        """Take over a new checkpoint, and delete those that are now neither the last nor the best."""
        before = {it.folder for it in (self.last, self._best) if it and it.folder.parent == self.root}
        self.last = saved
        self._best = saved if self._best is None or saved.merit > self._best.merit else self._best
        for folder in before - {self._best.folder}:
            shutil.rmtree(folder, ignore_errors=True)

    def forget_checkpoints(self) -> None:
        self.last = self._best = None

    def new_checkpoint(self, history: list[Epoch], at_once: bool) -> bytes | None:
        """Return all that the training needs to go on from its last checkpoint, if that is new and one is due."""
        last, best = self.last, self._best
        if not (last and best) or last is self._packed or not (at_once or self._packing.is_due()):
            return None
        self._packed, files = last, self._whole()
        if not any(name.startswith(f"{LAST_CHECKPOINT}/") for name in files):
            return None
        state = {"history": history[: last.epochs], "merits": [last.merit, best.merit], "best_epochs": best.epochs}
        with zipfile.ZipFile(packed := io.BytesIO(), "w", strict_timestamps=False) as archive:
            archive.writestr(STATE, json.dumps(state))
            for name, path in files.items():
                with suppress(FileNotFoundError):
                    archive.write(path, f"{FILES}/{name}")
        self._packing.spent(packed.tell() / BYTES_A_SECOND)
        return packed.getvalue()

    def restore(self, checkpoint: bytes) -> list[Epoch] | None:
        """Unpack what `new_checkpoint` gave, and return the epochs before it, or None if it is damaged."""
        try:
            with zipfile.ZipFile(io.BytesIO(checkpoint)) as archive:
                if archive.testzip():
                    return None
                state = json.loads(archive.read(STATE))
                archive.extractall(self.root)
        except (zipfile.BadZipFile, KeyError):
            return None
        # These lie a level deeper than new checkpoints, so they last as long as the code may read them.
        (restored := self.root / "restored").mkdir()
        places = {it: (self.folder / it).rename(restored / it) for it in self._checkpoints_in_folder()}
        self.last = self._packed = Saved(places[LAST_CHECKPOINT], len(state["history"]), state["merits"][0])
        best = places.get(BEST_CHECKPOINT)
        self._best = Saved(best, state["best_epochs"], state["merits"][1]) if best else self.last
        return state["history"]

    def new_files(self, at_once: bool) -> dict[str, bytes] | None:
        """Return the files that even a loser keeps, if any has changed and sending them is due."""
        if not (at_once or self._sending.is_due()):
            return None
        files = kept_files.of_a_loser(listing(self.folder))
        marks = {name: (status.st_size, status.st_mtime_ns) for name, status in files.items()}
        if marks == self._sent:
            return None
        self._sent = marks
        self._sending.spent(kept_files.size_of(files) / BYTES_A_SECOND + len(files) / FILES_A_SECOND)
        return _read({name: self.folder / name for name in files})

    def all_files(self) -> dict[str, bytes] | None:
        """Return the files and the checkpoints that a training keeps if it may win, or None if it never had any."""
        return _read(self._whole()) or ({} if self._sent else None)

    def remove(self) -> None:
        self._scratch.cleanup()

    def _checkpoints_in_folder(self) -> list[str]:
        return [name for name in (LAST_CHECKPOINT, BEST_CHECKPOINT) if (self.folder / name).is_dir()]

    def _whole(self) -> dict[str, Path]:
        """Return the files by the names under which they are kept, without those that are over the limit."""
        own = listing(self.folder)
        found = {name: self.folder / name for name in kept_files.within(own, MOST_BYTES)}
        is_cut = len(found) < len(own)
        for name, saved in {LAST_CHECKPOINT: self.last, BEST_CHECKPOINT: self._best}.items():
            if saved and (name == LAST_CHECKPOINT or saved is not self.last):
                if kept_files.size_of(files := listing(saved.folder)) > MOST_BYTES:
                    is_cut = True
                else:
                    found |= {f"{name}/{inner}": saved.folder / inner for inner in files}
        if is_cut:
            advice = "save larger ones to a place of your own"
            self.warning = f"a checkpoint or a folder holds over {MOST_BYTES / 1e9:g} GB, so it is not kept; {advice}"
        return found


def _read(files: dict[str, Path]) -> dict[str, bytes]:
    contents = {}
    for name, path in files.items():
        with suppress(FileNotFoundError, PermissionError):
            contents[name] = path.read_bytes()
    return contents
