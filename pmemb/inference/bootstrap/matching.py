"""Making the Newton steps match the full refits.

The steps only stand in for the refits, and what they miss is measured. So any change to them
leaves the intervals valid, and a good one makes them narrower and steadier.
"""

import numpy as np
from scipy import ndimage

from pmemb.parallel import parallel_map, slices
from pmemb.posterior.directions import normalize

POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope


def match_to_refits(vectors: np.ndarray, steps: np.ndarray, shifts: np.ndarray) -> None:
    """Take the shared drift out of the `steps`, and scale each word's to its `shifts`, in place."""
    _remove_drift(vectors, steps)
    slopes = _slopes(vectors, steps[: len(shifts)], shifts)
    np.multiply(steps, slopes[:, None], out=steps, casting="same_kind")


def _remove_drift(vectors: np.ndarray, steps: np.ndarray) -> None:
    """Remove the part of each replicate's steps that is linear in the words' vectors.

    When a replicate makes some contexts commoner, a step moves every word toward them. In a refit
    the contexts and the negative examples absorb that. It is small for one word, but it would not
    average out of a document's score.
    """
    columns = np.column_stack([np.ones(len(vectors)), vectors]).astype(np.float32)
    sizes = np.square(steps[:4], dtype=np.float32).mean(axis=(0, 2))
    weights = (sizes > 0) / (sizes + np.median(sizes) + 1e-12)  # so that rare words count less
    weighted = columns.T * weights
    least_squares = (np.linalg.pinv(weighted @ columns.astype(float), rtol=1e-6) @ weighted).astype(
        "f4"
    )
    columns *= (sizes > 0)[:, None]  # a word without text stays still

    def remove(step: np.ndarray) -> None:
        own = step.astype(np.float32)
        step[:] = own - columns @ (least_squares @ own)

    list(parallel_map(remove, steps))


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
        x, y = turn(steps[:, rows], directions[rows]), turn(shifts[:, rows], directions[rows])
        weighted = x @ metric
        xy, xx = np.vecdot(weighted, y).sum(axis=0), np.vecdot(weighted, x).sum(axis=0)
        return np.divide(xy, xx, out=np.ones_like(xx), where=xx > 0)

    slopes = np.concatenate(list(parallel_map(regress, slices(len(vectors), 1024))))
    return ndimage.median_filter(slopes, min(POOLED_WORDS, len(slopes)))
