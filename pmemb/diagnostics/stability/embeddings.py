"""Anybody's embedding as one kind of table: a row a word."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pmemb.corpus.formats.vectors import Embedding, read_vectors
from pmemb.errors import InputError


def as_table(embedding: Embedding) -> pd.DataFrame:
    """Finite vectors under unique words."""
    words, vectors = read_vectors(embedding)
    index = pd.Index(words, dtype=object, name="word", tupleize_cols=False)
    return pd.DataFrame(vectors, index, copy=False)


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
