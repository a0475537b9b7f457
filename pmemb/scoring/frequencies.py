"""Scores that need no fit: how often the words of a list are used."""

from functools import partial

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.search import PhraseIds, find_phrases, token_runs, without_overlaps
from pmemb.corpus.tokens import document_at
from pmemb.corpus.wordlist import word_list
from pmemb.errors import InputError, warn
from pmemb.queries.info import FitSettings, Kind, ResultInfo
from pmemb.queries.lookup import Words, name_some
from pmemb.scoring.knownwords import require_corpus
from pmemb.scoring.measured import MeasuredDocuments, Weights
from pmemb.scoring.scores import Columns, Scores, named_poles

PER = 1000  # tokens


def count_words(corpus: Corpus, concept: Words | tuple[Words, Words]) -> Scores:
    """Count a list's words in each document, per thousand tokens. It needs no fit.

    Every token counts, whether or not its word is in the vocabulary. Where entries overlap in the
    text, the first and longest counts alone: with "not good" listed, its "good" is not counted.

    Parameters
    ----------
    corpus : Corpus
    concept : sequence of str, or a tuple of two
        Words, phrases and wildcards such as ``"klima*"``. Two lists give the first one's rate minus
        the second's. An entry that never occurs counts as zero, and a warning names it.

    Returns
    -------
    Scores

    Examples
    --------
    >>> count_words(corpus, ["klima*"]).mean("year")  # doctest: +SKIP
    """
    require_corpus(corpus, "count_words")
    lists = [word_list(words, name) for name, words in named_poles(concept).items()]
    runs = [{entry: token_runs(corpus.vocabulary, entry) for entry in each} for each in lists]
    first = set().union(*runs[0].values())
    second = set().union(*runs[1].values()) if len(runs) == 2 else set()
    if first == second != set():
        raise InputError("Both lists hold the same words, so they cancel out. Give different ones.")
    ids = {run: column for column, run in enumerate(sorted(first | second))}
    spelt = [" ".join(corpus.vocabulary.token_words[list(run)]) for run in ids]

    typed = [entry for each in lists for entry in each]
    if not ids:
        raise corpus.vocabulary.unknown(typed)
    corpus.vocabulary.warn_of_other_entries(typed)
    counts = _counts(corpus, ids)
    uses = counts.sum(axis=0)
    occurring = {run for run, column in ids.items() if uses[column]}
    by_entry, warnings = runs[0] | runs[-1], []
    if absent := [entry for entry, found in by_entry.items() if occurring.isdisjoint(found)]:
        warnings.append(f"These never occur in the corpus, and count as zero: {name_some(absent)}.")
    if shared := [spelt[ids[run]] for run in sorted(first & second)]:
        warnings.append(f"Both lists hold {name_some(shared)}, which count for neither.")
    for message in warnings:
        warn(message)

    # The last column holds all other tokens.
    signs = np.array([(run in first) - (run in second) for run in ids] + [0])
    weights = Weights.without_draws(PER * signs.astype(float), exact=True)
    # Half a use more of each word keeps the variance above zero (Jeffreys' prior).
    measured = MeasuredDocuments.of(counts, weights, at_large=(weights.values, uses + 0.5))
    info = ResultInfo(
        Kind.SCORES,
        FitSettings(method="count"),
        "score",
        warnings=warnings,
        lists=dict(zip("ab", lists)),
        dropped=absent,
    )
    columns = Columns(spelt, signs, partial(_counts, ids=ids))
    return Scores(corpus, columns, measured, measured.tokens, info)


def _counts(corpus: Corpus, ids: PhraseIds) -> sparse.csr_array:
    """(documents, runs + 1): the uses of each run of tokens, and the document's other tokens."""
    starts, _, found = without_overlaps(find_phrases(corpus.tokens, corpus.offsets, ids)).T
    places = document_at(corpus.offsets, starts), found
    uses = sparse.csr_array((np.ones(len(found)), places), (corpus.n_documents, len(ids)))
    others = np.diff(corpus.offsets) - uses.sum(axis=1)
    return sparse.hstack([uses, sparse.csr_array(others[:, None])], "csr")
