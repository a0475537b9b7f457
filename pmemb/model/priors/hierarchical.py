"""A prior that is learnt from the better-observed words."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from pmemb.model.counts.cells import NO_INFORMATION, Cells, information
from pmemb.model.kernels import kernel_for
from pmemb.model.priors.prior import CONTEXT_DIMS, WORD_DIMS, Pilot, Prior, PriorFamily
from pmemb.model.priors.wordprior import WordPrior
from pmemb.parallel import parallel_map, slices

# Positive pairs, which some 15 occurrences give. With fewer, a word's likelihood is far from
# Normal. A higher bar leaves mostly core words, which vary too much, because the contexts were
# fitted to their noise.
WELL_OBSERVED = 40
WORDS_A_DIMENSION, MOST_WORDS = 5, 6000  # the fewest and the most words to learn from
EM_STEPS = 20


class Hierarchical(PriorFamily):
    r"""Learn the prior from the better-observed words, and give it to all.

    .. math:: \rho_w \sim N(\mu, \operatorname{diag}(s^2)), \qquad
              \alpha_v \sim N(\nu, \operatorname{diag}(t^2))

    The means and standard deviations are estimated by EM (empirical Bayes), in the principal axes
    of a fit with the default prior.
    """

    def learn(self, pilot: Pilot) -> Prior:
        counts = pilot.count()
        words = _better_observed(counts, pilot.dim)
        theta, rho = pilot.default_mode(words)
        precision, by_context = pilot.prior_scale**-2, counts.take(slice(pilot.core)).transposed()
        mean, covariance = _empirical_bayes(counts.take(words), rho, theta[1], precision)
        variances, axes = np.linalg.eigh(covariance)
        contexts = _better_observed(by_context, pilot.dim)
        context_mean, context_covariance = _empirical_bayes(
            by_context.take(contexts), theta[1, contexts], theta[0], precision
        )
        # The rotation is free, so take the one that makes the words' covariance diagonal.
        variances, axes = variances[::-1], axes[:, ::-1]
        context_variances = np.diag(axes.T @ context_covariance @ axes)
        means, sds = np.stack([mean, context_mean]) @ axes, np.sqrt([variances, context_variances])
        return LearntNormal(means, sds, len(words), theta @ axes)

    def __repr__(self) -> str:
        return "Hierarchical()"


@dataclass(frozen=True, eq=False, repr=False)
class LearntNormal(Prior):
    """`Hierarchical`, once learnt.

    Attributes
    ----------
    means, sds : ndarray
        (2, dim): the words' on the contexts'.
    n_words : int
        How many words it was learnt from.
    start : ndarray
        The core's mode under the default prior, in this prior's axes.
    """

    means: np.ndarray
    sds: np.ndarray
    n_words: int
    start: np.ndarray | None = None

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        import pymc as pm

        rho = pm.Normal("rho", self.means[0], self.sds[0], dims=WORD_DIMS)
        alpha = pm.Normal("alpha", self.means[1], self.sds[1], dims=CONTEXT_DIMS)
        return rho, alpha

    def outside_core(self, default: WordPrior, variables: dict[str, np.ndarray]) -> WordPrior:
        return WordPrior(self.means[0], self.sds[:1] ** -2)

    def diagnostics(self) -> dict[str, Any]:
        return {
            "learnt_from": self.n_words,
            "prior_mean_length": float(np.linalg.norm(self.means[0])),
            "prior_sd_range": [float(self.sds[0].min()), float(self.sds[0].max())],
        }

    def __repr__(self) -> str:
        return "Hierarchical()"


def _better_observed(cells: Cells, dim: int) -> np.ndarray:
    """The rows to learn from, in ascending order."""
    positives = cells.positive @ np.ones(cells.shape[1], cells.positive.dtype)
    enough = max((positives >= WELL_OBSERVED).sum(), WORDS_A_DIMENSION * dim)
    n_seen = (information(cells) > NO_INFORMATION).sum()
    ranked = np.argsort(-positives, kind="stable")[: min(enough, max(n_seen, 1))]
    return np.sort(ranked[:: math.ceil(len(ranked) / MOST_WORDS)])


def _empirical_bayes(
    cells: Cells, vectors: np.ndarray, others: np.ndarray, precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean μ and covariance S of the true vectors, by EM.

    `vectors` are modes under the default prior of this `precision` λ. Around its mode, a word's
    likelihood is taken as Normal with precision h_w M, so that its posterior is

        V_w = (h_w M + S⁻¹)⁻¹,        m_w = V_w ((h_w M + λ) ρ_w + S⁻¹ μ),

    and a step sets μ to the mean of m_w, and S to the mean of V_w + (m_w - μ)(m_w - μ)ᵀ.
    """
    sizes, shape = _shared_curvature(cells, vectors, others)
    n_words, identity = len(vectors), np.eye(vectors.shape[1])
    natural = sizes[:, None] * (vectors @ shape) + precision * vectors
    mean = vectors.mean(axis=0)
    scatter = (vectors - mean).T @ (vectors - mean)
    for _ in range(EM_STEPS):
        # One imaginary word from the default prior keeps S proper.
        covariance = (scatter + identity / precision) / (n_words + 1)
        # In these axes S is the identity and M is diagonal.
        curvatures, axes = scipy.linalg.eigh(shape, np.linalg.inv(covariance))
        variances = 1 / (1 + np.outer(sizes, curvatures.clip(0)))
        means = (variances * (natural @ axes + np.linalg.solve(axes, mean))) @ axes.T
        mean = means.mean(axis=0)
        scatter = (means - mean).T @ (means - mean) + axes * variances.sum(axis=0) @ axes.T
    return mean, (scatter + identity / precision) / (n_words + 1)


def _shared_curvature(
    cells: Cells, vectors: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """h_w and M, such that h_w M is near each word's Σ_v W_wv α_v α_vᵀ."""

    def weights(rows: slice) -> np.ndarray:
        return kernel_for(cells.take(rows)).cell_terms(vectors[rows], others)[1]

    bands, dim = slices(len(vectors), 256), others.shape[1]
    shares = sum(
        (part / (part.sum(axis=1, keepdims=True) + 1e-12)).sum(axis=0)
        for part in parallel_map(weights, bands)
    )
    shape = others.T * (shares / len(vectors)) @ others
    leverages = np.vecdot(others @ np.linalg.pinv(shape, rtol=1e-9, hermitian=True), others) / dim
    return np.concatenate([part @ leverages for part in parallel_map(weights, bands)]), shape
