"""Differences between groups, corrected for the groups' sizes."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.errors import InputError
from pmemb.inference.bootstrap.refits import resampling_errors, student_errors
from pmemb.posterior.quantities import Quantity
from pmemb.posterior.queries import Words
from pmemb.posterior.results import SAMPLE_DIMS, describe_interval, table, text_array
from pmemb.posterior.wordlists import Resolver
from pmemb.variation.differences import differences
from pmemb.variation.groupqueries import GroupQueries, join_reasons
from pmemb.variation.groupvectors import GroupVectors


@dataclass(eq=False, repr=False)
class Contrast(GroupQueries):
    """The queries of `Fit`, as differences between groups. Made by `Groups.contrast`.

    Labels are shuffled among units, keeping each word's count in each group. The mean over the
    shuffles is what the groups' sizes alone would give: it is subtracted from the estimate, and
    kept as ``size_effect``. The spread over the shuffles gives the interval; or, if a unit spans
    groups, the spread from resampling whole units does.
    """

    _weights: np.ndarray

    def differences(self, words: Words | None = None, *, missing: str = "raise") -> pd.DataFrame:
        """Rank words by how differently two groups use them.

        Parameters
        ----------
        words : sequence of str, optional
            By default every word that is frequent enough in both groups.
        missing : {"raise", "drop"}

        Returns
        -------
        pandas.DataFrame
            Indexed by word, most different first. ``distance`` is one minus the cosine between
            the two groups' vectors and ``null_mean`` its mean under shuffled labels; ``z`` is the
            standardised excess, ``p`` its p-value and ``q`` the Benjamini-Hochberg value among
            these words. ``nearer_a`` and ``nearer_b`` list the neighbours that differ most.
        """
        if len(self.labels) != 2:
            raise InputError("differences compares two groups. Use groups.contrast(a, b).")
        order = np.argsort(-self._weights)
        found = None
        if words is not None:
            found = np.unique(Resolver(self.vocabulary, missing).lists(words=words)[0])
        return differences(self._text.among(order), [self.labels[i] for i in order], found)

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """The `k` of `word`'s shortlisted neighbours whose similarity to it differs most surely.

        The rows are those of `table`. They are picked for their size, so their intervals
        overstate the evidence; `differences` has the test.
        """
        pairs = [self.spell(pair) for pair in self._shortlist(word, k)]
        frame = table(self.similarity(pairs), prob).droplevel("first").rename_axis("word")
        strength = (frame["estimate"] / frame["se"]).abs().nlargest(k).dropna()
        if strength.empty:
            raise InputError(f"No neighbour can be compared: {frame['masked'].iloc[0]}.")
        frame = frame.loc[strength.index].rename(columns={"estimate": "similarity"})
        frame.attrs = {"word": pairs[0][0], "interval": describe_interval(prob)}
        return frame

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        vectors, local, reasons = self._prepare(quantity)
        alpha, weights = self.context_vectors, self._weights
        null = np.stack([weights @ local.at(rho, alpha) for rho in vectors.null])
        estimate = weights @ local.at(vectors.estimate, alpha) - null.mean(axis=0)
        estimate[(reasons != "").any(axis=0)] = np.nan
        variables: dict[str, Any] = {
            "estimate": ("item", estimate),
            "size_effect": ("item", null.mean(axis=0)),
            "masked": ("item", text_array(map(join_reasons, reasons.T))),
        }
        if draws:
            errors = self._errors(vectors, local, null)
            variables["draws"] = (*SAMPLE_DIMS, "item"), (estimate + errors)[None]
        terms = json.dumps(list(zip(self.labels, weights)), ensure_ascii=False)
        return self._dataset(variables, method="contrast", contrast=terms)

    def _errors(self, vectors: GroupVectors, local: Quantity, null: np.ndarray) -> np.ndarray:
        """Draws of the estimate's error, to which the subtracted mean adds its own."""
        chance = student_errors(null, self._n_draws, self._text.seed + 1)
        if not self._text.grouping.spanning.any():
            return chance * (1 + 1 / len(null)) ** 0.5
        # Shuffles would treat the pieces of one unit as independent.
        alpha, weights = self.context_vectors, self._weights
        values = np.stack([weights @ local.at(rho, alpha) for rho in vectors.reweighted()])
        n_units = vectors.tallies["effective"][:, local.words].min(axis=-1).clip(2)
        shares = weights[:, None] ** 2 / n_units
        freedom = shares.sum(axis=0) ** 2 / (shares**2 / (n_units - 1)).sum(axis=0)  # Welch's
        errors = resampling_errors(values, self._n_draws, self._text.seed, freedom + 1)
        return errors + chance / len(null) ** 0.5

    def __repr__(self) -> str:
        terms = " ".join(f"{w:+.3g} × {label}" for label, w in zip(self.labels, self._weights))
        return f"Contrast: {terms}"
