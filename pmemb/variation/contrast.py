"""Differences between groups, or between values of covariates."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import InputError, warn
from pmemb.inference.bootstrap.refits import student_errors
from pmemb.posterior.neighbors import SHORTLIST
from pmemb.posterior.quantities import Quantity, unit
from pmemb.posterior.queries import Words
from pmemb.posterior.results import SAMPLE_DIMS, describe_interval, table, text_array
from pmemb.posterior.wordlists import Resolver
from pmemb.variation.compared import ComparedWords
from pmemb.variation.comparison import Hypothesis
from pmemb.variation.differences import differences
from pmemb.variation.influence import influences, require_one_value
from pmemb.variation.lengths import length_warnings
from pmemb.variation.points import Points
from pmemb.variation.text import MAX_CLUSTERS, Text, Uses
from pmemb.variation.varying import Settings, Slots, VaryingQueries, join_reasons

# Patterns of signs, each with its opposite: a whole orthogonal set, and fewer for a ranking.
N_FLIPS, N_RANKING_FLIPS = MAX_CLUSTERS + 1, 20


class Contrast(VaryingQueries):
    """The queries of `Fit`, as differences. Made by `Groups.contrast` and `Regression.contrast`.

    Noise alone moves a cosine, and a small group has more of it. So the units' errors are given
    random signs, and added to vectors that do not differ. The mean difference that results is
    subtracted from the estimate, and kept as ``size_effect``. Its spread gives the interval.

    Attributes
    ----------
    labels : list
        The groups or values that are compared.
    """

    def __init__(
        self, text: Text, points: Points, settings: Settings, hypothesis: Hypothesis
    ) -> None:
        super().__init__(text, points, settings)
        self.labels, self._weights = points.labels, hypothesis.weights
        self._comparisons = ComparedWords(text, points, settings, hypothesis, N_FLIPS)
        for message in length_warnings(text, points):
            warn(message)

    def differences(self, words: Words | None = None, *, missing: str = "raise") -> pd.DataFrame:
        """Rank words by how surely the two sides of the contrast use them differently.

        Side ``a`` is the weighted mean of the groups with positive weights, and ``b`` of the rest.

        Parameters
        ----------
        words : sequence of str, optional
            By default every word that is frequent enough in all the groups. The words left out
            because one side nearly owns them are listed in ``attrs["one_sided"]``.
        missing : {"raise", "drop"}

        Returns
        -------
        pandas.DataFrame
            Indexed by word, surest first. ``distance`` is one minus the cosine between the two
            sides' vectors, ``null_mean`` what noise alone would give, and ``effect`` the excess:
            sort by that for the largest differences. ``p`` tests that the sides do not differ,
            ``z`` is its normal score and ``q`` the Benjamini-Hochberg value among these words.
            Where q < 0.1, ``nearer_a`` and ``nearer_b`` list neighbours that are nearer there.
        """
        found = None
        if words is not None:
            found = np.unique(Resolver(self.vocabulary, missing).lists(words=words)[0])
        frame = differences(replace(self._comparisons, n_flips=N_RANKING_FLIPS), found)
        frame.attrs = self.settings() | frame.attrs
        return frame

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Of the words near `word` on either side, the `k` whose similarity differs most surely.

        The rows are those of `table`. They are picked for their size, so their intervals
        overstate the evidence; `differences` has the test.
        """
        target = np.array([self._target(word, k)])
        if reason := join_reasons(self._points.reasons(self._text, target)[:, 0]):
            raise InputError(f"No neighbour can be compared: {reason}.")
        words = np.setdiff1d(self._comparisons.candidates, target)
        sides = unit(self._comparisons.sides @ self._comparisons(target)[0].estimate)
        cosines = sides @ unit(self._text.shared.vectors[words]).T
        nearest = words[np.unique(np.argsort(-cosines)[:, : max(SHORTLIST, 5 * int(k))])]
        if not len(nearest):
            raise InputError(f"No other word has enough data to be a neighbour of {word!r}.")
        pairs = [(self.words[target[0]], other) for other in self.spell(nearest)]
        frame = table(self.similarity(pairs), prob).droplevel("first").rename_axis("word")
        strength = (frame["estimate"] / frame["se"]).abs().nlargest(k).dropna()
        frame = frame.loc[strength.index].rename(columns={"estimate": "similarity"})
        frame.attrs = self.settings() | {"word": pairs[0][0], "interval": describe_interval(prob)}
        return frame

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        slots = Slots.of(quantity, self._settings)
        reasons = self._reasons(slots)
        self._require_memory(N_FLIPS * len(self.labels), len(slots.moving))
        estimate, size_effect, by_chance = self._comparisons.estimate(slots)
        estimate[(reasons != "").any(axis=0)] = np.nan
        variables: dict[str, Any] = {
            "estimate": ("item", estimate),
            "size_effect": ("item", size_effect),
            "masked": ("item", text_array(map(join_reasons, reasons.T))),
        }
        if draws:
            dof = self._comparisons.dof(slots, by_chance)
            errors = student_errors(by_chance, self._settings.n_draws, self._settings.seed, dof + 1)
            variables["draws"] = (*SAMPLE_DIMS, "item"), (estimate + errors)[None]
        return xr.Dataset(variables, self._points.coords, self.settings())

    def settings(self) -> dict[str, Any]:
        terms = json.dumps(list(zip(self.labels, self._weights)), ensure_ascii=False)
        return super().settings() | {"method": "contrast", "contrast": terms}

    def influence(self, quantity: Quantity) -> pd.DataFrame:
        """Each occurrence's first-order influence on the estimate of a quantity of one item.

        Returns
        -------
        pandas.DataFrame
            A row for each occurrence of the quantity's words that the estimate rests on: ``word``
            (its number in the vocabulary), ``document`` (its number in the model's corpus, before
            any was dropped or cut up), ``position`` (in that corpus's ``tokens``), ``influence``.
            Leaving some occurrences out changes the estimate by about minus the sum of theirs.
        """
        slots, compared = Slots.of(quantity, self._settings), self._comparisons
        require_one_value(quantity, self._reasons(slots))
        vectors = np.stack([word.estimate for word in compared(slots.moving)], axis=1)
        centres = compared.centres(slots.moving)

        def of_moving(uses: Uses, gradients: np.ndarray) -> np.ndarray:
            return compared.comparison(uses, centres[uses.word]).influence(gradients)

        return influences(self._text, slots, vectors, self._weights, compared.included, of_moving)

    def __repr__(self) -> str:
        terms = " ".join(f"{w:+.3g} × {label}" for label, w in zip(self.labels, self._weights))
        return f"Contrast: {terms}"
