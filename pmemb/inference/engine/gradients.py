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

from pmemb.jit import fast_loop
from pmemb.model.counts import windows
from pmemb.model.counts.windows import IndexedText, Shard, Window, fetch_ahead, window_bounds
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
    vectors, others = (np.ascontiguousarray(side, np.float32) for side in (vectors, others))
    table = window.offsets_by_document
    weights = window.offset_weights[None] if table is None else table, window.keep
    most, dim = starts[-1] - starts[0], vectors.shape[1]
    rows = *np.empty((2, most), np.int32), np.empty((most, dim), np.float32), np.empty(most)
    scratch = np.empty(len(others), "f4"), np.full(len(others), -1, np.int32), np.zeros(dim, "f4")
    text = shard.tokens, shard.documents, shard.overlap, positions, starts
    n_rows = _walk_windows(text, weights, vectors, others, by_occurrence, rows, scratch)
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

    def of_band(index: windows.Occurrences, starts: np.ndarray, band: slice) -> Gradients:
        places = index.text, index.positions, starts[band.start : band.stop + 1]
        found = shard_gradients(*places, window, vectors[band], others, by_occurrence)
        return found._replace(words=band.start + found.words)

    for index in text:
        starts = index.starts[first_word : first_word + len(vectors) + 1]
        yield from parallel_map(partial(of_band, index, starts), windows.even_bands(starts))


def add_weighted(
    sums: np.ndarray, groups: np.ndarray, weights: np.ndarray, keys: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Add ``outer(weights[keys[i]], values[i])`` to ``sums[groups[i]]`` for each i."""
    # One type of index, since each combination of types is compiled anew.
    _add_weighted(sums, np.asarray(groups, np.uintp), weights, np.asarray(keys, np.uintp), values)
    return sums


@fast_loop
def _add_weighted(
    sums: np.ndarray, groups: np.ndarray, weights: np.ndarray, keys: np.ndarray, values: np.ndarray
) -> None:
    for i in range(len(values)):
        group, key = groups[i], keys[i]
        for column in range(weights.shape[1]):
            weight = weights[key, column]
            for k in range(values.shape[1]):
                sums[group, column, k] += weight * values[i, k]


@fast_loop
def _walk_windows(
    text: tuple,
    weights: tuple,
    vectors: np.ndarray,
    others: np.ndarray,
    by_occurrence: bool,
    rows: tuple,
    scratch: tuple,
) -> int:
    """Fill in the `rows`, and return their number. Unsigned indices spare a test for negatives."""
    tokens, documents, overlap, positions, starts = text
    offset_weights, keep = weights
    row_words, row_places, gradients, pairs = rows
    residuals, met_by, gradient = scratch  # σ(-ρᵀα) is computed once for each context that is met
    (n_kinds, reach), (n_words, dim) = offset_weights.shape, vectors.shape
    total, row = 0.0, 0
    for word in range(n_words):
        for at in range(starts[word], starts[word + 1]):
            fetch_ahead(tokens, documents, positions, at)
            centre = positions[at]
            first, stop = window_bounds(documents, overlap, centre, reach)
            kind = documents[centre] if n_kinds > 1 else 0
            for other in range(first, stop):
                if other == centre:
                    continue
                v = np.uint32(tokens[np.uint32(other)])
                count = offset_weights[kind, np.uint32(abs(other - centre) - 1)] * keep[v]
                total += count
                if v >= len(others):
                    continue
                if met_by[v] != word:
                    logit = np.float32(0)
                    for k in range(dim):
                        logit += vectors[word, k] * others[v, k]
                    logit = logit if logit < 30 else np.float32(30)  # or exp would overflow
                    residuals[v], met_by[v] = 1 / (1 + np.exp(logit)), word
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
