"""Finding words in a corpus, so that a user can read the text behind a number."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pmemb.corpus.tokens import document_at, scan
from pmemb.corpus.wordlist import word_list

if TYPE_CHECKING:
    from pmemb.corpus.corpus import Corpus


def lookup(corpus: "Corpus", words: Iterable[str]) -> pd.DataFrame:
    """See `Corpus.lookup`."""
    words, vocabulary = word_list(words), corpus.vocabulary
    unseen = len(vocabulary.token_words)  # an id that no token has
    ids = np.array([unseen if (i := vocabulary._token_id(w)) is None else i for w in words])
    counts, documents = _tally(corpus, ids, unseen + 1)
    return pd.DataFrame(
        {"count": counts[ids], "documents": documents[ids], "in_vocabulary": ids < len(vocabulary)},
        index=pd.Index(words, name="word"),
    )


def concordance(
    corpus: "Corpus", words: Iterable[str], width: int, limit: int | None
) -> pd.DataFrame:
    """See `Corpus.concordance`."""
    at = _occurrences(corpus, word_list(words))
    if limit is not None and len(at) > limit:
        at = at[np.linspace(0, len(at) - 1, limit).round().astype(int)]
    documents = document_at(corpus.offsets, at)
    starts = np.maximum(at - width, corpus.offsets[documents])
    stops = np.minimum(at + 1 + width, corpus.offsets[documents + 1])
    spans = {"left": (starts, at), "word": (at, at + 1), "right": (at + 1, stops)}
    lines = pd.DataFrame({side: _passages(corpus, *span) for side, span in spans.items()})
    metadata = corpus.metadata.iloc[documents].reset_index(drop=True)
    metadata = metadata.rename(columns={side: f"{side}_metadata" for side in spans})
    return lines.join(metadata).set_axis(pd.Index(documents, name="document"))


def _tally(corpus: "Corpus", ids: np.ndarray, n_ids: int) -> tuple[np.ndarray, np.ndarray]:
    """The occurrences of each listed id, and the number of documents that they fall in."""
    counts, documents = np.zeros((2, n_ids), np.int64)
    wanted, latest = np.isin(np.arange(n_ids), ids), np.full(n_ids, -1)
    for start, block in scan(corpus.tokens):
        at = np.flatnonzero(wanted[block])
        pairs = pd.unique(document_at(corpus.offsets, start + at) * n_ids + block[at])
        document, token = np.divmod(pairs, n_ids)
        counts += np.bincount(block[at], minlength=n_ids)
        # A document that began in an earlier block may be counted already.
        documents += np.bincount(token[document > latest[token]], minlength=n_ids)
        np.maximum.at(latest, token, document)
    return counts, documents


def _occurrences(corpus: "Corpus", words: list[str]) -> np.ndarray:
    ids = [corpus.vocabulary._token_id(word) for word in words]
    if unseen := [word for word, token in zip(words, ids) if token is None]:
        raise corpus.vocabulary._unknown(unseen)
    return np.concatenate(
        [at + np.flatnonzero(np.isin(block, np.array(ids))) for at, block in scan(corpus.tokens)]
    )


def _passages(corpus: "Corpus", starts: np.ndarray, stops: np.ndarray) -> pd.Series:
    words, tokens = corpus.vocabulary.token_words, np.asarray(corpus.tokens)
    return pd.Series([" ".join(words[tokens[a:b]]) for a, b in zip(starts, stops)], dtype="str")
