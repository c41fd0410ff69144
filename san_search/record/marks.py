"""Which test rows a published model got right, kept so that two searches can be compared row by row."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from san_search.support.files import check_format, write_bytes

#: Format 2 adds the groups.
FORMAT = 2


@dataclass(frozen=True)
class Marks:
    #: A hash of each row's content, label and domain, so that a row is recognised in an edited file.
    rows: np.ndarray
    right: np.ndarray
    #: Each row's domain, as a number.
    domains: np.ndarray
    #: A number for each row, shared by its copies and its group mates. In format 1 every row stands alone.
    groups: np.ndarray

    def write(self, path: Path) -> None:
        write_bytes(path, safetensors.numpy.save({"format": np.array([FORMAT])} | vars(self)))

    @staticmethod
    def read(path: Path) -> "Marks | None":
        """Return the stored marks, or None for a model that has none."""
        if not path.exists():
            return None
        stored = safetensors.numpy.load_file(path)
        check_format(path, int(stored.pop("format")[0]), FORMAT)
        return Marks(**{"groups": np.arange(len(stored["rows"]))} | stored)
