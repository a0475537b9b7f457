"""Turning a few dozen refits into as many draws as are wanted."""

from dataclasses import dataclass

import numpy as np
from scipy import special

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
    values: np.ndarray,
    n_draws: int,
    seed: int,
    n_units: np.ndarray | float | None = None,
    residuals: np.ndarray | None = None,
) -> np.ndarray:
    """Zero-mean multivariate Student draws with the covariance of `values` along its first axis.

    The 5th and 95th percentiles of 24 refits cover only 83%. Random combinations of the refits
    keep their correlations, and Student's t pays for estimating a variance from so few. The
    `n_units` that were resampled, which broadcasts against one refit, leave n - 1 degrees of
    freedom of their own. `residuals` are replicates of a second error, which adds to the first.
    """
    parts = [values] if residuals is None else [values, residuals]
    errors = sum(_normal_errors(part, n_draws, seed, key) for key, part in enumerate(parts))
    dof = np.asarray(len(values) - 1.0) if residuals is None else _satterthwaite(parts)
    if n_units is not None:
        unit_dof = np.maximum(np.asarray(n_units) - 1, 2)
        dof = np.maximum(1 / (1 / dof + 1 / unit_dof), 2)
    # A Student draw is a Normal one times sqrt(ν / χ²). All items share each draw's quantile.
    levels, which = np.unique(dof.round(1), return_inverse=True)
    chi2 = special.chdtri(levels, (np.arange(n_draws)[:, None] + 0.5) / n_draws)
    widths = np.sqrt(levels / chi2[np.random.default_rng(seed).permutation(n_draws)])
    which = np.broadcast_to(which.reshape(dof.shape), values.shape[1:])
    return errors * widths[:, which]


def resampling_errors(
    values: np.ndarray,
    n_draws: int,
    seed: int,
    n_units: np.ndarray | float,
    residuals: np.ndarray | None = None,
) -> np.ndarray:
    """`student_errors` for `values` under weights whose standard deviation is FAY_FACTOR."""
    return student_errors(values, n_draws, seed, n_units, residuals) / FAY_FACTOR


def _normal_errors(values: np.ndarray, n_draws: int, *key: int) -> np.ndarray:
    deviations = (values - values.mean(axis=0)) / np.sqrt(len(values) - 1)
    return np.tensordot(keyed_noise((n_draws, len(values)), *key), deviations, 1)


def _satterthwaite(parts: list[np.ndarray]) -> np.ndarray:
    """The degrees of freedom of a sum of sample variances: (Σ s²)² / Σ (s⁴ / (n - 1))."""
    variances = [np.fmax(part.var(axis=0, ddof=1), 1e-100) for part in parts]  # never 0 or NaN
    noise = sum(variance**2 / (len(part) - 1) for variance, part in zip(variances, parts))
    return np.asarray(sum(variances) ** 2 / noise)


@dataclass(frozen=True, eq=False)
class Refits:
    """The full scheme's posterior: refits turned to face the estimate, (refit, word, dim).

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
