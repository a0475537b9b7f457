"""Whitening the core's Hessian by its diagonal blocks B, one for each word and context.

With B⁻¹ = TᵀT, the matrix T H Tᵀ has a unit diagonal, and iterative methods converge on it quickly.
Vectors are shaped as θ is: (2, core, dim).
"""

from dataclasses import dataclass

import numpy as np

from pmemb.inference.engine.blocks import WordBlocks, inverse_root
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.counts.spectral import information
from pmemb.model.wordprior import WordPrior
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import parallel_map, slices
from pmemb.progress import track

MAX_COMPLETE = 2000  # context parameters up to which the covariance is found exactly
BAND_WORDS, CACHED_BYTES = 512, 2**19


def working_type(theta: np.ndarray) -> type:
    """Single precision for a large core, where it halves the time and the memory."""
    return np.float64 if theta[1].size <= MAX_COMPLETE else np.float32


class RoughWhitening:
    """By the optimiser's `SharedCurvature`, which costs next to nothing to set up."""

    def __init__(self, cells: Cells, theta: np.ndarray, priors: list[WordPrior]) -> None:
        sizes = information(cells), information(cells, axis=0)
        sides = [SharedCurvature(theta[1 - side], sizes[1 - side]) for side in (0, 1)]
        curvatures = [
            np.outer(size, side.moments) + prior.precision_along(side.axes)
            for size, side, prior in zip(sizes, sides, priors)
        ]
        self._axes, self._sd = (
            np.stack([side.axes for side in sides]),
            np.stack(curvatures, dtype=theta.dtype) ** -0.5,
        )

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """T `vector`."""
        return vector @ self._axes * self._sd

    def colour(self, vector: np.ndarray) -> np.ndarray:
        """Tᵀ `vector`."""
        return (vector * self._sd) @ self._axes.mT


@dataclass(frozen=True, eq=False)
class Whitening:
    """By the exact blocks. `whiteners` is the triangular T: (2, core, dim, dim)."""

    whiteners: np.ndarray

    @classmethod
    def at(
        cls, cells: Cells, theta: np.ndarray, priors: list[WordPrior], progressbar: bool | None
    ) -> "Whitening":
        """The blocks at `theta`, given the prior of the words and that of the contexts."""
        rho, alpha = theta
        whiteners: np.ndarray = np.empty((*theta.shape, theta.shape[-1]), working_type(theta))
        # The contexts come first, so that the transposed counts are gone before memory is full.
        _fill(whiteners[1], cells.transposed(), alpha, rho, priors[1], progressbar)
        _fill(whiteners[0], cells, rho, alpha, priors[0], progressbar)
        return cls(whiteners)

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """T `vector`."""
        return _by_block(self.whiteners, vector)

    def colour(self, vector: np.ndarray) -> np.ndarray:
        """Tᵀ `vector`, which has covariance B⁻¹ if `vector` is white noise."""
        return _by_block(self.whiteners.swapaxes(-1, -2), vector)

    def draw(self, side: int, force: np.ndarray, white: np.ndarray) -> np.ndarray:
        """Tᵀ(T `force` + `white`) for one side: a draw of N(B⁻¹ `force`, B⁻¹), from white noise."""
        draws, force, white = np.empty_like(force), force[..., None], white[..., None]
        for words in slices(len(force), 1 + CACHED_BYTES // self.whiteners[0, 0].nbytes):
            whiteners = self.whiteners[side, words]
            draws[words, :, None] = whiteners.mT @ (whiteners @ force[words] + white[words])
        return draws

    def uncolour(self, vector: np.ndarray) -> np.ndarray:
        """The inverse of `colour`, by back-substitution in every block at once."""
        solved = np.zeros_like(vector)
        for i in reversed(range(vector.shape[-1])):
            solved[..., i] = vector[..., i] / self.whiteners[..., i, i]
            vector = vector - solved[..., i, None] * self.whiteners[..., i, :]
        return solved


def _fill(
    whiteners: np.ndarray,
    cells: Cells,
    rho: np.ndarray,
    alpha: np.ndarray,
    prior: WordPrior,
    progressbar: bool | None,
) -> None:
    """Write each word's T into `whiteners`.

    Where every cell counts, all the B_w - Λ_w = Σ_v W_wv α_v α_vᵀ are one product: of W with the
    lower triangles of the α_v α_vᵀ. That takes half the time of a product for each word.
    """
    dim, is_dense = alpha.shape[1], isinstance(cells.negative, RankOne)
    columns = np.ascontiguousarray(alpha.T, np.float32)
    triangles = np.empty((dim * (dim + 1) // 2 if is_dense else 0, len(alpha)), np.float32)
    for i in range(dim if is_dense else 0):
        np.multiply(columns[i], columns[: i + 1], out=triangles[i * (i + 1) // 2 :][: i + 1])
    lower = np.tri(dim, dtype=bool)

    def band(rows: slice) -> None:
        precision = prior.take(rows).blocks()
        curvature = WordBlocks(cells.take(rows), rho[rows], alpha, precision)
        if not is_dense:
            whiteners[rows] = curvature.whiteners
            return
        precision, block = np.broadcast_to(precision, whiteners[rows].shape), np.zeros((dim, dim))
        for word, triangle in enumerate(curvature.weights @ triangles.T):
            block[lower] = triangle  # Cholesky reads no more
            whiteners[rows][word] = inverse_root(block + precision[word])

    bands = slices(len(rho), BAND_WORDS)
    list(track(parallel_map(band, bands), "Hessian blocks", len(bands), progressbar))


def _by_block(blocks: np.ndarray, vector: np.ndarray) -> np.ndarray:
    columns = vector.astype(blocks.dtype, copy=False)[..., None]
    return np.stack(list(parallel_map(lambda side: blocks[side] @ columns[side], (0, 1))))[..., 0]
