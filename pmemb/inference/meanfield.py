"""Draws from independent normal entries, made when they are asked for."""

from dataclasses import dataclass

import numpy as np

from pmemb.parallel import parallel_map
from pmemb.posterior.base import Approximation
from pmemb.posterior.noise import keyed_noise
from pmemb.posterior.quantities import Quantity


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanField(Approximation):
    """ADVI's posterior. The diagonal of the `anchors`' triangle is log-normal."""

    rho_sd: np.ndarray
    alpha_sd: np.ndarray
    anchors: np.ndarray

    def draws(self, quantity: Quantity) -> np.ndarray:
        if quantity.trend is not None:
            # Whole draws are less shrunk than the estimate. Over all words, one shows their trend.
            errors = keyed_noise(self.rho.shape, self.seed) * self.rho_sd
            quantity = quantity.adjusted(quantity.trend.refitted(self.rho + errors))
        per_item = self.n_draws * self.rho.shape[1] * quantity.words.shape[1]
        return np.concatenate(list(parallel_map(self._part, quantity.parts(1e7 / per_item))), -1)

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        errors = self._noise(0, words) * self.rho_sd[words]
        rho = self.rho[words] + errors
        for row, column in zip(*np.nonzero(words[:, None] == self.anchors)):
            rho[:, row, column] = self.rho[words[row], column] * np.exp(errors[:, row, column])
        alpha = self.alpha[contexts] + self._noise(1, contexts) * self.alpha_sd[contexts]
        return rho[None], alpha[None]

    def _part(self, quantity: Quantity) -> np.ndarray:
        words, contexts, local = quantity.compact()
        return local.at(*self.vector_draws(words, contexts))

    def _noise(self, side: int, words: np.ndarray) -> np.ndarray:
        noise = np.empty((self.n_draws, len(words), self.rho.shape[1]), np.float32)
        for place, word in enumerate(words):
            noise[:, place] = keyed_noise(noise.shape[::2], self.seed, side, word)
        return noise
