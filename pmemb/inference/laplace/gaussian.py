"""The Laplace posterior as arrays alone, so that it answers without the prior's code.

With z ~ N(0, I), the contexts' error is δα = z @ probes. A word's error is its response to that,
-B⁻¹C δα, plus an error of its own with covariance B⁻¹.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pmemb.inference.engine.blocks import WordBlocks
from pmemb.inference.engine.linear import LinearPosterior
from pmemb.model.counts.cells import Cells
from pmemb.model.symmetry import Symmetries
from pmemb.model.wordprior import WordPrior
from pmemb.queries.base import Posterior
from pmemb.queries.noise import keyed_noise
from pmemb.storage import Record

WORD, CONTEXT, PROBES, STRETCHES, SECOND_ORDER = range(5)  # keys of the noise


@dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(LinearPosterior):
    """The counts, the mode, and a square root of Cov(α).

    Attributes
    ----------
    prior : WordPrior
        The prior's part of each word's block B.
    probes : ndarray
        (probes, contexts, dim), whose outer products sum to that covariance.
    complete : bool
        Whether they do so exactly, rather than as draws.
    stretch_curvature : float
        The Hessian's along the stretches, if the probes leave them out; otherwise zero.
    word_probes : ndarray, optional
        The core words' part of each probe, under a prior that may couple them. It takes the place
        of their response.
    coupled : ndarray, optional
        The words whose `word_probes` hold their own error too.
    """

    cells: Cells
    prior: WordPrior
    probes: np.ndarray
    complete: bool
    stretch_curvature: float = 0.0
    word_probes: np.ndarray | None = None
    coupled: np.ndarray | None = None

    def exact(self) -> Posterior:
        return self if self.complete else super().exact()

    def counts(self) -> Cells:
        return self.cells

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        blocks = self.blocks(words)
        own = self.own_errors(WORD, words, blocks)
        if self.coupled is not None:
            own[np.isin(words, self.coupled)] = 0
        return own + self.inherited_errors(words, blocks)

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        errors = self.probe_noise @ self.probes[:, contexts].swapaxes(0, 1)
        return errors - self.stretched(self.alpha[contexts])

    def own_errors(self, side: int, words: np.ndarray, blocks: WordBlocks) -> np.ndarray:
        """(words, draws, dim)."""
        noise = np.stack([self.noise(side, word) for word in words])
        return noise @ blocks.whiteners.astype(np.float32)

    def inherited_errors(self, words: np.ndarray, blocks: WordBlocks) -> np.ndarray:
        """(words, draws, dim)."""
        if self.word_probes is None:
            return self.probe_noise @ blocks.response(self.probes).astype(np.float32)
        moves = self.word_probes.take(words, axis=1, mode="clip").swapaxes(0, 1)
        if (rare := words >= len(self.alpha)).any():
            moves[rare] = self.blocks(words[rare]).response(self.probes)
        return self.probe_noise @ moves

    def stretched(self, vectors: np.ndarray) -> np.ndarray:
        """(vectors, draws, dim): each vector times the S of δα = -αS, which the probes left out."""
        if not self.stretch_curvature:
            return np.zeros((len(vectors), 1, 1), np.float32)
        return (vectors @ self.stretches).swapaxes(0, 1)

    def blocks(self, words: np.ndarray) -> WordBlocks:
        precision = self.prior.take(words).blocks()
        return WordBlocks(self.cells.take(words), self.rho[words], self.alpha, precision)

    def noise(self, side: int, word: int) -> np.ndarray:
        return keyed_noise((self.n_draws, self.alpha.shape[1]), self.seed, side, word)

    @cached_property
    def probe_noise(self) -> np.ndarray:
        """z: (draws, probes)."""
        return keyed_noise((self.n_draws, len(self.probes)), self.seed, PROBES)

    @cached_property
    def stretches(self) -> np.ndarray:
        """S: (draws, dim, dim)."""
        noise = keyed_noise((self.n_draws, *self.alpha.shape[1:] * 2), self.seed, STRETCHES)
        return Symmetries(self.theta).stretches(noise, self.stretch_curvature)

    @cached_property
    def theta(self) -> np.ndarray:
        return np.stack([self.rho[: len(self.alpha)], self.alpha], dtype=float)

    def to_record(self) -> Record:
        parts = {"cells": self.cells.to_record(), "prior": self.prior.to_record()}
        return super().to_record() | parts

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> Self:
        parts = {"cells": Cells.from_record(record["cells"]), "prior": WordPrior(**record["prior"])}
        return super().from_record(record | parts, rho, alpha)
