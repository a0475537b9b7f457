"""Levels and curves: a value for each group, or for each value of some covariates."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import printable
from pmemb.inference.engine.resampling import (
    FAY_FACTOR,
    MAX_CLUSTERS,
    orthogonal_signs,
    student_errors,
)
from pmemb.parallel import slices
from pmemb.queries.info import FitSettings
from pmemb.queries.neighbors import SHORTLIST, neighbor_table
from pmemb.queries.posterior import keyed_noise, student_widths
from pmemb.queries.quantities import Quantity
from pmemb.queries.queries import Words
from pmemb.queries.results import SAMPLE_DIMS, text_array
from pmemb.regression.answers.varying import (
    Slots,
    VaryingQueries,
    WordCache,
    join_reasons,
    without_caches,
)
from pmemb.regression.design.points import MIN_COUNT, Points
from pmemb.regression.estimator.comparison import (
    contrast_parts,
    cosine_distance,
    distance,
    squared_tangent,
)
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients, WordVectors

SEARCH_BATCH = 512  # words whose vectors at every point are in memory at once
MOST_VALUES = 256  # at which a curve's uses are counted

# Results use these as dims and variables, so a covariate of such a name cannot be a dim too.
RESERVED = {*SAMPLE_DIMS, "item", "pair", "word", "measure", "first", "second", "list", "rank"}
RESERVED |= {"used_at", "used_word", "text_length"}
RESERVED |= {"estimate", "draws", "masked", "count", "units", "se", "lower", "upper", "method"}


class Levels(VaryingQueries):
    """The queries of `Fit`, at some values of the covariates. Made by `Regression.at`.

    A result has a dim for each covariate that was given a list. ``constant_data`` holds each word's
    count and units near each value. ``masked`` says why a value is NaN. Along a number or a date,
    the group ``uses`` holds each word's uses at each of the documents' values.
    """

    def __init__(
        self, estimator: Estimator, points: Points, method: str, at: str | None = None
    ) -> None:
        super().__init__(estimator, points, estimator.curve_scales())
        self._method, self._at = method, at
        self._shape = len(points.labels), self.context_vectors.shape[1]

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
        return xr.Dataset(variables, points.coords)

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
        masked = {label: why for label, why in zip(self.points.labels, reasons) if why}
        return neighbor_table(self, targets, nearest, k, prob, is_used, masked=masked)

    def of_targets(self) -> "Levels":
        """The same levels with ``moving="targets"``."""
        settings = replace(self.estimator.settings, moving="targets")
        return Levels(
            replace(self.estimator, settings=settings), self.points, self._method, self._at
        )

    def keeping_priors(self, targets: np.ndarray, matches: np.ndarray) -> np.ndarray | None:
        return self.estimator.shared.keeping_priors(targets, matches)

    def vectors_of(self, words: np.ndarray) -> np.ndarray:
        """(points, words, dim)."""
        return np.stack(self._vectors(words), axis=1)

    def fit_settings(self) -> FitSettings:
        return replace(super().fit_settings(), method=self._method, at=self._at)

    def add_uses(self, result: xr.DataTree, words: np.ndarray) -> None:
        """Give a curve the group ``uses``, which says where its evidence is."""
        if (uses := uses_along(self.estimator, self.points, words)) is not None:
            result["uses"] = uses

    def _at_points(self, word: WordGradients) -> WordVectors:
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
        self, function: Callable[[WordGradients], np.ndarray], shape: tuple[int, ...]
    ) -> WordCache[np.ndarray]:
        unseen = np.full(shape, np.nan, np.float32)
        counts = self.vocabulary.counts
        return WordCache(
            self.estimator, function, lambda w: counts[w] > 0, unseen, 2 * unseen.nbytes
        )

    @cached_property
    def _signs(self) -> np.ndarray:
        return orthogonal_signs(self.estimator.settings.n_resamples, self.estimator.settings.seed)

    def __getstate__(self) -> dict[str, Any]:
        return without_caches(self)

    def __repr__(self) -> str:
        labels = self.points.labels
        more = f", to {labels[-1]} ({len(labels):,} points)" if len(labels) > 1 else ""
        return printable(f"Regression at {labels[0]}{more}")


def dim_of(covariate: str) -> str:
    """A covariate's dim in a result. xarray takes a slash for a path."""
    return f"{covariate}_value" if covariate in RESERVED else covariate.replace("/", "_")


def uses_along(estimator: Estimator, points: Points, words: np.ndarray) -> xr.Dataset | None:
    """The words' ``count`` and the ``text_length`` at each ``used_at``. None if there is no curve.

    The axis is the number or date that has most points. Each of the points' other dims stays, so
    that a level has its own uses. Very many values are put in bins, which start at ``used_at``.
    """
    design, documents = estimator.design, estimator.documents
    covariates = {dim_of(each.name): each for each in design.covariates if each.kind != "category"}
    ordered = [name for name in points.coords if name in covariates]
    if not ordered:
        return None
    along = max(ordered, key=lambda name: len(points.coords[name]))
    values = design.values_of(covariates[along].name)
    starts = np.unique(values)
    if len(starts) > MOST_VALUES:
        edges = np.linspace(starts[0], starts[-1], MOST_VALUES, endpoint=False)
        starts = np.unique(starts[starts.searchsorted(edges)])
    bins, lengths = starts.searchsorted(values, "right") - 1, documents.lengths

    others = {name: labels for name, labels in points.coords.items() if name != along}
    members = points.variable(points.members, "pattern").isel({along: 0}).values
    counts = np.zeros((*members.shape[:-1], len(starts), len(words)), int)
    tokens = np.zeros(counts.shape[:-1], int)
    for level in np.ndindex(members.shape[:-1]):
        is_member = members[level][points.patterns]
        found = documents.uses_by(np.where(is_member, bins, -1), words)
        counts[level][: len(found)] = found
        tokens[level] = np.bincount(bins, is_member * lengths)
    spelt = text_array(estimator.shared.spell(words))
    return xr.Dataset(
        {
            "count": ((*others, "used_at", "used_word"), counts),
            "text_length": ((*others, "used_at"), tokens),
        },
        others | {"used_at": covariates[along].decode(starts), "used_word": spelt},
        {"along": along},
    )


def drift(curves: Levels, points: Points, words: np.ndarray) -> xr.Dataset:
    """See `Regression.drift`. The `points` are the start, and then those of the `curves`.

    The true distance is not negative. Moving an estimate or a bound up to zero therefore brings it
    nearer the truth, and an interval that held the truth still does.
    """
    estimator, n_points = curves.estimator, len(points.labels) - 1
    settings, reasons = estimator.settings, points.reasons(words)
    of_both = np.frompyfunc(lambda *two: join_reasons(two), 2, 1)
    masked = of_both(reasons[1:], reasons[0])  # a value needs the word at the start too
    curves.require_memory(settings.n_draws / len(curves.context_vectors.T), len(words))
    # One set of the clusters' errors serves all points and words, so that the draws are joint.
    noise = keyed_noise((settings.n_draws, MAX_CLUSTERS), settings.seed, 9)

    def of_word(word: WordGradients) -> np.ndarray:
        """(2 + draws, points): the tangents as they are and net of noise, and then the draws."""
        vectors, columns = estimator.vectors(word, estimator.word_scales(word), points), []
        for point in range(1, n_points + 1):
            half_gap, ends = np.zeros(n_points + 1), vectors.estimate[[0, point]]
            half_gap[[0, point]] = -0.5, 0.5
            moves = contrast_parts(vectors, half_gap, as_moves=True)
            tangent, _, influence, dof = distance(moves, ends.mean(axis=0))
            errors = noise[:, vectors.regression.present] @ influence
            errors *= student_widths(np.array(max(dof, 2)), settings.n_draws, settings.seed)
            # A distance is quadratic in the vectors, so it is its root that has a symmetric error.
            observed = float(squared_tangent(ends))
            root = np.sqrt(max(observed, tangent) + 1e-30)
            roots = (root + errors / (2 * root)).clip(0)
            columns.append([observed, tangent, *(tangent + roots**2 - root**2)])
        return np.array(columns).T

    usable = np.flatnonzero(reasons[0] == "")
    tangents = np.full((2 + settings.n_draws, n_points, len(words)), np.nan)
    for column, found in zip(usable, estimator.map_words(of_word, words[usable], "Fitting words")):
        tangents[..., column] = np.where(masked[:, column] == "", found, np.nan)
    observed, estimate, *draws = cosine_distance(tangents)
    variables = {
        "estimate": curves.points.variable(estimate.clip(0), "item"),
        "draws": curves.points.variable(np.clip([draws], 0, None), "item", SAMPLE_DIMS),
        "null_mean": curves.points.variable(observed - estimate, "item"),
        "masked": curves.points.variable(masked, "item"),
    }
    return xr.Dataset(variables, curves.points.coords)
