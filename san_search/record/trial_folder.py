"""The files that one training owns in the store."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from san_search.record.files import Files
from san_search.record.output_log import PATTERN, OutputLog
from san_search.support import kept_files
from san_search.support.files import atomic

#: The folder of a record that holds a folder for each training, named by the training's key.
TRIALS = "trials"
#: The file that an unfinished training resumes from. It is removed when the training ends.
CHECKPOINT = "checkpoint"
#: A checkpoint from which other trainings start. It is removed when they have ended.
SHARED_START = "shared-start"
#: The folder of what the user's own code has written, and the file that says that some of it has been deleted.
OWN_FILES, TRIMMED = "files", "trimmed"


class TrialFolder(Files):
    """A training's files. The folder exists only while it holds one."""

    @property
    def output(self) -> OutputLog:
        return OutputLog(self._folder)

    @property
    def own_files(self) -> Path | None:
        return self.path(OWN_FILES) if OWN_FILES in self else None

    def replace_own_files(self, files: Mapping[str, bytes], durable: bool) -> None:
        if not files:
            shutil.rmtree(self.path(OWN_FILES), ignore_errors=True)
            return
        with atomic(self.path(OWN_FILES)) as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                with (draft / name).open("wb") as file:
                    file.write(content)
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())

    def remove(self, name: str) -> None:
        super().remove(name)
        with contextlib.suppress(OSError):
            self._folder.rmdir()

    def trim(self) -> None:
        """Delete the checkpoints of the user's code, and those of its files that are too much for a loser."""
        files = kept_files.listing(own := self.path(OWN_FILES))
        if surplus := files.keys() - kept_files.of_a_loser(files).keys():
            self.write(TRIMMED, b"")
        for name in surplus:
            (own / name).unlink()
            with contextlib.suppress(OSError):
                os.removedirs((own / name).parent)

    def clear(self) -> None:
        """Delete all that a loser does not keep."""
        self.trim()
        for path in self._folder.glob("*"):
            if path.is_file() and path.name != TRIMMED and not path.match(PATTERN):
                self.remove(path.name)
