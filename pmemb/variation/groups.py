"""Word vectors for each group of documents."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.corpus.labels import find_label
from pmemb.corpus.units import choose_units
from pmemb.counts.pairs import PairCounts
from pmemb.counts.spectral import information
from pmemb.counts.windows import TokenStream
from pmemb.errors import InputError, require_integer
from pmemb.inference.bootstrap.refits import resampling_errors
from pmemb.inference.map import find_mode, make_fit
from pmemb.posterior.fit import Fit
from pmemb.posterior.neighbors import neighbor_table
from pmemb.posterior.quantities import Quantity
from pmemb.posterior.results import SAMPLE_DIMS
from pmemb.sgns import SGNS, require_model
from pmemb.variation.contrast import Contrast
from pmemb.variation.grouping import Grouping, as_label, label_documents
from pmemb.variation.groupqueries import GroupQueries
from pmemb.variation.groupvectors import MIN_UNITS, GroupedText


def fit_groups(
    model: SGNS,
    by: Any,
    *,
    unit: str | None = None,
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
    require_model(model)
    seed = require_integer("seed", seed, least=0)
    draws = require_integer("draws", draws, least=2)
    resamples = require_integer("resamples", resamples, least=5)
    if isinstance(model.data, PairCounts):
        raise InputError("Pair counts have no documents to group. Give SGNS the corpus.")
    corpus, cautions = model.data, []
    groups, labels = label_documents(corpus, by)
    if n_dropped := int((groups < 0).sum()):
        cautions.append(f"Dropped {n_dropped:,} of {len(groups):,} documents that have no label.")
        corpus, groups = corpus.subset(groups >= 0), groups[groups >= 0]
        model = model.on(corpus)
    units = choose_units(corpus, unit)
    groups = groups[
        corpus.offsets.searchsorted(units.corpus.offsets[:-1], "right") - 1
    ]  # of blocks
    n_units = np.bincount(np.unique([groups, units.codes], axis=1)[0], minlength=len(labels))
    if thin := [label for label, n in zip(labels, n_units) if n < MIN_UNITS]:
        cautions.append(
            f"The groups {thin} have under {MIN_UNITS} units ({units.name}) to resample, so their "
            "results are masked. Merge them with others, choose a finer unit, or cut "
            "long texts with corpus.blocks(length)."
        )
    mode = find_mode(model, client=client, progressbar=progressbar)
    about = {"unit": units.name, "units_by_group": n_units.tolist(), "dropped_documents": n_dropped}
    cautions += units.warnings + mode.warnings
    shared = make_fit(model, "map", mode.rho, mode.alpha, mode.diagnostics | about, cautions)
    stream = TokenStream(corpus.tokens, units.corpus.offsets, corpus.words)
    weights = information(model.core_cells, axis=0)
    text = GroupedText(shared, stream, Grouping(groups, units.codes), weights, resamples, seed)
    return Groups(text, labels, draws)


class Groups(GroupQueries):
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
        labels, text = [self.labels[group] for group in chosen], self._text.among(chosen)
        return Contrast(text, labels, self._n_draws, np.array([weights[group] for group in chosen]))

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """As `Fit.neighbors`, indexed by group and word.

        The shortlist is the shared fit's, among words of ten or more occurrences for each group.
        A group in which `word` is masked has no rows; ``attrs["masked"]`` says why.
        """
        pairs = self._shortlist(word, k)
        frame = neighbor_table(self, pairs, k, prob)
        vectors, row = self._vectors(pairs[0, :1])
        reasons = vectors.reasons(self.labels)[:, row[0]]
        frame.attrs["masked"] = {label: why for label, why in zip(self.labels, reasons) if why}
        return frame

    def save(self, path: storage.PathLike) -> None:
        """Write one self-contained file for `load`. It holds the corpus's tokens, in order."""
        text = self._text
        record = {
            "kind": "groups",
            "shared": text.shared.to_record(),
            "tokens": np.asarray(text.stream.tokens),
            "offsets": text.stream.offsets,
            "groups": text.grouping.groups,
            "units": text.grouping.units,
            "context_information": text.context_information,
            "n_resamples": text.n_resamples,
            "seed": text.seed,
            "labels": self.labels,
            "n_draws": self._n_draws,
        }
        storage.write(path, record)

    @classmethod
    def from_record(cls, record: storage.Record, shared: Fit) -> "Groups":
        stream = TokenStream(record["tokens"], record["offsets"], shared.words)
        grouping = Grouping(record["groups"], record["units"])
        rest = (record[name] for name in ("context_information", "n_resamples", "seed"))
        return cls(
            GroupedText(shared, stream, grouping, *rest), record["labels"], record["n_draws"]
        )

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        vectors, local, reasons = self._prepare(quantity)
        dims, scale = ("group", "item"), quantity.scale
        estimate = np.where(reasons == "", local.at(vectors.estimate, self.context_vectors), np.nan)
        variables: dict[str, Any] = {"estimate": (dims, estimate), "masked": (dims, reasons)}
        if draws:
            values = np.stack([local.at(rho, self.context_vectors) for rho in vectors.reweighted()])
            n_units = vectors.tallies["effective"][:, local.words].min(axis=-1)
            errors = resampling_errors(
                scale.forward(values), self._n_draws, self._text.seed, n_units
            )
            variables["draws"] = (
                SAMPLE_DIMS + dims,
                scale.back(scale.forward(estimate) + errors)[None],
            )
        return self._dataset(variables, method="groups")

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
