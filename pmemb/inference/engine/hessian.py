"""Whitening the core's Hessian by its diagonal blocks B, one for each word and context.

With B⁻¹ = TᵀT, the matrix T H Tᵀ has a unit diagonal, and iterative methods converge on it quickly.
Vectors are shaped as θ is: (2, core, dim).

The Hessian H of minus the log-posterior in the core's θ, which is ρ stacked on α.

H is never formed. Given the contexts, words are independent, each with a small block of its own:
see `WordBlocks`. So the covariance of the contexts is all that has to be found globally.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pmemb.inference.engine.blocks import WordBlocks, inverse_root
from pmemb.model.counts.cells import Cells, RankOne, information
from pmemb.model.kernels import Kernel, kernel_for
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.lanczos import Product, extreme_curvatures, lanczos_solve
from pmemb.optimize.objective import Energy
from pmemb.parallel import parallel_map, serial_blas, slices, track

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


# The flattest directions hold most of the sampling error. This damps them almost critically, so
# they forget their start, and each probe the one before, about as fast as they can.
BURN_IN, OVERRELAXATION = 7, 0.5
NUDGE = 1e-3  # of θ's largest entry: a finite difference's step, between rounding and curvature
FLATTEST = 0.01  # no direction of a true posterior has under this share of the prior's curvature
RUNAWAY = 1000  # times its first draw; a sound chain stays within a few
MOST_NEGATIVE = -0.05  # a loose tolerance explains a curvature down to this share of the blocks
SEARCH_STEPS = 4  # of Lanczos's method, in search of negative curvature


class Root(NamedTuple):
    """A square root of a covariance, and how the Hessian behaved.

    Attributes
    ----------
    probes : ndarray
        Their outer products sum to the covariance.
    negative_curvatures : int
        The number of directions found in which the Hessian curves downwards. For sampled probes
        it is zero or one, since only the flattest direction is sought.
    damping : float
        What was added to the Hessian, as a share of its diagonal blocks.
    """

    probes: np.ndarray
    negative_curvatures: int
    damping: float = 0.0


@dataclass(frozen=True, eq=False)
class Hessian:
    """H at the mode `theta`, for the core's `cells`.

    Attributes
    ----------
    precision : float
        λ, that of the default prior.
    word_prior : WordPrior, optional
        The words' prior, if it is another. Only `solve` allows one.
    energy : Energy, optional
        The declared model, for PyTensor's Hessian product. A saved fit holds no compiled code, and
        calls the likelihood's kernel itself.
    """

    cells: Cells
    theta: np.ndarray
    precision: float
    word_prior: WordPrior | None = None
    energy: Energy | None = None
    progressbar: bool | None = False

    def __matmul__(self, direction: np.ndarray) -> np.ndarray:
        if self.energy is not None:
            return self.energy.hessian_product(self.theta, direction)
        of_prior = [prior.times(side) for prior, side in zip(self._priors, direction)]
        of_likelihood = self._kernel.hessian_product(*self.theta, *direction)
        return np.stack(of_prior) - np.stack(of_likelihood, dtype=direction.dtype)

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening.at(self.cells, self.theta, self._priors, self.progressbar)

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
            product = partial(self._whitened_product, self.__matmul__, blocks)
            whitened, least = lanczos_solve(
                lambda z: product(z) + damping * z, blocks.whiten(rest), tolerance
            )
            solution = self._project(blocks.colour(whitened))
            if self.word_prior is None:
                stretches = self._symmetries.remove_rotations(vector) - rest
                solution = solution + stretches / (2 * self.precision)
            return solution, least

    def exact_root(self) -> Root:
        """For a small core: an exact square root of Cov(α) = (H_αα - Cᵀ B⁻¹ C)⁻¹."""
        alpha = self.theta[1]
        schur = np.empty((alpha.size, alpha.size))
        coupling = np.empty((len(alpha), alpha.shape[1], alpha.size))
        for column in range(alpha.size):
            direction = np.zeros_like(self.theta)
            direction[1].flat[column] = 1
            coupling[..., column], block = self @ direction
            schur[column] = block.ravel()
        coupling = (self.whitening.whiteners[0] @ coupling).reshape(alpha.size, -1)
        schur -= coupling.T @ coupling
        free = np.eye(alpha.size)
        if alpha.shape[1] > 1:
            free = linalg.null_space(_rotations(alpha), rcond=1e-6)
        curvatures, axes = np.linalg.eigh(free.T @ schur @ free)
        floor = FLATTEST * self.precision
        sd = np.maximum(abs(curvatures), floor) ** -0.5
        probes = (free @ axes * sd).T.reshape(-1, *alpha.shape).astype(np.float32, order="C")
        return Root(probes, int((curvatures < -floor).sum()))

    def sample(self, n_probes: int, seed: int, damping: float) -> Root:
        """Draws of the contexts, scaled so that their outer products sum to the covariance.

        This is Gibbs sampling of the Gaussian, words given contexts and contexts given words, with
        Adler's (1981) overrelaxation ω. One Hessian product gives both conditional means,
        m = x - B⁻¹Hx, so two interleaved chains advance together:

            x[t + 1] = (1 + ω) m[t] - ω x[t - 1] + sqrt(1 - ω²) Tᵀz,     z ~ N(0, I).

        Stretches mix slowly, and are projected out: see `Symmetries`.

        Short of the exact mode, the flattest directions curve downwards, and a chain would run away
        along them. So m is divided by 1 + `damping`.
        """
        theta, blocks = self.theta, self.whitening
        probes = np.empty((n_probes, *theta.shape[1:]), np.float32)
        steps = track(range(-BURN_IN, n_probes), "Covariance", BURN_IN + n_probes, self.progressbar)
        gain, noise_sd = (1 + OVERRELAXATION) / (1 + damping), (1 - OVERRELAXATION**2) ** 0.5
        rngs = np.random.default_rng([seed, 0]).spawn(2)  # one for each side's thread

        def noise(side: int) -> np.ndarray:
            return rngs[side].standard_normal(theta.shape[1:], np.float32)

        def advance(side: int) -> np.ndarray:
            """x[t + 1] for one side."""
            move = blocks.draw(side, -gain * pull[side], noise_sd * noise(side))
            return gain * now[side] + move - OVERRELAXATION * before[side]

        with serial_blas():
            before, now = (blocks.colour(np.stack([noise(0), noise(1)])) for _ in range(2))
            total, limit = np.zeros_like(now), RUNAWAY * abs(now).max()
            for step in steps:
                pull = self._by_difference(now)
                before, now = now, np.stack(list(parallel_map(advance, (0, 1))))
                if abs(now).max() > limit:  # a saddle point, which only more damping can hold
                    again = self.sample(n_probes, seed, max(4 * damping, 0.1))
                    return again._replace(negative_curvatures=1)
                if step >= 0:
                    one_chain = self._symmetries.remove(np.stack([before[0], now[1]]))
                    probes[step] = one_chain[1]
                    total += one_chain
            # The flattest directions outlast the others, so the chain's mean is rich in them.
            product = partial(self._whitened_product, self._by_difference, blocks)
            least, _ = extreme_curvatures(product, blocks.uncolour(total), SEARCH_STEPS)
        has_drifted = least < -damping - 1e-3
        if has_drifted and least > MOST_NEGATIVE:  # no saddle, but the damping was too slight
            del probes
            return self.sample(n_probes, seed, -2 * least)
        probes /= np.sqrt(n_probes)
        return Root(probes, int(has_drifted), damping)

    def _by_difference(self, direction: np.ndarray) -> np.ndarray:
        """H `direction`, with the likelihood's part as (∇(θ + ε `direction`) - ∇θ) / ε.

        A gradient takes three matrix products, where the Hessian's product takes seven. The error
        is about a thousandth of the noise that each step of `sample` adds.
        """
        theta, gradient = self._gradient_at_mode
        step = NUDGE * float(max(abs(theta).max(), self.precision**-0.5) / abs(direction).max())
        product = gradient - self._kernel.gradient(*(theta + step * direction))[1:]
        return (product / step + self.precision * direction).astype(direction.dtype, copy=False)

    @cached_property
    def _gradient_at_mode(self) -> tuple[np.ndarray, np.ndarray]:
        """θ in the working precision, and the log-likelihood's gradient there."""
        theta: np.ndarray = self.theta.astype(working_type(self.theta))
        return theta, np.stack(self._kernel.gradient(*theta)[1:])

    def _whitened_product(
        self, product: Product, blocks: Whitening | RoughWhitening, z: np.ndarray
    ) -> np.ndarray:
        """T H Tᵀ z, where `product` applies H."""
        return blocks.whiten(self._project(product(self._project(blocks.colour(z)))))

    def _project(self, vector: np.ndarray) -> np.ndarray:
        """Take out the rotations and stretches, where the prior is the default one."""
        return self._symmetries.remove(vector) if self.word_prior is None else vector

    @cached_property
    def _priors(self) -> list[WordPrior]:
        default = WordPrior.spherical(self.precision**-0.5, self.theta.shape[-1])
        return [self.word_prior or default, default]

    @cached_property
    def _kernel(self) -> Kernel:
        return kernel_for(self.cells)

    @cached_property
    def _symmetries(self) -> Symmetries:
        return Symmetries(self.theta.astype(working_type(self.theta)))


def _rotations(alpha: np.ndarray) -> np.ndarray:
    """The directions in which α turns, a row for each plane."""
    planes = list(zip(*np.triu_indices(alpha.shape[1], 1)))
    directions = np.zeros((len(planes), *alpha.shape))
    for direction, (i, j) in zip(directions, planes):
        direction[:, i], direction[:, j] = alpha[:, j], -alpha[:, i]
    return directions.reshape(len(planes), -1)
