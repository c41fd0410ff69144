"""The CPU loops behind this package's modules, on numpy arrays. numba compiles them for the machine at first use."""

import numpy as np
from numba import njit
from numpy import ndarray

# Sums may be reordered and fused, which lets the loops use vector instructions. NaN and infinity keep their meaning.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp", "nsz"})
BAND_NUMBERS = 2**17


@kernel
def take_rows(offsets: ndarray, ids: ndarray, values: ndarray, rows: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    starts = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        starts[i + 1] = starts[i] + offsets[row + 1] - offsets[row]
    taken_ids, taken_values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for i, row in enumerate(rows):
        for k in range(starts[i + 1] - starts[i]):
            taken_ids[starts[i] + k] = ids[offsets[row] + k]
            taken_values[starts[i] + k] = values[offsets[row] + k]
    return starts, taken_ids, taken_values


@kernel
def _mix(bits: np.uint32) -> np.uint32:
    """Scramble the bits with MurmurHash3's finaliser."""
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@kernel
def drop(flat: ndarray, rate: float, key: int) -> ndarray:
    """Apply dropout with a mask that is a hash of the key and the position, so the backward pass can repeat it."""
    out = np.empty_like(flat)
    threshold, scale = np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    low, high = np.uint32(key), np.uint32(key >> 31)
    for i in range(len(flat)):
        kept = _mix(np.uint32(_mix(np.uint32(np.uint32(i) + low)) ^ high)) >= threshold
        out[i] = flat[i] * (scale if kept else np.float32(0))
    return out


@kernel
def _add_scaled(target: ndarray, scale: np.float32, source: ndarray) -> None:
    for j in range(len(target)):
        target[j] += scale * source[j]


@kernel
def _add_rows(target: ndarray, scales: ndarray, rows: ndarray, source: ndarray) -> None:
    """Add scaled rows to the target, four at a time, which saves stores and keeps more reads in flight."""
    in_fours = len(rows) - len(rows) % 4
    for k in range(0, in_fours, 4):
        a, b, c, d = source[rows[k]], source[rows[k + 1]], source[rows[k + 2]], source[rows[k + 3]]
        p, q, r, s = scales[k], scales[k + 1], scales[k + 2], scales[k + 3]
        for j in range(len(target)):
            target[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for k in range(in_fours, len(rows)):
        _add_scaled(target, scales[k], source[rows[k]])


@kernel
def sum_rows(offsets: ndarray, ids: ndarray, values: ndarray, table: ndarray) -> ndarray:
    """Return the product of sparse rows and a table.

    Ids ascend and low ones are the commonest, so the table is read in bands of doubling width that stay in cache.
    """
    out = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    places, kept_ids, kept_values = offsets[:-1].copy(), np.empty_like(ids), np.empty_like(values)
    band_end = 0
    while band_end < len(table):
        band_end = 2 * band_end + max(1, BAND_NUMBERS // table.shape[1])
        for row in range(len(out)):
            k, kept = places[row], 0
            while k < offsets[row + 1] and ids[k] < band_end:
                kept_ids[kept], kept_values[kept] = ids[k], values[k]
                kept += values[k] != 0
                k += 1
            places[row] = k
            _add_rows(out[row], kept_values[:kept], kept_ids[:kept], table)
    return out


@kernel
def _by_id(offsets: ndarray, ids: ndarray, values: ndarray, width: int) -> tuple[ndarray, ndarray, ndarray]:
    """Return the transpose of sparse rows, without its zeros."""
    starts = np.zeros(width + 2, np.int64)
    for k in range(len(ids)):
        starts[ids[k] + 2] += values[k] != 0
    starts = np.cumsum(starts)
    rows, moved = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for row in range(len(offsets) - 1):
        for k in range(offsets[row], offsets[row + 1]):
            if values[k] != 0:
                place = starts[ids[k] + 1]
                rows[place], moved[place] = row, values[k]
                starts[ids[k] + 1] += 1
    return starts, rows, moved


@kernel
def add_table_gradient(target: ndarray, offsets: ndarray, ids: ndarray, values: ndarray, gradient: ndarray) -> None:
    """Add the gradient of the table of `sum_rows`, given that of its result."""
    for row in range(len(offsets) - 1):
        for k in range(offsets[row], offsets[row + 1]):
            _add_scaled(target[ids[k]], values[k], gradient[row])


@kernel
def adam_rows(
    table: ndarray,
    mean: ndarray,
    square: ndarray,
    offsets: ndarray,
    ids: ndarray,
    values: ndarray,
    output_gradient: ndarray,
    constants: ndarray,
) -> None:
    """Take an exact AdamW step on the table of `sum_rows`. Each row's gradient is made and used while in cache."""
    step_size, beta1, rest1, beta2, rest2, unbias, epsilon, kept = constants
    starts, rows, weights = _by_id(offsets, ids, values, len(table))
    gradient = np.zeros(table.shape[1], np.float32)
    for feature in range(len(table)):
        start, stop = starts[feature], starts[feature + 1]
        _add_rows(gradient, weights[start:stop], rows[start:stop], output_gradient)
        w, m, v = table[feature], mean[feature], square[feature]
        if kept != 1:
            for j in range(len(w)):
                w[j] *= kept
        for j in range(len(gradient)):
            g = gradient[j]
            gradient[j] = 0
            first, second = beta1 * m[j] + rest1 * g, beta2 * v[j] + rest2 * g * g
            m[j], v[j] = first, second
            w[j] -= step_size * first / (np.sqrt(second) * unbias + epsilon)


@kernel
def best_windows(offsets: ndarray, tokens: ndarray, projected: ndarray) -> tuple[ndarray, ndarray]:
    """Return the best window's response and start for each text and kernel.

    `projected` is [token, place in window, kernel].
    """
    texts, width, kernels = len(offsets) - 1, projected.shape[1], projected.shape[2]
    best, winners = np.full((texts, kernels), -np.inf, np.float32), np.full((texts, kernels), -1, np.int32)
    response = np.zeros(kernels, np.float32)
    for text in range(texts):
        top, where = best[text], winners[text]
        for start in range(offsets[text], offsets[text + 1]):
            for place in range(min(width, offsets[text + 1] - start)):
                _add_scaled(response, np.float32(1), projected[tokens[start + place], place])
            position = np.int32(start)
            for k in range(kernels):
                better = response[k] > top[k]
                top[k] = response[k] if better else top[k]
                where[k] = position if better else where[k]
                response[k] = 0
    return best, winners


@kernel
def winner_gradients(
    offsets: ndarray, tokens: ndarray, winners: ndarray, gradient: ndarray, words: ndarray, weight: ndarray
) -> tuple[ndarray, ndarray]:
    """Return the gradients of `words` and `weight`, which flow through the winning windows alone.

    `weight` is [place in window, kernel, embedding].
    """
    to_words, to_weight = np.zeros_like(words), np.zeros_like(weight)
    for text in range(len(winners)):
        for k in range(winners.shape[1]):
            start, g = winners[text, k], gradient[text, k]
            if g != 0 and start >= 0:
                for place in range(min(len(weight), offsets[text + 1] - start)):
                    token = tokens[start + place]
                    _add_scaled(to_words[token], g, weight[place, k])
                    _add_scaled(to_weight[place, k], g, words[token])
    return to_words, to_weight
