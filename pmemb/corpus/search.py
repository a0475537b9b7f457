"""Finding words in a corpus, so that a user can read the text behind a number."""

from collections.abc import Iterable
from itertools import islice, product

import numpy as np
import pandas as pd

from pmemb.corpus.phrases import find_phrases
from pmemb.corpus.tokens import document_at, scan
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.corpus.wordlist import word_list
from pmemb.errors import InputError

MOST_PHRASES = 200_000


def lookup(
    vocabulary: Vocabulary, tokens: np.ndarray, offsets: np.ndarray, words: Iterable[str]
) -> pd.DataFrame:
    """See `Corpus.lookup`."""
    words = [match for word in word_list(words) for match in vocabulary.expand(word, rare=True)]
    vocabulary.warn_of_other_entries(words)
    unseen = len(vocabulary.token_words)  # an id that no token has
    ids = np.array([unseen if (i := vocabulary.token_id(w)) is None else i for w in words])
    n_ids = unseen + 1
    counts, documents = np.zeros((2, n_ids), np.int64)
    wanted, latest = np.isin(np.arange(n_ids), ids), np.full(n_ids, -1)
    for start, block in scan(tokens):
        at = np.flatnonzero(wanted[block])
        pairs = pd.unique(document_at(offsets, start + at) * n_ids + block[at])
        document, token = np.divmod(pairs, n_ids)
        counts += np.bincount(block[at], minlength=n_ids)
        # A document that began in an earlier block may be counted already.
        documents += np.bincount(token[document > latest[token]], minlength=n_ids)
        np.maximum.at(latest, token, document)
    return pd.DataFrame(
        {"count": counts[ids], "documents": documents[ids], "in_vocabulary": ids < len(vocabulary)},
        index=pd.Index(words, name="word"),
    )


def find_runs(
    vocabulary: Vocabulary, tokens: np.ndarray, offsets: np.ndarray, words: Iterable[str]
) -> np.ndarray:
    """A row for each place where one of the words or phrases stands: its start and its stop."""
    phrases = word_list(words)
    parts = [word for phrase in phrases for word in vocabulary.split(phrase)]
    if unseen := [word for word in parts if not token_runs(vocabulary, word)]:
        raise vocabulary.unknown(unseen)
    vocabulary.warn_of_other_entries(phrases)
    wanted = {run: 0 for phrase in phrases for run in token_runs(vocabulary, phrase)}
    return find_phrases(tokens, offsets, wanted)[:, :2]


def token_runs(vocabulary: Vocabulary, phrase: str) -> list[tuple[int, ...]]:
    """Each sequence of token ids that a word or phrase stands for. An unseen word gives none."""
    choices = (vocabulary.expand(word, rare=True) for word in vocabulary.split(phrase))
    ids = [[token for word in words for token in vocabulary.token_ids(word)] for words in choices]
    if len(runs := list(islice(product(*ids), MOST_PHRASES))) == MOST_PHRASES:
        raise InputError(f"The wildcards stand for over {MOST_PHRASES:,} phrases. Lengthen them.")
    return runs


def keep_near(runs: np.ndarray, others: np.ndarray, reach: int, offsets: np.ndarray) -> np.ndarray:
    """The runs that have another within `reach` tokens, in the same document."""
    starts, stops = runs.T
    documents = document_at(offsets, starts)
    firsts = np.maximum(starts - reach, offsets[documents])
    lasts = np.minimum(stops + reach, offsets[documents + 1])
    other_starts, other_ends = others[:, 0], np.sort(others[:, 1] - 1)
    before = other_ends.searchsorted(starts) > other_ends.searchsorted(firsts)
    after = other_starts.searchsorted(lasts) > other_starts.searchsorted(stops)
    return runs[before | after]
