"""Word vectors for each group of documents."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from pmemb import storage
from pmemb.corpus.labels import find_label
from pmemb.errors import InputError
from pmemb.parallel import parallel_map
from pmemb.posterior.fit import Fit
from pmemb.posterior.results import text_array
from pmemb.progress import track
from pmemb.sgns import SGNS
from pmemb.variation.comparison import Hypothesis
from pmemb.variation.contrast import Contrast
from pmemb.variation.grouping import as_label, label_documents
from pmemb.variation.groupvectors import context_scales, fold_in_groups
from pmemb.variation.points import MIN_UNITS, Points
from pmemb.variation.resampling import Resamples
from pmemb.variation.text import QUICK_WORDS, Text, require_documents
from pmemb.variation.varying import Levels, Settings, WordCache


def fit_groups(
    model: SGNS,
    by: Any,
    *,
    unit: str | None = None,
    moving: str = "all",
    seed: int = 0,
    draws: int = 1000,
    resamples: int = 16,
    client: Any = None,
    progressbar: bool | None = None,
) -> "Groups":
    """Fit contexts to the whole corpus, so that each group can have its own word vectors.

    A query folds its words in for each group, so no alignment is needed. The contexts are held
    fixed, and the uncertainty is that of resampling the units.

    Parameters
    ----------
    model : SGNS
        Made from a `Corpus`.
    by : str, sequence, or list of them
        A metadata column, a label for each document, or a list of those to cross. A categorical
        keeps its order; other labels are sorted. Documents without a label are dropped.
    unit : str, optional
        As for `fit_bootstrap`. A unit that spans groups is resampled as one.
    moving : {"all", "targets"}
        Which words of a query take each group's own vector. With ``"targets"``, only a pair's
        first word, a query's `words`, or WEAT's `x` and `y`; the rest keep their pooled vectors.
    seed : int
    draws : int
        The number of joint draws that each query returns.
    resamples : int
        The reweightings behind each group's intervals.
    client, progressbar
        As for `fit_map`.

    Returns
    -------
    Groups
    """
    corpus = require_documents(model)
    settings = Settings.checked(moving, seed, draws, resamples)
    groups, labels = label_documents(corpus, by)
    text = Text.fit(model, groups >= 0, unit, "label", client, progressbar)
    groups = groups[text.origins[:, 0]]
    n_units = np.bincount(np.unique([groups, text.units], axis=1)[0], minlength=len(labels))
    warnings = _thin_groups(labels, n_units, text.shared.diagnostics["unit"])
    return Groups(text.noting(warnings, units_by_group=n_units.tolist()), groups, labels, settings)


def _thin_groups(labels: list[Any], n_units: np.ndarray, unit: str) -> list[str]:
    thin = [label for label, n in zip(labels, n_units) if n < MIN_UNITS]
    if not thin:
        return []
    named = f"{thin[:12]}" + (f" and {len(thin) - 12:,} more" if len(thin) > 12 else "")
    warning = (
        f"The groups {named} have under {MIN_UNITS} units ({unit}) to resample, so their "
        "results are masked. Merge them with others, choose a finer unit, or cut "
        "long texts with corpus.blocks(length)."
    )
    if all(isinstance(label, Real) for label in labels) and len(labels) > 2:
        warning += ' For a number, such as a year, use pmemb.fit_regression(model, "smooth(x)").'
    return [warning]


class Groups(Levels):
    """The queries of `Fit`, with a further dim ``group``. Made by `fit_groups`.

    ``constant_data`` holds each word's count and number of units in each group. A cell whose word
    has under 10 occurrences or 3 units is NaN, and ``masked`` says why. Size alone moves a
    cosine, so compare groups with `contrast`, not by eye.

    Attributes
    ----------
    labels : list
        The groups, in order. Crossed labels are joined with ``" / "``.
    diagnostics : dict
        The shared fit's, with ``unit``, ``units_by_group`` and ``dropped_documents``.
    """

    def __init__(
        self,
        text: Text,
        groups: np.ndarray,
        labels: list[Any],
        settings: Settings,
        reweighted: bool = False,
    ) -> None:
        self.labels, self._groups, self._reweighted = labels, groups, reweighted
        super().__init__(text, self._points_of(np.arange(len(labels))), settings)
        self._fitted = WordCache(self._fit, 4 * len(labels) * self.context_vectors.shape[1])

    @property
    def diagnostics(self) -> dict[str, Any]:
        return self._text.shared.diagnostics | {"method": "groups"}

    def contrast(self, a: Any, b: Any = None) -> "Contrast":
        """Group `a` minus group `b`; or, given ``{label: weight}`` alone, that weighted sum.

        Parameters
        ----------
        a : label, or mapping of label to float
            Weights must sum to zero, as those of a trend or a difference in differences do.
        b : label, optional

        Returns
        -------
        Contrast
        """
        if isinstance(a, Mapping) != (b is None):
            raise InputError("Give contrast two labels, or one dict of weights by label.")
        terms = list(a.items()) if b is None else [(a, 1.0), (b, -1.0)]
        if not all(isinstance(weight, Real) and math.isfinite(weight) for _, weight in terms):
            raise InputError(f"The weights of a contrast must be finite numbers, not {a}.")
        weights = {self._position(label): float(weight) for label, weight in terms if weight}
        values = np.array(list(weights.values()))
        if len(values) < 2 or abs(values.sum()) > 1e-6 * abs(values).sum():
            raise InputError(
                "A contrast needs different groups, and weights that sum to zero: "
                "subtract their mean."
            )
        chosen = np.array(sorted(weights))
        # Groups are the regression on one free column for each.
        points = self._points_of(chosen)
        hypothesis = Hypothesis(
            rows=points.members.T.astype(float),
            included=points.members.any(axis=0),
            scales=np.full(len(chosen), np.inf),
            points=np.eye(len(chosen)),
            weights=np.array([weights[group] for group in chosen]),
        )
        return Contrast(self._text, points, self._settings, hypothesis)

    def save(self, path: storage.PathLike) -> None:
        """Write one self-contained file for `load`. It holds the corpus's tokens, in order."""
        own = {"groups": self._groups, "labels": self.labels, "reweighted": self._reweighted}
        storage.write(
            path, {"kind": "groups"} | self._text.to_record() | vars(self._settings) | own
        )

    @classmethod
    def from_record(cls, record: storage.Record, shared: Fit) -> "Groups":
        text, settings = Text.from_record(record, shared), Settings.from_record(record)
        reweighted = record.get("reweighted", True)
        return cls(text, record["groups"], record["labels"], settings, reweighted)

    def _points_of(self, chosen: np.ndarray) -> Points:
        labels = [self.labels[group] for group in chosen]
        numeric = all(isinstance(label, Real) for label in labels)
        members = chosen[:, None] == np.arange(len(self.labels))
        coords = {"group": labels if numeric else text_array(labels)}
        return Points(labels, coords, self._groups, members, members)

    def vectors_of(self, words: np.ndarray) -> np.ndarray:
        return np.stack(self._fitted(words), axis=1)

    def _fit(self, words: np.ndarray) -> list[np.ndarray]:
        text, vectors = self._text, []
        for batch in text.batches(words):
            found, usable = text.occurrences(batch), self._points.usable(text, batch)
            fitted = fold_in_groups(text, found, self._groups, usable, scales=self._context_scales)
            vectors += list(fitted.swapaxes(0, 1))
        return vectors

    def _resampled_vectors(self, words: np.ndarray) -> Iterator[np.ndarray]:
        text, resamples, scales = self._text, self._resamples, self._context_scales
        found, usable = text.occurrences(words), self._points.usable(text, words)
        start = self.vectors_of(words)

        def refit(weights: np.ndarray) -> np.ndarray:
            by_document = weights[resamples.units]
            return fold_in_groups(text, found, self._groups, usable, by_document, start, scales)

        show = None if usable.sum() > 2 * QUICK_WORDS else False
        refits = parallel_map(refit, resamples.weights)
        return track(refits, "Resampling", len(resamples.weights), show)

    @cached_property
    def _resamples(self) -> Resamples:
        return Resamples.of_units(self._text, self._settings.n_resamples, self._settings.seed)

    @cached_property
    def _context_scales(self) -> np.ndarray | None:
        return context_scales(self._text, self._groups) if self._reweighted else None

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"method": "groups"}

    def _position(self, label: Any) -> int:
        if (position := find_label(as_label(label), self.labels)) is None:
            raise InputError(f"There is no group {label!r}. Choose from {self.labels}.")
        return position

    def __repr__(self) -> str:
        units = self.diagnostics["units_by_group"]
        shown = ", ".join(f"{label} ({n})" for label, n in zip(self.labels[:12], units))
        more = ", ..." if len(units) > 12 else ""
        heading = (
            f"Groups: {len(units)}, with their units ({self.diagnostics['unit']}): {shown}{more}"
        )
        return f"{heading}\nShared contexts: {self._text.shared!r}"
