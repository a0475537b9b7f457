"""Ranking fits by the likelihood of held-out data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import choose_units
from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.counting import Counting
from pmemb.counts.pairs import PairCounts
from pmemb.counts.windows import TokenStream, shards
from pmemb.errors import InputError, InputTypeError, warn
from pmemb.likelihood.kernels import kernel_for
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.fit import Fit

type Units = tuple[np.ndarray, np.ndarray]
"""For each independent unit: each fit's score followed by the unit's size, and its multiplicity."""


def compare_models(
    fits: Mapping[Any, Fit], heldout: Corpus | PairCounts, *, unit: str | None = None
) -> pd.DataFrame:
    r"""Rank fits by the log-likelihood that their point estimates give to held-out data.

    With :math:`d_i` a unit's score under a fit minus that under the best, and :math:`n_i` its
    number of observations, the paired standard error of :math:`\sum d_i` over :math:`m` units is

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
    """
    models = _comparable(fits)
    if isinstance(heldout, PairCounts):
        if unit is not None:
            raise InputError("Pair counts have no documents to group by unit. Hold out a corpus.")
        parts = _by_observation(models, heldout)
    elif isinstance(heldout, Corpus):
        parts = iter([_by_document(models, heldout, unit)])
    else:
        raise InputTypeError("heldout must be a Corpus or PairCounts: see Corpus.split.")
    n_units, totals, products = 0.0, np.zeros(len(models) + 1), np.zeros((len(models) + 1,) * 2)
    for scores, times in parts:
        n_units, totals = n_units + times.sum(), totals + scores @ times
        products += scores * times @ scores.T
    if not totals[-1] > 0:
        raise InputError(
            "The held-out data share no pair of words with the fits. Check their spelling."
        )
    best = totals[:-1].argmax()
    difference = totals[:-1] - totals[best]
    residual = np.column_stack(
        [np.eye(len(models)) - np.eye(len(models))[best], -difference / totals[-1]]
    )
    se = np.sqrt(np.vecdot(residual @ products, residual).clip(0) * n_units / max(n_units - 1, 1))
    columns = {
        "log_likelihood": totals[:-1],
        "per_observation": totals[:-1] / totals[-1],
        "difference": difference,
        "se": se,
        # Fits that differ only in collapsed dimensions tie, but for the optimiser's tolerance.
        "within_se": -difference <= se + 1e-7 * abs(totals[best]),
        "dim": [fit.vectors.shape[1] for fit in models],
        "prior_scale": [fit.prior_scale for fit in models],
    }
    if not all(fit.description.has_default_prior for fit in models):
        columns["prior"] = [fit.diagnostics.get("prior", "Normal") for fit in models]
    frame = pd.DataFrame(columns, pd.Index(list(fits), name="model", tupleize_cols=False))
    frame = frame.sort_values("difference", ascending=False, kind="stable")
    frame.insert(0, "rank", np.arange(len(frame)))
    return frame


def _comparable(fits: Mapping[Any, Fit]) -> list[Fit]:
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Fit) for f in fits.values())
    ):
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
                "different things and their scores are not comparable. Fit them with the same."
            )
    if unfinished := [name for name, fit in fits.items() if not fit.diagnostics["converged"]]:
        warn(f"The fits {unfinished} did not converge, so their scores may be too low.")
    return list(fits.values())


def _positions(fit: Fit, words: Any) -> np.ndarray:
    """Each word's row in the fit; one past the last for a word that it lacks."""
    rows = {word: row for row, word in enumerate(fit.words)}
    return np.array([rows.get(word, len(rows)) for word in words], np.int32)


def _by_observation(fits: list[Fit], heldout: PairCounts) -> Iterator[Units]:
    first, theirs = fits[0], heldout.counting
    if first.counting and theirs and replace(theirs, seed=first.counting.seed) != first.counting:
        raise InputError(f"The held-out pairs need the fits' own settings: {first.counting}.")
    positions = _positions(first, heldout.words)
    rows = np.flatnonzero(positions < len(first.words))
    columns = np.flatnonzero(positions[: heldout.shape[1]] < len(first.context_vectors))
    for band in slices(len(rows), max(2**19 // max(len(columns), 1), 1)):
        words, contexts, cells = positions[rows[band]], positions[columns], heldout.take(rows[band])
        scores = np.array(
            [(f.vectors[words] @ f.context_vectors[contexts].T).ravel() for f in fits], float
        )
        for sign, counts in [(1, cells.positive), (-1, cells.negative)]:
            times = counts.toarray()[:, columns].ravel().astype(float)
            yield np.vstack([special.log_expit(sign * scores), np.ones_like(times)]), times


def _by_document(fits: list[Fit], heldout: Corpus, unit: str | None) -> Units:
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
    scorer = _Scorer(fits, counting, np.bincount(tokens, minlength=len(first.words) + 1)[:-1])
    scores = np.zeros((len(fits) + 1, units.codes.max() + 1))
    for documents, values in parallel_map(scorer, _pairs(stream, counting.window)):
        scores += [np.bincount(units.codes[documents], row, scores.shape[1]) for row in values]
    return scores, np.ones(scores.shape[1])


def _pairs(stream: TokenStream, window: int) -> Iterator[tuple[Any, ...]]:
    """Batches of (words, neighbours, documents, the distance between them)."""
    for tokens, documents, overlap, _ in shards(stream, window):
        longest = int(np.bincount(documents).max(initial=1))
        for offset in range(1, min(window, longest) + 1):
            later = np.arange(max(overlap, offset), len(tokens))
            later = later[documents[later] == documents[later - offset]]
            for part in slices(len(later), 2**14):
                a, b = tokens[later[part]], tokens[later[part] - offset]
                yield np.append(a, b), np.append(b, a), np.tile(documents[later[part]], 2), offset


class _Scorer:
    """What a pair adds to each fit's log-likelihood, with its share of expected negatives."""

    def __init__(self, fits: list[Fit], counting: Counting, frequencies: np.ndarray) -> None:
        n_words, self._core = len(frequencies), len(fits[0].context_vectors)
        self._fits, self._counting = fits, counting
        self._window = counting.window_over(frequencies, self._core, np.ones(0))
        shares = counting.noise(frequencies)[: self._core]
        negative = RankOne(np.full(n_words, float(counting.negatives)), shares)
        kernel = kernel_for(Cells(sparse.csr_array(negative.shape, dtype=np.float32), negative))
        values = [kernel.gradient(fit.vectors, fit.context_vectors, True)[0] for fit in fits]
        self._negatives = np.array([*values, negative.rows * shares.sum()])

    def __call__(self, batch: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray]:
        words, neighbours, documents, offset = batch
        values, seen = self._negatives[:, words], neighbours < self._core
        for row, fit in zip(values, self._fits):
            scores = np.vecdot(fit.vectors[words[seen]], fit.context_vectors[neighbours[seen]])
            row[seen] += special.log_expit(scores)
        values[-1] += seen
        keep, weight = (
            self._window.keep,
            self._window.offset_weights[offset - 1] / self._counting.window,
        )
        return documents, values * weight * keep[words] * keep[neighbours]
