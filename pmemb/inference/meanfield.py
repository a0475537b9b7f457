"""Draws from independent normal entries, made when they are asked for."""

from dataclasses import dataclass, replace

import numpy as np

from pmemb.parallel import parallel_map
from pmemb.posterior.protocol import keyed_noise
from pmemb.posterior.quantities import Quantity
from pmemb.storage import Record


@dataclass(frozen=True, eq=False)
class MeanField:
    """ADVI's posterior. The diagonal of the `anchors`' triangle is log-normal."""

    rho: np.ndarray
    alpha: np.ndarray
    rho_sd: np.ndarray
    alpha_sd: np.ndarray
    anchors: np.ndarray
    n_draws: int
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def draws(self, quantity: Quantity) -> np.ndarray:
        per_item = self.n_draws * self.rho.shape[1] * quantity.words.shape[1]
        return np.concatenate(list(parallel_map(self._part, quantity.parts(1e7 / per_item))), -1)

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        errors = self._noise(0, words) * self.rho_sd[words]
        rho = self.rho[words] + errors
        for row, column in zip(*np.nonzero(words[:, None] == self.anchors)):
            rho[:, row, column] = self.rho[words[row], column] * np.exp(errors[:, row, column])
        alpha = self.alpha[contexts] + self._noise(1, contexts) * self.alpha_sd[contexts]
        return rho[None], alpha[None]

    def to_record(self) -> Record:
        names = "rho_sd", "alpha_sd", "anchors", "n_draws", "seed"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> "MeanField":
        # Format 1 called the standard deviations "spreads".
        return cls(rho, alpha, **{key.replace("spreads", "sd"): v for key, v in record.items()})

    def _part(self, quantity: Quantity) -> np.ndarray:
        (words, local), contexts = quantity.compact(), np.empty(0, int)
        if quantity.contexts is not None:
            contexts, columns = np.unique(quantity.contexts, return_inverse=True)
            local = replace(local, contexts=columns)
        return local.at(*self.vector_draws(words, contexts))

    def _noise(self, side: int, words: np.ndarray) -> np.ndarray:
        noise = np.empty((self.n_draws, len(words), self.rho.shape[1]), np.float32)
        for place, word in enumerate(words):
            noise[:, place] = keyed_noise(noise.shape[::2], self.seed, side, word)
        return noise
