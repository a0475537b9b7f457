"""The marginal covariance of the contexts under the default prior.

Given the contexts, words are independent with small blocks of their own. So this covariance is
all that has to be found globally, and it is found once, from PyTensor's Hessian-vector product.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pmemb.inference.laplace.hessian import CoreHessian
from pmemb.optimize.lanczos import extreme_curvatures
from pmemb.parallel import serial_blas
from pmemb.progress import track

BURN_IN, OVERRELAXATION = 12, 0.3
FLATTEST = 0.01  # no direction of a true posterior has under this share of the prior's curvature
RUNAWAY = 1000  # times its first draw; a sound chain stays within a few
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


def complete_probes(hessian: CoreHessian) -> Root:
    """For a small core: an exact square root of Cov(α) = (H_αα - Cᵀ B⁻¹ C)⁻¹."""
    alpha = hessian.theta[1]
    schur = np.empty((alpha.size, alpha.size))
    coupling = np.empty((len(alpha), alpha.shape[1], alpha.size))
    for column in range(alpha.size):
        direction = np.zeros_like(hessian.theta)
        direction[1].flat[column] = 1
        coupling[..., column], block = hessian @ direction
        schur[column] = block.ravel()
    coupling = (hessian.blocks.whiteners[0] @ coupling).reshape(alpha.size, -1)
    schur -= coupling.T @ coupling
    free = np.eye(alpha.size)
    if alpha.shape[1] > 1:
        free = linalg.null_space(_rotations(alpha), rcond=1e-6)
    curvatures, axes = np.linalg.eigh(free.T @ schur @ free)
    floor = FLATTEST * hessian.precision
    sd = np.maximum(abs(curvatures), floor) ** -0.5
    probes = (free @ axes * sd).T.reshape(-1, *alpha.shape).astype(np.float32, order="C")
    return Root(probes, int((curvatures < -floor).sum()))


def sampled_probes(hessian: CoreHessian, n_probes: int, seed: int, damping: float) -> Root:
    """Draws of the contexts, scaled so that their outer products sum to the covariance.

    This is Gibbs sampling of the Gaussian, words given contexts and contexts given words, with
    Adler's (1981) overrelaxation ω. One Hessian product gives both conditional means,
    m = x - B⁻¹Hx, so two interleaved chains advance together:

        x[t + 1] = (1 + ω) m[t] - ω x[t - 1] + sqrt(1 - ω²) Tᵀz,     z ~ N(0, I).

    Stretches mix slowly, and are projected out: see `Symmetries`.

    At some standard deviations from the mode, the flattest directions curve downwards by about
    that share of the blocks, and a chain would run away along them. So m is divided by
    1 + `damping`.
    """
    rng, theta, blocks = np.random.default_rng([seed, 0]), hessian.theta, hessian.blocks
    probes = np.empty((n_probes, *theta.shape[1:]), np.float32)
    gain, noise_sd = (1 + OVERRELAXATION) / (1 + damping), (1 - OVERRELAXATION**2) ** 0.5
    steps = track(range(-BURN_IN, n_probes), "Covariance", BURN_IN + n_probes, hessian.progressbar)

    def noise() -> np.ndarray:
        return rng.standard_normal(theta.shape, np.float32)

    with serial_blas():
        before, now = (blocks.colour(noise()) for _ in range(2))
        total, limit = np.zeros_like(now), RUNAWAY * abs(now).max()
        for step in steps:
            move = blocks.colour(noise_sd * noise() - gain * blocks.whiten(hessian @ now))
            before, now = now, gain * now + move - OVERRELAXATION * before
            if abs(now).max() > limit:  # a saddle point, which only more damping can hold
                again = sampled_probes(hessian, n_probes, seed, max(4 * damping, 0.1))
                return again._replace(negative_curvatures=1)
            if step >= 0:
                one_chain = hessian.symmetries.remove(np.stack([before[0], now[1]]))
                probes[step] = one_chain[1]
                total += one_chain
        # The flattest directions outlast the others, so the chain's mean is rich in them.
        start = blocks.uncolour(total)
        least, _ = extreme_curvatures(hessian.whitened_product, start, SEARCH_STEPS)
    probes /= np.sqrt(n_probes)
    return Root(probes, int(least < -damping - 1e-3), damping)


def _rotations(alpha: np.ndarray) -> np.ndarray:
    """The directions in which α turns, a row for each plane."""
    planes = list(zip(*np.triu_indices(alpha.shape[1], 1)))
    directions = np.zeros((len(planes), *alpha.shape))
    for direction, (i, j) in zip(directions, planes):
        direction[:, i], direction[:, j] = alpha[:, j], -alpha[:, i]
    return directions.reshape(len(planes), -1)
