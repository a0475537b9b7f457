"""Scaling the Newton steps so that they match the full refits."""

import numpy as np
from scipy import ndimage

from pmemb.inference.bootstrap.replicated import Moves
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.directions import normalize

POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope


def matched(vectors: np.ndarray, steps: np.ndarray, shifts: np.ndarray) -> Moves:
    """The moves, with each word's `steps` scaled by the slope of its `shifts` on them."""
    slopes = _slopes(vectors, steps[: len(shifts)], shifts)[:, None]
    return Moves.rounded(lambda rows: steps[:, rows] * slopes[rows], len(steps), shifts)


def _slopes(vectors: np.ndarray, steps: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """For each word, the slope of its refits on its steps, as they move its cosines with all words.

    One word has too few refits for a steady slope, so it takes the median around its rank.
    """
    directions = np.nan_to_num(normalize(vectors)).astype(np.float32)
    metric = directions.T @ directions

    def turn(moves: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The part of each move that differs between replicates and changes the direction."""
        moves = moves.astype(np.float32)
        moves -= moves.mean(axis=0)
        return moves - np.vecdot(moves, own)[..., None] * own

    def regress(rows: slice) -> np.ndarray:
        x, y = (
            turn(steps[:, rows], directions[rows]),
            turn(shifts[:, rows], directions[rows]),
        )
        weighted = x @ metric
        xy, xx = np.vecdot(weighted, y).sum(axis=0), np.vecdot(weighted, x).sum(axis=0)
        return np.divide(xy, xx, out=np.ones_like(xx), where=xx > 0)

    slopes = np.concatenate(list(parallel_map(regress, slices(len(vectors), 1024))))
    return ndimage.median_filter(slopes, min(POOLED_WORDS, len(slopes)))
