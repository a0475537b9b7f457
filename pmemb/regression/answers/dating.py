"""When a word changed: the ramp that best fits what the other terms leave of its gradients.

A ramp h(t) rises from 0 to 1 over a span, and is half way at its date. A step is the ramp of no
span. The sum S = Σᵢ hᵢ rᵢ has the variance v, and the ramp adds ½ |S|² / v to the fit. Intervals
hold the dates and the spans of the ramps that a likelihood-ratio test does not reject.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pmemb.regression.design.points import MIN_COUNT, MIN_UNITS
from pmemb.regression.estimator.wordregression import WordRegression
from pmemb.regression.leastsquares import add_up, renumbered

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

    `sides` are the mean gradients before and after.
    """

    when: np.ndarray
    span: np.ndarray
    sides: np.ndarray


class Dating:
    """The ramps that lie within the range of a covariate, given its value in each document.

    Attributes
    ----------
    dates : ndarray
        The values at which a ramp may be half way. Each starts a period.
    periods : ndarray
        Each document's.
    """

    def __init__(self, values: np.ndarray) -> None:
        distinct = np.unique(values)
        dates = distinct[:: math.ceil(len(distinct) / MOST_DATES)]
        self._values, self._distinct, self.dates = values, distinct, dates
        self.periods = dates.searchsorted(values, "right") - 1

        # A ramp is one of the spans, at one of the dates that leave it room. Span 0 is a step.
        spans = np.append(SPANS, 1) * np.ptp(distinct)
        room = np.minimum(dates[1:] - distinct[0], distinct[-1] - dates[1:])
        which_span, which_date = np.nonzero(spans[:-1, None] / 2 <= room)
        since = dates[:, None] - dates[1 + which_date]  # (dates, ramps)
        ramps = (0.5 + since / spans[which_span.clip(1)]).clip(0, 1)
        self._ramps = np.where(which_span > 0, ramps, since >= 0).astype(np.float32)

        # Each ramp stands for those between it and the next on the grid: (3, ramps).
        earliest = distinct[distinct.searchsorted(dates[which_date], "right")]
        self._whens = np.stack([dates[1 + which_date], earliest, dates[1 + which_date]])
        self._spans = spans[np.stack([which_span, (which_span - 1).clip(0), which_span + 1])]
        # A change between two neighbouring dates may have taken all the time between them.
        self._spans[2] = np.maximum(self._spans[2], np.diff(dates)[which_date])

    def best_ramp(self, null: WordRegression, units: np.ndarray, p: float) -> Timing | None:
        """None if no date has enough of the word's uses, and of its rows' `units`, on both sides.

        `p` is that of the test of no change.
        """
        word, values = null.word, self._values[null.word.documents]
        used, periods = renumbered(self.periods[word.documents])
        # A change of size zero is not rejected at p ≥ ALPHA, so it has every date and span. The
        # steps alone then serve to give it one.
        n_ramps = self._ramps.shape[1] if p < ALPHA else len(self.dates) - 1
        ramps, whitener = self._ramps[used, :n_ramps], word.curvature.whitener
        by_date = np.bincount(periods, word.shares)
        residuals = add_up(periods, null.residuals, len(used))
        moments = add_up(periods, word.shares[:, None] * null.design[word.patterns], len(used))
        loadings = (moments.T.astype(np.float32) @ ramps).T

        # Each ramp's fit is |S|² / v.
        variances = by_date.astype(np.float32) @ np.square(ramps) - null.absorbed(loadings)
        whitened = residuals @ whitener
        if len(used) < len(whitener):  # the same |S|², by way of the smaller matrix
            squares = (whitened @ whitened.T @ ramps * ramps).sum(axis=0)
        else:
            squares = np.square(whitened.T @ ramps).sum(axis=0)
        fits = squares / variances.clip(1e-9)
        fits[variances <= LEAST_VARIANCE] = -np.inf

        # The best of those that have enough of the word on both sides.
        order = np.argsort(values, kind="stable")
        first, last = (_enough_by(values[o], word.uses[o], units[o]) for o in (order, order[::-1]))
        middles = self._whens[0, :n_ramps]
        allowed = np.where((middles > first) & (middles <= last), fits, -np.inf)
        if not allowed.max(initial=-np.inf) >= 0:
            return None
        # Ramps between two uses of the word tie. The shortest of them stands for them all.
        best = np.flatnonzero(allowed >= allowed.max() * (1 - 1e-5))[0]

        # The intervals hold the ramps that fit nearly as well.
        ramp, variance = ramps[:, best], variances[best]
        done, move = ramp @ by_date, ramp @ residuals / variance
        inside: Any = slice(None)
        if p < ALPHA:
            unexplained = ramp[periods] - null.weights(loadings[best, None])[word.patterns, 0]
            strays = whitened - np.outer(by_date * (ramp - done), move @ whitener)
            strays = add_up(used * N_STRETCHES // len(self.dates), strays, N_STRETCHES)
            noise = _noise(null, unexplained, variance, move, strays)
            inside = fits >= fits[best] - CRITICAL_RATIO * noise
        when, span = (
            np.array([grid[0, best], grid[1, inside].min(), grid[2, inside].max()])
            for grid in (self._whens, self._spans)
        )
        return Timing(self._at_a_use(when, values), span, np.outer([-done, 1 - done], move))

    def _at_a_use(self, when: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The date moved on to the word's next use, with bounds that span the silence before it."""
        next_use, last_use = values[values >= when[0]].min(), values[values < when[0]].max()
        silent_from = self._distinct[self._distinct.searchsorted(last_use, "right")]
        return np.array([next_use, min(when[1], silent_from), max(when[2], next_use)])


def _noise(
    null: WordRegression, ramp: np.ndarray, variance: float, move: np.ndarray, strays: np.ndarray
) -> float:
    """The gradients' variance along the change: documents are noisier than the likelihood says.

    The word may have changed in other ways too. Stretches of the range then stray from the ramp by
    more than documents' noise explains, and the noise is scaled up by that ratio.
    """
    word, whitener = null.word, null.word.curvature.whitener
    residuals, move = null.residuals @ whitener, move @ whitener
    size = max(np.linalg.norm(move), 1e-9)
    left = residuals @ (move / size) - word.shares * ramp * size
    by_unit = np.square(np.bincount(word.clusters, ramp * left)).sum() / variance
    misfit = np.vdot(strays, strays) / np.vdot(residuals, residuals)
    misfit *= N_STRETCHES / (N_STRETCHES - 2)  # the ramp has taken a level and a rise
    return max(left @ left, by_unit) * max(misfit, 1)


def _enough_by(values: np.ndarray, uses: np.ndarray, units: np.ndarray) -> float:
    """The value by which these rows, in their order, hold enough uses in enough units; or NaN."""
    n_uses, seen = 0, set()
    for value, more, unit in zip(values, uses, units):
        n_uses += more
        seen.add(unit)
        if n_uses >= MIN_COUNT and len(seen) >= MIN_UNITS:
            return value
    return np.nan
