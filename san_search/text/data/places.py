"""Where the rows of a corpus stand in the user's files."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Places:
    #: The corpus's first row from each sheet, and the function that words a place in that sheet by its number.
    starts: Sequence[int]
    wordings: Sequence[Callable[[int], str]]
    #: Each row's number in its sheet, such as its line.
    numbers: np.ndarray

    def of(self, row: int) -> str:
        """Return words such as `reviews.csv, line 12`."""
        return self.wordings[bisect_right(self.starts, row) - 1](int(self.numbers[row]))


def in_file(name: str, unit: str, number: int) -> str:
    return f"{name}, {unit} {number}"


def own_file(names: Sequence[str], number: int) -> str:
    return names[number - 1]
