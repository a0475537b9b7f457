"""What a method of fitting must provide for every query to work, and the draws' randomness."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from scipy import special

from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.queries.quantities import Quantity
from pmemb.storage import Record

NO_EXACT_SOLVE = (
    "exact() needs a fit by fit_laplace with the default prior. With another prior, raise the "
    "probes of fit_laplace instead."
)


class Posterior(ABC):
    """Joint draws. Separate calls share their randomness, so their draws can be combined."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws."""

    @abstractmethod
    def draws(self, quantity: Quantity) -> np.ndarray:
        """(chain, draw, item)."""

    @abstractmethod
    def word_draws(self, words: np.ndarray) -> np.ndarray:
        """ρ: (chain, draw, word, dim)."""

    @abstractmethod
    def context_draws(self, contexts: np.ndarray) -> np.ndarray:
        """α: (chain, draw, context, dim)."""

    @abstractmethod
    def to_record(self) -> Record:
        """What a saved fit needs, beyond the point estimates."""

    def estimate(self, quantity: Quantity, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The value that `draws` lie around, given the fit's point estimates of the vectors."""
        return quantity.at(rho, alpha)

    def exact(self) -> "Posterior":
        """See `Fit.exact`."""
        raise InputError(NO_EXACT_SOLVE)

    def counts(self) -> Cells | None:
        """Every word's counts, if it keeps them."""
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Approximation(Posterior):
    """A posterior around the estimate, whose draws are made from a seed when they are asked for."""

    rho: np.ndarray
    alpha: np.ndarray
    n_draws: int
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def to_record(self) -> Record:
        return {k: v for k, v in self.__getstate__().items() if k not in ("rho", "alpha")}

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> Self:
        return cls(rho=rho, alpha=alpha, **record)

    def __getstate__(self) -> dict[str, Any]:
        """What has been cached stays behind."""
        return {part.name: vars(self)[part.name] for part in fields(self)}


@dataclass(frozen=True, eq=False)
class Samples(Posterior):
    """A posterior held as its draws: (chain, draw, word, dim).

    Drawn vectors are noisier than their mean, and their cosines nearer zero. So an estimate is the
    median of its draws. A file from before format 6 lacks `by_median`, and answers as it did.
    """

    rho: np.ndarray
    alpha: np.ndarray
    sample_stats: dict[str, np.ndarray] = field(default_factory=dict)
    by_median: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.rho.shape[0], self.rho.shape[1]

    def draws(self, quantity: Quantity) -> np.ndarray:
        """Whole draws turn about, and are less shrunk than the estimate. Each has its own trend."""
        trend = quantity.trend and quantity.trend.refitted(self.rho)
        return quantity.adjusted(trend).at(self.rho, self.alpha)

    def estimate(self, quantity: Quantity, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        if not self.by_median:
            return quantity.at(rho, alpha)
        return np.median(self.draws(quantity), axis=(0, 1))

    def word_draws(self, words: np.ndarray) -> np.ndarray:
        return self.rho[:, :, words]

    def context_draws(self, contexts: np.ndarray) -> np.ndarray:
        return self.alpha[:, :, contexts]

    def to_record(self) -> Record:
        return dict(vars(self))

    @classmethod
    def from_record(cls, record: Record, *_: Any) -> "Samples":
        return cls(**record)


def keyed_noise(shape: tuple[int, ...], *key: int) -> np.ndarray:
    """Standard normals that depend on the `key` alone, so that separate queries share them."""
    return np.random.Generator(np.random.SFC64([len(key), *key])).standard_normal(shape, np.float32)


def student_widths(dof: np.ndarray, n_draws: int, key: int) -> np.ndarray:
    """√(ν / χ²), which turns Normal draws into Student's: (draws, *`dof`'s shape).

    All items share each draw's quantile of χ².
    """
    levels, which = np.unique(np.round(dof, 1), return_inverse=True)
    quantiles = (np.random.default_rng(key).permutation(n_draws) + 0.5) / n_draws
    widths = np.sqrt(levels / special.chdtri(levels, quantiles[:, None]))
    return widths[:, which.reshape(np.shape(dof))]
