"""A score for each document, which is the mean weight of its tokens, and what to ask of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import named_units
from pmemb.corpus.wordlist import as_list
from pmemb.errors import (
    InputError,
    printable,
    require_between,
    require_integer,
    require_memory,
    warn,
)
from pmemb.parallel import parallel_map, slices
from pmemb.queries.info import Kind, ResultInfo, to_attrs, with_info
from pmemb.queries.posterior import keyed_noise
from pmemb.queries.results import SAMPLE_DIMS, describe_interval, text_array
from pmemb.scoring import summaries, validation
from pmemb.scoring.measured import MeasuredDocuments

BAND = 2_000_000  # draws of scores that one thread holds at a time
N_DRAWS = 1000  # where no fit has its own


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
        shape: tuple[int, int],
        info: ResultInfo,
    ) -> None:
        self.corpus, self._columns, self._measured = corpus, columns, measured
        self._known, self._shape = known, shape
        self._info, self.attrs = info, to_attrs(info)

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
        se_vectors = np.sqrt(self._vector_variances[0])
        se = np.hypot(se_tokens, np.nan_to_num(se_vectors))
        reach = special.ndtri((1 + prob) / 2) * se
        columns = {"estimate": estimate, "se": se, "lower": estimate - reach}
        columns |= {"upper": estimate + reach, "se_vectors": se_vectors, "se_tokens": se_tokens}
        if self._is_rate:
            columns["lower"] = columns["lower"].clip(0)
        columns |= {"tokens": self._known, "known": self._known / np.diff(self.corpus.offsets)}
        frame = pd.DataFrame(columns).rename_axis("document")
        return self._result(frame, Kind.SCORES, interval=describe_interval(prob))

    def draws(self, *, tokens: bool = True) -> xr.DataArray:
        """Joint draws, (chain, draw, document). ``tokens=False`` leaves out the tokens' error.

        Documents are labelled as the rows of the table that was read.
        """
        measured, n_draws = self._measured, int(np.prod(self._shape))
        n_documents = len(measured.estimate)
        require_memory(
            20.0 * n_draws * n_documents,
            f"Holding {n_draws:,} draws of {n_documents:,} scores",
            "Score fewer documents, or use mean or regress.",
        )
        draws = np.tile(measured.estimate, (n_draws, 1))
        if measured.has_vector_error:
            draws += (measured.shares @ measured.weights.errors).T
        if tokens:
            draws += keyed_noise(draws.shape, self._info.settings.seed or 0, 5) * measured.se_tokens
        coords = dict(zip(SAMPLE_DIMS, map(np.arange, self._shape)))
        coords["document"] = self.corpus.row_labels.to_numpy()
        draws = draws.reshape(*self._shape, -1)
        return xr.DataArray(draws, coords, name="score", attrs={"method": "scores"})

    def mean(
        self, by: Any, *, unit: str | Literal[False] | None = None, weights: Any = None
    ) -> xr.DataTree:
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
        estimates = summaries.group_means(self.corpus, self._measured, by, weights)
        details = self._info.details | ({"at_least": 0.0} if self._is_rate else {})
        info = replace(self._info, kind=Kind.SCORE_MEANS, details=details)
        return summaries.result(estimates, unit, self._shape, info)

    def regress(
        self, formula: str, *, unit: str | Literal[False] | None = None, weights: Any = None
    ) -> xr.DataTree:
        """Least squares of the scores on metadata, as a query's result with the dim ``term``.

        A factor's levels are compared with its first. A number's slope is for one unit of it, and
        a date's for one year. The interval covers the vectors' error and the sampling of the units.

        Parameters
        ----------
        formula, unit
            As for `fit_regression`. A smooth is not shrunk, and serves to hold its column fixed.
        weights : str or array-like, optional
            As for `mean`.
        """
        estimates = summaries.coefficients(self.corpus, self._measured, formula, weights)
        settings = replace(self._info.settings, formula=formula)
        info = replace(self._info, kind=Kind.SCORE_COEFFICIENTS, settings=settings)
        return summaries.result(estimates, unit, self._shape, info)

    def validate(
        self, ratings: Any, *, unit: str | Literal[False] | None = None, prob: float = 0.9
    ) -> pd.DataFrame:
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
        validation.require_varied(ratings[kept])
        rated = self.corpus if kept.all() else self.corpus.subset(kept)
        units = (
            summaries.unit_for(rated, ratings[kept], measures["score"])
            if unit is None
            else named_units(rated, unit or None)
        )
        frame = validation.agreement(measures, ratings[kept], units.codes, prob)
        warnings = []
        if n_lost := np.count_nonzero(~np.isnan(ratings) & ~kept):
            warnings.append(f"Dropped {n_lost:,} rated documents that have no score.")
        if frame["se"].isna().any():
            warnings.append(
                "Some values are NaN, since the seeds or the ratings vary in at most one of the "
                "rated units. Rate more documents."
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
            raise InputError("Only score_documents with two poles has an axis to check.")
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
        of_vectors = np.nan_to_num(self._vector_variances[1][known]).mean()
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
        columns |= {"count": counts[top], "seed": self._columns.signs[top] != 0}
        columns["share"] = parts[top] / (parts.sum() or np.nan)
        frame = pd.DataFrame(columns, pd.Index(text_array(self._columns.words)[top], name="word"))
        return self._result(frame, Kind.SCORE_WORDS)

    def passages(self, k: int = 5, *, width: int = 40) -> pd.DataFrame:
        """The `k` passages of up to `width` tokens with the highest sum of weights, and the lowest.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: ``direction``, the passage's own ``score``, and its ``text``, which
            is as written if the corpus was read with ``keep_text=True``.
        """
        k, blocks = require_integer("k", k), self.corpus.blocks(require_integer("width", width))
        documents = self.corpus.offsets.searchsorted(blocks.offsets[:-1], "right") - 1
        counts = self._columns.count(blocks)
        sums = counts @ self._measured.weights.values
        tokens = counts.sum(axis=1) * (self._measured.tokens[documents] > 0)
        order = np.flatnonzero(tokens)[np.argsort(-sums[tokens > 0], kind="stable")]
        highest, lowest = (
            order[: min(k, (len(order) + 1) // 2)],
            order[::-1][: min(k, len(order) // 2)],
        )
        if self._is_count:  # a passage without the words shows nothing
            highest, lowest = highest[sums[highest] > 0], lowest[sums[lowest] < 0]
        means = sums / tokens.clip(1)
        chosen = np.append(highest[np.argsort(-means[highest])], lowest[np.argsort(means[lowest])])
        starts, stops = blocks.offsets[chosen], blocks.offsets[chosen + 1]
        columns = {
            "direction": ["highest"] * len(highest) + ["lowest"] * len(lowest),
            "score": means[chosen],
            "text": list(map(self.corpus.quote, starts, stops)),
        }
        frame = pd.DataFrame(columns, pd.Index(documents[chosen], name="document"))
        return self._result(frame, Kind.SCORE_PASSAGES)

    def __repr__(self) -> str:
        poles = [", ".join(seeds[:4]) + ", ..." * (len(seeds) > 4) for seeds in self._seeds]
        subject = f"{self.corpus.n_documents:,} documents for {printable(' against '.join(poles))}"
        reliability = f"reliability: {self.reliability:.2f}"
        if self._is_count:
            return f"Uses per 1,000 tokens in {subject}\n  {reliability}"
        lines = [
            f"Scores of {subject}",
            reliability
            + ("" if self._measured.has_vector_error else ", without the vectors' error"),
            f"power: {self.power:g}, {self._info.details['power_reason']}",
            f"nearness: by {self._info.details['nearness']}",
        ]
        return "\n  ".join(lines)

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

    @cached_property
    def _vector_variances(self) -> np.ndarray:
        """(2, documents): of each score, and of its distance from the documents' mean."""
        measured, errors = self._measured, self._measured.weights.errors
        if not measured.has_vector_error:
            return np.full((2, len(measured.tokens)), 0 if self._is_count else np.nan)
        shared = measured.shares.sum(axis=0) / max(np.count_nonzero(measured.tokens), 1) @ errors

        def variances(rows: slice) -> np.ndarray:
            own = measured.shares[rows] @ errors
            squares = np.vecdot(own, own)
            own -= shared
            return np.array([squares, np.vecdot(own, own)], float) / (errors.shape[1] - 1)

        bands = parallel_map(variances, slices(len(measured.tokens), 1 + BAND // errors.shape[1]))
        return np.where(measured.tokens > 0, np.hstack(list(bands)), np.nan)
