"""The files that one training owns in the store."""

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from san_search.support.files import write_bytes

#: The folder of a record that holds a folder for each training, named by the training's key.
TRIALS = "trials"
#: What an unfinished training resumes from. It is removed when the training ends.
CHECKPOINT = "checkpoint"


@dataclass(frozen=True)
class TrialFolder:
    """Named files, each written whole or not at all. The folder exists only while it holds one."""

    _path: Path

    def __contains__(self, name: str) -> bool:
        return (self._path / name).is_file()

    def read(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        write_bytes(self._path / name, content)

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._path.rmdir()

    def clear(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._path)
