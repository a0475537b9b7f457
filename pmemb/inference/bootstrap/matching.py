"""Making the Newton steps match the full refits.

The steps only stand in for the refits, and what they miss is measured. So a change to them leaves
the intervals valid, and a good one makes them narrower and steadier.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from pmemb.inference.bootstrap.replicated import Moves
from pmemb.parallel import parallel_map, slices
from pmemb.queries.directions import normalize

POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope
DRIFT_WORDS = 40  # for each dimension: the commonest words, which show the drift best

type Steps = Callable[[slice, slice], np.ndarray]
"""Some replicates' steps, for some words."""


def matched(vectors: np.ndarray, steps: Moves, shifts: np.ndarray) -> Moves:
    """The `steps`, scaled to the `shifts`: first their shared drift, and then word by word."""
    own_steps = _with_matched_drift(vectors, steps, shifts)
    slopes = _slopes(vectors, own_steps, shifts)[:, None]
    moves = Moves.empty(len(steps.steps), len(shifts), vectors.shape)

    def fill(rows: slice) -> None:
        scaled = own_steps(slice(None), rows) * slopes[rows]
        moves.put(rows, np.concatenate([scaled, shifts[:, rows]]))

    list(parallel_map(fill, slices(len(vectors), 128)))
    return moves


def matched_map(
    alpha: np.ndarray, rho_moves: Moves, turn: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """The `turn` from words' steps to their contexts', scaled to the contexts' `shifts`."""
    slopes = _slopes(alpha, lambda which, rows: rho_moves.of(rows)[which] @ turn, shifts)
    return np.median(slopes) * turn


def _with_matched_drift(vectors: np.ndarray, rounded: Moves, shifts: np.ndarray) -> Steps:
    """Scale the drift, the part of the moves that is linear in the words' vectors, on its own.

    When a replicate makes some contexts commoner, a step moves every word toward them. In a refit
    the contexts and the negative examples absorb much of that. It is small for one word, but it
    does not average out of a document's score.
    """
    steps, _, quanta = rounded
    has_text = steps[0].any(axis=1, keepdims=True)
    columns = np.column_stack([np.ones(len(vectors)), vectors]).astype(np.float32) * has_text
    sample = slice(DRIFT_WORDS * vectors.shape[1])
    moves = np.concatenate([rounded.of(sample), shifts[:, sample]])
    sizes = np.vecdot(moves, moves).mean(axis=0) / vectors.shape[1]
    weighted = columns[sample].T / (sizes + np.median(sizes) + 1e-12)  # rare words count less
    moments = weighted @ columns[sample].astype(float)
    drifts = (np.linalg.pinv(moments, rtol=1e-6) @ weighted).astype(np.float32) @ moves

    x, y = (part - part.mean(axis=0) for part in (drifts[: len(shifts)], drifts[len(steps) :]))
    slope = np.clip(np.vdot(moments @ x, y) / (np.vdot(moments @ x, x) + 1e-30), 0, 1)
    excess = np.float32(1 - slope) * drifts[: len(steps)]
    return lambda which, rows: steps[which, rows] * quanta[rows] - columns[rows] @ excess[which]


def _slopes(vectors: np.ndarray, steps: Steps, shifts: np.ndarray) -> np.ndarray:
    """For each word, the slope of its refits on its steps, as they move its cosines with all words.

    One word has too few refits for a steady slope, so it takes the median around its rank.
    """
    directions = np.nan_to_num(normalize(vectors)).astype(np.float32)
    metric = directions.T @ directions

    def turn(moves: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The part of each move that differs between replicates and changes the direction."""
        moves = moves - moves.mean(axis=0)
        return moves - np.vecdot(moves, own)[..., None] * own

    def regress(rows: slice) -> np.ndarray:
        x, y = (
            turn(steps(slice(len(shifts)), rows), directions[rows]),
            turn(shifts[:, rows], directions[rows]),
        )
        weighted = x @ metric
        xy, xx = np.vecdot(weighted, y).sum(axis=0), np.vecdot(weighted, x).sum(axis=0)
        return np.divide(xy, xx, out=np.ones_like(xx), where=xx > 0)

    slopes = np.concatenate(list(parallel_map(regress, slices(len(vectors), 1024))))
    return ndimage.median_filter(slopes, min(POOLED_WORDS, len(slopes)))
