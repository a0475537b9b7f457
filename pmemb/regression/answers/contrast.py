"""Differences between groups, or between values of covariates."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError, printable
from pmemb.inference.engine.resampling import student_errors
from pmemb.queries.info import FitSettings, Kind, ResultInfo, with_info
from pmemb.queries.lookup import Resolver
from pmemb.queries.neighbors import SHORTLIST, mean_cosines, name_of
from pmemb.queries.quantities import Quantity
from pmemb.queries.queries import Words
from pmemb.queries.results import SAMPLE_DIMS, describe_interval, table, text_array
from pmemb.regression.answers.differences import Differences
from pmemb.regression.answers.gaps import N_FLIPS, Gaps
from pmemb.regression.answers.levels import Levels
from pmemb.regression.answers.passages import Split, one_word, passages
from pmemb.regression.answers.varying import Slots, VaryingQueries, join_reasons
from pmemb.regression.design.matrix import NEARBY
from pmemb.regression.design.points import Points
from pmemb.regression.estimator.estimator import Estimator


class Contrast(VaryingQueries):
    """The queries of `Fit`, as differences. Made by `Groups.contrast` and `Regression.contrast`.

    The ``estimate`` is the gap between the levels, less ``size_effect``: the gap that their unequal
    sizes alone would give. A smooth is the exception, because a curve is shrunk and a contrast
    hardly is. With one in the formula, ``shrunk_gap`` is the gap between the curve's values.
    Between values of a number, ``count`` and ``units`` are a word's near each, and
    ``attrs["nearby"]`` says how much text is there in all.

    Attributes
    ----------
    labels : list
        The groups or values that are compared.
    weights : ndarray
        One for each.
    """

    def __init__(
        self, estimator: Estimator, points: Points, weights: np.ndarray, tested: list[str]
    ) -> None:
        super().__init__(estimator, points, estimator.test_scales(tested))
        self.labels, self.weights, self._tested = points.labels, weights, tested
        self._gaps = Gaps(estimator, points, weights, self._scales)

    def differences(
        self, words: Words | None = None, *, missing: str = "raise", client: Any = None
    ) -> pd.DataFrame:
        """Rank words by how differently the two sides of the contrast use them.

        Side ``a`` is the weighted mean of the groups with positive weights, and ``b`` of the rest.

        Parameters
        ----------
        words : sequence of str, optional
            By default every word that is frequent enough in all the groups. The words left out
            because one side nearly owns them are listed in ``attrs["one_sided"]``.
        missing : {"raise", "drop"}
        client : dask.distributed.Client, optional
            Compare the words on this cluster.

        Returns
        -------
        pandas.DataFrame
            Indexed by word. ``distance`` is one minus the cosine between the two sides' vectors,
            ``null_mean`` what noise alone would give, and ``effect`` the excess, between
            ``effect_lower`` and ``effect_upper`` at 90%. ``shrunk_effect`` is the true effect's
            posterior mean, given the other words' effects, between ``shrunk_lower`` and
            ``shrunk_upper``. ``p`` tests that the sides do not differ, ``z`` is its normal score
            and ``q`` the Benjamini-Hochberg value among these words. Words with q < 0.1 come
            first, by ``shrunk_effect``, then the rest. Where q < 0.1, ``nearer_a`` and
            ``nearer_b`` list neighbours that each side uses, and that are nearer there.
        """
        found = None
        if words is not None:
            found = np.unique(Resolver(self.vocabulary, missing).lists(words=words)[0])
        return self._differences.table(found, self.fit_settings(), client)

    def passages(
        self, word: str, k: int = 3, *, width: int = 12, corpus: Corpus | None = None
    ) -> pd.DataFrame:
        """The `k` uses of a word that best show each side of the contrast.

        Parameters
        ----------
        word, k, width, corpus
            As for `Regression.passages`.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: the ``side``, which is ``"a"`` or ``"b"`` as in `differences`, the
            document's group or its values of the covariates that differ, and the ``text``.
        """
        found, gaps = one_word(self, word), self._gaps
        if reason := join_reasons(self.points.reasons(found).ravel()):
            raise InputError(f"The sides cannot be compared: {reason}. Read its concordance.")
        (gradients,) = self.estimator.gradients(found)
        first, second = gaps.sides @ self._at_points(gradients).estimate
        members = gaps.members[:, self.points.patterns]
        split = Split(["a", "b"], members, first - second, self._tested)
        return passages(self, found, split, k, width, corpus)

    def neighbors(
        self, word: str | Words, k: int = 10, *, prob: float = 0.9, missing: str = "raise"
    ) -> pd.DataFrame:
        """Of the words near `word` on either side, the `k` whose similarity differs most surely.

        The rows are those of `table`. They are picked for their size, so their intervals
        overstate the evidence; `differences` has the test.
        """
        targets = self._targets(word, k, missing)
        if reason := join_reasons(self.points.reasons(targets).ravel()):
            raise InputError(f"No neighbour can be compared: {reason}.")
        words, shared = np.setdiff1d(self._gaps.candidates, targets), self.estimator.shared
        sides = [self._gaps.sides @ each.estimate for each in self._gaps.comparisons(targets)]
        directions = shared.directions_of(targets, np.stack(sides, axis=1)).mean(axis=1)
        cosines = directions @ shared.directions[words].T
        cosines[~self._gaps.used_by_side(words)] = np.nan
        nearest = words[np.unique(np.argsort(-cosines)[:, : max(SHORTLIST, 5 * int(k))])]
        quantity, resolver = mean_cosines(targets, nearest), Resolver(self.vocabulary, missing)
        result = self._on_pairs("similarity", quantity, quantity.words[:, [0, -1]], resolver)
        frame = table(result, prob).droplevel("first").rename_axis("word")
        if len(targets) > 1:
            frame = frame.drop(columns=frame.filter(like="_first[").columns)
        # A neighbour counts for the side that it is nearer on, which must really use it.
        used_by_a, used_by_b = self._gaps.used_by_side(nearest)
        is_used = np.where(frame["estimate"] > 0, used_by_a, used_by_b)
        strength = (frame["estimate"] / frame["se"])[is_used].abs().nlargest(k).dropna()
        frame = frame.loc[strength.index].rename(columns={"estimate": "similarity"})
        details = {"word": name_of(self, targets)}
        info = ResultInfo(Kind.NEIGHBORS, self.fit_settings(), details=details)
        return with_info(frame, replace(info, interval=describe_interval(prob)))

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        slots = Slots.of(quantity, self.estimator)
        reasons = self._reasons(slots)
        self.require_memory(N_FLIPS, len(slots.moving))
        estimate, size_effect, by_chance = self._gaps.estimate(slots)
        estimate[(reasons != "").any(axis=0)] = np.nan
        variables: dict[str, Any] = {
            "estimate": ("item", estimate),
            "size_effect": ("item", size_effect),
            "masked": ("item", text_array(map(join_reasons, reasons.T))),
        }
        if draws and self.estimator.shared.adjusted and quantity.is_of_cosines:
            plain = self._gaps.estimate(slots.unadjusted())[0]
            variables["unadjusted"] = "item", np.where(np.isnan(estimate), np.nan, plain)
        if draws:
            dof = self._gaps.dof(slots, by_chance)
            settings = self.estimator.settings
            errors = student_errors(by_chance, settings.n_draws, settings.seed, dof + 1)
            variables["draws"] = (*SAMPLE_DIMS, "item"), (estimate + errors)[None]
        if draws and self.estimator.design.smooth_columns.any():
            shrunk = self._curves.measure(quantity, False)["estimate"].values
            variables["shrunk_gap"] = "item", self.weights @ shrunk
        return xr.Dataset(variables, self.points.coords)

    def fit_settings(self) -> FitSettings:
        terms = list(zip(self.labels, self.weights))
        return replace(
            super().fit_settings(), method="contrast", contrast=terms, nearby=self._nearby
        )

    @cached_property
    def _nearby(self) -> str | None:
        """How much text lies near each value of a number. A line answers even where none does."""
        if np.array_equal(self.points.close, self.points.members):
            return None
        amounts = zip(self.labels, *self.points.text_nearby())
        listed = [f"Near {label} there are {n:,} tokens in {k:,} units." for label, n, k in amounts]
        return " ".join([*listed, f"Near means within {NEARBY:.0%} of the whole range."])

    @cached_property
    def _differences(self) -> Differences:
        return Differences(self._gaps)

    @cached_property
    def _curves(self) -> Levels:
        return Levels(self.estimator, self.points, "regression")

    def __repr__(self) -> str:
        terms = " ".join(f"{w:+.3g} × {label}" for label, w in zip(self.labels, self.weights))
        heading = f"Contrast: {terms}, with {self.estimator.unit.describe()}"
        return printable(f"{heading}\n{self._nearby}" if self._nearby else heading)
