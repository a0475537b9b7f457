"""Scoring documents by how near their words are to some seed words."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError, InputTypeError, argument, wording
from pmemb.queries.axes import held_out_margins, warn_if_astray
from pmemb.queries.fit import Fit
from pmemb.queries.info import Kind, ResultInfo
from pmemb.queries.lookup import Resolver, Words
from pmemb.scoring import knownwords
from pmemb.scoring.measured import MeasuredDocuments
from pmemb.scoring.scores import Columns, Scores, named_poles
from pmemb.scoring.weights import Concept, choose_power


def score_documents(
    fit: Fit,
    corpus: Corpus,
    concept: Words | tuple[Words, Words],
    *,
    power: float | None = None,
    min_known: float | None = None,
    missing: str = "raise",
    client: Any = None,
    progressbar: bool | None = None,
) -> Scores:
    r"""Score each document by how near its words are to some seed words.

    A score is the mean weight of the document's tokens that have a vector. With :math:`p_w` a
    word's share of the fitted tokens (zero for a seed) and centred directions, its weight is

    .. math:: \frac{1}{0.001 + p_w} \operatorname{mean}_{s \in \text{seeds}}
              \max(\cos(w, s), 0)^\text{power}.

    Under `priors.Pretrained`, the cosine is the mean of the fit's and the outside vectors'.

    Parameters
    ----------
    fit : Fit
    corpus : Corpus
        It need not be the one that was fitted, but must be tokenised as that was.
    concept : sequence of str, or a tuple of two
        The seeds. Two lists make a scale: the first pole's weights minus the second's.
    power : float, optional
        The higher the power, the more a score rests on the seeds and the words nearest to them.
        By default the documents choose among 1, 1.5, 2, 3 and 4; under ten documents take 4.
        Scores of different powers cannot be compared, so fix it to compare two batches.
    min_known : float, optional
        A document gets no score if clearly less than this share of its tokens have a vector. By
        default it is 0.8 times the square of the fitted text's own share, and stemmed text gets
        none either. Zero scores them all.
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
        remedy = wording(
            "Use a fit by fit_bootstrap, and compare groups with the scores' mean or regress.",
            "Run 'pmemb fit' without --by or --formula, and give those options to 'pmemb score'.",
        )
        raise InputTypeError(
            f"Scores need a plain fit of the whole corpus, not {type(fit).__name__}. {remedy}"
        )
    knownwords.require_corpus(corpus, "score_documents")
    knownwords.require_same_spelling(fit.vocabulary, corpus)
    _require_within("power", power, 1, 100)
    _require_within("min_known", min_known, 0, 1)
    resolver = Resolver(fit.vocabulary, missing)
    seeds = Concept(fit, _poles(concept, fit, resolver))
    positions = dict(zip(fit.spell(seeds.usable), seeds.usable))
    words, places = knownwords.word_columns(corpus, positions)
    if not len(words):
        raise InputError("The fit knows no word of this corpus. Use a fit in the same language.")
    count = partial(knownwords.counts_by_document, columns=places)
    columns, counts = Columns(fit.spell(words), seeds.signs(words), count), count(corpus)
    known = counts.sum(axis=1).astype(int)
    _empty_unfamiliar(counts, known, fit, corpus, min_known, resolver)

    reason = "as given"
    if power is None:
        weights_at = partial(seeds.values, words)
        power, reason = choose_power(counts, columns.signs, weights_at, resolver.warn)
    weights = seeds.weights(words, power, client, progressbar)
    in_fit = seeds.values(seeds.usable, power), fit.vocabulary.counts[seeds.usable]
    measured = MeasuredDocuments.of(counts, weights, at_large=in_fit)

    if fit.approximation is None:
        resolver.warn(
            "This fit has no intervals, so the scores' errors leave out that of the vectors, which "
            f"is often the larger part. Use {wording('fit_bootstrap', '--method bootstrap')}."
        )
    lists = dict(zip("ab", map(fit.spell, seeds.poles)))
    vectors = "the fit's and the pretrained vectors" if fit.is_pretrained else "the fit's vectors"
    details = {"power": float(power), "power_reason": reason, "nearness": vectors}
    if len(lists) == 2:
        margins = held_out_margins(seeds.directions(seeds.seeds), len(lists["a"]))
        details["margins"] = margins.tolist()
        warn_if_astray(resolver, seeds.seeds, margins)
    settings, findings = fit.fit_settings(), resolver.findings()
    info = ResultInfo(Kind.SCORES, settings, "score", lists=lists, details=details, **findings)
    return Scores(corpus, columns, measured, known, info)


def _poles(concept: Any, fit: Fit, resolver: Resolver) -> list[np.ndarray]:
    named = named_poles(concept)
    poles = list(map(resolver.once_each, named, resolver.lists(**named)))
    seeds, times = np.unique(np.concatenate(poles), return_counts=True)
    if shared := fit.spell(seeds[times > 1]):
        raise InputError(f"Both poles hold {shared}, which would cancel out. Keep each in one.")
    if stuck := fit.spell(seeds[~fit.vectors[seeds].any(axis=1)]):
        raise InputError(f"The corpus holds too little about {stuck}. Leave these seeds out.")
    return poles


def _require_within(name: str, value: Any, low: float, high: float) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is not None and not (is_number and low <= value <= high):
        raise InputError(f"{name} must be a number from {low} to {high}, not {value!r}.")


def _empty_unfamiliar(
    counts: sparse.csr_array,
    known: np.ndarray,
    fit: Fit,
    corpus: Corpus,
    min_known: float | None,
    resolver: Resolver,
) -> None:
    """Empty the rows of documents that the fit knows too little of, and say which have no score."""
    tokens = np.diff(corpus.offsets)
    least = knownwords.least_known(fit.vocabulary) if min_known is None else min_known
    is_unfamiliar = knownwords.is_clearly_under(least, known, tokens)
    if min_known is None:
        is_unfamiliar |= knownwords.is_stemmed(fit.vocabulary, corpus)
    is_unfamiliar &= known > 0
    if n_unknown := np.count_nonzero(known == 0):
        resolver.warn(
            f"{n_unknown:,} of {corpus.n_documents:,} documents have no word that the fit "
            "knows. Their scores are NaN."
        )
    if is_unfamiliar.any():
        share = known[is_unfamiliar].sum() / tokens[is_unfamiliar].sum()
        resolver.warn(
            f"In {is_unfamiliar.sum():,} of {corpus.n_documents:,} documents the fit knows only "
            f"{share:.0%} of the tokens, far fewer than in its own text. Their scores are NaN. If "
            "they are in another language, stemmed or lemmatised, score them with a fit of such "
            f"text. To score them anyway, pass {argument('min_known', 0)}."
        )
        counts.data[np.repeat(is_unfamiliar, np.diff(counts.indptr))] = 0
        counts.eliminate_zeros()
