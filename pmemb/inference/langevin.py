"""The covariance of every parameter of the core, under a prior that promises no shortcut."""

import math
from typing import NamedTuple

import numpy as np

from pmemb.inference.engine.hessian import BURN_IN, FLATTEST, Root, Whitening
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries
from pmemb.optimize.general_solver import Preconditioner, PriorBlocks, prior_blocks
from pmemb.optimize.lanczos import extreme_curvatures
from pmemb.optimize.objective import Energy
from pmemb.parallel import serial_blas, track

MAX_DENSE = 3000  # parameters up to which the Hessian is formed and inverted
MAX_THINNING, SEARCH_STEPS = 12, 16


class Sampled(NamedTuple):
    """Draws of x, and what makes a word's own error exact where its prior allows.

    Attributes
    ----------
    local : ndarray
        Whether each core word is independent of the others, given the remaining parameters.
    prior : WordPrior
        The prior's part of those words' blocks.
    word_probes : ndarray
        For each draw, the conditional mean of a local word, and the draw itself of any other.
    mixed : bool
        Whether the chain is known to have explored its flattest directions.
    """

    root: Root
    local: np.ndarray
    prior: WordPrior
    word_probes: np.ndarray
    mixed: bool


def dense_root(energy: Energy, x: np.ndarray, precision: float) -> Root:
    """An exact square root of H⁻¹, without the rotations that the prior leaves free."""
    objective = energy.objective
    hessian = np.array([energy.hessian_product(x, column) for column in np.eye(len(x))])
    # A unit diagonal lets one floor serve parameters of any units.
    unit = (abs(np.diag(hessian)) + 1e-12) ** -0.5
    curvatures, axes = np.linalg.eigh(unit[:, None] * (hessian + hessian.T) / 2 * unit)
    directions = axes.T * unit
    symmetries = Symmetries(objective.vectors(x))
    floors, kept = np.full(len(x), 1e-10), np.ones(len(x), bool)
    for i in np.flatnonzero(curvatures < 0.01):
        shift = push_forward(energy, x, directions[i])
        length = np.square(shift).sum()
        flat = 1e-10 + FLATTEST * precision * length
        rotates = np.square(symmetries.remove_rotations(shift)).sum() <= 1e-4 * length
        kept[i] = not (rotates and abs(curvatures[i]) < flat)
        if curvatures[i] < 0:  # a positive one stands: a user's prior may really be this flat
            floors[i] = flat
    sd = np.maximum(abs(curvatures), floors) ** -0.5
    return Root((directions * sd[:, None])[kept], int((curvatures < -floors).sum()))


def push_forward(energy: Energy, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The change in θ for a change in x, to first order."""
    vectors = energy.objective.vectors
    if energy.objective.n_direct:
        return vectors(direction)
    step = 1e-5 / (abs(direction).max() + 1e-30)
    return (vectors(x + step * direction) - vectors(x - step * direction)) / (2 * step)


class Coordinates:
    """A map x = Ly under which the Hessian, K = LᵀHL, is close to the identity.

    y has three parts: θ without its rotations and stretches, whitened by its blocks; the
    stretches; and the other parameters. L affects only how fast the chain mixes.
    """

    def __init__(self, energy: Energy, x: np.ndarray, progressbar: bool | None) -> None:
        self._energy, self._x, objective = energy, x, energy.objective
        curvature, (_, core, dim) = Preconditioner(energy, x), objective.shape
        self._n_direct, self._rest_sd = objective.n_direct, curvature.rest**-0.5
        self.size = len(x) + (dim**2 if self._n_direct else 0)
        self.local, self.slowest = np.zeros(core, bool), 1.0
        self.prior = WordPrior.spherical(1.0, dim)
        if not self._n_direct:
            return
        theta, measured = objective.vectors(x), prior_blocks(objective, x)
        contexts = np.repeat(curvature.precisions[1][:, None], dim, axis=1)
        contexts = contexts if curvature.stiff is None else curvature.stiff[1]
        context_prior = WordPrior(np.zeros(dim), contexts, np.arange(core))
        try:
            self._use(measured, theta, context_prior, progressbar)
        except np.linalg.LinAlgError:  # short of the mode, a heavy tail may outweigh the data
            rough = np.repeat(curvature.precisions[0][:, None], dim, axis=1)
            self._use(PriorBlocks(rough, np.ones(core, bool)), theta, context_prior, progressbar)
        self._symmetries = Symmetries(theta.astype(self.blocks.whiteners.dtype))
        noise = np.random.default_rng(0).standard_normal((dim, dim))
        stretch = self._symmetries.direction(self._symmetries.stretches(noise, 1.0)).ravel()
        stretch = np.pad(stretch, (0, len(x) - self._n_direct))
        along = stretch @ energy.hessian_product(x, stretch) / (stretch @ stretch)
        self._stretch_curvature = max(abs(along), 1e-3)

    def _use(
        self, measured: PriorBlocks, theta: np.ndarray, contexts: WordPrior, show: bool | None
    ) -> None:
        self.local, self.prior = ~measured.coupled, measured.as_prior(np.zeros(theta.shape[-1]))
        self.blocks = Whitening.at(self._energy.cells, theta, [self.prior, contexts], show)
        # Tied words moving together feel only the data, which are this share of their blocks.
        tied = np.flatnonzero(measured.coupled)
        variances = np.square(self.blocks.whiteners[0, tied]).sum(axis=1)
        prior_shares = (variances * self.prior.take(tied).diagonals()).mean(axis=1)
        ties_alone = prior_shares * (1 - self._untied_share(tied))
        self.slowest = float(np.clip(1 - ties_alone.max(initial=0), 1e-6, 1))

    def _untied_share(self, tied: np.ndarray) -> np.ndarray:
        """The share of these words' prior precision that resists all words moving together."""
        objective, together = self._energy.objective, np.zeros(len(self._x))
        objective.vectors(together)[0] = 1
        resistance = objective.vectors(objective.hessian_product(self._x, together))[0, tied]
        own = self.prior.take(tied).diagonals().mean(axis=1)
        return np.clip(resistance.mean(axis=1) / (own + 1e-12), 0, 1)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """Ly."""
        n, rest = self._n_direct, y[self._n_direct : len(self._x)] * self._rest_sd
        if not n:
            return rest
        shape, symmetries = self._energy.objective.shape, self._symmetries
        noise = y[len(self._x) :].reshape(shape[-1], -1)
        stretch = symmetries.direction(symmetries.stretches(noise, self._stretch_curvature))
        theta = symmetries.remove(self.blocks.colour(y[:n].reshape(shape))) + stretch
        return np.concatenate([theta.ravel(), rest])

    def transpose(self, gradient: np.ndarray) -> np.ndarray:
        """Lᵀ `gradient`."""
        rest = gradient[self._n_direct :] * self._rest_sd
        if not self._n_direct:
            return rest
        by_theta, symmetries = self._energy.objective.vectors(gradient), self._symmetries
        overlap = symmetries.overlap(by_theta)
        stretch = symmetries.stretches_transposed(overlap, self._stretch_curvature)
        theta = self.blocks.whiten(symmetries.remove(by_theta))
        return np.concatenate([theta.ravel(), rest, stretch.ravel()])

    def product(self, y: np.ndarray) -> np.ndarray:
        """Ky."""
        return self.transpose(self._energy.hessian_product(self._x, self.forward(y)))


def sampled_root(
    energy: Energy, x: np.ndarray, n_probes: int, seed: int, error: float, progressbar: bool | None
) -> Sampled:
    """Draws of N(0, H⁻¹) by Langevin dynamics, for one Hessian product a step.

    The BAOAB splitting (Leimkuhler and Matthews, 2013) samples the positions of a Gaussian exactly
    for any step h with h² λ_max < 4. With momentum p and c = exp(-friction · h), a step is

        p -= h K y;    y += h p / 2;    p = c p + sqrt(1 - c²) z;    y += h p / 2.

    As for the default prior, the mode's `error` damps the flattest directions.
    """
    rng, objective = np.random.default_rng([seed, 0]), energy.objective
    with serial_blas():
        coordinates = Coordinates(energy, x, progressbar)
        y, momentum = rng.standard_normal((2, coordinates.size))
        least, greatest = extreme_curvatures(coordinates.product, y, SEARCH_STEPS)
        damping = max(error * coordinates.slowest, -2 * least)
        h = 1.7 / math.sqrt(1.1 * greatest + damping)
        # A direction of curvature λ takes about 1 / (h sqrt(λ)) steps to forget its past.
        memory = 1 / (h * math.sqrt(coordinates.slowest))
        thinning = min(max(round(memory), 1), MAX_THINNING)
        c = math.exp(-1 / thinning)
        probes = np.empty((n_probes, len(x)), np.float32)
        word_probes = np.empty((n_probes, *objective.shape[1:]), np.float32)
        steps = range(-2 * BURN_IN * thinning, n_probes * thinning)
        for step in track(steps, "Covariance", len(steps), progressbar):
            shift = coordinates.forward(y)
            force = energy.hessian_product(x, shift)
            if step >= 0 and step % thinning == 0:
                probes[step // thinning] = shift
                word_probes[step // thinning] = _word_shifts(energy, x, coordinates, shift, force)
            momentum -= h * (coordinates.transpose(force) + damping * y)
            y += h / 2 * momentum
            momentum = c * momentum + math.sqrt(1 - c**2) * rng.standard_normal(len(y))
            y += h / 2 * momentum
    probes /= math.sqrt(n_probes)
    word_probes /= math.sqrt(n_probes)
    root = Root(probes, int(least < -error - 1e-3), damping)
    mixed = bool(objective.n_direct) and memory < 2 * MAX_THINNING
    return Sampled(root, coordinates.local, coordinates.prior, word_probes, mixed)


def _word_shifts(
    energy: Energy, x: np.ndarray, coordinates: Coordinates, shift: np.ndarray, force: np.ndarray
) -> np.ndarray:
    """δρ in one draw. A local word takes its conditional mean, δρ - B⁻¹(H δx)."""
    rho = push_forward(energy, x, shift)[0]
    if not coordinates.local.any():
        return rho
    whiteners = coordinates.blocks.whiteners[0]
    force = energy.objective.vectors(force)[0].astype(whiteners.dtype)
    own = np.vecmat(np.matvec(whiteners, force), whiteners)
    return rho - coordinates.local[:, None] * own
