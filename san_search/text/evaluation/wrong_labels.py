"""The chance that a row's label is wrong, from the predictions of a model that has not trained on it.

A sure mistake alone proves little, since a model makes some on clean data too. So the labels are fitted as a mixture:
most follow the model's probabilities, sharpened by one factor, and some share are another class at random. That share
comes out near zero unless there are more sure mistakes than the rest of the predictions explain.
"""

import numpy as np
from scipy import optimize, special

#: The mixture is fitted to about so many probabilities at most.
MOST_CELLS = 1_000_000
#: The bounds of the sharpening factor's logarithm, and of the log-odds of a wrong label.
BOUNDS = [(0, 2), (-9, -1)]


def chance_of_a_wrong_label(probabilities: np.ndarray, given: np.ndarray, several: bool) -> np.ndarray:
    """Return a chance for each row. Both arrays are [row, label], and `given` marks each row's labels.

    With `several` labels to a row, each is a question of its own, and the most doubtful one counts.
    """
    if several:
        probabilities, given = np.stack([1 - probabilities, probabilities], -1), np.stack([~given, given], -1)
    logits = np.log(probabilities.clip(1e-12), dtype=np.float64)

    def parts(fitted: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return how likely each label is to be given rightly, and wrongly."""
        share, own = special.expit(fitted[1]), special.softmax(np.exp(fitted[0]) * logits[rows], -1)
        right = (own * given[rows]).sum(-1)
        return (1 - share) * right, share * (1 - right) / max(logits.shape[-1] - 1, 1)

    sample = np.s_[:: logits.size // MOST_CELLS + 1]
    best = optimize.minimize(lambda it: -np.log(np.add(*parts(it, sample))).sum(), [0.3, -3], bounds=BOUNDS).x
    rightly, wrongly = parts(best, np.s_[:])
    return (wrongly / (rightly + wrongly)).reshape(len(logits), -1).max(1)
