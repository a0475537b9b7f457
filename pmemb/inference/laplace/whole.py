"""Whole posterior draws under a learnt prior.

A word's error has two parts, and they enter a quantity f in opposite ways.

- Its own error ε is uncertainty about a vector that the prior has shrunk. Under a prior that fits,
  the true vector is ρ + ε, so the posterior of f is that of f(ρ + ε), with no linearising.
- The error δ that it inherits from the contexts is noise that the fitted ρ already holds:
  ρ = ρ₀ + δ. To second order, E f(ρ) = f(ρ₀) + b, with b = ½ tr(∇²f Cov δ). Adding fresh draws δ*
  to ρ repeats that step, so b = E f(ρ + δ*) - f(ρ) to the same order. This is the bootstrap's
  estimate of a bias.

A draw is therefore f(ρ + ε) - b + ∇f · δ*, on the unbounded scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmemb.engine.cache import WordCache
from pmemb.errors import require_memory
from pmemb.inference.laplace.gaussian import WORD, Gaussian
from pmemb.model.cones import cone_of
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.noise import keyed_noise
from pmemb.posterior.quantities import Quantity

CONES, CONE_NOISE = 4, 5  # further keys of the noise
CENTRE_DRAWS = 64  # each is also mirrored, which cancels the linear part of the Monte Carlo error
PART_SIZE = 2e7  # numbers held for one part of a query


@dataclass(frozen=True, eq=False, kw_only=True)
class WholeDraws(Gaussian):
    """`n_cones` is as in `pmemb.model.cones`, and `variances` is roughly each word's tr B⁻¹."""

    n_cones: int
    variances: np.ndarray

    def estimate(self, quantity: Quantity, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The posterior mean of each item."""
        return quantity.scale.back(self._whole(quantity, CENTRE_DRAWS, mirrored=True)).mean(axis=0)

    def cosine_factors(self) -> np.ndarray:
        squared_lengths = np.vecdot(self.rho, self.rho)
        return np.sqrt(squared_lengths / (squared_lengths + self.variances))

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        return self._whole(quantity, self.n_draws) + self.propagated(quantity, self._inherited)

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        return self._own(words, self.n_draws) + self._inherited(words)

    def _whole(self, quantity: Quantity, n_draws: int, mirrored: bool = False) -> np.ndarray:
        """f(ρ + ε) - b: (draws, items)."""

        def evaluate(part: Quantity) -> np.ndarray:
            words, contexts, local = part.compact()

            def at(errors: np.ndarray, mirror: bool = False) -> np.ndarray:
                errors = np.hstack([errors, -errors]) if mirror else errors
                vectors = self.rho[words] + errors.swapaxes(0, 1)
                return part.scale.forward(local.at(vectors, self.alpha[contexts]))

            inherited = self.probe_noise[:CENTRE_DRAWS] @ self._factors(words)[1]
            bias = at(inherited, mirror=True).mean(axis=0) - at(np.zeros((1, 1, 1)))
            return at(self._own(words, n_draws), mirrored) - bias

        words_a_part = PART_SIZE / (max(n_draws, 2 * CENTRE_DRAWS) * self.rho.shape[1])
        words_an_item = len(np.unique(quantity.words)) / len(quantity)
        size = min(words_a_part / words_an_item, len(quantity) / 2 + 8)
        return np.hstack(list(parallel_map(evaluate, quantity.parts(size))))

    def _own(self, words: np.ndarray, n_draws: int) -> np.ndarray:
        """ε: (words, draws, dim). Fewer draws are the first of more."""
        dim = self.rho.shape[1]
        if self.n_cones:
            axes, noise = (table[:n_draws] for table in self._cone_tables)
            standard = noise[np.arange(n_draws), cone_of(self.rho[words] - self.prior.mean, axes)]
        else:
            standard = np.stack([keyed_noise((n_draws, dim), self.seed, WORD, w) for w in words])
        return standard @ self._factors(words)[0]

    def _inherited(self, words: np.ndarray) -> np.ndarray:
        """δ*: (words, draws, dim). A learnt prior stretches with the vectors."""
        return self.probe_noise @ self._factors(words)[1] + self.stretched(self.rho[words])

    def _factors(self, words: np.ndarray) -> list[np.ndarray]:
        """`WordBlocks.whiteners`, and the words' responses to the probes."""
        return np.split(np.stack(self._cache(words)), [self.rho.shape[1]], axis=1)

    @cached_property
    def _cache(self) -> WordCache[np.ndarray]:
        def compute(words: np.ndarray) -> np.ndarray:
            bands = (self.blocks(words[band]) for band in slices(len(words), 64))
            parts = [np.hstack([b.whiteners, b.response(self.probes)], dtype="f4") for b in bands]
            return np.vstack(parts)

        dim = self.rho.shape[1]
        return WordCache(compute, 4 * (dim + len(self.probes)) * dim)

    @cached_property
    def _cone_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """For each draw and cone, its axis and its noise."""
        shape = max(self.n_draws, CENTRE_DRAWS), self.n_cones, self.rho.shape[1]
        require_memory(8.0 * np.prod(shape), f"Making {shape[0]:,} draws", "Fit with fewer draws.")
        return keyed_noise(shape, self.seed, CONES), keyed_noise(shape, self.seed, CONE_NOISE)
