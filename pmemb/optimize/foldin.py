"""Fold-in: fitting words against fixed contexts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.model.counts.cells import NO_INFORMATION, Cells, Rows, information
from pmemb.model.kernels import gradient_at_one_vector, kernel_for
from pmemb.model.priors.wordprior import WordPrior
from pmemb.optimize.curvature import SharedCurvature, Surrogate, has_surrogate
from pmemb.optimize.lbfgs import Inverses, Minimum, minimize_each
from pmemb.parallel import parallel_map, slices, track

SMALLEST_BAND, LARGEST_BAND = 64, 2048  # words that advance together
MAX_STEPS, SURROGATE_STEPS = 500, 8
SURROGATE_RATE = 1 / 8  # the share of the error that one of its steps typically leaves
CHECKED_WORDS = 256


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
        Take each word's last step on a forecast, so that most need one evaluation. A sample of
        the words is checked, and if their root-mean-square error is too large, all are.
    """

    alpha: np.ndarray
    context_information: np.ndarray
    prior: WordPrior
    tolerance: float
    extrapolate: bool = False

    def __call__(
        self, cells: Cells, start: np.ndarray, client: Any = None, progressbar: bool | None = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each word's vector and remaining error. `start` has a row a word, or one for all."""
        n_words, dim = cells.shape[0], self.alpha.shape[1]
        vectors = np.array(np.broadcast_to(start, (n_words, dim)), self.alpha.dtype, order="C")
        errors, has_data = np.zeros(n_words), information(cells) > NO_INFORMATION
        # Two bands at least, so that a few words use threads too; and for many words, dozens.
        size = max(min(n_words // 2 + 1, 512), n_words // 48)
        bands = slices(n_words, int(np.clip(size, SMALLEST_BAND, LARGEST_BAND)))
        jobs = ((rows, cells.take(rows), vectors[rows]) for rows in bands)
        minima = parallel_map(self._minimize, jobs, client)
        for minimum, rows in zip(track(minima, "Folding in", len(bands), progressbar), bands):
            vectors[rows], errors[rows] = minimum.x, minimum.error
        # A word without data sits at its prior mean exactly, and not merely within the tolerance.
        unseen = np.flatnonzero(~has_data)
        vectors[unseen] = self.prior.take(unseen).mean
        if self.extrapolate and self._error(cells, vectors, has_data) > self.tolerance:
            return replace(self, extrapolate=False)(cells, vectors, client, progressbar)
        return vectors, errors

    @cached_property
    def _curvature(self) -> SharedCurvature:
        return SharedCurvature(self.alpha, self.context_information)

    @cached_property
    def _alpha_along_axes(self) -> np.ndarray:
        return self.alpha @ self._curvature.axes

    def _error(self, cells: Cells, vectors: np.ndarray, has_data: np.ndarray) -> float:
        """The root-mean-square error, measured on a sample of the words that have data."""
        if not has_data.any():
            return 0
        sample = np.flatnonzero(has_data)[:: max(has_data.sum() // CHECKED_WORDS, 1)]
        unmoved = replace(self, tolerance=np.inf)
        errors = unmoved._minimize((sample, cells.take(sample), vectors[sample])).error
        return float(np.sqrt(np.mean(errors**2)))

    def _minimize(self, job: tuple[Rows, Cells, np.ndarray]) -> Minimum:
        band, cells, start = job
        prior, informations, curvature = self.prior.take(band), information(cells), self._curvature
        precision = np.broadcast_to(prior.precision_along(curvature.axes), start.shape)

        def cells_of(rows: np.ndarray) -> Cells:
            return cells if len(rows) == len(start) else cells.take(rows)

        def energy(rho: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = cells_of(rows)
            if len(rho) > 1 and (rho == rho[0]).all():  # a shared start
                log_likelihood, gradient = gradient_at_one_vector(own, rho[0], self.alpha)
            else:
                log_likelihood, gradient, _ = kernel_for(own).gradient(rho, self.alpha, True)
            penalty, penalty_gradient = prior.take(rows).penalty(rho)
            return penalty - log_likelihood, (penalty_gradient - gradient).astype(rho.dtype)

        def inverses(rho: np.ndarray, rows: np.ndarray) -> Inverses:
            def close(gradient: np.ndarray) -> np.ndarray:
                surrogate = Surrogate.of(cells_of(rows))
                settings = curvature, precision[rows], SURROGATE_STEPS
                return surrogate.solve(gradient, rho, self._alpha_along_axes, *settings)

            rough = curvature.solver(informations[rows], precision[rows])
            return Inverses(rough, close if by_surrogate else None)

        by_surrogate = has_surrogate(cells, start.dtype)
        first_rate = (SURROGATE_RATE if by_surrogate else 1) if self.extrapolate else None
        return minimize_each(energy, inverses, start, self.tolerance, range(MAX_STEPS), first_rate)
