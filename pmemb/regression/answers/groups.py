"""Word vectors for each group of documents."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from pmemb import storage
from pmemb.corpus.variables import find_label
from pmemb.errors import InputError, printable
from pmemb.queries.answering import with_log
from pmemb.queries.results import text_array
from pmemb.regression.answers.contrast import Contrast
from pmemb.regression.answers.levels import Levels
from pmemb.regression.design.covariates import as_label, label_documents
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import Points
from pmemb.regression.estimator.estimator import Estimator, Settings
from pmemb.regression.estimator.fitting import fit_estimator, require_documents
from pmemb.sgns import SGNS


def fit_groups(
    model: SGNS,
    by: Any,
    *,
    unit: str | Literal[False] | None = None,
    background: str = "own",
    moving: str = "targets",
    seed: int = 0,
    draws: int = 1000,
    resamples: int = 64,
    client: Any = None,
    progressbar: bool | None = None,
) -> "Groups":
    """Fit contexts to the whole corpus, so that each group can have its own word vectors.

    This is `fit_regression` on one factor, which may have any number of levels. The groups share
    the contexts, so no alignment is needed.

    Parameters
    ----------
    model : SGNS
        Made from a `Corpus`.
    by : str, sequence, or list of them
        A metadata column, a label for each document, or a list of those to cross. A categorical
        keeps its order; other labels are sorted. Documents without a label are dropped.
    unit, background, moving, seed, draws, resamples, client, progressbar
        As for `fit_regression`.

    Returns
    -------
    Groups
    """
    corpus = require_documents(model)
    settings = Settings.checked(background, moving, seed, draws, resamples)
    groups, labels = label_documents(corpus, by)
    design, kept = Design.of_groups(groups[groups >= 0], labels), groups >= 0
    return Groups(fit_estimator(model, design, kept, "label", unit, settings, client, progressbar))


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
        The shared fit's, with ``unit``, ``unit_reason``, ``units_by_group`` and
        ``dropped_documents``.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.labels = estimator.design.covariates[0].levels
        super().__init__(estimator, _points(estimator, range(len(self.labels))), method="groups")

    @property
    def diagnostics(self) -> dict[str, Any]:
        return self.estimator.diagnostics | {"method": "groups"}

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
        chosen = sorted(weights)
        ordered = np.array([weights[group] for group in chosen])
        points = _points(self.estimator, chosen)
        return with_log(Contrast(self.estimator, points, ordered, ["group"]), self.log)

    def unadjusted(self) -> "Groups":
        """The same groups, answering with plain cosines. See `Fit.unadjusted`."""
        return with_log(Groups(self.estimator.unadjusted()), self.log)

    def save(self, path: storage.PathLike) -> None:
        """Write one self-contained file for `load`. It holds the corpus's tokens, in order."""
        storage.write(path, {"kind": "groups"} | self.estimator.to_record())

    def _position(self, label: Any) -> int:
        if (position := find_label(as_label(label), self.labels)) is None:
            raise InputError(f"There is no group {label!r}. Choose from {self.labels}.")
        return position

    def __repr__(self) -> str:
        units = self.diagnostics["units_by_group"]
        shown = ", ".join(f"{label} ({n})" for label, n in zip(self.labels[:12], units))
        more = ", ..." if len(units) > 12 else ""
        heading = f"Groups: {len(units)}, with {self.estimator.unit.describe()}: {shown}{more}"
        return printable(f"{heading}\n{self.estimator.describe_shared()}")


def _points(estimator: Estimator, groups: Sequence[int]) -> Points:
    labels = [estimator.design.covariates[0].levels[group] for group in groups]
    numeric = all(isinstance(label, Real) for label in labels)
    points = estimator.points([{"group": group} for group in groups], {})
    coords = {"group": labels if numeric else text_array(labels)}
    return replace(points, labels=labels, coords=coords)
