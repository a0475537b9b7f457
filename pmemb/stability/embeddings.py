"""Anybody's embedding as one kind of table: a row a word."""

import os
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pmemb.errors import InputError, InputTypeError, warn
from pmemb.stability.textfile import read_vectors

type Embedding = Any
"""A `Fit`, a gensim model or its vectors, a text file's path, a DataFrame or a mapping."""


def as_table(embedding: Embedding) -> pd.DataFrame:
    """Finite vectors under unique words."""
    words, vectors = _words_and_vectors(embedding)
    index = pd.Index(list(words), dtype=object, name="word", tupleize_cols=False)
    table = pd.DataFrame(_matrix(vectors, len(index)), index, copy=False)
    if len(broken := index[~np.isfinite(table.to_numpy()).all(axis=1)]):
        raise InputError(f"The vector of {broken[0]!r} is not finite. Drop the word or retrain.")
    if len(repeats := index[index.duplicated()]):
        warn(f"Kept only the first vector of each repeated word, such as {repeats[0]!r}.")
        return table[~index.duplicated()]
    return table


def match_words(embeddings: Sequence[Embedding]) -> tuple[pd.Index, list[np.ndarray]]:
    """The words that all embeddings share, in the first one's order, and each one's vectors."""
    tables = [as_table(embedding) for embedding in embeddings]
    if len(dims := {table.shape[1] for table in tables}) > 1:
        raise InputError(f"The embeddings have dimensions {sorted(dims)}. Train them with one dim.")
    words = tables[0].index
    for table in tables[1:]:
        words = words[words.isin(table.index)]
    if len(words) < 2:
        raise InputError(
            f"The embeddings share {len(words)} words, and at least 2 are needed. "
            "Words are matched by exact spelling: check case and tokenisation."
        )
    return words, [table.reindex(words).to_numpy() for table in tables]


def _words_and_vectors(embedding: Embedding) -> tuple[Any, Any]:
    if isinstance(embedding, str | os.PathLike):
        return read_vectors(embedding)
    if isinstance(embedding, pd.DataFrame):
        return embedding.index, embedding.to_numpy()
    if isinstance(embedding, Mapping):
        return embedding.keys(), list(embedding.values())
    source: Any = getattr(embedding, "wv", embedding)
    for words in ("index_to_key", "words"):
        if hasattr(source, words) and hasattr(source, "vectors"):
            # A fit has zeros for the words that its text lacks, and they would seem stable.
            present = np.any(source.vectors, axis=1)
            return list(compress(getattr(source, words), present)), source.vectors[present]
    raise InputTypeError(
        "An embedding is a Fit, gensim vectors, the path of a word2vec or GloVe text file, or a "
        f"DataFrame indexed by word, not {type(embedding).__name__}. "
        "Label an array with pd.DataFrame(vectors, index=words)."
    )


def _matrix(vectors: Any, n_words: int) -> np.ndarray:
    remedy = "An embedding needs one row of numbers for each word, all of the same length"
    try:
        matrix = np.asarray(vectors, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{remedy}. In a DataFrame, the words go in the index.") from error
    if matrix.ndim != 2 or len(matrix) != n_words or not matrix.size:
        raise InputError(f"{remedy}, not shape {matrix.shape} for {n_words} words.")
    return matrix
