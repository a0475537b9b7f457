"""Saying how two vectors of one word differ: by the neighbours that each is nearer to."""

import numpy as np

from pmemb.queries.fit import Fit

N_LISTED, N_NEAREST = 5, 10


def nearer(
    shared: Fit, word: int, directions: np.ndarray, shift: np.ndarray, is_used: np.ndarray
) -> list[np.ndarray]:
    """For each of two sides, those of the word's nearest that gain on the other side, most first.

    Neighbours are core words at their pooled vectors, since rarer words would be noise.

    Parameters
    ----------
    directions : ndarray
        (2, dim): the word's on each side.
    shift : ndarray
        The first direction less the second, net of any bias.
    is_used : ndarray
        (2, core): whether each side really uses each neighbour.
    """
    core, lists = shared.directions[: is_used.shape[1]], []
    *cosines, gains = np.vstack([directions, shift]).astype(core.dtype) @ core.T
    for own, usable, sign in zip(cosines, is_used, [1, -1]):
        others = np.flatnonzero(usable & ~np.isnan(own))
        others = others[others != word]
        if len(others) > N_NEAREST:
            others = others[np.argpartition(-own[others], N_NEAREST)[:N_NEAREST]]
        gained = sign * gains[others]
        lists.append(others[np.argsort(-gained)][: (gained > 0).sum()])
    return lists
