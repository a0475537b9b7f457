"""What each document, or each occurrence, adds to the gradient of a word's vector.

The windows around word w in document i give it the positive examples n⁺_iv, whose gradient is

    G_i = Σ_v n⁺_iv σ(-ρ_wᵀα_v) α_v,        from N_i = Σ_v n⁺_iv pairs.

Their negative examples are N_i times a gradient that all the documents share, so no comparison or
reweighting of documents needs them. Windows are symmetric: with ρ and α exchanged, the same sums
are the gradients of a context.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pmemb.jit import jit
from pmemb.model.counts.windows import (
    IndexedText,
    Shard,
    Window,
    even_bands,
    fetch_ahead,
    window_bounds,
)
from pmemb.parallel import parallel_map


class Gradients(NamedTuple):
    """A row for each word in each document that has it, or for each of its occurrences.

    Attributes
    ----------
    words : ndarray
        The row's word, as a position in the vectors that were given.
    places, documents : ndarray
        Where its last occurrence stands among the vocabulary's tokens, and in which document.
    gradients : ndarray
        G, (rows, dim).
    pairs : ndarray
        N.
    """

    words: np.ndarray
    places: np.ndarray
    documents: np.ndarray
    gradients: np.ndarray
    pairs: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return self.gradients


def shard_gradients(
    shard: Shard,
    positions: np.ndarray,
    starts: np.ndarray,
    window: Window,
    vectors: np.ndarray,
    others: np.ndarray,
    by_occurrence: bool = False,
) -> Gradients:
    """The gradients of the words that stand at ``positions[starts[k]:starts[k + 1]]``.

    `vectors` has a row for each of them, and `others` are the vectors of the other side.
    """
    embedding = tuple(np.ascontiguousarray(side, np.float32) for side in (vectors, others))
    table = window.offsets_by_document
    weights = window.offset_weights[None] if table is None else table, window.keep
    # Arrays are made here, since numba is slow to compile their making.
    most, dim = starts[-1] - starts[0], vectors.shape[1]
    rows = *np.empty((2, most), np.int32), np.empty((most, dim), np.float32), np.empty(most)
    scratch = np.empty(len(others), "f4"), np.full(len(others), -1, np.int32), np.zeros(dim, "f4")
    text = shard, positions, starts
    n_rows = _walk_windows(*text, *weights, *embedding, by_occurrence, rows, scratch)
    words, at, gradients, pairs = (field[:n_rows] for field in rows)
    return Gradients(words, shard.start + at.astype(int), shard.documents[at], gradients, pairs)


def corpus_gradients(
    text: IndexedText,
    window: Window,
    vectors: np.ndarray,
    others: np.ndarray,
    first_word: int = 0,
    by_occurrence: bool = False,
) -> Iterator[Gradients]:
    """The gradients of a run of the vocabulary's words, a few words at a time, on threads."""
    others = others.astype(np.float32, copy=False)

    def of_band(shard: Shard, positions: np.ndarray, starts: np.ndarray, band: slice) -> Gradients:
        starts = starts[band.start : band.stop + 1]
        found = shard_gradients(
            shard, positions, starts, window, vectors[band], others, by_occurrence
        )
        return found._replace(words=band.start + found.words)

    for index in text:
        starts = index.starts[first_word : first_word + len(vectors) + 1]
        of_shard = partial(of_band, index.text, index.positions, starts)
        yield from parallel_map(of_shard, even_bands(starts))


@jit(fastmath=True)
def add_weighted(
    sums: np.ndarray, groups: np.ndarray, weights: np.ndarray, keys: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Add ``outer(weights[keys[i]], values[i])`` to ``sums[groups[i]]`` for each i."""
    for i in range(len(values)):
        group, key = groups[i], keys[i]
        for column in range(weights.shape[1]):
            weight = weights[key, column]
            for k in range(values.shape[1]):
                sums[group, column, k] += weight * values[i, k]
    return sums


@jit(fastmath=True, error_model="numpy")
def _walk_windows(
    shard: Shard,
    positions: np.ndarray,
    starts: np.ndarray,
    offset_weights: np.ndarray,
    keep: np.ndarray,
    vectors: np.ndarray,
    others: np.ndarray,
    by_occurrence: bool,
    rows: tuple,
    scratch: tuple,
) -> int:
    """Fill in the `rows`, and return their number."""
    tokens, documents, overlap, _ = shard
    reach, dim = offset_weights.shape[1], vectors.shape[1]
    row_words, row_places, gradients, pairs = rows
    residuals, met_by, gradient = scratch  # σ(-ρᵀα) is computed once for each context that is met
    total, row = 0.0, 0
    for word in range(len(vectors)):
        for at in range(starts[word], starts[word + 1]):
            fetch_ahead(tokens, documents, positions, at)
            centre = positions[at]
            first, stop = window_bounds(documents, overlap, centre, reach)
            kind = min(documents[centre], len(offset_weights) - 1)
            for other in range(first, stop):
                if other == centre:
                    continue
                v = np.uint32(tokens[np.uint32(other)])
                count = offset_weights[kind, np.uint32(abs(other - centre) - 1)] * keep[v]
                total += count
                if v >= len(others):
                    continue
                if met_by[v] != word:
                    s = np.float32(0)
                    for k in range(dim):
                        s += vectors[word, k] * others[v, k]
                    residuals[v], met_by[v] = 1 / (1 + np.exp(min(s, np.float32(30)))), word
                coefficient = np.float32(count) * residuals[v]
                for k in range(dim):
                    gradient[k] += coefficient * others[v, k]
            is_last = at + 1 == starts[word + 1]
            if by_occurrence or is_last or documents[positions[at + 1]] != documents[centre]:
                own_keep = np.float32(keep[tokens[centre]] / reach)
                for k in range(dim):
                    gradients[row, k], gradient[k] = own_keep * gradient[k], 0
                row_words[row], row_places[row] = word, centre
                pairs[row], total, row = own_keep * total, 0.0, row + 1
    return row
