"""Anybody's word vectors, from a file or from memory, as words and a matrix; and back to gensim."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from pmemb.corpus.formats.word2vec import Keep, read_word2vec
from pmemb.errors import InputError, InputTypeError, import_extra, warn

type Embedding = Any
"""A `Fit`, a gensim model or its vectors, a vector file's path, a DataFrame or a mapping."""

_SHAPE = "An embedding needs one row of numbers for each word, all of the same length"


def read_vectors(source: Embedding, keep: Keep | None = None) -> tuple[list[str], np.ndarray]:
    """Read an embedding.

    Parameters
    ----------
    source : path, Fit, gensim model or vectors, DataFrame or mapping
        A file may be word2vec's text or binary, GloVe's or fastText's ``.vec``, and compressed.
    keep : callable, optional
        Takes a word and says whether it is wanted. The rest of a file is never held in memory.

    Returns
    -------
    words : list of str
        Each once, in the source's order. There are none if `keep` refuses them all.
    vectors : numpy.ndarray
        A new array of finite float64, with a row for each word.
    """
    keep = keep or (lambda word: True)
    if isinstance(source, str | os.PathLike):
        words, vectors = read_word2vec(source, keep)
        rows = list(range(len(words)))
    else:
        words, vectors, present = _in_memory(source)
        is_word = np.array([isinstance(word, str) for word in words])
        if not is_word.any():
            raise InputError(f"The vectors are labelled {words[:3]}. Put the words in the index.")
        if not is_word.all():
            warn(
                f"Dropped {np.sum(~is_word):,} vectors whose label is no word. pandas reads null "
                "and nan as missing, unless it is given keep_default_na=False."
            )
        rows = [row for row in np.flatnonzero(is_word * present).tolist() if keep(words[row])]
    first: dict[str, int] = {}
    if repeats := [words[row] for row in rows if first.setdefault(words[row], row) != row]:
        warn(f"Kept only the first vector of each repeated word, such as {repeats[0]!r}.")
    words, vectors = list(first), vectors[list(first.values())].astype(float, copy=False)
    if len(broken := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise InputError(
            f"The vector of {words[broken[0]]!r} is not finite. Drop the word or retrain."
        )
    return words, vectors


def to_gensim(words: list[str], counts: np.ndarray, vectors: np.ndarray) -> Any:
    """See `Fit.to_gensim`."""
    keyed = import_extra("gensim.models", "gensim").KeyedVectors(vectors.shape[1])
    keyed.add_vectors(list(words), vectors.astype(np.float32))
    keyed.expandos["count"] = counts.copy()
    return keyed


def _in_memory(source: Embedding) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The words, their vectors, and which of them the source really has a vector for."""
    import pandas as pd  # slow to import, and a query of a saved fit does not need it

    if isinstance(source, pd.DataFrame):
        return list(source.index), _matrix(source.to_numpy(), len(source)), np.ones(len(source))
    if isinstance(source, Mapping):
        return list(source), _matrix(list(source.values()), len(source)), np.ones(len(source))
    model: Any = getattr(source, "wv", source)
    for attribute in ("index_to_key", "words"):
        if hasattr(model, attribute) and hasattr(model, "vectors"):
            words = list(getattr(model, attribute))
            vectors = _matrix(model.vectors, len(words))
            # A fit has zeros for the words that its text lacks.
            return words, vectors, vectors.any(axis=1)
    raise InputTypeError(
        "An embedding is a Fit, gensim vectors, the path of a word2vec or GloVe file, or a "
        f"DataFrame indexed by word, not {type(source).__name__}. "
        "Label an array with pd.DataFrame(vectors, index=words)."
    )


def _matrix(vectors: Any, n_words: int) -> np.ndarray:
    is_float32 = getattr(vectors, "dtype", None) == np.float32  # too large, maybe, to widen whole
    try:
        matrix = np.asarray(vectors, dtype=np.float32 if is_float32 else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{_SHAPE}. In a DataFrame, the words go in the index.") from error
    if matrix.ndim != 2 or len(matrix) != n_words or not matrix.size:
        raise InputError(f"{_SHAPE}, not shape {matrix.shape} for {n_words} words.")
    return matrix
