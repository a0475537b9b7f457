"""Fold-in: fitting words against fixed contexts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmemb.counts.cells import Cells
from pmemb.counts.spectral import NO_INFORMATION, information
from pmemb.likelihood.kernels import gradient_at_one_vector, kernel_for
from pmemb.model.wordprior import WordPrior
from pmemb.optimize.lbfgs import Minimum, minimize
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import parallel_map, slices
from pmemb.progress import track

SMALLEST_BAND, LARGEST_BAND = 64, 2048  # words that advance together
MAX_STEPS = 500


@dataclass(frozen=True, eq=False)
class FoldIn:
    """Maximises log p(counts_w | ρ_w, α) + log p(ρ_w): a small convex problem for each word.

    Attributes
    ----------
    alpha : ndarray
        The contexts. Their dtype is that of the arithmetic.
    context_information : ndarray
        How much data each context has, for the preconditioner.
    prior : WordPrior
        With a row for each row of the counts.
    tolerance : float
        In posterior standard deviations.
    extrapolate : bool
        Take each word's last step without checking it, which spares a quarter of the work.
    """

    alpha: np.ndarray
    context_information: np.ndarray
    prior: WordPrior
    tolerance: float
    extrapolate: bool = False

    def __call__(
        self,
        cells: Cells,
        start: np.ndarray,
        client: Any = None,
        progressbar: bool | None = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each word's vector and remaining error. `start` has a row a word, or one for all."""
        n_words, dim = cells.shape[0], self.alpha.shape[1]
        vectors, errors = np.array(np.broadcast_to(start, (n_words, dim))), np.zeros(n_words)
        # Two bands at least, so that a few words use threads too; and for many words, dozens.
        size = max(min(n_words // 2 + 1, 512), n_words // 48)
        bands = slices(n_words, int(np.clip(size, SMALLEST_BAND, LARGEST_BAND)))
        jobs = ((rows, cells.take(rows), vectors[rows]) for rows in bands)
        minima = parallel_map(self._band, jobs, client)
        for minimum, rows in zip(track(minima, "Folding in", len(bands), progressbar), bands):
            vectors[rows], errors[rows] = minimum.x, minimum.error
        # A word without data sits at its prior mean exactly, and not merely within the tolerance.
        unseen = np.flatnonzero(information(cells) <= NO_INFORMATION)
        vectors[unseen] = self.prior.take(unseen).mean
        return vectors, errors

    def _band(self, job: tuple[slice, Cells, np.ndarray]) -> Minimum:
        band, cells, start = job
        prior, informations = self.prior.take(band), information(cells)
        curvature = SharedCurvature(self.alpha, self.context_information)
        precision = np.broadcast_to(prior.precision_along(curvature.axes), start.shape)

        def objective(rho: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = cells if len(rows) == len(start) else cells.take(rows)
            if len(rho) > 1 and (rho == rho[0]).all():  # a shared start
                log_likelihood, gradient = gradient_at_one_vector(own, rho[0], self.alpha)
            else:
                log_likelihood, gradient, _ = kernel_for(own).gradient(rho, self.alpha, True)
            penalty, penalty_gradient = prior.take(rows).penalty(rho)
            return penalty - log_likelihood, (penalty_gradient - gradient).astype(rho.dtype)

        def preconditioner(_: np.ndarray, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
            return curvature.solver(informations[rows], precision[rows])

        steps = range(MAX_STEPS)
        return minimize(objective, preconditioner, start, self.tolerance, steps, self.extrapolate)
