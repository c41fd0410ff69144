"""The files that one training owns in the store."""

import contextlib
import shutil

from san_search.record.files import Files

#: The folder of a record that holds a folder for each training, named by the training's key.
TRIALS = "trials"
#: The file that an unfinished training resumes from. It is removed when the training ends.
CHECKPOINT = "checkpoint"


class TrialFolder(Files):
    """A training's files. The folder exists only while it holds one."""

    def remove(self, name: str) -> None:
        super().remove(name)
        with contextlib.suppress(OSError):
            self._folder.rmdir()

    def clear(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._folder)
