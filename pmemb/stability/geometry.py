"""Rotations, angles and neighbours of bare arrays whose rows are the same words."""

import numpy as np
from scipy.linalg import orthogonal_procrustes

from pmemb.parallel import parallel_map, slices

_CELLS_AT_ONCE = 2**21


def rotated(vectors: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The rotation or reflection of `vectors` that lies closest to `onto`."""
    return vectors @ orthogonal_procrustes(vectors, onto)[0]


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.linalg.norm(a - b, axis=1)


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row, and NaN for a zero vector."""
    with np.errstate(invalid="ignore"):
        ratio = np.vecdot(a, b) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))
    return ratio.clip(-1, 1)


def overlaps(a: np.ndarray, b: np.ndarray, k: int, among: int | None) -> np.ndarray:
    """The share of each row's k neighbours that agree; NaN for zero vectors and past `among`."""
    shares = np.full(len(a), np.nan)
    rows = np.flatnonzero(a[:among].any(axis=1) & b[:among].any(axis=1))
    k = min(k, len(rows) - 1)
    if k > 0:
        both = np.sort(np.hstack([_nearest(a[rows], k), _nearest(b[rows], k)]))
        shares[rows] = (both[:, 1:] == both[:, :-1]).sum(axis=1) / k
    return shares


def _nearest(vectors: np.ndarray, k: int) -> np.ndarray:
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def search(rows: slice) -> np.ndarray:
        similarity = directions[rows] @ directions.T
        np.fill_diagonal(similarity[:, rows], -np.inf)
        return np.argpartition(similarity, -k)[:, -k:].copy()  # a view would keep the whole block

    blocks = slices(len(vectors), max(32, _CELLS_AT_ONCE // len(vectors)))
    return np.vstack(list(parallel_map(search, blocks)))
