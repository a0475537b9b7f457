"""What a method must provide for every query to work, and the plainest way to provide it."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from pmemb.posterior.quantities import Quantity
from pmemb.storage import Record


class Posterior(Protocol):
    """Joint draws. Separate calls share their randomness, so their draws can be combined."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws."""

    def draws(self, quantity: Quantity) -> np.ndarray:
        """(chain, draw, item)."""

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        """ρ of these words and α of these contexts, each (chain, draw, word, dim)."""

    def to_record(self) -> Record:
        """What a saved fit needs, beyond the point estimates."""


@dataclass(frozen=True, eq=False)
class Samples:
    """A posterior held as its draws: (chain, draw, word, dim)."""

    rho: np.ndarray
    alpha: np.ndarray
    sample_stats: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rho.shape[0], self.rho.shape[1]

    def draws(self, quantity: Quantity) -> np.ndarray:
        return quantity.at(self.rho, self.alpha)

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        return self.rho[:, :, words], self.alpha[:, :, contexts]

    def to_record(self) -> Record:
        # netCDF has no booleans.
        flags = [name for name, values in self.sample_stats.items() if values.dtype == bool]
        stats = self.sample_stats | {name: self.sample_stats[name].astype("i1") for name in flags}
        return {"rho": self.rho, "alpha": self.alpha, "sample_stats": stats, "flags": flags}

    @classmethod
    def from_record(cls, record: Record, *_: Any) -> "Samples":
        stats = record["sample_stats"]
        stats |= {name: stats[name].astype(bool) for name in record["flags"]}
        return cls(record["rho"], record["alpha"], stats)


def keyed_noise(shape: tuple[int, ...], *key: int) -> np.ndarray:
    """Standard normals that depend on the key alone, so that separate queries agree."""
    return np.random.Generator(np.random.SFC64([len(key), *key])).standard_normal(shape, np.float32)
