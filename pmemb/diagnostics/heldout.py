"""Ranking fits by the likelihood of held-out data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import choose_units
from pmemb.errors import InputError, InputTypeError, warn
from pmemb.model.counts.cells import Cells, RankOne, Rows
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.counts.windows import Shard, TokenStream, index_positions, shards
from pmemb.model.kernels import kernel_for
from pmemb.parallel import parallel_map, slices
from pmemb.queries.fit import Fit

type Terms = tuple[np.ndarray, np.ndarray]
"""For each independent unit: each fit's log-likelihood then its size, and how often it occurs."""

# Fits that differ only in collapsed dimensions tie, but for this share of their log-likelihood,
# which is about the precision of float32.
TIE = 1e-7


def compare_models(
    fits: Mapping[Any, Fit], heldout: Corpus | PairCounts, *, unit: str | None = None
) -> pd.DataFrame:
    r"""Rank fits by the log-likelihood that their point estimates give to held-out data.

    Let :math:`d_i` be a unit's log-likelihood under a fit minus that under the best, and
    :math:`n_i` its number of observations. Over :math:`m` units, the paired standard error is

    .. math:: \sqrt{\frac{m}{m - 1} \sum_i \Big(d_i - n_i \frac{\sum d}{\sum n}\Big)^2}.

    Parameters
    ----------
    fits : mapping of name to Fit
        With the same words, core and counting settings; otherwise they are refused.
    heldout : Corpus or PairCounts
        Matched by word. The units are its documents, or for counts its single observations.
    unit : str, optional
        A metadata column to take as the unit instead.

    Returns
    -------
    pandas.DataFrame
        Best first: ``rank``, ``log_likelihood``, ``per_observation``, ``difference`` from the
        best, its ``se``, ``within_se`` (whether it is no more than that), ``dim`` and
        ``prior_scale``. A good choice is the smallest model within a standard error.
        For ``az.plot_compare``, the columns ``elpd``, ``elpd_diff`` and ``dse`` repeat
        ``log_likelihood``, ``difference`` and ``se`` under ArviZ's names.
    """
    models = _comparable(fits)
    parts: Iterable[Terms]
    if isinstance(heldout, PairCounts):
        if unit is not None:
            raise InputError("Pair counts have no documents to group by unit. Hold out a corpus.")
        parts = _by_observation(models, heldout)
    elif isinstance(heldout, Corpus):
        parts = [_by_document(models, heldout, unit)]
    else:
        raise InputTypeError("heldout must be a Corpus or PairCounts: see Corpus.split.")
    # Sums and sums of products suffice, so the units need not all be in memory.
    n_units, totals, products = 0.0, np.zeros(len(models) + 1), np.zeros((len(models) + 1,) * 2)
    for terms, times in parts:
        n_units, totals = n_units + times.sum(), totals + terms @ times
        products += terms * times @ terms.T
    log_likelihood, n_observations = totals[:-1], totals[-1]
    if not n_observations > 0:
        raise InputError(
            "The held-out data share no pair of words with the fits. Check their spelling."
        )
    best, identity = log_likelihood.argmax(), np.eye(len(models))
    difference = log_likelihood - log_likelihood[best]
    residual = np.column_stack([identity - identity[best], -difference / n_observations])
    squares = np.vecdot(residual @ products, residual).clip(0)
    se = np.sqrt(squares * n_units / max(n_units - 1, 1))
    columns = {
        "log_likelihood": log_likelihood,
        "per_observation": log_likelihood / n_observations,
        "difference": difference,
        "se": se,
        "within_se": -difference <= se + TIE * abs(totals[best]),
        "dim": [fit.vectors.shape[1] for fit in models],
        "prior_scale": [fit.prior_scale for fit in models],
    }
    if not all(fit.description.has_default_prior for fit in models):
        columns["prior"] = [fit.diagnostics.get("prior", "Normal") for fit in models]
    columns |= {"elpd": log_likelihood, "elpd_diff": difference, "dse": se}
    frame = pd.DataFrame(columns, pd.Index(list(fits), name="model", tupleize_cols=False))
    frame = frame.sort_values("difference", ascending=False, kind="stable")
    frame.insert(0, "rank", np.arange(len(frame)))
    return frame


def _comparable(fits: Mapping[Any, Fit]) -> list[Fit]:
    models = list(fits.values()) if isinstance(fits, Mapping) else []
    if not models or not all(isinstance(fit, Fit) for fit in models):
        raise InputTypeError('fits must map names to fits, as in {"small": fit_a, "large": fit_b}.')

    def basis(fit: Fit) -> dict[str, Any]:
        counting = fit.counting and replace(fit.counting, seed=0, sample_negatives=False)
        return {
            "vocabulary": fit.words,
            "core": len(fit.context_vectors),
            **vars(counting or Counting()),
        }

    (first_name, first), *others = fits.items()
    for name, fit in others:
        if unlike := [key for key, value in basis(fit).items() if value != basis(first)[key]]:
            raise InputError(
                f"{first_name!r} and {name!r} differ in {', '.join(unlike)}, so they predict "
                "different things and cannot be compared. Fit them with the same."
            )
    if unfinished := [name for name, fit in fits.items() if not fit.diagnostics["converged"]]:
        warn(f"The fits {unfinished} did not converge, so they may rank too low.")
    return models


def _positions(fit: Fit, words: Any) -> np.ndarray:
    """Each word's row in the fit; one past the last for a word that it lacks."""
    rows = {word: row for row, word in enumerate(fit.words)}
    return np.array([rows.get(word, len(rows)) for word in words], np.int32)


def _by_observation(fits: list[Fit], heldout: PairCounts) -> Iterator[Terms]:
    first, theirs = fits[0], heldout.counting
    if first.counting and theirs and replace(theirs, seed=first.counting.seed) != first.counting:
        raise InputError(f"The held-out pairs need the fits' own settings: {first.counting}.")
    positions = _positions(first, heldout.words)
    rows = np.flatnonzero(positions < len(first.words))
    columns = np.flatnonzero(positions[: heldout.shape[1]] < len(first.context_vectors))
    for band in slices(len(rows), max(2**19 // max(len(columns), 1), 1)):
        words, contexts, cells = positions[rows[band]], positions[columns], heldout.take(rows[band])
        by_fit = [fit.vectors[words] @ fit.context_vectors[contexts].T for fit in fits]
        logits = np.array(by_fit, float).reshape(len(fits), -1)
        for sign, counts in [(1, cells.positive), (-1, cells.negative)]:
            times = counts.toarray()[:, columns].ravel().astype(float)
            yield np.vstack([special.log_expit(sign * logits), np.ones_like(times)]), times


def _by_document(fits: list[Fit], heldout: Corpus, unit: str | None) -> Terms:
    first, counting = fits[0], fits[0].counting
    if counting is None:
        raise InputError(
            "These fits were made from bare counts, so heldout must be PairCounts too."
        )
    units = choose_units(heldout, unit)
    for warning in units.warnings:
        warn(warning)
    tokens = _positions(first, heldout.vocabulary.token_words)[heldout.tokens]
    stream = TokenStream(tokens, units.corpus.offsets, first.words)
    n_words, core, n_units = len(first.words), len(first.context_vectors), units.codes.max() + 1
    frequencies = np.bincount(tokens, minlength=n_words + 1)[:-1]
    window = counting.window_over(frequencies, core, np.ones(units.corpus.n_documents))
    # All of a word's negatives are spread alike over the contexts, so one stands for them all.
    one_negative = RankOne(np.ones(n_words), counting.noise(frequencies)[:core])
    per_negative = _by_row(fits, slice(None), Cells(_no_counts(n_words, core), one_negative))

    def of_band(shard: Shard, positions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        centres = positions[starts[:-1]]  # one token of each row
        words, codes = shard.tokens[centres], units.codes[shard.documents[centres]]
        counted = window.count(shard, positions, starts)
        cells = counting.cells(*counted, window.keep[words], frequencies)
        assert isinstance(cells.negative, RankOne)
        values = _by_row(fits, words, Cells(cells.positive, _no_counts(*cells.shape)))
        values += per_negative[:, words] * cells.negative.rows
        return np.array([np.bincount(codes, row, n_units) for row in values])

    terms = np.zeros((len(fits) + 1, n_units))
    for shard in shards(stream, counting.window):
        # A row of counts for each word in each document.
        rows, keys = pd.factorize(shard.documents.astype(int) * n_words + shard.tokens)
        positions, starts = index_positions(rows, len(keys))
        bands = slices(len(keys), 2**17 // counting.window)
        band_starts = (starts[band.start : band.stop + 1] for band in bands)
        terms += sum(parallel_map(partial(of_band, shard, positions), band_starts))
    return terms, np.ones(n_units)


def _by_row(fits: list[Fit], words: Rows, cells: Cells) -> np.ndarray:
    """Each fit's log-likelihood of each row of `cells`, followed by the row's observations."""
    kernel, ones = kernel_for(cells), np.ones(cells.shape[1])
    values = [kernel.gradient(fit.vectors[words], fit.context_vectors, True)[0] for fit in fits]
    return np.array([*values, cells.positive @ ones + cells.negative @ ones])


def _no_counts(n_rows: int, n_columns: int) -> sparse.csr_array:
    return sparse.csr_array((n_rows, n_columns), dtype=np.float32)
