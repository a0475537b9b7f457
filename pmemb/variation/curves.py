"""A regression's vectors at chosen values of its covariates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import InputError, warn
from pmemb.inference.bootstrap.refits import FAY_FACTOR, resampling_errors
from pmemb.posterior.quantities import Quantity, unit
from pmemb.posterior.results import SAMPLE_DIMS
from pmemb.variation.coefficients import Coefficients, WordRegression
from pmemb.variation.design import Design
from pmemb.variation.influence import influences, require_one_value
from pmemb.variation.points import Points
from pmemb.variation.resampling import Resamples
from pmemb.variation.text import Text, Uses
from pmemb.variation.varying import Levels, Settings, Slots, WordCache, join_reasons

# Results use these as dims and variables, so a covariate of such a name cannot be a dim too.
RESERVED = {*SAMPLE_DIMS, "item", "pair", "word", "measure", "first", "second", "list", "rank"}
RESERVED |= {"estimate", "draws", "masked", "count", "units", "se", "lower", "upper", "method"}


@dataclass(frozen=True, eq=False)
class FittedWords:
    """Fits a word's coefficients when it is first asked for. `scales` has one for each term."""

    text: Text
    design: Design
    scales: np.ndarray
    settings: Settings

    @cached_property
    def modes(self) -> WordCache[Coefficients]:
        return self._cached(WordRegression.mode, ())

    @cached_property
    def errors(self) -> WordCache[Coefficients]:
        weights = self.resamples.weights
        return self._cached(lambda problem: problem.errors(weights), (len(weights),))

    @cached_property
    def resamples(self) -> Resamples:
        return Resamples.of_clusters(self.text, self.settings.n_resamples, self.settings.seed)

    def problem(self, uses: Uses) -> WordRegression:
        design, scales = self.design, self.scales[self.design.column_terms]
        return WordRegression(self.text, uses, design.cell_rows, design.cells, scales)

    def _cached(
        self, answer: Callable[[WordRegression], Coefficients], leading: tuple[int, ...]
    ) -> WordCache[Coefficients]:
        shared, rows = self.text.shared, self.design.cell_rows
        shape = *leading, 1 + rows.shape[1], shared.vectors.shape[1]
        unseen = Coefficients(rows[0], np.full(shape, np.nan, np.float32))

        def fit(uses: Uses) -> tuple[Coefficients, bool]:
            if not len(uses.documents):
                return unseen, True
            problem = self.problem(uses)
            return answer(problem), problem.converged

        def fit_all(words: np.ndarray) -> list[Coefficients]:
            answers, converged = zip(*self.text.map_uses(fit, words, "Fitting words"))
            if failed := shared.spell(words[~np.array(converged)]):
                warn(f"The fit of {failed[:10]} did not converge. Use a formula with fewer terms.")
            return list(answers)

        return WordCache(fit_all, unseen.values.nbytes)


class Curves(Levels):
    """The queries of `Fit`, at some values of the covariates. Made by `Regression.at`.

    A result has a dim for each covariate that was given a list. ``constant_data`` holds each word's
    count and units near each value. ``masked`` says why a value is NaN.
    """

    def __init__(self, fitted: FittedWords, rows: np.ndarray, points: Points, fixed: str) -> None:
        if reserved := sorted(RESERVED & set(points.coords)):
            raise InputError(
                f"Results use the name {reserved[0]!r} themselves. Rename that column of the "
                "metadata, or give it one value at a time."
            )
        if slashed := [name for name in points.coords if "/" in name]:
            raise InputError(
                f"A result's dim cannot have a slash in its name, as {slashed[0]!r} has. Rename "
                "that column of the metadata, or give it one value at a time."
            )
        super().__init__(fitted.text, points, fitted.settings)
        self._fitted, self._rows, self._fixed = fitted, rows, fixed

    def influence(self, quantity: Quantity) -> pd.DataFrame:
        """As `Contrast.influence`. Each covariate must have been given one value at most."""
        if len(self._rows) > 1:
            raise InputError("Only one value can be explained at a time: give at no lists.")
        slots = Slots.of(quantity, self._settings)
        require_one_value(quantity, self._reasons(slots))

        def of_moving(uses: Uses, gradients: np.ndarray) -> np.ndarray:
            return self._fitted.problem(uses).influence(self._rows[0], gradients[0])

        vectors, everywhere = self.vectors_of(slots.moving), np.ones(len(self._text.units), bool)
        return influences(self._text, slots, vectors, np.ones(1), everywhere, of_moving)

    def distances_from(self, start: "Curves", words: np.ndarray) -> xr.Dataset:
        """`measure` for `Regression.drift`. `start` has one point."""
        distinct, columns = np.unique(words, return_inverse=True)
        own, origin = self.vectors_of(distinct), start.vectors_of(distinct)
        resampled = list(zip(self._resampled_vectors(distinct), start._resampled_vectors(distinct)))

        def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return 1 - np.vecdot(unit(first), unit(second))

        # What the errors alone give, between two vectors that are the same.
        noise = [(moved - own - (first - origin)) / FAY_FACTOR for moved, first in resampled]
        null_mean = np.mean([distance(origin + e / 2, origin - e / 2) for e in noise], axis=0)
        estimate = distance(own, origin) - null_mean
        reasons = [curves._points.reasons(self._text, distinct) for curves in (self, start)]
        masked = np.frompyfunc(lambda *why: join_reasons(np.array(why)), 2, 1)(*reasons)
        estimate[masked != ""] = np.nan

        values = np.stack([distance(*vectors) for vectors in resampled])
        effective = [
            curves._points.effective_units(self._text, distinct) for curves in (self, start)
        ]
        settings, points = self._settings, self._points
        errors = resampling_errors(values, settings.n_draws, settings.seed, np.minimum(*effective))
        variables = {
            "estimate": points.variable(estimate.clip(0), "item"),
            "draws": points.variable((estimate + errors).clip(0)[None], "item", SAMPLE_DIMS),
            "null_mean": points.variable(null_mean, "item"),
            "masked": points.variable(masked, "item"),
        }
        return xr.Dataset(variables, points.coords, self.settings()).isel(item=columns)

    def vectors_of(self, words: np.ndarray) -> np.ndarray:
        fits = self._fitted.modes(words)
        return np.stack([fit.with_intercept(self._rows) @ fit.values for fit in fits], axis=1)

    def _resampled_vectors(self, words: np.ndarray) -> Iterator[np.ndarray]:
        n_columns = self._rows.shape[1]
        self._require_memory(self._settings.n_resamples * n_columns, len(words))
        fits, vectors = self._fitted.errors(words), self.vectors_of(words)
        rows = np.stack([fit.with_intercept(self._rows) for fit in fits], dtype=np.float32)
        for errors in zip(*(fit.values for fit in fits)):
            yield vectors + (rows @ np.stack(errors)).swapaxes(0, 1)

    @property
    def _resamples(self) -> Resamples:
        return self._fitted.resamples

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"method": "regression", "at": self._fixed}

    def __repr__(self) -> str:
        labels = self._points.labels
        more = f", to {labels[-1]} ({len(labels):,} points)" if len(labels) > 1 else ""
        return f"Regression at {labels[0]}{more}"
