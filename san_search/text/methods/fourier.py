"""Random Fourier features of an embedding. Saved models depend on these numbers: a change needs a new model format."""

import hashlib
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

COSINES = 8192


def cosines(vectors: np.ndarray, gamma: float, square: float) -> np.ndarray:
    """Return the cosines of random projections of the vectors, less their expected value, as [row, cosine].

    `square` is a vector's typical squared length. For two such vectors, the Gaussian kernel
    exp(−gamma ‖x − z‖² / square) is exp(−2 gamma) exp(t), where t = 2 gamma x·z / square. The mean product of their
    features estimates the even powers of t in that kernel. The sines would estimate the odd powers, of which the first
    is by far the largest and is had exactly, and for less, from the vectors themselves.
    """
    angles = (vectors * np.float32(np.sqrt(2 * gamma / square))) @ _directions(vectors.shape[1])
    np.cos(angles, out=angles)
    angles -= np.float32(np.exp(-gamma))
    return angles


@lru_cache(2)
def _directions(size: int) -> np.ndarray:
    """Return standard normal numbers. They come from SHAKE-256, since a release of numpy may change its own."""
    stream = np.frombuffer(hashlib.shake_256(b"san-search").digest(2 * size * COSINES), "<u2")
    quantiles = ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)
    return quantiles[stream].reshape(size, COSINES)
