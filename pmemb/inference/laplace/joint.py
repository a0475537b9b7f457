"""Joint draws from the Laplace approximation, under a prior that may couple words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.errors import InputError
from pmemb.inference.laplace.gaussian import PROBES, WORD
from pmemb.inference.laplace.linear import linear_draws, require_room, vectors_with_errors
from pmemb.likelihood.curvature import Curvature
from pmemb.model.wordprior import WordPrior
from pmemb.posterior.protocol import keyed_noise
from pmemb.posterior.quantities import Quantity
from pmemb.storage import Record


@dataclass(frozen=True, eq=False)
class JointGaussian:
    """The Laplace posterior as arrays alone, so that it answers without the prior's code.

    With z ~ N(0, I), the contexts' error is z @ `context_probes`. A word's error is

        z @ `word_probes`   in the core,        -B⁻¹C δα   outside it,

    plus, for a `local` word, an error of its own with covariance B⁻¹.

    Attributes
    ----------
    prior : WordPrior
        The prior's part of each local word's block B.
    complete : bool
        Whether the probes are an exact square root of the covariance, rather than draws.
    """

    cells: Cells
    rho: np.ndarray
    alpha: np.ndarray
    prior: WordPrior
    local: np.ndarray
    word_probes: np.ndarray
    context_probes: np.ndarray
    complete: bool
    n_draws: int
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def exact(self) -> "JointGaussian":
        if not self.complete:
            raise InputError(
                "An exact solve needs the default prior. With this one, raise probes in "
                "fit_laplace to lower the Monte Carlo error."
            )
        return self

    def draws(self, quantity: Quantity) -> np.ndarray:
        require_room(self.n_draws, quantity)
        errors = self.word_errors, self.context_errors
        unbounded = linear_draws(quantity, (self.rho, self.alpha), errors, self.n_draws)
        return quantity.scale.back(unbounded)[None]

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        errors = self.word_errors, self.context_errors
        return vectors_with_errors((self.rho, self.alpha), errors, words, contexts)

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        """(words, draws, dim)."""
        core, dim = self.alpha.shape
        probes = np.empty((len(words), len(self.word_probes), dim), np.float32)
        probes[words < core] = self.word_probes[:, words[words < core]].swapaxes(0, 1)
        if (words >= core).any():
            rare = self._curvature(words[words >= core])
            probes[words >= core] = rare.response(self.context_probes)
        errors = self.probe_noise @ probes
        if (local := self.local[words]).any():
            own = [keyed_noise((self.n_draws, dim), self.seed, WORD, w) for w in words[local]]
            errors[local] += np.stack(own) @ self._curvature(words[local]).whiteners.astype("f4")
        return errors

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        """(contexts, draws, dim)."""
        return self.probe_noise @ self.context_probes[:, contexts].swapaxes(0, 1)

    @cached_property
    def probe_noise(self) -> np.ndarray:
        """z: (draws, probes)."""
        return keyed_noise((self.n_draws, len(self.word_probes)), self.seed, PROBES)

    def to_record(self) -> Record:
        names = "local", "word_probes", "context_probes", "complete", "n_draws", "seed"
        parts = {"cells": self.cells.to_record(), "prior": self.prior.to_record()}
        return {name: getattr(self, name) for name in names} | parts

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> "JointGaussian":
        cells, prior = Cells.from_record(record.pop("cells")), WordPrior(**record.pop("prior"))
        return cls(cells, rho, alpha, prior, **record)

    def _curvature(self, words: np.ndarray) -> Curvature:
        precision = self.prior.take(words).blocks()
        return Curvature(self.cells.take(words), self.rho[words], self.alpha, precision)
