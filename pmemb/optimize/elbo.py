"""The best independent Normals for the core under the default prior, found without sampling.

With means μ, standard deviations σ and the prior's precision λ, the evidence lower bound is

    ELBO = E[log-likelihood] - λ/2 Σ (μ² + σ²) + Σ log σ + a constant.

Quadrature gives the first term, so L-BFGS passes in some tens of steps what noisy gradients reach
in thousands. The result is only a start: PyMC's ADVI on the declared model finishes and checks it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from pmemb.model.counts.cells import Cells, information
from pmemb.model.kernels import TiledKernel
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.lbfgs import Inverses, Minimum, Search, minimize
from pmemb.optimize.normal_solver import SHARE
from pmemb.parallel import serial_blas


@dataclass(frozen=True, eq=False)
class Elbo:
    """The ELBO as a function of μ stacked on log σ: (2, 2, core, dim).

    The `anchors`, if there are any, form the triangle of `triangular_embedding`. Entries above its
    diagonal are zero, and those on it are log-normal, with mean μ and standard deviation σ.
    """

    cells: Cells
    precision: float
    anchors: np.ndarray

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        free = self._free(x.shape[1:])
        mean, log_sd = x * free
        variance = np.exp(2 * log_sd) * free
        value, by_mean, by_variance = TiledKernel(self.cells).expected_gradient(mean, variance)
        value += (log_sd - self.precision / 2 * (mean**2 + variance)).sum(dtype=float)
        by_mean -= self.precision * mean
        by_log_sd = (2 * by_variance - self.precision) * variance + 1

        # A diagonal entry L has the prior L^(ν - 1) exp(-λL²/2), and log L ~ N(a, b²). Beside a
        # Normal entry, its prior and entropy add ν a + log b - log σ.
        diagonal = 0, self.anchors, np.arange(len(self.anchors))
        nu = np.arange(len(self.anchors), 0, -1)
        with np.errstate(invalid="ignore"):  # a step to a negative mean gives NaN, and is refused
            a, b = lognormal(mean[diagonal], np.exp(log_sd[diagonal]))
        value += (nu * a + np.log(b) - log_sd[diagonal]).sum(dtype=float)
        through_b = (nu - b**-2) * np.expm1(-(b**2))  # times ∂b²/∂log σ = -∂b²/∂log μ
        by_mean[diagonal] += (nu - through_b) / mean[diagonal]
        by_log_sd[diagonal] += through_b - 1
        return value, np.stack([by_mean, by_log_sd]) * free

    def best_axes(self, theta: np.ndarray) -> np.ndarray:
        """(ρA, αA⁻ᵀ), for the A under which independent entries lose least.

        No logit depends on A, so L-BFGS would crawl toward it. With each word's block taken to be
        i_w M + λI, as in `SharedCurvature`, the best σ give a side the cheap loss

            λ/2 tr(AᵀθᵀθA) + ½ Σ_w Σ_k log(i_w (AᵀMA)_kk + λ),

        where M is this side's moment and w runs over the other. A lower A keeps the triangle.
        """
        (size, dim), informations = theta.shape[1:], self._informations
        if not len(self.anchors):
            theta = theta @ SharedCurvature(theta[1], informations[1]).axes
        grams = self.precision * theta.mT @ theta
        moments = theta.mT * (informations / informations.sum(1, keepdims=True))[:, None] @ theta
        varied = np.tri(dim, dtype=bool) | (len(self.anchors) == 0)

        def maps(entries: np.ndarray) -> np.ndarray:
            a = np.eye(dim)
            a[varied] += entries / size**0.5  # so that the loss has a curvature near one
            return np.stack([a, np.linalg.inv(a).T])

        def loss(entries: np.ndarray) -> tuple[float, np.ndarray]:
            both, others = maps(entries), informations[::-1, :, None]
            of_prior, of_data = grams @ both, moments @ both
            curvatures = others * (both * of_data).sum(axis=1, keepdims=True) + self.precision
            by_map = of_prior + of_data * (others / curvatures).sum(axis=1, keepdims=True)
            gradient = by_map[0] - both[1] @ by_map[1].T @ both[1]
            value = (np.vdot(both, of_prior) + np.log(curvatures).sum()) / 2
            return value, gradient[varied] / size**0.5

        with serial_blas():
            best = scipy.optimize.minimize(
                loss, np.zeros(varied.sum()), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}
            )
        both = maps(best.x)
        if len(self.anchors):  # the loss is blind to an axis's sign, and the diagonal is not
            both *= np.sign(np.diagonal(both[0]))
        return theta @ both

    def maximize(self, mean: np.ndarray, sd: np.ndarray, search: Search) -> Minimum:
        """From this start, until the root-mean-square gradient, in units of σ, is in tolerance."""
        free = self._free(mean.shape)

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.value_and_gradient(x)
            return -value, -gradient

        def inverses(x: np.ndarray) -> Inverses:
            mean, variance = x[0], np.exp(2 * x[1])

            def measure(gradient: np.ndarray) -> np.ndarray:
                # The two errors' squares add, where `minimize` would take their mean.
                return np.stack([2 * variance * gradient[0], gradient[1] / 2])

            def step(gradient: np.ndarray) -> np.ndarray:
                means = [self._newton_step(i, gradient[0, i], mean, variance) for i in (0, 1)]
                return SHARE * np.stack([means * free, gradient[1] / 2])

            return Inverses(measure, step)

        start = np.stack([mean, np.log(sd)], dtype=np.float32)
        with serial_blas():
            top = minimize(loss, inverses, start, search.tolerance, search.steps("ADVI's start"))
        mean, log_sd = top.x.astype(float)
        return top._replace(x=np.stack([mean, np.exp(log_sd)]))

    def _newton_step(
        self, side: int, gradient: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> np.ndarray:
        """For one side's means. The other side's variances act as a further ridge on them."""
        own, others = self._informations[side], self._informations[1 - side]
        curvature = SharedCurvature(mean[1 - side], others)
        ridge = others @ variance[1 - side] / others.sum() @ curvature.axes**2
        return curvature.solver(own, self.precision + np.outer(own, ridge))(gradient)

    def _free(self, shape: tuple[int, ...]) -> np.ndarray:
        free = np.ones(shape, bool)
        free[0, self.anchors] = np.tri(len(self.anchors), shape[-1], dtype=bool)
        return free

    @cached_property
    def _informations(self) -> np.ndarray:
        return np.stack([information(self.cells), information(self.cells, axis=0)])


def lognormal(mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the logarithm of a log-normal with these moments."""
    variance = np.log1p((sd / mean) ** 2)
    return np.log(mean) - variance / 2, np.sqrt(variance)
