"""The linear algebra of ridge regression: exact on the kernel of few rows, and iterative on the features of many."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from san_search.support.errors import InputError
from san_search.text.data.features import Bags
from san_search.text.methods.fourier import COSINES, cosines

#: A feature that at least this share of the rows have is multiplied as a dense column, which is then faster.
DENSE_SHARE = 0.04
#: Rows are multiplied in blocks whose result has about this many numbers.
BLOCK_NUMBERS = 8_000_000
#: Conjugate gradients stop after so many steps, or once each residual is this small a share of its right-hand side.
MOST_STEPS, TOLERANCE = 50, 1e-3


class Products:
    """The dot products of any rows with some fixed ones."""

    def __init__(self, fixed: sparse.csr_array) -> None:
        self.common = np.flatnonzero(np.bincount(fixed.indices) >= DENSE_SHARE * fixed.shape[0])
        self.dense = fixed[:, self.common].toarray()
        rare = fixed.copy()
        rare.data[np.isin(rare.indices, self.common)] = 0
        rare.eliminate_zeros()
        self.rare = rare.T.tocsr()

    def __call__(self, rows: sparse.csr_array) -> np.ndarray:
        """Return the products as [row, fixed row]."""
        products = np.empty((rows.shape[0], len(self.dense)), np.float32)
        size = BLOCK_NUMBERS // len(self.dense) + 1
        for start in range(0, len(products), size):
            block = rows[start : start + size]
            products[start : start + size] = (
                block[:, self.common].toarray() @ self.dense.T + (block @ self.rare).toarray()
            )
        return products


@dataclass(frozen=True)
class Layout:
    """The last of a row's features: each domain's intercept, each domain's copy of the embedding, and the embedding."""

    embedded: int = 0
    parts: int = 0

    @property
    def dense(self) -> int:
        """Return the number of features in the embedding and its copies."""
        return (1 + self.parts) * self.embedded

    def part_weights(self, rows: sparse.csr_array) -> np.ndarray:
        """Return each row's factor for the shared part, which is 1, and for each domain's part."""
        intercepts = rows[:, (end := rows.shape[1] - self.dense) - self.parts : end].toarray()
        return np.hstack([np.ones((len(intercepts), 1), np.float32), intercepts])


class Kernel:
    """The similarity of the training rows, as a dot product of features, so that a model need not hold the rows.

    It is x·z / s + 1, where s is the rows' mean of ‖z‖² and the 1 stands for an intercept. With `gamma` above 0, the
    product of the embeddings is replaced by an estimate of their Gaussian kernel, scaled to the same range, in the
    shared part and in each domain's.
    """

    def __init__(self, rows: sparse.csr_array, layout: Layout, gamma: float = 0.0) -> None:
        self.rows, self.scale = rows, float(squares(rows).mean()) or 1.0
        #: What each feature's product counts for, and each cosine's.
        self.shares, self.cosine_share = np.full(rows.shape[1], 1 / self.scale, np.float32), 0.0
        #: The mean squared length of the embeddings.
        self.square = 1.0
        self.cosines = np.zeros((rows.shape[0], 0), np.float32)
        self.layout, self.parts = layout, layout.part_weights(rows)
        self.vectors = rows[:, rows.shape[1] - layout.embedded :].toarray()
        if layout.embedded and gamma:
            span, self.square = float(-np.expm1(-2 * gamma)), float(np.square(self.vectors).sum(1).mean()) or 1.0
            self.cosines = cosines(self.vectors, gamma, self.square)
            self.shares[-layout.dense :] *= 2 * gamma * np.exp(-2 * gamma) / span
            self.cosine_share = self.square / span / self.scale / COSINES

    def matrix(self) -> np.ndarray:
        terms = self.rows[:, : self.rows.shape[1] - self.layout.dense] if self.layout.embedded else self.rows
        kernel = Products(terms)(terms / np.float32(self.scale))
        kernel += 1
        if self.layout.embedded:
            # A domain's copy of the embedding has the same products as the embedding, among that domain's rows.
            products = self.vectors @ self.vectors.T * self.shares[-1]
            if self.cosine_share:
                products += self.cosines @ self.cosines.T * np.float32(self.cosine_share)
            if self.layout.parts:
                products *= self.parts @ self.parts.T
            kernel += products
        return kernel

    def weights(self, dual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn the rows' weights into those of the features and the intercept, and those of the cosines."""
        linear = np.vstack([self.rows.T @ dual * self.shares[:, None], dual.sum(0)])
        by_part = (self.parts[:, :, None] * dual[:, None]).reshape(len(dual), -1)
        return linear, self.cosines.T @ by_part * self.cosine_share

    def lost_without(self, groups: np.ndarray, terms: int, least_texts: int) -> sparse.csr_array:
        """Return the part of each row's kernel that comes from terms which too few rows outside its group have.

        A fit without that group would not know those terms, which are among the first `terms` features.
        """
        stored = self.rows[:, :terms].tocoo()
        _, pair, inside = np.unique(groups[stored.row] * terms + stored.col, return_inverse=True, return_counts=True)
        lost = np.bincount(stored.col)[stored.col] - inside[pair] < least_texts
        own = sparse.csr_array((stored.data[lost] / self.scale, (stored.row[lost], stored.col[lost])), stored.shape)
        return own @ stored.T


def dual_weights(kernel: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Return (K + λI)⁻¹ Y, which has a weight for each training row and class."""
    return linalg.cho_solve((_factor(kernel, penalty), False), targets, check_finite=False)


def leave_groups_out(
    kernel: np.ndarray, targets: np.ndarray, penalty: float, groups: np.ndarray, lost: sparse.csr_array
) -> np.ndarray:
    """Return each row's scores from a fit to all the rows outside its group, at the cost of about three fits in all.

    With G = (K + λI)⁻¹, the errors of a group g are E = (G_gg)⁻¹ (G Y)_g, and the fit without it has the weights
    G Y − G_g E. The group is scored by those weights under the kernel less `lost`.
    """
    # LAPACK fills one triangle of G. With its diagonal halved, G is that triangle plus its transpose.
    half = linalg.lapack.spotri(_factor(kernel, penalty), overwrite_c=True)[0]
    half[np.diag_indices(len(half))] /= 2
    weights = half @ targets + half.T @ targets
    errors = weights / (2 * half.diagonal()[:, None])
    pairs = lost.tocoo()
    terms = pairs.data * (half[pairs.row, pairs.col] + half[pairs.col, pairs.row])
    regained = np.bincount(pairs.row, terms, len(half))[:, None] * errors
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        columns = half[:, rows] + half[rows].T
        errors[rows] = np.linalg.solve(columns[rows].astype(np.float64), weights[rows])
        regained[rows] = lost[rows] @ columns @ errors[rows]
    return targets - errors - lost @ weights + regained


class NormalEquations:
    """Linear ridge regression in time and memory that grow with the number of stored features and no faster.

    It has the solution of the linear `Kernel`. Weights are [feature, class], with the intercept as a last feature.
    """

    def __init__(self, bags: Bags, width: int, labels: np.ndarray, targets: np.ndarray) -> None:
        """Set up the equations. `targets` has a row for each code in `labels`."""
        classes = targets.shape[1]
        self.bags, self.width, self.size = bags, width, BLOCK_NUMBERS // classes + 1
        self.scale = sum(float(squares(block).sum()) for _, block in self._blocks()) / len(bags) or 1.0
        self.right = np.zeros((width + 1, classes), np.float32)
        for rows, block in self._blocks():
            self._add_transposed(self.right, block, targets[labels[rows]])

    def solve(self, penalty: float, start: np.ndarray) -> np.ndarray:
        """Solve by conjugate gradients. Unlike scipy's `cg`, one pass over the rows serves all the classes."""
        # The intercept's feature is √s, so that it is penalised as in the kernel.
        unit = np.append(np.ones(self.width), np.sqrt(self.scale)).astype(np.float32)[:, None]
        weights = start / unit
        residual = self.right - self._times(weights, penalty)
        direction, left = residual.copy(), _column_products(residual, residual)
        enough = TOLERANCE**2 * _column_products(self.right, self.right)
        for _ in range(MOST_STEPS):
            if (left <= enough).all():
                break
            image = self._times(direction, penalty)
            step = left / np.maximum(_column_products(direction, image), 1e-30)
            weights += step * direction
            residual -= step * image
            before, left = left, _column_products(residual, residual)
            direction = residual + left / np.maximum(before, 1e-30) * direction
        return weights * unit

    def _times(self, weights: np.ndarray, penalty: float) -> np.ndarray:
        """Return (XᵀX + λsI) W."""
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
    """Return the upper Cholesky factor of K + λI."""
    # K is symmetric, and its transpose is laid out as LAPACK wants it.
    penalised = kernel.copy().T
    penalised[np.diag_indices(len(kernel))] += penalty
    try:
        return linalg.cholesky(penalised, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError as error:
        raise InputError(f"penalty={penalty:g} is too small to solve for with these rows; raise it") from error


def squares(rows: sparse.csr_array) -> np.ndarray:
    return sparse.csr_array((rows.data**2, rows.indices, rows.indptr), shape=rows.shape).sum(1)


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right, dtype=np.float64).astype(np.float32)
