"""The marginal covariance of the contexts under the Laplace approximation.

Given the contexts, words are independent with small blocks of their own. So this covariance is
all that has to be found globally, and it is found once, from PyTensor's Hessian-vector product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from pmemb.counts.cells import Cells
from pmemb.likelihood.curvature import Curvature
from pmemb.model.symmetry import Symmetries
from pmemb.optimize.objective import Energy
from pmemb.parallel import parallel_map, serial_blas, slices
from pmemb.progress import track

MAX_COMPLETE = 2000  # context parameters up to which the covariance is found exactly
BURN_IN, OVERRELAXATION = 12, 0.3


@dataclass(frozen=True, eq=False)
class CoreHessian:
    """The Hessian H of the core's energy at the mode `theta`, as products and diagonal blocks."""

    energy: Energy
    cells: Cells
    theta: np.ndarray
    precision: float
    progressbar: bool | None = False

    def __matmul__(self, direction: np.ndarray) -> np.ndarray:
        return self.energy.hessian_product(self.theta, direction)

    @cached_property
    def whiteners(self) -> np.ndarray:
        """`Curvature.whiteners` of every word and context: (2, core, dim, dim)."""
        sides, (_, size, dim) = (self.cells, self.cells.transposed()), self.theta.shape
        whiteners = np.empty((2, size, dim, dim), float if size * dim <= MAX_COMPLETE else "f4")

        def fill(job: tuple[int, slice]) -> None:
            side, rows = job
            own, others = self.theta[side, rows], self.theta[1 - side]
            curvature = Curvature(sides[side].take(rows), own, others, self.precision)
            whiteners[side, rows] = curvature.whiteners

        jobs = [(side, rows) for side in (0, 1) for rows in slices(size, 128)]
        list(track(parallel_map(fill, jobs), "Hessian blocks", len(jobs), self.progressbar))
        return whiteners

    @cached_property
    def symmetries(self) -> Symmetries:
        return Symmetries(self.theta.astype(self.whiteners.dtype))

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """T `vector`, where TᵀT is the inverse of the diagonal blocks."""
        return self._by_block(self.whiteners, vector)

    def colour(self, vector: np.ndarray) -> np.ndarray:
        """Tᵀ `vector`."""
        return self._by_block(self.whiteners.swapaxes(-1, -2), vector)

    def _by_block(self, blocks: np.ndarray, vector: np.ndarray) -> np.ndarray:
        columns = vector.astype(blocks.dtype, copy=False)[..., None]
        return np.stack(list(parallel_map(lambda i: blocks[i] @ columns[i], (0, 1))))[..., 0]

    def solve(self, vector: np.ndarray) -> np.ndarray:
        """H⁺ `vector`, with the rotations projected out.

        Stretches are eigenvectors of H, with eigenvalue twice the prior precision, so they are
        solved apart. The rest is preconditioned by the blocks.
        """
        project = self.symmetries.remove

        def product(whitened: np.ndarray) -> np.ndarray:
            return self.whiten(project(self @ project(self.colour(whitened))))

        # The error in a variance is of the order of this squared.
        tolerance = 1e-5 if self.theta[1].size <= MAX_COMPLETE else 3e-2
        with serial_blas():
            rest = project(vector)
            stretches = project(vector, stretches=False) - rest
            solution = lanczos_solve(product, self.whiten(rest), tolerance)
            return project(self.colour(solution)) + stretches / (2 * self.precision)


def lanczos_solve(
    product: Callable[[np.ndarray], np.ndarray], target: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve a symmetric system with a unit diagonal, as conjugate gradients would.

    Nearly tied dimensions leave nearly flat directions, which can curve downwards when the mode
    is not exact. Conjugate gradients would break down; here a curvature under the size of the
    most negative one is raised to that size, which is how well any of them is known.
    """
    length = np.linalg.norm(target)
    if length == 0:
        return target
    basis, diagonal, beside = [target / length], [], [0.0]
    while True:
        following = product(basis[-1])
        diagonal.append(float(np.vdot(following, basis[-1])))
        for earlier in reversed(basis):
            following -= np.vdot(following, earlier) * earlier
        curvatures, axes = linalg.eigh_tridiagonal(diagonal, beside[1:])
        weights = axes @ (axes[0] / np.maximum(curvatures, max(-curvatures[0], 1e-9)))
        beside.append(float(np.linalg.norm(following)))
        if beside[-1] * abs(weights[-1]) < tolerance or len(basis) == target.size:
            return np.asarray(sum(length * w * vector for w, vector in zip(weights, basis)))
        basis.append(following / beside[-1])


def complete_probes(hessian: CoreHessian) -> np.ndarray:
    """For a small core: an exact square root of the contexts' covariance, a probe a parameter."""
    alpha = hessian.theta[1]
    schur = np.empty((alpha.size, alpha.size))
    coupling = np.empty((len(alpha), alpha.shape[1], alpha.size))
    for column in range(alpha.size):
        direction = np.zeros_like(hessian.theta)
        direction[1].flat[column] = 1
        coupling[..., column], block = hessian @ direction
        schur[column] = block.ravel()
    coupling = (hessian.whiteners[0] @ coupling).reshape(alpha.size, -1)
    schur -= coupling.T @ coupling
    free = (
        linalg.null_space(_rotations(alpha), rcond=1e-6)
        if alpha.shape[1] > 1
        else np.eye(alpha.size)
    )
    curvatures, axes = np.linalg.eigh(free.T @ schur @ free)
    # No direction of a true posterior is much flatter than the prior.
    spreads = np.maximum(abs(curvatures), 0.01 * hessian.precision) ** -0.5
    return (free @ axes * spreads).T.reshape(-1, *alpha.shape).astype(np.float32, order="C")


def sampled_probes(hessian: CoreHessian, n_probes: int, seed: int, error: float) -> np.ndarray:
    """Draws of the contexts, scaled so that their outer products sum to the covariance.

    This is Gibbs sampling of the Gaussian, words given contexts and contexts given words, with
    Adler's (1981) overrelaxation. One Hessian product gives both conditional means, so two
    interleaved chains advance together. Stretches mix slowly, and are projected out: see
    `Symmetries`.

    At `error` standard deviations from the mode, the flattest directions curve downwards by about
    that share of the blocks, and a chain would run away along them. So the coupling between words
    and contexts is weakened by the same share.
    """
    rng, theta = np.random.default_rng([seed, 0]), hessian.theta
    probes = np.empty((n_probes, *theta.shape[1:]), np.float32)
    pull, shake = (1 + OVERRELAXATION) / (1 + error), (1 - OVERRELAXATION**2) ** 0.5

    def noise() -> np.ndarray:
        return rng.standard_normal(theta.shape, np.float32)

    with serial_blas():
        before, now = (hessian.colour(noise()) for _ in range(2))
        for step in track(
            range(-BURN_IN, n_probes), "Covariance", BURN_IN + n_probes, hessian.progressbar
        ):
            move = hessian.colour(shake * noise() - pull * hessian.whiten(hessian @ now))
            before, now = now, pull * now + move - OVERRELAXATION * before
            if step >= 0:
                one_chain = np.stack([before[0], now[1]])
                probes[step] = hessian.symmetries.remove(one_chain)[1]
    probes /= np.sqrt(n_probes)
    return probes


def _rotations(alpha: np.ndarray) -> np.ndarray:
    """The directions in which α turns, a row for each plane."""
    planes = list(zip(*np.triu_indices(alpha.shape[1], 1)))
    directions = np.zeros((len(planes), *alpha.shape))
    for direction, (i, j) in zip(directions, planes):
        direction[:, i], direction[:, j] = alpha[:, j], -alpha[:, i]
    return directions.reshape(len(planes), -1)
