"""When a word changed: the ramp that best fits what the other terms leave of its scores.

A ramp h(t) rises from 0 to 1 over a span, and is half way at its date. A step is the ramp of no
span. It has the score S = Σᵢ hᵢ rᵢ and the variance v, and adds ½ |S|² / v to the fit. Intervals
hold the dates and the spans of the ramps that a likelihood-ratio test does not reject.
"""

from typing import NamedTuple

import numpy as np

from pmemb.engine.regression import WordRegression, add_up
from pmemb.variation.design.matrix import Design

MOST_DATES = 256
SPANS = np.array([0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 0.95])  # of the whole range
LEAST_VARIANCE = 0.02 * 0.98  # that of a step with 2% of the word's pairs on one side
ALPHA = 0.1
# The likelihood ratio for the place of one break is the larger of two exponentials of mean 2
# (Siegmund, 1988; Hansen, 2000). A ramp has two ends, and this is the 90% point of two such ratios'
# sum. So the intervals of the date and of the span hold together.
CRITICAL_RATIO = 10.2
N_STRETCHES = 5  # of the range, over which a ramp's lack of fit is measured


class Timing(NamedTuple):
    """`when` and `span` are each an estimate and its bounds.

    `sides` are the mean scores before and after, and `shares` the word's pairs on each side.
    """

    when: np.ndarray
    span: np.ndarray
    sides: np.ndarray
    shares: np.ndarray


class Dating:
    """The ramps that lie within the range of one covariate of a design."""

    def __init__(self, design: Design, along: str) -> None:
        values, self._n_patterns = design.values[:, design.index(along)], len(design.matrix)
        distinct = np.unique(values)
        dates = distinct[:: -(-len(distinct) // MOST_DATES)]
        self._periods = dates.searchsorted(values, "right") - 1
        spans = np.append(SPANS, 1) * np.ptp(distinct)
        room = np.minimum(dates[1:] - distinct[0], distinct[-1] - dates[1:])
        kinds, places = np.nonzero(spans[:-1, None] / 2 <= room)
        since = dates - dates[1 + places, None]
        ramps = (0.5 + since / spans[kinds.clip(1), None]).clip(0, 1)
        self._ramps = np.where(kinds[:, None] > 0, ramps, since >= 0).astype(np.float32)
        # Each ramp stands for those between it and the next on the grid: (3, ramps).
        earliest = distinct[distinct.searchsorted(dates[places], "right")]
        self._whens = np.stack([dates[1 + places], earliest, dates[1 + places]])
        self._spans = spans[np.stack([kinds, (kinds - 1).clip(0), kinds + 1])]
        # A change between two neighbouring dates may have taken all the time between them.
        self._spans[2] = np.maximum(self._spans[2], np.diff(dates)[places])

    def best_ramp(self, null: WordRegression, p: float) -> Timing | None:
        """None if the other terms leave no ramp to fit. `p` is that of the test of no change."""
        word, own, ramps = null.word, null.word.patterns < self._n_patterns, self._ramps
        periods, shares, n_dates = (
            self._periods[word.documents[own]],
            word.shares[own],
            ramps.shape[1],
        )
        by_date, scores = (
            np.bincount(periods, shares, n_dates),
            add_up(periods, null.residuals[own], n_dates),
        )
        loadings = ramps @ add_up(
            periods, shares[:, None] * null.design[word.patterns[own]], n_dates
        )
        variances = ramps**2 @ by_date - null.absorbed(loadings)
        if not (possible := variances > LEAST_VARIANCE).any():
            return None
        whitened = ramps @ (scores @ word.whitener)
        fits = np.where(possible, np.vecdot(whitened, whitened) / variances.clip(1e-9), -np.inf)
        # Steps between two uses of the word tie. The last of them is at its first use after.
        best = np.flatnonzero(fits >= fits.max() * (1 - 1e-6))[-1]

        # Documents are noisier than the likelihood says, so measure the noise along the change.
        size, ramp = max(np.linalg.norm(whitened[best]), 1e-9), np.zeros(len(own))
        ramp[own] = ramps[best, periods]
        ramp -= null.weights(loadings[best, None])[word.patterns, 0]
        left = null.residuals @ (word.whitener @ whitened[best] / size)
        left = left - word.shares * ramp * size / variances[best]
        by_unit = np.square(np.bincount(word.clusters, ramp * left)).sum() / variances[best]
        # The word may have changed in other ways too. Stretches of the range then stray from the
        # ramp by more than documents' noise explains, and the noise is scaled up by that ratio.
        done, move = ramps[best] @ by_date, ramps[best] @ scores / variances[best]
        strays = (scores - np.outer(by_date * (ramps[best] - done), move)) @ word.whitener
        strays = add_up(np.arange(n_dates) * N_STRETCHES // n_dates, strays, N_STRETCHES)
        misfit = np.square(strays).sum() / np.square(null.residuals[own] @ word.whitener).sum()
        misfit *= N_STRETCHES / (N_STRETCHES - 2)  # the ramp has taken a level and a rise
        noise = max(left[own] @ left[own], by_unit) * max(misfit, 1)
        inside = fits >= fits[best] - CRITICAL_RATIO * noise
        inside |= (
            p >= ALPHA
        )  # a change of size zero is not rejected, and it has every date and span

        when, span = (
            np.array([grid[0, best], grid[1, inside].min(), grid[2, inside].max()])
            for grid in (self._whens, self._spans)
        )
        return Timing(when, span, np.outer([-done, 1 - done], move), np.array([1 - done, done]))
