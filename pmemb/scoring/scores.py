"""A score for each document: the mean weight of its tokens."""

import json
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.wordlist import as_list
from pmemb.errors import (
    InputError,
    InputTypeError,
    require_between,
    require_integer,
    require_memory,
)
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.fit import Fit
from pmemb.posterior.noise import keyed_noise
from pmemb.posterior.queries import Words
from pmemb.posterior.results import SAMPLE_DIMS, describe_interval, text_array
from pmemb.posterior.wordlists import Resolver
from pmemb.scoring import matching, summaries
from pmemb.scoring.measured import MeasuredDocuments
from pmemb.scoring.weights import Weights

BAND = 2048  # documents that one thread takes at a time
NO_VECTOR_ERROR = (
    "This fit has no intervals, so the scores' errors leave out that of the vectors, which is "
    "often the larger part. Use fit_bootstrap."
)


def score_documents(
    fit: Fit,
    corpus: Corpus,
    concept: Words | tuple[Words, Words],
    *,
    missing: str = "raise",
    client: Any = None,
    progressbar: bool | None = None,
) -> "Scores":
    r"""Score each document by how near its words are to some seed words.

    A score is the mean weight of the document's tokens that have a vector. With :math:`p_w` a
    word's share of the fitted tokens (zero for a seed) and centred directions, its weight is

    .. math:: \frac{1}{0.001 + p_w} \operatorname{mean}_{s \in \text{seeds}}
              \max(\cos(w, s), 0)^4.

    Parameters
    ----------
    fit : Fit
    corpus : Corpus
        It need not be the one that was fitted, but must be tokenised as that was.
    concept : sequence of str, or a tuple of two
        The seeds. Two lists make a scale: the first pole's weights minus the second's.
    missing : {"raise", "drop"}
        What to do about a seed that has no vector.
    client : dask.distributed.Client, optional
        Weigh the words on this cluster.
    progressbar : bool, optional

    Returns
    -------
    Scores
    """
    if not isinstance(fit, Fit):
        raise InputTypeError(
            f"score_documents takes a plain fit, as from fit_bootstrap, not {type(fit).__name__}. "
            "Compare groups afterwards, with the scores' mean or regress."
        )
    if not isinstance(corpus, Corpus):
        raise InputTypeError(
            f"score_documents takes a Corpus, not {type(corpus).__name__}. Pass the texts through "
            "pmemb.read_corpus, with min_count=1 if they are few."
        )
    matching.require_same_spelling(fit.vocabulary, corpus)
    resolver = Resolver(fit.vocabulary, missing)
    return Scores(fit, corpus, _poles(concept, fit, resolver), resolver, client, progressbar)


def _poles(concept: Any, fit: Fit, resolver: Resolver) -> list[np.ndarray]:
    parts = [concept] if isinstance(concept, str) else as_list(concept, "concept")
    if all(isinstance(part, str) for part in parts):
        named: dict[str, Any] = {"concept": parts}
    elif len(parts) == 2:
        named = dict(zip(["the first pole", "the second pole"], parts))
    else:
        raise InputError('concept must be one word list or two, as in (["rich"], ["poor"]).')
    poles = list(map(resolver.once_each, named, resolver.lists(**named)))
    seeds, times = np.unique(np.concatenate(poles), return_counts=True)
    if shared := fit.spell(seeds[times > 1]):
        raise InputError(f"Both poles hold {shared}, which would cancel out. Keep each in one.")
    if stuck := fit.spell(seeds[~fit.vectors[seeds].any(axis=1)]):
        raise InputError(f"The data are too few to give {stuck} a direction. Leave them out.")
    return poles


class Scores:
    """Documents' scores on one concept. Made by `score_documents`.

    A score has two errors. That of the *vectors* is shared between documents, and does not average
    out. That of the *tokens* is how much the score would vary with another wording of this length.

    Attributes
    ----------
    reliability : float
        The share of the scores' variance between documents that is neither error.
    attrs : dict
        The fit's settings, the seeds and the warnings.
    """

    def __init__(
        self,
        fit: Fit,
        corpus: Corpus,
        poles: list[np.ndarray],
        resolver: Resolver,
        client: Any,
        progressbar: bool | None,
    ) -> None:
        usable = np.flatnonzero((fit.vocabulary.counts > 0) & fit.vectors.any(axis=1))
        words, self._columns = matching.word_columns(corpus, dict(zip(fit.spell(usable), usable)))
        if not len(words):
            raise InputError("No word of this corpus has a vector in the fit. Check the two.")
        self._corpus, self._words = corpus, text_array(fit.spell(words))
        self._is_seed = np.isin(words, np.concatenate(poles))
        weights = Weights.of(fit, words, poles, client, progressbar)
        counts = matching.counts_by_document(corpus, self._columns)
        self._measured = MeasuredDocuments.of(counts, weights)

        if n_unknown := np.count_nonzero(self._measured.tokens == 0):
            resolver.warn(
                f"{n_unknown:,} of {corpus.n_documents:,} documents have no word that the fit "
                "knows. Their scores are NaN."
            )
        if fit.approximation is None:
            resolver.warn(NO_VECTOR_ERROR)
        self._shape = fit.approximation.shape if fit.approximation else (1, 1000)
        lists = dict(zip("ab", map(fit.spell, poles)))
        notes = {"lists": lists, "dropped": resolver.dropped, "warnings": resolver.warnings}
        self.attrs = fit.settings() | {"quantity": "score"}
        self.attrs |= {key: json.dumps(note, ensure_ascii=False) for key, note in notes.items()}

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
            and ``se_tokens``; and the number of ``tokens`` that have a vector. A MAP fit's
            ``se_vectors`` is NaN.
        """
        require_between("prob", prob, 0, 1)
        estimate, se_tokens = self._measured.estimate, self._measured.se_tokens
        se_vectors = np.sqrt(self._vector_variances[0])
        se = np.hypot(se_tokens, np.nan_to_num(se_vectors))
        reach = special.ndtri((1 + prob) / 2) * se
        columns = {"estimate": estimate, "se": se, "lower": estimate - reach}
        columns |= {"upper": estimate + reach, "se_vectors": se_vectors, "se_tokens": se_tokens}
        frame = pd.DataFrame(columns | {"tokens": self._measured.tokens}).rename_axis("document")
        frame.attrs = self.attrs | {"interval": describe_interval(prob)}
        return frame

    def draws(self, *, tokens: bool = True) -> xr.DataArray:
        """Joint draws, (chain, draw, document). ``tokens=False`` leaves out the tokens' error."""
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
            draws += keyed_noise(draws.shape, self._key, 5) * measured.se_tokens
        coords = dict(zip([*SAMPLE_DIMS, "document"], map(np.arange, [*self._shape, n_documents])))
        return xr.DataArray(draws.reshape(*self._shape, -1), coords, name="score")

    def mean(self, by: Any, *, unit: str | Literal[False] | None = None) -> xr.DataTree:
        """The mean score of each group's documents, as a query's result with the dim ``group``.

        The interval covers the vectors' error and the sampling of the units. A group of under three
        units is marked ``few_units``, and its interval speaks of its own documents alone.

        Parameters
        ----------
        by, unit
            As for `fit_groups`.
        """
        estimates = summaries.group_means(self._corpus, self._measured, by)
        return summaries.result(estimates, unit, self._shape, self._key, self.attrs)

    def regress(self, formula: str, *, unit: str | Literal[False] | None = None) -> xr.DataTree:
        """Least squares of the scores on metadata, as a query's result with the dim ``term``.

        A factor's levels are compared with its first. A number's slope is for one unit of it, and
        a date's for one year. The interval covers the vectors' error and the sampling of the units.

        Parameters
        ----------
        formula, unit
            As for `fit_regression`. A smooth is not shrunk, and serves to hold its column fixed.
        """
        estimates = summaries.coefficients(self._corpus, self._measured, formula)
        return summaries.result(estimates, unit, self._shape, self._key, self.attrs)

    @cached_property
    def reliability(self) -> float:
        known = self._measured.tokens > 0
        if not (variance := self._measured.estimate[known].var()):
            return float("nan")
        # An error that moves all documents alike does not blur their differences.
        of_vectors = np.nan_to_num(self._vector_variances[1][known]).mean()
        of_tokens = np.square(self._measured.se_tokens[known]).mean() * (1 - 1 / known.sum())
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
        deviations = np.nan_to_num(measured.estimate - np.nanmean(measured.estimate))
        parts = weights.values * (deviations @ measured.shares)
        counts = (measured.tokens @ measured.shares).round().astype(int)
        top = np.lexsort([-abs(weights.values) * counts, -parts])[: require_integer("k", k)]
        columns: dict[str, Any] = {"weight": weights.values[top]}
        if measured.has_vector_error:
            ends = np.quantile(weights.errors[top], [(1 - prob) / 2, (1 + prob) / 2], axis=1)
            columns["lower"], columns["upper"] = weights.values[top] + ends
        columns |= {"count": counts[top], "seed": self._is_seed[top]}
        columns["share"] = parts[top] / (parts.sum() or np.nan)
        frame = pd.DataFrame(columns, pd.Index(self._words[top], name="word"))
        frame.attrs = dict(self.attrs)
        return frame

    def passages(self, k: int = 5, *, width: int = 40) -> pd.DataFrame:
        """The `k` passages of up to `width` tokens with the highest sum of weights, and the lowest.

        Returns
        -------
        pandas.DataFrame
            Indexed by document: ``direction``, the passage's own ``score``, and its ``text``, which
            is as written if the corpus was read with ``keep_text=True``.
        """
        k, blocks = require_integer("k", k), self._corpus.blocks(require_integer("width", width))
        counts = matching.counts_by_document(blocks, self._columns)
        sums, tokens = counts @ self._measured.weights.values, counts.sum(axis=1)
        order = np.flatnonzero(tokens)[np.argsort(-sums[tokens > 0], kind="stable")]
        highest, lowest = (
            order[: min(k, (len(order) + 1) // 2)],
            order[::-1][: min(k, len(order) // 2)],
        )
        means = sums / tokens.clip(1)
        chosen = np.append(highest[np.argsort(-means[highest])], lowest[np.argsort(means[lowest])])
        starts, stops = blocks.offsets[chosen], blocks.offsets[chosen + 1]
        columns = {
            "direction": ["highest"] * len(highest) + ["lowest"] * len(lowest),
            "score": means[chosen],
            "text": list(map(self._corpus.quote, starts, stops)),
        }
        documents = self._corpus.offsets.searchsorted(starts, "right") - 1
        frame = pd.DataFrame(columns, pd.Index(documents, name="document"))
        frame.attrs = dict(self.attrs)
        return frame

    def __repr__(self) -> str:
        poles = [", ".join(seeds[:4]) + ", ..." * (len(seeds) > 4) for seeds in self._seeds]
        errors = "" if self._measured.has_vector_error else ", without the vectors' error"
        return (
            f"Scores of {self._corpus.n_documents:,} documents for {' against '.join(poles)}\n"
            f"  reliability: {self.reliability:.2f}{errors}"
        )

    @property
    def _seeds(self) -> list[list[str]]:
        return list(json.loads(self.attrs["lists"]).values())

    @property
    def _key(self) -> int:
        return 0 if self.attrs["seed"] == "none" else int(self.attrs["seed"])

    @cached_property
    def _vector_variances(self) -> np.ndarray:
        """(2, documents): of each score, and of its distance from the documents' mean."""
        measured, errors = self._measured, self._measured.weights.errors
        if not measured.has_vector_error:
            return np.full((2, len(measured.tokens)), np.nan)
        shared = measured.shares.sum(axis=0) / np.count_nonzero(measured.tokens) @ errors

        def variances(rows: slice) -> np.ndarray:
            own = measured.shares[rows] @ errors
            squares = np.vecdot(own, own)
            own -= shared
            return np.array([squares, np.vecdot(own, own)], float) / (errors.shape[1] - 1)

        bands = parallel_map(variances, slices(len(measured.tokens), BAND))
        return np.where(measured.tokens > 0, np.hstack(list(bands)), np.nan)
