"""Levels and curves: a value for each group, or for each value of some covariates."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import printable
from pmemb.inference.engine.cache import WordCache, without_caches
from pmemb.inference.engine.resampling import FAY_FACTOR, orthogonal_signs, student_errors
from pmemb.parallel import slices
from pmemb.queries.neighbors import SHORTLIST, neighbor_table
from pmemb.queries.quantities import Quantity
from pmemb.queries.queries import Words
from pmemb.queries.results import SAMPLE_DIMS
from pmemb.queries.wordlists import Resolver
from pmemb.regression.answers.uses import uses_along
from pmemb.regression.answers.varying import Slots, VaryingQueries, join_reasons
from pmemb.regression.design.points import MIN_COUNT, Points
from pmemb.regression.estimator.vectors import WordVectors
from pmemb.regression.estimator.wordregression import WordScores
from pmemb.regression.estimator.words import Estimator

SEARCH_BATCH = 512  # words whose vectors at every point are in memory at once


class Levels(VaryingQueries):
    """The queries of `Fit`, at some values of the covariates. Made by `Regression.at`.

    A result has a dim for each covariate that was given a list. ``constant_data`` holds each word's
    count and units near each value. ``masked`` says why a value is NaN. Along a number or a date,
    the group ``uses`` holds each word's uses at each of the documents' values.
    """

    def __init__(self, estimator: Estimator, points: Points, **about: str) -> None:
        super().__init__(estimator, points, estimator.curve_scales())
        self._about, self._shape = about, (len(points.labels), self.context_vectors.shape[1])

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        slots, points = Slots.of(quantity, self.estimator), self.points
        self.require_memory(4, len(slots.moving) + len(slots.pooled))
        reasons, pooled = self._reasons(slots), self.estimator.shared.vectors[slots.pooled]
        vectors = self.vectors_of(slots.moving), pooled, self.context_vectors
        estimate = slots.at(*vectors)
        estimate[reasons != ""] = np.nan
        variables = {
            "estimate": points.variable(estimate, "item"),
            "masked": points.variable(reasons, "item"),
        }
        if draws and self.estimator.shared.adjusted and quantity.is_of_cosines:
            plain = np.where(reasons == "", slots.unadjusted().at(*vectors), np.nan)
            variables["unadjusted"] = points.variable(plain, "item")
        if draws and self.estimator.shared.is_pretrained and quantity.is_of_cosines:
            variables["prior_alone"] = self.estimator.shared.prior_alone(quantity)
        if draws:
            values = quantity.scale.back(quantity.scale.forward(estimate) + self._errors(slots))
            variables["draws"] = points.variable(values[None], "item", SAMPLE_DIMS)
        return xr.Dataset(variables, points.coords, self.settings())

    def neighbors(
        self, word: str | Words, k: int = 10, *, prob: float = 0.9, missing: str = "raise"
    ) -> pd.DataFrame:
        """As `Fit.neighbors`, for each group or value.

        A neighbour needs ten uses in the group, or near the value. With ``moving="all"`` it must
        not be masked there. Where `word` is masked there are no rows, and ``attrs["masked"]`` says
        why.
        """
        targets = self._targets(word, k, missing)
        reasons = map(join_reasons, self.points.reasons(targets))
        words, cosines = self._cosines_to(targets)
        cosines[np.isin(words, targets) | ~self.points.uses_enough(words)] = np.nan
        n_nearest = max(SHORTLIST // len(cosines), 3 * int(k))
        nearest = np.setdiff1d(words[np.argsort(-cosines)[:, :n_nearest]], targets)
        is_used = self.points.variable(self.points.uses_enough(nearest), "word")
        frame = neighbor_table(self, targets, nearest, k, prob, is_used)
        labels = self.points.labels
        frame.attrs["masked"] = {label: why for label, why in zip(labels, reasons) if why}
        return frame

    def of_targets(self) -> "Levels":
        """The same levels with ``moving="targets"``."""
        settings = replace(self.estimator.settings, moving="targets")
        return Levels(replace(self.estimator, settings=settings), self.points, **self._about)

    def keeping_priors(self, targets: np.ndarray, matches: np.ndarray) -> np.ndarray | None:
        return self.estimator.shared.keeping_priors(targets, matches)

    def vectors_of(self, words: np.ndarray) -> np.ndarray:
        """(points, words, dim)."""
        return np.stack(self._vectors(words), axis=1)

    def settings(self) -> dict[str, Any]:
        return super().settings() | self._about

    def _pack(
        self, name: str, measured: xr.Dataset, resolver: Resolver, *quantities: Quantity
    ) -> xr.DataTree:
        result = super()._pack(name, measured, resolver, *quantities)
        if {"pair", "word"} & set(measured["estimate"].dims):
            # Both words of a pair, but not the lists that a word is measured against.
            words = quantities[0].words[:, : 2 if "pair" in measured.dims else 1]
            if quantities[0].contexts is not None:
                words = np.column_stack([words[:, 0], quantities[0].contexts])
            self.add_uses(result, np.unique(words))
        return result

    def add_uses(self, result: xr.DataTree, words: np.ndarray) -> None:
        """Give a curve the group ``uses``, which says where its evidence is."""
        if (uses := uses_along(self.estimator, self.points, words)) is not None:
            result["uses"] = uses

    def _at_points(self, word: WordScores) -> WordVectors:
        return self.estimator.vectors(word, self.estimator.word_scales(word), self.points)

    def _cosines_to(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The words that may be neighbours, and their mean cosines to the targets at each point."""
        words = np.flatnonzero(self.vocabulary.counts >= MIN_COUNT)
        own = self._directions(targets).mean(axis=1, keepdims=True)
        if self.estimator.settings.moving == "targets":
            return words, own[:, 0] @ self.estimator.shared.directions[words].T
        usable = self.points.usable(words)
        words, usable = words[usable.any(axis=0)], usable[:, usable.any(axis=0)]
        cosines = np.empty(usable.shape)
        for part in slices(len(words), SEARCH_BATCH):
            cosines[:, part] = np.vecdot(own, self._directions(words[part]))
        return words, np.where(usable, cosines, np.nan)

    def _directions(self, words: np.ndarray) -> np.ndarray:
        return self.estimator.shared.directions_of(words, self.vectors_of(words))

    def _errors(self, slots: Slots) -> np.ndarray:
        """(draws, points, items), on the quantity's unbounded scale.

        The units' errors, against fixed contexts, add to those that the contexts pass on.
        """
        estimator, alpha = self.estimator, self.context_vectors
        settings, forward = estimator.settings, slots.quantity.scale.forward
        moving, pooled = self.vectors_of(slots.moving), estimator.shared.vectors[slots.pooled]
        of_pooled = estimator.pooled_errors(slots.pooled, self._signs)
        replicates = zip(self._errors_of(slots.moving), of_pooled)
        values = forward(np.stack([slots.at(moving + a, pooled + b, alpha) for a, b in replicates]))
        inherited = None
        if len(estimator.context_refits()):
            moves = estimator.inherited_errors(np.concatenate([slots.moving, slots.pooled]))
            refits = zip(*np.hsplit(moves, [len(slots.moving)]), estimator.context_refits())
            inherited = np.stack([slots.at(moving + a, pooled + b, c) for a, b, c in refits])
            inherited = forward(inherited) / FAY_FACTOR
        n_units = self.points.effective_units(slots.moving)[:, slots.moving_rows].min(axis=-1)
        return student_errors(values, settings.n_draws, settings.seed, n_units, inherited)

    def _errors_of(self, words: np.ndarray) -> np.ndarray:
        """(replicates, points, words, dim)."""
        self.require_memory(len(self._signs), len(words))
        return np.stack(self._vector_errors(words), axis=2)

    @cached_property
    def _vectors(self) -> WordCache[np.ndarray]:
        return self._cached(lambda word: self._at_points(word).estimate, self._shape)

    @cached_property
    def _vector_errors(self) -> WordCache[np.ndarray]:
        shape = len(self._signs), *self._shape
        return self._cached(lambda w: self._at_points(w).errors(self._signs), shape)

    def _cached(
        self, function: Callable[[WordScores], np.ndarray], shape: tuple[int, ...]
    ) -> WordCache[np.ndarray]:
        unseen = np.full(shape, np.nan, np.float32)

        def compute(words: np.ndarray) -> list[np.ndarray]:
            seen = words[self.vocabulary.counts[words] > 0]
            found = dict(zip(seen, self.estimator.map_words(function, seen, "Fitting words")))
            return [found.get(word, unseen) for word in words]

        return WordCache(compute, 2 * unseen.nbytes)

    @cached_property
    def _signs(self) -> np.ndarray:
        return orthogonal_signs(self.estimator.settings.n_resamples, self.estimator.settings.seed)

    def __getstate__(self) -> dict[str, Any]:
        return without_caches(self)

    def __repr__(self) -> str:
        labels = self.points.labels
        more = f", to {labels[-1]} ({len(labels):,} points)" if len(labels) > 1 else ""
        return printable(f"Regression at {labels[0]}{more}")
