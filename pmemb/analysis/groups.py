"""Word vectors for each group of documents, and contrasts between groups."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.analysis.differences import differences
from pmemb.analysis.grouping import Grouping, as_label, label_documents
from pmemb.analysis.groupvectors import MIN_COUNT, MIN_UNITS, GroupedText, GroupVectors
from pmemb.counts.pairs import PairCounts
from pmemb.counts.spectral import information
from pmemb.counts.windows import TokenStream
from pmemb.errors import InputError, require_integer, require_memory
from pmemb.inference.load import fit_from_record
from pmemb.inference.map import find_mode, make_fit
from pmemb.inference.refits import student_errors
from pmemb.inference.units import choose_units
from pmemb.model.sgns import SGNS, require_model
from pmemb.posterior.neighbors import neighbor_table, shortlist
from pmemb.posterior.quantities import Quantity
from pmemb.posterior.queries import Queries, Words
from pmemb.posterior.results import SAMPLE_DIMS, table, text_array
from pmemb.posterior.wordlists import Resolver


def fit_groups(
    model: SGNS,
    by: Any,
    *,
    unit: str | None = None,
    seed: int = 0,
    draws: int = 1000,
    resamples: int = 20,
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
    by : str, list of str, or sequence
        A metadata column, several to be crossed, or a label for each document. A categorical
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
    require_integer("seed", seed, least=0)
    require_integer("draws", draws, least=2)
    require_integer("resamples", resamples, least=5)
    if isinstance(model.data, PairCounts):
        raise InputError("Pair counts have no documents to group. Give SGNS the corpus.")
    corpus, cautions = model.data, []
    groups, labels = label_documents(corpus, by)
    if n_dropped := int((groups < 0).sum()):
        cautions.append(f"Dropped {n_dropped:,} of {len(groups):,} documents that have no label.")
        corpus, groups = corpus.subset(groups >= 0), groups[groups >= 0]
        model = model._on(corpus)
    units = choose_units(corpus, unit)
    groups = groups[
        corpus.offsets.searchsorted(units.corpus.offsets[:-1], "right").clip(max=len(groups)) - 1
    ]
    n_units = np.bincount(np.unique([groups, units.codes], axis=1)[0], minlength=len(labels))
    if thin := [label for label, n in zip(labels, n_units) if n < MIN_UNITS]:
        cautions.append(
            f"The groups {thin} have under {MIN_UNITS} units ({units.name}) to resample, so their "
            "results are masked. Merge them with others, or choose a finer unit."
        )
    mode = find_mode(model, client=client, progressbar=progressbar)
    about = {"unit": units.name, "units_by_group": n_units.tolist(), "dropped_documents": n_dropped}
    cautions += units.cautions + mode.cautions
    shared = make_fit(model, "map", mode.rho, mode.alpha, mode.diagnostics | about, cautions)
    stream = TokenStream(corpus.tokens, units.corpus.offsets, corpus.words)
    weights = information(model.core_cells, axis=0)
    text = GroupedText(shared, stream, Grouping(groups, units.codes), weights, resamples, seed)
    return Groups(text, labels, draws)


@dataclass(eq=False, repr=False)
class _OverGroups(Queries):
    """What groups and their contrasts share."""

    _text: GroupedText
    labels: list[Any]
    _n_draws: int
    _latest: GroupVectors | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._vocabulary = self._text.shared._vocabulary
        self.context_vectors = self._text.shared.context_vectors

    def _vectors(self, words: np.ndarray) -> tuple[GroupVectors, np.ndarray]:
        """Vectors that include `words`, and where those are. One query asks several times."""
        latest = self._latest
        if latest is None or not np.isin(words, latest.occurrences.words).all():
            require_memory(
                40.0 * len(self.labels) * np.unique(words).size * self.context_vectors.shape[1],
                f"Fitting these words in {len(self.labels):,} groups",
                "Ask for fewer words at a time.",
            )
            self._latest = latest = self._text.words(np.unique(words))
        return latest, latest.occurrences.words.searchsorted(words)

    def _prepare(self, quantity: Quantity) -> tuple[GroupVectors, Quantity, np.ndarray]:
        """The vectors, the quantity over them, and each (group, item)'s reason to be masked."""
        self._latest = None if not self._serves(quantity.words) else self._latest
        vectors, rows = self._vectors(quantity.words)
        reasons = np.vectorize(_join, [object], signature="(n)->()")(
            vectors.reasons(self.labels)[:, rows]
        )
        return vectors, replace(quantity, words=rows), reasons

    def _serves(self, words: np.ndarray) -> bool:
        """Whether the latest vectors are worth reusing: resampling them costs all their words."""
        return self._latest is not None and len(self._latest.occurrences.words) <= 2 * words.size

    def _tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        vectors, rows = self._vectors(words)
        return {
            name: xr.Variable(("group", dim), vectors.tallies[name][:, rows])
            for name in ("count", "units")
        }

    def _dataset(self, variables: dict[str, Any], **attrs: str) -> xr.Dataset:
        labels = self.labels
        numeric = all(isinstance(label, Real) for label in labels)
        return xr.Dataset(variables, {"group": labels if numeric else text_array(labels)}, attrs)


class Groups(_OverGroups):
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
                "A contrast needs different groups, and weights that sum to zero: subtract their mean."
            )
        chosen = np.array(sorted(weights))
        labels, text = [self.labels[group] for group in chosen], self._text.among(chosen)
        return Contrast(text, labels, self._n_draws, np.array([weights[group] for group in chosen]))

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """As `Fit.neighbors`, indexed by group and word.

        The shortlist is the shared fit's, among words of ten or more occurrences for each group.
        A group in which `word` is masked has no rows; ``attrs["masked"]`` says why.
        """
        pairs = _shortlist(self, word, k)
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
            "shared": text.shared._to_record(),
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
    def _from_record(cls, record: storage.Record) -> "Groups":
        shared = fit_from_record(record["shared"])
        stream = TokenStream(record["tokens"], record["offsets"], shared.words)
        grouping = Grouping(record["groups"], record["units"])
        rest = (record[name] for name in ("context_information", "n_resamples", "seed"))
        return cls(
            GroupedText(shared, stream, grouping, *rest), record["labels"], record["n_draws"]
        )

    def _measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        vectors, local, reasons = self._prepare(quantity)
        dims, scale = ("group", "item"), quantity.scale
        estimate = local.at(vectors.estimate, self.context_vectors)
        variables: dict[str, Any] = {"estimate": (dims, estimate), "masked": (dims, reasons)}
        if draws:
            values = np.stack([local.at(rho, self.context_vectors) for rho in vectors.reweighted()])
            n_units = vectors.tallies["effective"][:, local.words].min(axis=-1)
            errors = student_errors(scale.forward(values), self._n_draws, self._text.seed, n_units)
            variables["draws"] = (
                SAMPLE_DIMS + dims,
                scale.back(scale.forward(estimate) + errors)[None],
            )
        return self._dataset(variables, method="groups")

    def _position(self, label: Any) -> int:
        if as_label(label) not in self.labels:
            raise InputError(f"There is no group {label!r}. Choose from {self.labels}.")
        return self.labels.index(as_label(label))

    def __repr__(self) -> str:
        units = self.diagnostics["units_by_group"]
        shown = ", ".join(f"{label} ({n})" for label, n in zip(self.labels[:12], units))
        more = ", ..." if len(units) > 12 else ""
        heading = (
            f"Groups: {len(units)}, with their units ({self.diagnostics['unit']}): {shown}{more}"
        )
        return f"{heading}\nShared contexts: {self._text.shared!r}"


@dataclass(eq=False, repr=False)
class Contrast(_OverGroups):
    """The queries of `Fit`, as differences between groups. Made by `Groups.contrast`.

    Labels are shuffled among units, keeping each word's count in each group. The mean over the
    shuffles is what the groups' sizes alone would give: it is subtracted from the estimate, and
    kept as ``size_effect``. The spread over the shuffles gives the interval.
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
            found = np.unique(Resolver(self._vocabulary, missing).lists(words=words)[0])
        return differences(self._text.among(order), [self.labels[i] for i in order], found)

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """The `k` of `word`'s shortlisted neighbours whose similarity to it differs most surely.

        The rows are those of `table`. They are picked for their size, so their intervals
        overstate the evidence; `differences` has the test.
        """
        pairs = [self._spell(pair) for pair in _shortlist(self, word, k)]
        frame = table(self.similarity(pairs), prob).droplevel("first").rename_axis("word")
        strength = (frame["estimate"] / frame["se"]).abs().nlargest(k).dropna()
        return frame.loc[strength.index].rename(columns={"estimate": "similarity"})

    def _measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        vectors, local, reasons = self._prepare(quantity)
        alpha, weights = self.context_vectors, self._weights
        null = np.stack([weights @ local.at(rho, alpha) for rho in vectors.null])
        estimate = weights @ local.at(vectors.estimate, alpha) - null.mean(axis=0)
        variables: dict[str, Any] = {
            "estimate": ("item", estimate),
            "size_effect": ("item", null.mean(axis=0)),
            "masked": ("item", text_array(map(_join, reasons.T))),
        }
        if draws:
            # The subtracted mean has an error of its own.
            errors = (
                student_errors(null, self._n_draws, self._text.seed) * (1 + 1 / len(null)) ** 0.5
            )
            variables["draws"] = (*SAMPLE_DIMS, "item"), (estimate + errors)[None]
        terms = json.dumps(list(zip(self.labels, weights)), ensure_ascii=False)
        return self._dataset(variables, method="contrast", contrast=terms)

    def __repr__(self) -> str:
        terms = " ".join(f"{w:+.3g} × {label}" for label, w in zip(self.labels, self._weights))
        return f"Contrast: {terms}"


def _shortlist(source: _OverGroups, word: str, k: int) -> np.ndarray:
    counts, shared = source._vocabulary.counts, source._text.shared
    common = counts >= MIN_COUNT * len(source.labels)
    return shortlist(source._vocabulary, shared.vectors, word, k, among=common)


def _join(reasons: np.ndarray) -> str:
    return "; ".join(dict.fromkeys(filter(None, reasons)))
