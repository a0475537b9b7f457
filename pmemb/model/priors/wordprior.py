"""A Normal prior for each word on its own: what fold-in and the Hessian's blocks work with."""

from dataclasses import dataclass

import numpy as np

from pmemb.model.counts.cells import Rows
from pmemb.storage import Record


@dataclass(frozen=True, eq=False)
class WordPrior:
    """ρ_w ~ N(μ_w, Λ_w⁻¹), independently for each word.

    For a prior of another form, this is its quadratic approximation at the mode, with everything
    but ρ_w held fixed.

    Attributes
    ----------
    mean : ndarray
        μ: (words, dim), or (dim,) when all words share it.
    precisions : ndarray
        The distinct Λ: (kinds, dim) diagonals, or (kinds, dim, dim) matrices.
    kinds : ndarray, optional
        Each word's row of `precisions`. None when all words share the first.
    """

    mean: np.ndarray
    precisions: np.ndarray
    kinds: np.ndarray | None = None

    @classmethod
    def spherical(cls, scale: float, dim: int) -> "WordPrior":
        """N(0, scale² I) for every word."""
        return cls(np.zeros(dim), np.full((1, dim), scale**-2))

    def take(self, words: Rows) -> "WordPrior":
        """The prior of some words."""
        mean = self.mean if self.mean.ndim == 1 else self.mean[words]
        return WordPrior(mean, self.precisions, None if self.kinds is None else self.kinds[words])

    def followed_by(self, other: "WordPrior", sizes: tuple[int, int]) -> "WordPrior":
        """One prior for these words and then the `other`'s, given how many each has."""
        dim, means, tables, kinds = self.precisions.shape[1], [], [], []
        full = max(self.precisions.ndim, other.precisions.ndim) == 3
        for part, size, first in zip([self, other], sizes, [0, len(self.precisions)]):
            means.append(np.broadcast_to(part.mean, (size, dim)))
            tables.append(_as_matrices(part.precisions) if full else part.precisions)
            kinds.append(first + (np.zeros(size, int) if part.kinds is None else part.kinds))
        return WordPrior(*map(np.concatenate, (means, tables, kinds)))

    def blocks(self) -> np.ndarray:
        """Λ: (words, dim, dim), with one row when all words share it."""
        return _as_matrices(self._own_precisions())

    def diagonals(self) -> np.ndarray:
        """The diagonal of Λ: (words, dim), with one row when all words share it."""
        return self.precision_along(np.eye(self.precisions.shape[1]))

    def precision_along(self, axes: np.ndarray) -> np.ndarray:
        """uᵀΛu for each column u of `axes`: (words, axes), with one row when all words share it."""
        if self.precisions.ndim == 2:
            return self._own_precisions() @ axes**2
        kinds, which = np.unique([0] if self.kinds is None else self.kinds, return_inverse=True)
        return (self.precisions[kinds] @ axes * axes).sum(axis=1)[which]

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Λ_w v_w, for vectors (..., words, dim)."""
        own = self._own_precisions().astype(vectors.dtype, copy=False)
        if own.ndim == 2:
            return own * vectors
        return vectors @ own[0] if len(own) == 1 else np.matvec(own, vectors)

    def penalty(self, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each word's ½ (ρ - μ)ᵀ Λ (ρ - μ), and its gradient."""
        deviation = rho - self.mean.astype(rho.dtype, copy=False)
        gradient = self.times(deviation)
        return np.vecdot(deviation, gradient) / 2, gradient

    def to_record(self) -> Record:
        return dict(vars(self))

    def _own_precisions(self) -> np.ndarray:
        return self.precisions[:1] if self.kinds is None else self.precisions[self.kinds]


def _as_matrices(precisions: np.ndarray) -> np.ndarray:
    if precisions.ndim == 3:
        return precisions
    return precisions[:, None] * np.eye(precisions.shape[1])
