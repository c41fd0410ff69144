"""Weights that turn one or more models' scores into probabilities that can be taken at their word."""

import numpy as np

#: No weight is larger, however well the scores tell the classes apart.
MOST_WEIGHT = 100.0
BINS = 10


def fit_weights(scores: np.ndarray, truth: np.ndarray, least: float = 0.0) -> np.ndarray:
    """The weights, none below `least`, under which the softmax of the weighted scores has the lowest log loss.

    `scores` is [model, row, class]. For one model this is temperature scaling. As in Platt's method the labels are
    softened by one row's worth, so that a few rows that are all predicted correctly do not lead to certainty.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    models, rows, classes = scores.shape
    targets = np.full((rows, classes), 1 / (rows + 1) / classes)
    targets[np.arange(rows), truth] += rows / (rows + 1)
    flat, wanted = scores.reshape(models, -1).astype(np.float64), targets.ravel()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax((weights @ flat).reshape(rows, classes), axis=1).ravel()
        return -(wanted @ logs) / rows, flat @ (np.exp(logs) - wanted) / rows

    bounds = [(least, MOST_WEIGHT)] * models
    return minimize(loss, np.full(models, 1 / models), jac=True, bounds=bounds, options={"ftol": 1e-7}).x


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    """Each row's bin, of equally wide ones that include their upper edge."""
    return np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)


def confidence_gap(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over the bins of confidence."""
    return float(np.abs(np.bincount(confidence_bins(confidence), confidence - right)).sum() / len(right))


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    return confidence_gap(probabilities.max(1), probabilities.argmax(1) == truth)
