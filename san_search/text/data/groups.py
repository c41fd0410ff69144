"""Partitions of rows into sets. A partition is an array with the number of each row's set."""

from itertools import pairwise

import numpy as np

#: Pairs of rows, as the positions of the first ones and those of the second ones.
Links = tuple[np.ndarray, np.ndarray]


def renumbered(sets: np.ndarray) -> np.ndarray:
    """Number the sets from 0, in the order of their first rows."""
    _, first, numbers = np.unique(sets, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[numbers]


def is_first(sets: np.ndarray) -> np.ndarray:
    """Mark the first row of each set."""
    first = np.zeros(len(sets), bool)
    first[np.unique(sets, return_index=True)[1]] = True
    return first


def links_by_key(keys: np.ndarray, rows: np.ndarray) -> Links:
    """Link each of `rows` with the next one that has the same key."""
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    return rows[order[:-1][same]], rows[order[1:][same]]


def merged(sets: np.ndarray, links: Links) -> np.ndarray:
    """Join the sets that the links connect, directly or through other sets."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sets = renumbered(sets)
    graph = coo_array((np.ones(len(links[0]), bool), (sets[links[0]], sets[links[1]])), shape=(len(sets), len(sets)))
    return renumbered(connected_components(graph, directed=False)[1][sets])


def batch_bounds(sizes: np.ndarray, limit: int) -> list[tuple[int, int]]:
    """Return the start and the stop of each run of rows whose sizes add up to about `limit`."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(np.cumsum(sizes) // limit)) + 1).tolist(), len(sizes)]))


def sizes_of(sets: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return for each row how many of the `counted` rows its set holds."""
    return np.bincount(sets[counted], minlength=sets.max() + 1)[sets]
