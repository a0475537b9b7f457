"""When a word changed: the step that best fits what the other terms leave of its scores.

A step h(t) has the score S = Σᵢ hᵢ rᵢ and the variance v, and adds ½ |S|² / v to the fit. The
interval holds the dates that a likelihood-ratio test does not reject.
"""

import numpy as np

from pmemb.engine.regression import WordRegression, add_up
from pmemb.variation.design.matrix import Design

MOST_DATES = 512
LEAST_SHARE = 0.02  # of a word's pairs, on either side of a step
ALPHA = 0.1
# The likelihood ratio for the place of a break, at that level (Siegmund, 1988; Hansen, 2000).
CRITICAL_RATIO = -2 * np.log(1 - np.sqrt(1 - ALPHA))


class Dating:
    """The dates that a change may have along one covariate of a design."""

    def __init__(self, design: Design, along: str) -> None:
        values, self._n_patterns = design.values[:, design.index(along)], len(design.matrix)
        distinct = np.unique(values)
        self._dates = distinct[:: -(-len(distinct) // MOST_DATES)]
        self._periods = self._dates.searchsorted(values, "right") - 1
        # A step at one date may have come at any value since the date before.
        self._earliest = distinct[distinct.searchsorted(self._dates[:-1], "right")]
        self._steps = np.triu(np.ones((len(self._dates),) * 2), 1)[:-1] * 1.0
        self._latest = distinct[-1]

    def best_step(self, null: WordRegression, p: float) -> tuple[np.ndarray, np.ndarray] | None:
        """The date with its bounds, and the mean scores before and after it."""
        word, own, n_dates = null.word, null.word.patterns < self._n_patterns, len(self._dates)
        periods, shares = self._periods[word.documents[own]], word.shares[own]
        by_date = np.bincount(periods, shares, n_dates)
        sums = self._steps @ add_up(periods, null.residuals[own], n_dates)
        rows = shares[:, None] * null.design[word.patterns[own]]
        loadings = self._steps @ add_up(periods, rows, n_dates)
        variances = self._steps @ by_date - null.absorbed(loadings)
        possible = variances > LEAST_SHARE * (1 - LEAST_SHARE)
        if not possible.any():
            return None
        whitened = sums @ word.whitener
        fits = np.where(possible, np.vecdot(whitened, whitened) / variances.clip(1e-9), -np.inf)
        best = np.where(by_date[1:] > 0, fits, -np.inf).argmax()

        # Documents are noisier than the likelihood says, so measure the noise along the step.
        size, step = max(np.linalg.norm(whitened[best]), 1e-9), np.zeros(len(own))
        step[own] = self._steps[best, periods]
        step -= null.weights(loadings[best, None])[word.patterns, 0]
        left = null.residuals @ (word.whitener @ whitened[best] / size)
        left -= word.shares * step * size / variances[best]
        by_unit = np.square(np.bincount(word.clusters, step * left)).sum() / variances[best]
        inside = fits >= fits[best] - CRITICAL_RATIO * max(left[own] @ left[own], by_unit)

        when = np.array(
            [self._dates[1 + best], self._earliest[inside][0], self._dates[1:][inside][-1]]
        )
        if p >= ALPHA:  # a step of size zero is not rejected, and that step has every date
            when[1:] = self._earliest[0], self._latest
        after = self._steps[best] @ by_date
        return when, np.outer([-after, 1 - after], sums[best] / variances[best])
