"""Whitening the core's Hessian by its diagonal blocks B, one for each word and context.

With B⁻¹ = TᵀT, the matrix T H Tᵀ has a unit diagonal, and iterative methods converge on it quickly.
Vectors are shaped as θ is: (2, core, dim).
"""

from dataclasses import dataclass

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.counts.spectral import information
from pmemb.engine.blocks import WordBlocks
from pmemb.model.wordprior import WordPrior
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import parallel_map, slices
from pmemb.progress import track

MAX_COMPLETE = 2000  # context parameters up to which the covariance is found exactly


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
        sides, (_, size, dim) = (cells, cells.transposed()), theta.shape
        whiteners: np.ndarray = np.empty((2, size, dim, dim), working_type(theta))

        def fill(job: tuple[int, slice]) -> None:
            side, rows = job
            own, others = theta[side, rows], theta[1 - side]
            precision = priors[side].take(rows).blocks()
            curvature = WordBlocks(sides[side].take(rows), own, others, precision)
            whiteners[side, rows] = curvature.whiteners

        jobs = [(side, rows) for side in (0, 1) for rows in slices(size, 128)]
        list(track(parallel_map(fill, jobs), "Hessian blocks", len(jobs), progressbar))
        return cls(whiteners)

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """T `vector`."""
        return _by_block(self.whiteners, vector)

    def colour(self, vector: np.ndarray) -> np.ndarray:
        """Tᵀ `vector`, which has covariance B⁻¹ if `vector` is white noise."""
        return _by_block(self.whiteners.swapaxes(-1, -2), vector)

    def uncolour(self, vector: np.ndarray) -> np.ndarray:
        """The inverse of `colour`, by back-substitution in every block at once."""
        solved = np.zeros_like(vector)
        for i in reversed(range(vector.shape[-1])):
            solved[..., i] = vector[..., i] / self.whiteners[..., i, i]
            vector = vector - solved[..., i, None] * self.whiteners[..., i, :]
        return solved


def _by_block(blocks: np.ndarray, vector: np.ndarray) -> np.ndarray:
    columns = vector.astype(blocks.dtype, copy=False)[..., None]
    return np.stack(list(parallel_map(lambda side: blocks[side] @ columns[side], (0, 1))))[..., 0]
