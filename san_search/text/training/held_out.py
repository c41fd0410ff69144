"""A candidate's probabilities for rows that it was not trained on."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from san_search.support.files import check_format

FORMAT = 1


@dataclass(frozen=True)
class HeldOut:
    #: Row numbers of the corpus, ascending.
    rows: np.ndarray
    #: A row for each of them, and a column for each label.
    probabilities: np.ndarray

    @staticmethod
    def of(rows: np.ndarray, probabilities: np.ndarray) -> "HeldOut":
        """Build one from rows in any order."""
        order = np.argsort(rows)
        return HeldOut(rows[order].astype(np.int64), probabilities[order].astype(np.float32))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the probabilities of these rows, which must all have been held out."""
        return self.probabilities[np.searchsorted(self.rows, rows)]

    def to_bytes(self) -> bytes:
        stored = {"format": np.array([FORMAT]), "rows": self.rows, "probabilities": self.probabilities}
        return safetensors.numpy.save(stored)

    @staticmethod
    def from_bytes(content: bytes) -> "HeldOut":
        stored = safetensors.numpy.load(content)
        check_format("a trial's held-out probabilities", int(stored["format"][0]), FORMAT)
        return HeldOut(stored["rows"], stored["probabilities"])
