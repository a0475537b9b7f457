"""Saying how two vectors of one word differ: by the neighbours that each is nearer to."""

import numpy as np

from pmemb.posterior.fit import Fit

N_LISTED, N_NEAREST = 5, 30


class Landmarks:
    """The core words among `words`, at their pooled vectors. Rarer words would be noise."""

    def __init__(self, shared: Fit, words: np.ndarray) -> None:
        self._shared, self._words = shared, words[words < len(shared.context_vectors)]
        self._directions = np.nan_to_num(shared.directions[self._words])

    def nearer(self, word: int, vectors: np.ndarray, k: int = N_NEAREST) -> list[np.ndarray]:
        """For each of two vectors, those of its `k` nearest that gain on the other, most first."""
        others = self._words != word
        directions = self._shared.directions_of(np.array([word]), vectors)
        cosines = (directions @ self._directions.T)[:, others]
        lists = []
        for own, other in (cosines, cosines[::-1]):
            nearest = np.argsort(-own)[:k]
            gains = (own - other)[nearest]
            ranked = nearest[np.argsort(-gains)][: (gains > 0).sum()]
            lists.append(self._words[others][ranked])
        return lists
