"""From noisy measurements of many items to draws of their true values.

A bootstrap's draws lie around estimates m that are noisy already. So the estimates spread more
widely than the truth does, and a slope on them is too flat. Give the true values a distribution of
their own, as in a measurement-error model (Carroll, Ruppert, Stefanski and Crainiceanu, 2006):

    x_i ~ N(μ, τ²),     m_i ~ N(x_i, s_i²),

with flat priors on μ and τ. With the reliability κ_i = τ² / (τ² + s_i²), and e a draw's error,

    x_i = μ + κ_i (m_i - μ) + √κ_i e_i.

Items that share a word list share their errors, which has two consequences.

- An error that moves all items alike, or stretches them about their mean, cannot be told from
  other values of μ and τ. It is no part of s, and is carried as an independent error: from two
  dozen replicates, the other errors would seem to foretell it, and the interval would be too short.
- A few shared errors do not average out, so the noise that m really holds may be far from its
  expected size. Each draw takes it to be as large as its own.

Putting the errors' whole covariance in the model would not do. It is estimated at m, and is large
along m itself, so the model would take much of the signal for noise.
"""

import numpy as np
from scipy import special

FEWEST_ITEMS = 4  # with fewer, τ has no posterior mean
N_SIZES, N_SCALES = 20, 200  # of the noise, and of τ


def true_values(draws: np.ndarray) -> np.ndarray:
    """Draws of the true values, from (draws, items) that lie around the measurements."""
    measured, variances = draws.mean(axis=0), draws.var(axis=0)
    errors, centred = draws - measured, measured - measured.mean()
    if np.count_nonzero(variances) < FEWEST_ITEMS:
        return draws
    # Weighted least squares of each draw's errors on a line through the measurements.
    line = np.stack([np.ones_like(centred), centred])
    weights = np.divide(1, variances**0.5, out=np.zeros_like(variances), where=variances > 0)
    shared = errors * weights @ np.linalg.pinv(line * weights) @ line * (variances > 0)
    noise = errors - shared
    sizes, variances = np.square(noise * weights).sum(axis=1), noise.var(axis=0)
    if not variances.any():
        return draws
    values, rng = np.empty_like(draws), np.random.default_rng(0)
    for alike in np.array_split(np.argsort(sizes), min(N_SIZES, len(draws))):
        own = variances * sizes[alike].mean() / sizes.mean()
        mu, tau = _population(measured, own, len(alike), rng)
        kappa = tau**2 / (tau**2 + own)
        values[alike] = mu + kappa * (measured - mu) + kappa**0.5 * noise[alike]
    return np.vstack([values + shared, values - shared])  # so that the two are uncorrelated


def _population(
    measured: np.ndarray, variances: np.ndarray, n_draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of τ, and μ's mean given each: both (draws, 1). See Gelman et al. (2013), §5.4."""
    taus = np.sqrt(measured.var() + variances.mean()) * np.geomspace(1e-3, 30, N_SCALES)
    mus, log_densities = np.empty((2, N_SCALES))
    for place, tau in enumerate(taus):
        weights = 1 / (variances + tau**2)
        mus[place] = weights @ measured / weights.sum()
        misfit = weights @ (measured - mus[place]) ** 2
        log_densities[place] = (np.log(weights).sum() - np.log(weights.sum()) - misfit) / 2
    chosen = rng.choice(N_SCALES, (n_draws, 1), p=special.softmax(log_densities + np.log(taus)))
    return mus[chosen], taus[chosen]
