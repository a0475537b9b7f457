"""Choosing a text's vocabulary, and numbering its tokens by it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pmemb.corpus import tokens as arrays
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError


def rank(
    words: list[str],
    is_stop: np.ndarray,
    tokens: np.ndarray,
    rules: Vocabulary,
    max_vocab: int | None,
) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary of `tokens`, which are positions in `words`, and the tokens renumbered.

    The commonest words come first and the stop words last. A word that no token has is forgotten.
    The new vocabulary takes its spelling, `min_count` and `stopwords` from `rules`.
    """
    counts = arrays.count(tokens, len(words))
    table = pa.table({"stop": is_stop, "rarity": -counts, "word": pa.array(words, pa.large_utf8())})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    order = order[counts[order] > 0]
    ranked, counts, is_stop = np.array(words, object)[order].tolist(), counts[order], is_stop[order]
    if is_stop.all():
        raise InputError("Every word of the corpus is in stopwords. Shorten that list.")
    size = int(np.count_nonzero(counts[~is_stop][:max_vocab] >= rules.min_count))
    if size == 0:
        raise InputError(
            f"min_count={rules.min_count} removes all {len(ranked):,} words of the {len(tokens):,} "
            f"tokens: the commonest, {ranked[0]!r:.60}, has count {counts[0]:,}. "
            "Lower min_count, or bring more text."
        )
    vocabulary = replace(
        rules,
        words=ranked[:size],
        counts=counts[:size],
        rare_words=ranked[size:],
        rare_counts=counts[size:],
        n_stopped=int(is_stop.sum()),
        coverage=float(counts[:size].sum() / len(tokens)),
        is_inherited=False,
    )
    ranks = np.zeros(len(words), np.int32)
    ranks[order] = np.arange(len(order))
    return vocabulary, arrays.store(ranks[block] for _, block in arrays.scan(tokens))
