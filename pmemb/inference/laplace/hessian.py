"""The Hessian of the core's energy under the default prior, by products and diagonal blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.likelihood.curvature import Curvature
from pmemb.model.symmetry import Symmetries
from pmemb.model.wordprior import WordPrior
from pmemb.optimize.lanczos import lanczos_solve
from pmemb.optimize.objective import Energy
from pmemb.parallel import parallel_map, serial_blas, slices
from pmemb.progress import track

MAX_COMPLETE = 2000  # context parameters up to which the covariance is found exactly


@dataclass(frozen=True, eq=False)
class Blocks:
    """The Hessian's block B for every word and context, as the triangular T with B⁻¹ = TᵀT.

    Attributes
    ----------
    whiteners : ndarray
        T: (2, core, dim, dim).
    """

    whiteners: np.ndarray

    @classmethod
    def at(
        cls, cells: Cells, theta: np.ndarray, priors: list[WordPrior], progressbar: bool | None
    ) -> "Blocks":
        """The blocks at `theta`, given the prior of the words and that of the contexts."""
        sides, (_, size, dim) = (cells, cells.transposed()), theta.shape
        whiteners = np.empty((2, size, dim, dim), float if size * dim <= MAX_COMPLETE else "f4")

        def fill(job: tuple[int, slice]) -> None:
            side, rows = job
            own, others = theta[side, rows], theta[1 - side]
            precision = priors[side].take(rows).blocks()
            curvature = Curvature(sides[side].take(rows), own, others, precision)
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


@dataclass(frozen=True, eq=False)
class CoreHessian:
    """The Hessian H at the mode `theta`, under a Normal prior of this `precision`."""

    energy: Energy
    theta: np.ndarray
    precision: float
    progressbar: bool | None = False

    def __matmul__(self, direction: np.ndarray) -> np.ndarray:
        return self.energy.hessian_product(self.theta, direction)

    @cached_property
    def blocks(self) -> Blocks:
        prior = WordPrior.spherical(self.precision**-0.5, self.theta.shape[-1])
        return Blocks.at(self.energy.cells, self.theta, [prior, prior], self.progressbar)

    @cached_property
    def symmetries(self) -> Symmetries:
        return Symmetries(self.theta.astype(self.blocks.whiteners.dtype))

    def whitened_product(self, whitened: np.ndarray) -> np.ndarray:
        """T H Tᵀ times a vector, without the rotations and stretches."""
        project, blocks = self.symmetries.remove, self.blocks
        return blocks.whiten(project(self @ project(blocks.colour(whitened))))

    def solve(self, vector: np.ndarray, on_negative: Callable[[float], None]) -> np.ndarray:
        """H⁺ `vector`, with the rotations projected out.

        Stretches are eigenvectors of H, with eigenvalue twice the prior precision, so they are
        solved apart. The rest is preconditioned by the blocks.
        """
        # The error in a variance is of the order of this squared.
        tolerance = 1e-5 if self.theta[1].size <= MAX_COMPLETE else 3e-2
        with serial_blas():
            rest = self.symmetries.remove(vector)
            stretches = self.symmetries.remove_rotations(vector) - rest
            target = self.blocks.whiten(rest)
            solution = lanczos_solve(self.whitened_product, target, tolerance, on_negative)
            rest = self.symmetries.remove(self.blocks.colour(solution))
            return rest + stretches / (2 * self.precision)


def _by_block(blocks: np.ndarray, vector: np.ndarray) -> np.ndarray:
    columns = vector.astype(blocks.dtype, copy=False)[..., None]
    return np.stack(list(parallel_map(lambda side: blocks[side] @ columns[side], (0, 1))))[..., 0]
