"""Gaussian process regression on a few points of the unit cube. Optuna's own needs torch, and far longer."""

import numpy as np
from scipy import linalg, optimize

#: The usual length scale in four dimensions. It grows with the root of their number.
LENGTH = 0.6
#: The usual variances of the signal and of the noise, for targets whose spread is about 1.
SIGNAL, NOISE = 1.0, 0.03
#: The precision of the noise's log-normal prior. That of the others is 1.
NOISE_PRECISION = 0.25
#: The hyperparameters are fitted again once the data has grown by this factor, by so many steps from where they were.
REFIT_GROWTH, FIT_STEPS = 1.25, 8


class GaussianProcess:
    """Has a Matérn 5/2 kernel with a length scale for each column, and an unknown constant mean."""

    def __init__(self, columns: int) -> None:
        self._prior = np.log([LENGTH * np.sqrt(columns / 4)] * columns + [SIGNAL, NOISE])
        self._precisions = np.array([1.0] * (columns + 1) + [NOISE_PRECISION])
        self._logs, self._fitted_at = self._prior, 0

    def fit(self, points: np.ndarray, targets: np.ndarray, noises: np.ndarray, seen: int) -> None:
        """Learn from targets that have these further variances. They are a sample of the `seen` ones."""
        if seen > REFIT_GROWTH * self._fitted_at:
            bounds, options = [(it - 7, it + 4) for it in self._prior], {"maxiter": FIT_STEPS}
            data = points, targets, noises
            self._logs = optimize.minimize(self._loss, self._logs, data, jac=True, bounds=bounds, options=options).x
            self._fitted_at = seen
        self._condition(points, targets, noises)

    def expect(self, pending: np.ndarray, at_most: float) -> None:
        """Take the forecast at these points for a result, so that they no longer look unexplored."""
        points, targets, noises = self._data
        believed = np.minimum(self.predict(pending)[0], at_most)
        self._condition(np.vstack([points, pending]), np.hstack([targets, believed]), np.hstack([noises, 0 * believed]))

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the standard deviation at each point."""
        *lengths, signal, _ = np.exp(self._logs)
        between = signal * _matern(self._data[0] / lengths, points / lengths)[0] + 1
        solved = linalg.solve_triangular(self._factor, between, lower=True, check_finite=False)
        return solved.T @ self._weights, np.sqrt(np.maximum(signal + 1 - np.square(solved).sum(0), 1e-10))

    def _condition(self, points: np.ndarray, targets: np.ndarray, noises: np.ndarray) -> None:
        *lengths, signal, noise = np.exp(self._logs)
        covariance = signal * _matern(points / lengths, points / lengths)[0] + 1 + np.diag(noise + noises + 1e-6)
        self._data, self._factor = (points, targets, noises), np.linalg.cholesky(covariance)
        self._weights = linalg.solve_triangular(self._factor, targets, lower=True, check_finite=False)

    def _loss(
        self, logs: np.ndarray, points: np.ndarray, targets: np.ndarray, noises: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the negative log posterior of the hyperparameters' logarithms, and its gradient."""
        *lengths, signal, noise = np.exp(logs)
        kernel, slopes = _matern(scaled := points / lengths, scaled)
        factor = np.linalg.cholesky(signal * kernel + 1 + np.diag(noise + noises + 1e-6))
        inverse = linalg.cho_solve((factor, True), np.eye(len(targets)), check_finite=False)
        weights = inverse @ targets
        by_covariance = (inverse - np.outer(weights, weights)) / 2
        by_gap = signal * by_covariance * slopes
        by_length = 2 * (by_gap.sum(1) @ np.square(scaled) - (scaled * (by_gap @ scaled)).sum(0))
        gradient = np.hstack([by_length, signal * (by_covariance * kernel).sum(), noise * by_covariance.trace()])
        pull = self._precisions * (logs - self._prior)
        return (targets @ weights + pull @ (logs - self._prior)) / 2 + np.log(factor.diagonal()).sum(), gradient + pull


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T, 0)


def _matern(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the kernel, and how fast it falls with half the squared distance."""
    distances = np.sqrt(5 * squared_distances(first, second))
    decay = np.exp(-distances)
    return (1 + distances + np.square(distances) / 3) * decay, 5 / 3 * (1 + distances) * decay
