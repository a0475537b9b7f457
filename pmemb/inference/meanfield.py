"""Draws from independent normal entries, made when they are asked for."""

from dataclasses import dataclass

import numpy as np

from pmemb.inference.engine.linear import LinearPosterior
from pmemb.parallel import parallel_map
from pmemb.queries.posterior import keyed_noise
from pmemb.queries.quantities import Quantity

WORD, CONTEXT = range(2)  # keys of the noise


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanField(LinearPosterior):
    """ADVI's posterior. The diagonal of the `anchors`' triangle is log-normal.

    A file from before format 6 lacks `linear`, and answers by whole draws, as it did.
    """

    rho_sd: np.ndarray
    alpha_sd: np.ndarray
    anchors: np.ndarray
    linear: bool = False

    def word_errors(self, words: np.ndarray) -> np.ndarray:
        errors = self._noise(WORD, words) * self.rho_sd[words, None]
        for row, column in zip(*np.nonzero(words[:, None] == self.anchors)):
            errors[row, :, column] = self.rho[words[row], column] * np.expm1(errors[row, :, column])
        return errors

    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        return self._noise(CONTEXT, contexts) * self.alpha_sd[contexts, None]

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        """A logit ρ·α takes whole draws: they centre on its estimate, and hold δρ·δα as well."""
        if self.linear and quantity.contexts is None:
            return super().unbounded_draws(quantity)
        if quantity.trend is not None:  # whole draws are less shrunk, and have a trend of their own
            errors = keyed_noise(self.rho.shape, self.seed) * self.rho_sd
            quantity = quantity.adjusted(quantity.trend.refitted(self.rho + errors))
        parts = quantity.batches(1e7 / (self.n_draws * self.rho.shape[1] * quantity.words.shape[1]))
        return quantity.scale.forward(np.hstack(list(parallel_map(self._whole_draws, parts))))

    def _whole_draws(self, quantity: Quantity) -> np.ndarray:
        words, contexts, local = quantity.compact()
        return local.at(self.word_draws(words), self.context_draws(contexts))[0]

    def _noise(self, side: int, words: np.ndarray) -> np.ndarray:
        noise = np.empty((len(words), self.n_draws, self.rho.shape[1]), np.float32)
        for place, word in enumerate(words):
            noise[place] = keyed_noise(noise.shape[1:], self.seed, side, word)
        return noise
