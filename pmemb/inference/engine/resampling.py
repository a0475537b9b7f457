"""Reweighting the units, and turning a few dozen replicates into as many draws as are wanted."""

import numpy as np
import scipy

from pmemb.queries.posterior import keyed_noise, student_widths

# The standard deviation of a resampling weight. Under one, so that no rare word is lost.
FAY_FACTOR = 0.9
FEWEST_DOF = 2  # of Student's t, which has no mean with only one

# Where signs are flipped, units beyond this many are merged into clusters. A merger of independent
# units is independent too, and the cost of a test grows with the cube of their number. A prime
# keeps periodic orders apart.
MAX_CLUSTERS = 127


def unit_weights(n_units: int, rng: np.random.Generator) -> np.ndarray:
    """Fay's half-sampling (Judkins, 1990): random halves weigh 1 ± FAY_FACTOR.

    A word that lives in a few units then nearly loses them in some refits, as it would in another
    sample. Smoother weights, such as Dirichlet's, leave its intervals too narrow.
    """
    return np.where(rng.permutation(n_units) % 2, 1 + FAY_FACTOR, 1 - FAY_FACTOR)


def orthogonal_signs(n_replicates: int, seed: int) -> np.ndarray:
    """(replicates, clusters): shuffled Hadamard matrices, as in balanced repeated replication.

    Each row is as good as random. Over a whole matrix, any two clusters agree exactly half the
    time, so the mean of a quadratic in the signs has no Monte Carlo error.
    """
    rng, blocks = np.random.default_rng([seed, 2]), []
    for _ in range(0, n_replicates, MAX_CLUSTERS + 1):
        signs = rng.permutation(scipy.linalg.hadamard(MAX_CLUSTERS + 1, np.float32)[:, 1:], axis=1)
        blocks.append(rng.permutation(signs) * rng.choice(np.array([-1, 1], "f4"), MAX_CLUSTERS))
    return np.vstack(blocks)[:n_replicates]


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
        unit_dof = np.maximum(np.asarray(n_units) - 1, FEWEST_DOF)
        dof = np.maximum(1 / (1 / dof + 1 / unit_dof), FEWEST_DOF)
    return errors * student_widths(np.broadcast_to(dof, values.shape[1:]), n_draws, seed)


def _normal_errors(values: np.ndarray, n_draws: int, *key: int) -> np.ndarray:
    deviations = (values - values.mean(axis=0)) / np.sqrt(len(values) - 1)
    return np.tensordot(keyed_noise((n_draws, len(values)), *key), deviations, 1)


def _satterthwaite(parts: list[np.ndarray]) -> np.ndarray:
    """The degrees of freedom of a sum of sample variances: (Σ s²)² / Σ (s⁴ / (n - 1))."""
    variances = [np.fmax(part.var(axis=0, ddof=1), 1e-100) for part in parts]  # never 0 or NaN
    noise = sum(variance**2 / (len(part) - 1) for variance, part in zip(variances, parts))
    return np.asarray(sum(variances) ** 2 / noise)
