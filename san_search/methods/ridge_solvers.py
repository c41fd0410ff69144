"""The linear algebra of ridge regression: exact on the kernel of few rows, and iterative on the features of many."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from san_search.data.features import Bags
from san_search.errors import InputError

#: A feature that at least this share of the rows have is multiplied as a dense column, which is then faster.
DENSE_SHARE = 0.04
#: Rows are multiplied in blocks whose result has about this many numbers.
BLOCK_NUMBERS = 8_000_000
#: Conjugate gradients stop after so many steps, or once each residual is this small a share of its right-hand side.
MOST_STEPS, TOLERANCE = 50, 1e-3


class Kernel:
    """The likeness of any rows to some fixed ones, plus 1, which stands for an intercept.

    With `gamma` 0 it is x·z / s, and otherwise exp(−gamma ‖x − z‖² / s), where s is the fixed rows' mean of ‖z‖².
    """

    def __init__(self, fixed: sparse.csr_array, gamma: float) -> None:
        self.gamma, self.squares = gamma, _squares(fixed)
        self.scale = float(self.squares.mean()) or 1.0
        self.common = np.flatnonzero(np.bincount(fixed.indices) >= DENSE_SHARE * fixed.shape[0])
        self.dense = fixed[:, self.common].toarray()
        rare = fixed.copy()
        rare.data[np.isin(rare.indices, self.common)] = 0
        rare.eliminate_zeros()
        self.rare = rare.T.tocsr()

    def __call__(self, rows: sparse.csr_array) -> np.ndarray:
        """As [row, fixed row]."""
        kernel = np.empty((rows.shape[0], len(self.squares)), np.float32)
        size = BLOCK_NUMBERS // len(self.squares) + 1
        for start in range(0, len(kernel), size):
            block = rows[start : start + size]
            products = block[:, self.common].toarray() @ self.dense.T + (block @ self.rare).toarray()
            if self.gamma:
                distances = (_squares(block)[:, None] + self.squares - 2 * products).clip(0)
                # Numbers far below float32's precision would only slow the arithmetic down.
                kernel[start : start + size] = np.exp(np.maximum(distances * (-self.gamma / self.scale), -30)) + 1
            else:
                kernel[start : start + size] = products / self.scale + 1
        return kernel


def dual_weights(kernel: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """(K + λI)⁻¹ Y: a weight for each training row and class."""
    return linalg.cho_solve((_factor(kernel, penalty), False), targets, check_finite=False)


def leave_groups_out(kernel: np.ndarray, targets: np.ndarray, penalty: float, groups: np.ndarray) -> np.ndarray:
    """Each row's scores from a fit to all the rows outside its group, at the cost of about two fits in all.

    With G = (K + λI)⁻¹, the scores of a group g are Y_g − (G_gg)⁻¹ (G Y)_g. G is R Rᵀ for the inverse R of the
    Cholesky factor.
    """
    root = linalg.lapack.strtri(_factor(kernel, penalty), overwrite_c=True)[0]
    weights = root @ (root.T @ targets)
    errors = weights / np.einsum("ij,ij->i", root, root)[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        block = root[rows].astype(np.float64)
        errors[rows] = np.linalg.solve(block @ block.T, weights[rows])
    return targets - errors


class NormalEquations:
    """Linear ridge regression in time and memory that grow with the number of stored features and no faster.

    It has the solution of the linear `Kernel`. Weights are [feature, class], with the intercept as a last feature.
    """

    def __init__(self, bags: Bags, width: int, labels: np.ndarray, targets: np.ndarray) -> None:
        """`targets` has a row for each class."""
        classes = len(targets)
        self.bags, self.width, self.size = bags, width, BLOCK_NUMBERS // classes + 1
        self.scale = sum(float(_squares(block).sum()) for _, block in self._blocks()) / len(bags) or 1.0
        self.right = np.zeros((width + 1, classes), np.float32)
        for rows, block in self._blocks():
            self._add_transposed(self.right, block, targets[labels[rows]])

    def solve(self, penalty: float, start: np.ndarray) -> np.ndarray:
        """Conjugate gradients, for all classes at once."""
        # The intercept's feature is √s, so that it is penalised as in the kernel.
        unit = np.append(np.ones(self.width), np.sqrt(self.scale)).astype(np.float32)[:, None]
        weights = start / unit
        residual = self.right - self._times(weights, penalty)
        direction, squares = residual.copy(), _column_products(residual, residual)
        enough = TOLERANCE**2 * _column_products(self.right, self.right)
        for _ in range(MOST_STEPS):
            if (squares <= enough).all():
                break
            image = self._times(direction, penalty)
            step = squares / np.maximum(_column_products(direction, image), 1e-30)
            weights += step * direction
            residual -= step * image
            before, squares = squares, _column_products(residual, residual)
            direction = residual + squares / np.maximum(before, 1e-30) * direction
        return weights * unit

    def _times(self, weights: np.ndarray, penalty: float) -> np.ndarray:
        """(XᵀX + λsI) W."""
        image = weights * (penalty * self.scale)
        for _, block in self._blocks():
            self._add_transposed(image, block, block @ weights[:-1] + weights[-1] * self.scale**0.5)
        return image

    def _add_transposed(self, total: np.ndarray, block: sparse.csr_array, by_row: np.ndarray) -> None:
        total[:-1] += block.T @ by_row
        total[-1] += by_row.sum(0, dtype=np.float64) * self.scale**0.5

    def _blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        for start in range(0, len(self.bags), self.size):
            stop = min(start + self.size, len(self.bags))
            yield slice(start, stop), self.bags.part(start, stop).matrix(self.width)


def _factor(kernel: np.ndarray, penalty: float) -> np.ndarray:
    """The upper Cholesky factor of K + λI."""
    # K is symmetric, and its transpose is laid out as LAPACK wants it.
    penalised = kernel.copy().T
    penalised[np.diag_indices(len(kernel))] += penalty
    try:
        return linalg.cholesky(penalised, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError as error:
        raise InputError(f"penalty={penalty:g} is too small to solve for with these rows; raise it") from error


def _squares(rows: sparse.csr_array) -> np.ndarray:
    return sparse.csr_array((rows.data**2, rows.indices, rows.indptr), shape=rows.shape).sum(1)


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right, dtype=np.float64).astype(np.float32)
