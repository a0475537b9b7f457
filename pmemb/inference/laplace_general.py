"""The Laplace approximation under a prior that may couple anything.

The probes are then moves of x, all the parameters of the core. They are exact for a small model,
and Langevin draws for a large one. Each is then mapped to the moves of ρ and α that it makes.
"""

import math

import numpy as np

from pmemb.inference.engine.hessian import Whitening
from pmemb.inference.gaussian import Gaussian, Root
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries
from pmemb.optimize.general_solver import Preconditioner, PriorBlocks, prior_blocks
from pmemb.optimize.lanczos import extreme_curvatures
from pmemb.optimize.mode import Mode
from pmemb.optimize.objective import Energy
from pmemb.parallel import serial_blas, track
from pmemb.sgns import SGNS

MAX_DENSE = 3000  # parameters up to which the Hessian is formed and inverted
FLATTEST = 0.01  # no direction of a true posterior has under this share of the prior's curvature
BURN_IN = 14  # draws that the sampler discards
MAX_THINNING = 12  # steps between two draws
SEARCH_STEPS = 16  # of Lanczos's method, for the least and the greatest curvature


def at_mode(
    model: SGNS, mode: Mode, n_probes: int | None, draws: int, seed: int, progressbar: bool | None
) -> tuple[Gaussian, Root]:
    """The posterior, and its probes in x. Without a number of probes, they are exact."""
    x, core = mode.variables, model.core
    energy = model.solver().objective.with_counts(model.core_cells)
    if n_probes is None:
        root = _dense_root(energy, x, model.prior_scale**-2)
        word_probes = np.array([_push_forward(energy, x, probe)[0] for probe in root.probes], "f4")
        coupled, prior = np.arange(core), mode.word_prior
    else:
        with serial_blas():
            coordinates = _Coordinates(energy, x, progressbar)
            root, word_probes = _langevin(coordinates, n_probes, seed, mode.core_error, progressbar)
        coupled, rare = np.flatnonzero(~coordinates.local), mode.word_prior.take(slice(core, None))
        prior = coordinates.prior.followed_by(rare, (core, len(mode.rho) - core))
    gaussian = Gaussian(
        rho=mode.rho,
        alpha=mode.alpha,
        cells=model.counts,
        prior=prior,
        probes=np.array([_push_forward(energy, x, probe)[1] for probe in root.probes], "f4"),
        complete=n_probes is None,
        word_probes=word_probes,
        coupled=coupled,
        n_draws=draws,
        seed=seed,
    )
    return gaussian, root


def _push_forward(energy: Energy, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The change in θ for a change in x, to first order."""
    vectors = energy.objective.vectors
    if energy.objective.n_direct:
        return vectors(direction)
    step = 1e-5 / (abs(direction).max() + 1e-30)
    return (vectors(x + step * direction) - vectors(x - step * direction)) / (2 * step)


def _dense_root(energy: Energy, x: np.ndarray, precision: float) -> Root:
    """An exact square root of H⁻¹, without the rotations that the prior leaves free."""
    hessian = np.array([energy.hessian_product(x, column) for column in np.eye(len(x))])
    # A unit diagonal lets one floor serve parameters of any units.
    unit = (abs(np.diag(hessian)) + 1e-12) ** -0.5
    curvatures, axes = np.linalg.eigh(unit[:, None] * (hessian + hessian.T) / 2 * unit)
    directions = axes.T * unit
    symmetries = Symmetries(energy.objective.vectors(x))
    floors, kept = np.full(len(x), 1e-10), np.ones(len(x), bool)
    for i in np.flatnonzero(curvatures < FLATTEST):
        shift = _push_forward(energy, x, directions[i])
        length = np.square(shift).sum()
        flat = 1e-10 + FLATTEST * precision * length
        rotates = np.square(symmetries.remove_rotations(shift)).sum() <= 1e-4 * length
        kept[i] = not (rotates and abs(curvatures[i]) < flat)
        if curvatures[i] < 0:  # a positive one stands: a user's prior may really be this flat
            floors[i] = flat
    sd = np.maximum(abs(curvatures), floors) ** -0.5
    return Root((directions * sd[:, None])[kept], int((curvatures < -floors).sum()))


def _langevin(
    coordinates: "_Coordinates", n_probes: int, seed: int, error: float, progressbar: bool | None
) -> tuple[Root, np.ndarray]:
    """Draws of N(0, H⁻¹), for one Hessian product a step, and the words' part of each.

    The BAOAB splitting (Leimkuhler and Matthews, 2013) samples the positions of a Gaussian exactly
    for any step h with h² λ_max < 4. With momentum p and c = exp(-friction · h), a step is

        p -= h K y;    y += h p / 2;    p = c p + sqrt(1 - c²) z;    y += h p / 2.

    As for the default prior, the mode's `error` damps the flattest directions.
    """
    rng, energy, x = np.random.default_rng([seed, 0]), coordinates.energy, coordinates.x
    y, momentum = rng.standard_normal((2, coordinates.size))
    least, greatest = extreme_curvatures(coordinates.product, y, SEARCH_STEPS)
    damping = max(error * coordinates.slowest, -2 * least)
    h = 1.7 / math.sqrt(1.1 * greatest + damping)  # within the bound, as `greatest` may fall short
    # A direction of curvature λ takes about 1 / (h sqrt(λ)) steps to forget its past.
    memory = 1 / (h * math.sqrt(coordinates.slowest))
    thinning = min(max(round(memory), 1), MAX_THINNING)
    c = math.exp(-1 / thinning)
    probes = np.empty((n_probes, len(x)), np.float32)
    word_probes = np.empty((n_probes, *energy.objective.shape[1:]), np.float32)
    steps = range(-BURN_IN * thinning, n_probes * thinning)
    for step in track(steps, "Covariance", len(steps), progressbar):
        shift = coordinates.forward(y)
        force = energy.hessian_product(x, shift)
        if step >= 0 and step % thinning == 0:
            probes[step // thinning] = shift
            word_probes[step // thinning] = coordinates.word_shifts(shift, force)
        momentum -= h * (coordinates.transpose(force) + damping * y)
        y += h / 2 * momentum
        momentum = c * momentum + math.sqrt(1 - c**2) * rng.standard_normal(len(y))
        y += h / 2 * momentum
    probes /= math.sqrt(n_probes)
    word_probes /= math.sqrt(n_probes)
    mixed = bool(energy.objective.n_direct) and memory < 2 * MAX_THINNING
    return Root(probes, int(least < -error - 1e-3), damping, mixed), word_probes


class _Coordinates:
    """A map x = Ly under which the Hessian, K = LᵀHL, is close to the identity.

    y has three parts: θ without its rotations and stretches, whitened by its blocks; the other
    parameters; and the stretches. L affects only how fast the chain mixes.

    Attributes
    ----------
    local : ndarray
        Whether each core word is independent of the others, given the remaining parameters.
    prior : WordPrior
        The prior's part of the words' blocks.
    slowest : float
        About the least curvature of K.
    """

    def __init__(self, energy: Energy, x: np.ndarray, progressbar: bool | None) -> None:
        self.energy, self.x, objective = energy, x, energy.objective
        curvature, (_, core, dim) = Preconditioner(energy, x), objective.shape
        self._n_direct, self._rest_sd = objective.n_direct, curvature.rest**-0.5
        self.size = len(x) + (dim**2 if self._n_direct else 0)
        if not self._n_direct:  # x does not hold θ, so it has no blocks
            self.local, self.prior = np.zeros(core, bool), WordPrior.spherical(1.0, dim)
            self.slowest = 1.0
            return
        theta, rough = objective.vectors(x), np.repeat(curvature.precisions[..., None], dim, axis=2)
        of_contexts = rough[1] if curvature.stiff is None else curvature.stiff[1]
        context_prior = WordPrior(np.zeros(dim), of_contexts, np.arange(core))

        def use(measured: PriorBlocks) -> None:
            self.local, self.prior = ~measured.coupled, measured.as_prior(np.zeros(dim))
            self._blocks = Whitening(energy.cells, theta, [self.prior, context_prior], progressbar)

        try:
            use(prior_blocks(objective, x))
        except np.linalg.LinAlgError:  # short of the mode, a heavy tail may outweigh the data
            use(PriorBlocks(rough[0], np.ones(core, bool)))
        self.slowest = self._curvature_of_tied_words()

        # Every stretch is given the curvature of a random one.
        self._symmetries = Symmetries(theta.astype(self._blocks.whiteners.dtype))
        noise = np.random.default_rng(0).standard_normal((dim, dim))
        stretch = self._symmetries.direction(self._symmetries.stretches(noise, 1.0)).ravel()
        stretch = np.pad(stretch, (0, len(x) - self._n_direct))
        along = stretch @ energy.hessian_product(x, stretch) / (stretch @ stretch)
        self._stretch_curvature = max(abs(along), 1e-3)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """Ly."""
        white, rest, noise = np.split(y, [self._n_direct, len(self.x)])
        if not self._n_direct:
            return rest * self._rest_sd
        shape, symmetries = self.energy.objective.shape, self._symmetries
        stretch = symmetries.stretches(noise.reshape(shape[-1], -1), self._stretch_curvature)
        theta = symmetries.remove(self._blocks.colour(white.reshape(shape)))
        return np.append(theta + symmetries.direction(stretch), rest * self._rest_sd)

    def transpose(self, gradient: np.ndarray) -> np.ndarray:
        """Lᵀ `gradient`."""
        rest = gradient[self._n_direct :] * self._rest_sd
        if not self._n_direct:
            return rest
        by_theta, symmetries = self.energy.objective.vectors(gradient), self._symmetries
        overlap = symmetries.overlap(by_theta)
        stretch = symmetries.stretches_transposed(overlap, self._stretch_curvature)
        theta = self._blocks.whiten(symmetries.remove(by_theta))
        return np.concatenate([theta.ravel(), rest, stretch.ravel()])

    def product(self, y: np.ndarray) -> np.ndarray:
        """Ky."""
        return self.transpose(self.energy.hessian_product(self.x, self.forward(y)))

    def word_shifts(self, shift: np.ndarray, force: np.ndarray) -> np.ndarray:
        """δρ for a `shift` δx, with `force` = H δx. A local word takes its conditional mean."""
        rho = _push_forward(self.energy, self.x, shift)[0]
        if not self.local.any():
            return rho
        whiteners = self._blocks.whiteners[0]
        force = self.energy.objective.vectors(force)[0].astype(whiteners.dtype)
        own = np.vecmat(np.matvec(whiteners, force), whiteners)  # B⁻¹ H δx
        return rho - self.local[:, None] * own

    def _curvature_of_tied_words(self) -> float:
        """Tied words that move together do not feel their ties, but only the rest of each block."""
        objective, tied = self.energy.objective, np.flatnonzero(~self.local)
        precisions = self.prior.take(tied).diagonals()
        variances = np.square(self._blocks.whiteners[0, tied]).sum(axis=1)
        prior_shares = (variances * precisions).mean(axis=1)
        # The share of their prior precision that resists all words moving together is no tie.
        together = np.zeros(len(self.x))
        objective.vectors(together)[0] = 1
        resistance = objective.vectors(objective.hessian_product(self.x, together))[0, tied]
        untied = np.clip(resistance.mean(axis=1) / (precisions.mean(axis=1) + 1e-12), 0, 1)
        return float(np.clip(1 - (prior_shares * (1 - untied)).max(initial=0), 1e-6, 1))
