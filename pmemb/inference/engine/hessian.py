"""The Hessian H of minus the log-posterior in the core's θ, which is ρ stacked on α.

H is never formed. It is known by its products, and by its diagonal blocks B, one for each word and
each context. With B⁻¹ = TᵀT, the whitened matrix T H Tᵀ has a unit diagonal, and iterative methods
converge on it quickly. Vectors are shaped as θ is: (2, core, dim).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmemb.inference.engine.blocks import WordBlocks, inverse_root, outer_triangles
from pmemb.model.counts.cells import Cells, RankOne, information
from pmemb.model.kernels import Kernel, kernel_for
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.lanczos import Product, lanczos_solve
from pmemb.parallel import parallel_map, serial_blas, slices, track

MAX_COMPLETE = 2000  # context parameters up to which the covariance is found exactly
MOST_NEGATIVE = -0.05  # a loose tolerance explains a curvature down to this share of the blocks
BAND_WORDS, CACHED_BYTES = 512, 2**19


@dataclass(frozen=True, eq=False)
class Hessian:
    """H at the mode `theta`, for the core's `cells`.

    `precision` is the default prior's λ. `word_prior` is the words' prior, if that is another.
    """

    cells: Cells
    theta: np.ndarray
    precision: float
    word_prior: WordPrior | None = None
    progressbar: bool | None = False

    def __matmul__(self, direction: np.ndarray) -> np.ndarray:
        of_prior = [prior.times(side) for prior, side in zip(self._priors, direction)]
        of_likelihood = self.kernel.hessian_product(*self.theta, *direction)
        return np.stack(of_prior) - np.stack(of_likelihood, dtype=direction.dtype)

    def solve(
        self, vector: np.ndarray, tolerance: float, rough: bool = False, damping: float = 0.0
    ) -> tuple[np.ndarray, float]:
        """H⁺ `vector`, and the least curvature that was met, as a share of the blocks.

        Under the default prior, rotations are projected out. Stretches are then eigenvectors of H,
        with eigenvalue 2λ, so they are solved apart. A `rough` solve takes more products, and
        spares the exact blocks. `damping` is added to H, as a share of the blocks.
        """
        blocks = RoughWhitening(self.cells, self.theta, self._priors) if rough else self.whitening
        with serial_blas():
            rest = self._project(vector)
            product = self.whitened(self.__matmul__, blocks)
            whitened, least = lanczos_solve(
                lambda z: product(z) + damping * z, blocks.whiten(rest), tolerance
            )
            solution = self._project(blocks.colour(whitened))
            if self.word_prior is None:
                stretches = self.symmetries.remove_rotations(vector) - rest
                solution = solution + stretches / (2 * self.precision)
            return solution, least

    def whitened(self, product: Product, blocks: "Whitening | RoughWhitening") -> Product:
        """The product with T H Tᵀ, given a `product` with H."""
        return lambda z: blocks.whiten(self._project(product(self._project(blocks.colour(z)))))

    @cached_property
    def whitening(self) -> "Whitening":
        return Whitening(self.cells, self.theta, self._priors, self.progressbar)

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_for(self.cells)

    @cached_property
    def symmetries(self) -> Symmetries:
        return Symmetries(self.theta.astype(working_type(self.theta)))

    @cached_property
    def _priors(self) -> list[WordPrior]:
        default = WordPrior.spherical(self.precision**-0.5, self.theta.shape[-1])
        return [self.word_prior or default, default]

    def _project(self, vector: np.ndarray) -> np.ndarray:
        """Take out the rotations and stretches, where the prior is the default one."""
        return self.symmetries.remove(vector) if self.word_prior is None else vector


def is_small(alpha: np.ndarray) -> bool:
    """Whether these contexts are few enough for their covariance to be found exactly."""
    return alpha.size <= MAX_COMPLETE


def working_type(theta: np.ndarray) -> type:
    """Single precision for a large core, where it halves the time and the memory."""
    return np.float64 if is_small(theta[1]) else np.float32


class RoughWhitening:
    """T from the optimiser's `SharedCurvature`, which costs next to nothing to set up."""

    def __init__(self, cells: Cells, theta: np.ndarray, priors: list[WordPrior]) -> None:
        sizes = information(cells), information(cells, axis=0)
        sides = [SharedCurvature(theta[1 - side], sizes[1 - side]) for side in (0, 1)]
        curvatures = [
            np.outer(size, side.moments) + prior.precision_along(side.axes)
            for size, side, prior in zip(sizes, sides, priors)
        ]
        self._axes = np.stack([side.axes for side in sides])
        self._sd = np.stack(curvatures, dtype=theta.dtype) ** -0.5

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """T `vector`."""
        return vector @ self._axes * self._sd

    def colour(self, vector: np.ndarray) -> np.ndarray:
        """Tᵀ `vector`."""
        return (vector * self._sd) @ self._axes.mT


class Whitening:
    """T from the exact blocks, given the prior of the words and that of the contexts.

    `whiteners` holds each block's triangular T: (2, core, dim, dim).
    """

    def __init__(
        self, cells: Cells, theta: np.ndarray, priors: list[WordPrior], progressbar: bool | None
    ) -> None:
        rho, alpha = theta
        self.whiteners: np.ndarray = np.empty((*theta.shape, theta.shape[-1]), working_type(theta))
        # The contexts come first, so that the transposed counts are gone before memory is full.
        _fill(self.whiteners[1], cells.transposed(), alpha, rho, priors[1], progressbar)
        _fill(self.whiteners[0], cells, rho, alpha, priors[0], progressbar)

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """T `vector`."""
        return _by_block(self.whiteners, vector)

    def colour(self, vector: np.ndarray) -> np.ndarray:
        """Tᵀ `vector`, which has covariance B⁻¹ if `vector` is white noise."""
        return _by_block(self.whiteners.mT, vector)

    def uncolour(self, vector: np.ndarray) -> np.ndarray:
        """The inverse of `colour`, by back-substitution in every block at once."""
        solved = np.zeros_like(vector)
        for i in reversed(range(vector.shape[-1])):
            solved[..., i] = vector[..., i] / self.whiteners[..., i, i]
            vector = vector - solved[..., i, None] * self.whiteners[..., i, :]
        return solved

    def draw(self, side: int, force: np.ndarray, white: np.ndarray) -> np.ndarray:
        """Tᵀ(T `force` + `white`) for one side: a draw of N(B⁻¹ `force`, B⁻¹), from white noise."""
        draws, force, white = np.empty_like(force), force[..., None], white[..., None]
        for words in slices(len(force), 1 + CACHED_BYTES // self.whiteners[0, 0].nbytes):
            whiteners = self.whiteners[side, words]
            draws[words, :, None] = whiteners.mT @ (whiteners @ force[words] + white[words])
        return draws


def _fill(
    whiteners: np.ndarray,
    cells: Cells,
    rho: np.ndarray,
    alpha: np.ndarray,
    prior: WordPrior,
    progressbar: bool | None,
) -> None:
    """Write each word's T into `whiteners`."""
    dim, lower = alpha.shape[1], np.tri(alpha.shape[1], dtype=bool)
    triangles = outer_triangles(alpha) if isinstance(cells.negative, RankOne) else None

    def band(rows: slice) -> None:
        precision = prior.take(rows).blocks()
        blocks = WordBlocks(cells.take(rows), rho[rows], alpha, precision)
        if triangles is None:
            whiteners[rows] = blocks.whiteners
            return
        precision, block = np.broadcast_to(precision, whiteners[rows].shape), np.zeros((dim, dim))
        for word, triangle in enumerate(blocks.weights @ triangles.T):
            block[lower] = triangle  # Cholesky reads no more
            whiteners[rows][word] = inverse_root(block + precision[word])

    bands = slices(len(rho), BAND_WORDS)
    list(track(parallel_map(band, bands), "Hessian blocks", len(bands), progressbar))


def _by_block(blocks: np.ndarray, vector: np.ndarray) -> np.ndarray:
    columns = vector.astype(blocks.dtype, copy=False)[..., None]
    return np.stack(list(parallel_map(lambda side: blocks[side] @ columns[side], (0, 1))))[..., 0]
