"""Turning a few dozen refits into as many draws as are wanted."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pmemb.errors import require_memory
from pmemb.posterior.protocol import keyed_noise
from pmemb.posterior.quantities import Quantity
from pmemb.storage import Record

# The standard deviation of a resampling weight. Under one, so that no rare word is lost.
FAY_FACTOR = 0.9


def unit_weights(n_units: int, rng: np.random.Generator) -> np.ndarray:
    """Fay's half-sampling (Judkins, 1990): random halves weigh 1 ± FAY_FACTOR.

    A word that lives in a few units then nearly loses them in some refits, as it would in another
    sample. Smoother weights, such as Dirichlet's, leave its intervals too narrow.
    """
    return np.where(rng.permutation(n_units) % 2, 1 + FAY_FACTOR, 1 - FAY_FACTOR)


def student_errors(
    values: np.ndarray, n_draws: int, seed: int, n_units: np.ndarray | float | None = None
) -> np.ndarray:
    r"""Zero-mean multivariate Student draws with the covariance of `values` along its first axis.

    The 5th and 95th percentiles of 24 refits cover only 83%. Random combinations of the refits
    keep their correlations, and Student's t pays for estimating a variance from so few. The
    `n_units` that were resampled, which broadcasts against one refit, leave n - 1 degrees of
    freedom of their own.
    """
    n_refits = len(values)
    what = f"Holding {n_draws:,} draws of {values[0].size:,} values"
    require_memory(24.0 * n_draws * values[0].size, what, "Ask for fewer at a time.")
    freedom = np.asarray(n_refits - 1.0)
    if n_units is not None:
        spare = np.maximum(np.asarray(n_units) - 1, 2)
        freedom = np.maximum(1 / (1 / freedom + 1 / spare), 2)
    deviations = (values - values.mean(axis=0)) / np.sqrt(n_refits - 1)
    errors = np.tensordot(keyed_noise((n_draws, n_refits), seed, 0), deviations, 1)
    levels, which = np.unique(freedom.round(1), return_inverse=True)
    chi2 = special.chdtri(levels, (np.arange(n_draws)[:, None] + 0.5) / n_draws)
    widths = np.sqrt(levels / chi2[np.random.default_rng(seed).permutation(n_draws)])
    which = np.broadcast_to(which.reshape(freedom.shape), values.shape[1:])
    return errors * widths[:, which]


def resampling_errors(
    values: np.ndarray, n_draws: int, seed: int, n_units: np.ndarray | float
) -> np.ndarray:
    """`student_errors` for `values` under weights whose standard deviation is FAY_FACTOR."""
    return student_errors(values, n_draws, seed, n_units) / FAY_FACTOR


@dataclass(frozen=True, eq=False)
class Refits:
    """The bootstrap's posterior: the estimate, and refits turned to face it, (refit, word, dim).

    Draws are centred on the estimate, because noise pulls every refit's cosines toward zero.
    """

    rho: np.ndarray
    alpha: np.ndarray
    rho_refits: np.ndarray
    alpha_refits: np.ndarray
    n_units: float
    n_draws: int
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.n_draws

    def draws(self, quantity: Quantity) -> np.ndarray:
        centre = quantity.scale.forward(quantity.at(self.rho, self.alpha))
        values = quantity.scale.forward(quantity.at(self.rho_refits, self.alpha_refits))
        return quantity.scale.back(self._around(centre, values))

    def vector_draws(self, words: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, ...]:
        return (
            self._around(self.rho[words], self.rho_refits[:, words]),
            self._around(self.alpha[contexts], self.alpha_refits[:, contexts]),
        )

    def to_record(self) -> Record:
        names = "rho_refits", "alpha_refits", "n_units", "n_draws", "seed"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_record(cls, record: Record, rho: np.ndarray, alpha: np.ndarray) -> "Refits":
        return cls(rho, alpha, **record)

    def _around(self, centre: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (centre + resampling_errors(values, self.n_draws, self.seed, self.n_units))[None]
