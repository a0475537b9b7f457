"""A score for each document, which is the mean weight of its tokens, and what to ask of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.dates import find_clocks
from pmemb.corpus.tokens import document_at
from pmemb.corpus.variables import column
from pmemb.corpus.wordlist import as_list
from pmemb.errors import (
    InputError,
    printable,
    require_between,
    require_integer,
    require_memory,
    warn,
)
from pmemb.queries.info import Kind, ResultInfo, to_attrs, with_info
from pmemb.queries.posterior import keyed_noise
from pmemb.queries.results import SAMPLE_DIMS, describe_interval, numbered, text_array
from pmemb.scoring import summaries, validation
from pmemb.scoring.measured import MeasuredDocuments
from pmemb.scoring.summaries import UnitOption

NOISE_KEY = 5


def named_poles(concept: Any) -> dict[str, Any]:
    """One word list or two, by what a message calls each."""
    parts = as_list(concept, "concept")
    if all(isinstance(part, str) for part in parts):
        return {"concept": parts}
    if len(parts) != 2:
        raise InputError('concept must be one word list or two, as in (["rich"], ["poor"]).')
    return dict(zip(["the first pole", "the second pole"], parts))


class Columns(NamedTuple):
    """The words that are counted in each document.

    Attributes
    ----------
    words : list of str
        Any further column has no name, and no weight.
    signs : ndarray
        1 for a seed of the first pole, -1 for one of the second, and otherwise 0.
    count : callable
        Maps a corpus to its counts, (documents, columns).
    """

    words: list[str]
    signs: np.ndarray
    count: Callable[[Corpus], sparse.csr_array]


class Scores:
    """Documents' scores on one concept. Made by `score_documents` or `count_words`.

    A score has two errors. That of the *vectors* is shared between documents, and does not average
    out. That of the *tokens* is how much the score would vary with another wording of this length.

    Attributes
    ----------
    corpus : Corpus
    power : float or None
        The power of the cosine. Counts have none.
    reliability : float
        The share of the scores' variance between documents that is neither error.
    attrs : dict
        The fit's settings, the seeds and the warnings. ``power_reason`` says how the power was
        found, and ``nearness`` which vectors gave the cosines.
    """

    def __init__(
        self,
        corpus: Corpus,
        columns: Columns,
        measured: MeasuredDocuments,
        known: np.ndarray,
        info: ResultInfo,
    ) -> None:
        self.corpus, self._columns, self._measured = corpus, columns, measured
        self._known, self._info, self.attrs = known, info, to_attrs(info)

    @property
    def power(self) -> float | None:
        return self._info.details.get("power")

    def documents(self, prob: float = 0.9) -> pd.DataFrame:
        """A row for each document, numbered as ``corpus.metadata`` is.

        Parameters
        ----------
        prob : float
            The probability inside the Normal interval.

        Returns
        -------
        pandas.DataFrame
            ``estimate``, ``se``, ``lower``, ``upper``; the two parts of the error, ``se_vectors``
            and ``se_tokens``; the number of ``tokens`` that have a vector, and the share of all
            its tokens that are so ``known``. A MAP fit's ``se_vectors`` is NaN, and a count's is 0.
        """
        require_between("prob", prob, 0, 1)
        estimate, se_tokens = self._measured.estimate, self._measured.se_tokens
        se_vectors = np.sqrt(self._measured.vector_variances[0])
        se = np.hypot(se_tokens, np.nan_to_num(se_vectors))
        reach = special.ndtri((1 + prob) / 2) * se
        columns = {
            "estimate": estimate,
            "se": se,
            "lower": (estimate - reach).clip(0 if self._is_rate else -np.inf),
            "upper": estimate + reach,
            "se_vectors": se_vectors,
            "se_tokens": se_tokens,
            "tokens": self._known,
            "known": self._known / np.diff(self.corpus.offsets),
        }
        frame = pd.DataFrame(columns).rename_axis("document")
        return self._result(frame, Kind.SCORES, interval=describe_interval(prob))

    def draws(self, *, tokens: bool = True) -> xr.DataArray:
        """Joint draws, (chain, draw, document). ``tokens=False`` leaves out the tokens' error.

        Documents are labelled as the rows of the table that was read.
        """
        measured, shape = self._measured, self._measured.weights.shape
        n_draws, n_documents = int(np.prod(shape)), len(measured.estimate)
        require_memory(
            20.0 * n_draws * n_documents,
            f"Holding {n_draws:,} draws of {n_documents:,} scores",
            "Score fewer documents, or use mean or regress.",
        )
        draws = np.tile(measured.estimate, (n_draws, 1))
        if measured.has_vector_error:
            draws += (measured.shares @ measured.weights.errors).T
        if tokens:
            noise = keyed_noise(draws.shape, self._info.settings.seed or 0, NOISE_KEY)
            draws += noise * measured.se_tokens
        labelled = xr.DataArray(draws.reshape(*shape, -1), dims=(*SAMPLE_DIMS, "document"))
        labelled = numbered(labelled).assign_coords(document=self.corpus.row_labels.to_numpy())
        return labelled.rename("score").assign_attrs(method="scores")

    def mean(self, by: Any, *, unit: UnitOption = None, weights: Any = None) -> xr.DataTree:
        """The mean score of each group's documents, as a query's result with the dim ``group``.

        The interval covers the vectors' error and the sampling of the units. A group of under three
        units is marked ``few_units``, and its interval speaks of its own documents alone.

        Parameters
        ----------
        by, unit
            As for `fit_groups`.
        weights : str or array-like, optional
            A column of survey weights, or a number for each document. A document of weight zero
            takes no part.
        """
        info = self._info
        if self._is_rate:
            info = replace(info, details=info.details | {"at_least": 0.0})
        return summaries.means(self.corpus, self._measured, info, by, unit, weights)

    def regress(self, formula: str, *, unit: UnitOption = None, weights: Any = None) -> xr.DataTree:
        """Least squares of the scores on metadata, as a query's result with the dim ``term``.

        A number's slope is for one unit of it, and a date's for one year. The interval covers the
        vectors' error and the sampling of the units.

        A factor's levels are compared with the one that has most documents, which the column
        ``reference`` names. To choose another, write ``C(party, Treatment("Whig"))``. A pandas
        categorical is compared with its first level, and True with False.

        Parameters
        ----------
        formula, unit
            As for `fit_regression`. A smooth is not shrunk, and serves to hold its column fixed.
        weights : str or array-like, optional
            As for `mean`.
        """
        return summaries.regression(self.corpus, self._measured, self._info, formula, unit, weights)

    def validate(self, ratings: Any, *, unit: UnitOption = None, prob: float = 0.9) -> pd.DataFrame:
        """How well the scores agree with people's ratings, beside plain counts of the seeds.

        Parameters
        ----------
        ratings : str or array-like
            A metadata column, or a number for each document. NaN is unrated.
        unit : str or False, optional
            What is independent, as for `fit_groups`. By default it is chosen as it would be for a
            regression of the scores on the ratings.
        prob : float
            The probability inside the intervals. They cover the sampling of the rated units, and
            hold this fit fixed.

        Returns
        -------
        pandas.DataFrame
            Pearson's correlation with the ratings, of the ``score`` and of the ``counted seeds``,
            and the ``difference``. Each has an ``estimate``, ``se``, ``lower`` and ``upper``, and
            the numbers of ``rated`` documents and of ``units``. Counts have only the first row.
        """
        require_between("prob", prob, 0, 1)
        measured, ratings = self._measured, validation.read_ratings(self.corpus, ratings)
        measures = {"score": measured.estimate}
        if not self._is_count:
            uses = (measured.shares @ self._columns.signs * measured.tokens).round()
            measures["counted seeds"] = uses / np.diff(self.corpus.offsets)
        kept = ~np.isnan(ratings) & (measured.tokens > 0)
        measures = {name: values[kept] for name, values in measures.items()}
        units = validation.units_of(self.corpus, kept, ratings[kept], measures["score"], unit)
        frame = validation.agreement(measures, ratings[kept], units.codes, prob)
        warnings = []
        if n_lost := np.count_nonzero(~np.isnan(ratings) & ~kept):
            warnings.append(f"Dropped {n_lost:,} rated documents that have no score.")
        if frame["se"].isna().any():
            warnings.append(
                "Some correlations or intervals are undefined (NaN), because the seed words occur, "
                "or the ratings vary, in at most one of the rated units. Rate more documents."
            )
        for message in warnings:
            warn(message)
        return self._result(
            frame,
            Kind.VALIDATION,
            interval=describe_interval(prob),
            warnings=self._info.warnings + warnings,
            details=self._info.details | {"rating_unit": units.name},
        )

    def seeds(self) -> pd.DataFrame:
        """Whether each seed of two poles, when it is held out, falls on its own side.

        Returns
        -------
        pandas.DataFrame
            Indexed by word: its ``pole``, ``"a"`` or ``"b"``, and its ``margin``, which is negative
            if the other seeds would place it with the opposite pole.
        """
        if "margins" not in self._info.details:
            raise InputError("Only a score on two opposed word lists has seeds to check.")
        first, second = self._seeds
        columns = {"pole": ["a"] * len(first) + ["b"] * len(second)}
        columns["margin"] = self._info.details["margins"]
        frame = pd.DataFrame(columns, pd.Index(first + second, name="word"))
        return self._result(frame, Kind.SCORE_SEEDS)

    @cached_property
    def reliability(self) -> float:
        known = self._measured.tokens > 0
        if known.sum() < 2 or not (variance := self._measured.estimate[known].var()):
            return float("nan")
        # An error that moves all documents alike does not blur their differences.
        of_vectors = np.nan_to_num(self._measured.vector_variances[1][known]).mean()
        of_tokens = self._measured.noise[known].mean() * (1 - 1 / known.sum())
        return float(max(1 - (of_vectors + of_tokens) / variance, 0))

    def words(self, k: int = 20, *, prob: float = 0.9) -> pd.DataFrame:
        """The `k` words that do most to set the documents' scores apart.

        Returns
        -------
        pandas.DataFrame
            Indexed by word: its ``weight`` with ``lower`` and ``upper``, its ``count`` in these
            documents, whether it is a ``seed``, and its ``share`` of the scores' variance.
        """
        require_between("prob", prob, 0, 1)
        measured, weights = self._measured, self._measured.weights
        # The variance is a sum of covariances, one with each word's part of the score.
        scores = np.nan_to_num(measured.estimate)
        deviations = scores - scores.sum() / max(np.count_nonzero(measured.tokens), 1)
        parts = weights.values * (deviations @ measured.shares)
        counts = (measured.tokens @ measured.shares).round().astype(int)
        order = np.lexsort([-abs(weights.values) * counts, -parts])
        is_listed = (order < len(self._columns.words)) & (counts[order] > 0)
        top = order[is_listed][: require_integer("k", k)]
        columns: dict[str, Any] = {"weight": weights.values[top]}
        if measured.has_vector_error:
            ends = np.quantile(weights.errors[top], [(1 - prob) / 2, (1 + prob) / 2], axis=1)
            columns["lower"], columns["upper"] = weights.values[top] + ends
        interval = describe_interval(prob) if measured.has_vector_error else None
        columns |= {"count": counts[top], "seed": self._columns.signs[top] != 0}
        columns["share"] = parts[top] / (parts.sum() or np.nan)
        frame = pd.DataFrame(columns, pd.Index(text_array(self._columns.words)[top], name="word"))
        return self._result(frame, Kind.SCORE_WORDS, interval=interval)

    def passages(self, k: int = 5, *, width: int = 40, label: Any = None) -> pd.DataFrame:
        """The `k` passages of up to `width` tokens with the highest sum of weights, and the lowest.

        Parameters
        ----------
        k, width : int
        label : str, optional
            A metadata column to show beside each passage. By default it is the documents' date or
            year, or else their ``file``.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: ``direction``, the passage's own ``score``, the `label`, and the
            ``text``, which is as written if the corpus was read with ``keep_text=True``.
        """
        k, corpus = require_integer("k", k), self.corpus
        blocks = corpus.blocks(require_integer("width", width))
        documents = document_at(corpus.offsets, blocks.offsets[:-1])
        counts = self._columns.count(blocks)
        sums = counts @ self._measured.weights.values
        tokens = counts.sum(axis=1) * (self._measured.tokens[documents] > 0)
        order = np.flatnonzero(tokens)[np.argsort(-sums[tokens > 0], kind="stable")]
        upper_half, lower_half = np.array_split(order, 2)
        highest, lowest = upper_half[:k], lower_half[::-1][:k]
        if self._is_count:  # a passage without the words shows nothing
            highest, lowest = highest[sums[highest] > 0], lowest[sums[lowest] < 0]
        means = sums / tokens.clip(1)
        chosen = np.append(highest[np.argsort(-means[highest])], lowest[np.argsort(means[lowest])])

        frame = pd.DataFrame(index=pd.Index(documents[chosen], name="document"))
        frame["direction"] = ["highest"] * len(highest) + ["lowest"] * len(lowest)
        frame["score"] = means[chosen]
        label = label_column(corpus.metadata) if label is None else label
        if label is not None:
            name = f"{label}_metadata" if label in ("direction", "score", "text") else label
            frame[name] = column(corpus.metadata, label).array[documents[chosen]]
        frame["text"] = list(map(corpus.quote, blocks.offsets[chosen], blocks.offsets[chosen + 1]))
        return self._result(frame, Kind.SCORE_PASSAGES)

    def __repr__(self) -> str:
        poles = [", ".join(seeds[:4]) + ", ..." * (len(seeds) > 4) for seeds in self._seeds]
        subject = f"{self.corpus.n_documents:,} documents for {printable(' against '.join(poles))}"
        reliability = f"reliability: {self.reliability:.2f}"
        if self._is_count:
            return f"Uses per 1,000 tokens in {subject}\n  {reliability}"
        if not self._measured.has_vector_error:
            reliability += ", without the vectors' error"
        power = f"power: {self.power:g}, {self._info.details['power_reason']}"
        nearness = f"nearness: by {self._info.details['nearness']}"
        return "\n  ".join([f"Scores of {subject}", reliability, power, nearness])

    @property
    def _is_count(self) -> bool:
        return self.power is None

    @property
    def _is_rate(self) -> bool:
        """Whether these count one list, and so cannot be negative."""
        return self._is_count and len(self._seeds) == 1

    @property
    def _seeds(self) -> list[list[str]]:
        return list(self._info.lists.values())

    def _result(self, frame: pd.DataFrame, kind: Kind, **changes: Any) -> pd.DataFrame:
        return with_info(frame, replace(self._info, kind=kind, **changes))


def label_column(metadata: pd.DataFrame) -> str | None:
    """The documents' date or file. No other column is shown unasked, since it may be personal."""
    dates = [clock.name for clock in find_clocks(metadata) if clock.is_named]
    return next((name for name in [*dates, "file"] if name in metadata), None)
