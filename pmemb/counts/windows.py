"""Sliding a window over the token stream, a shard at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from pmemb.jit import jit
from pmemb.parallel import slices

if TYPE_CHECKING:
    from pmemb.corpus.corpus import Corpus

SHARD_TOKENS = 1 << 22


class Shard(NamedTuple):
    """Vocabulary tokens from number `start` on. The first `overlap` end the shard before too."""

    tokens: np.ndarray
    documents: np.ndarray
    overlap: int
    start: int


class TokenStream(NamedTuple):
    """All that counting needs of a `Corpus`. An id past the end of `words` is skipped."""

    tokens: np.ndarray
    offsets: np.ndarray
    words: list[str]


def shards(corpus: "Corpus | TokenStream", window: int) -> Iterator[Shard]:
    """Cut the corpus up. As in word2vec, words under ``min_count`` take no place in a window."""
    tokens = documents = np.empty(0, np.int32)
    start = 0
    size = min(SHARD_TOKENS, max(len(corpus.tokens) // 2 + 1, SHARD_TOKENS // 16))
    for part in slices(len(corpus.tokens), size):
        fresh = np.asarray(corpus.tokens[part])
        lengths = np.diff(corpus.offsets.clip(part.start, part.stop))
        owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        kept = fresh < len(corpus.words)
        overlap = min(window, len(tokens))
        start += len(tokens) - overlap
        tokens = np.concatenate([tokens[-window:], fresh[kept]])
        documents = np.concatenate([documents[-window:], owners[kept]])
        yield Shard(tokens, documents, overlap, start)


def words_by_document(corpus: "Corpus | TokenStream") -> sparse.csr_array:
    """How often each word occurs in each document: (documents, words)."""
    shape = len(corpus.offsets) - 1, len(corpus.words)
    counts = sparse.csr_array(shape, dtype=np.int32)
    for tokens, documents, overlap, _ in shards(corpus, 1):
        places = documents[overlap:], tokens[overlap:]
        counts += sparse.csr_array((np.ones(len(tokens) - overlap, np.int32), places), shape)
    return counts


def summing(rows: np.ndarray, weights: np.ndarray, n_rows: int) -> sparse.csr_array:
    """The matrix that adds item i, times its weight, to row ``rows[i]``."""
    (items,) = weights.nonzero()
    places = rows[items].astype(np.int32), items.astype(np.int32)
    return sparse.csr_array((weights[items].astype(np.float32), places), (n_rows, len(rows)))


@dataclass(frozen=True, eq=False)
class Window:
    """What a centre word sees.

    Attributes
    ----------
    offset_weights : ndarray
        The weight of a neighbour 1, 2, ... places away.
    keep : ndarray
        Each word's probability of surviving subsampling.
    n_contexts : int
        Only this many leading words get a column.
    document_weights : ndarray
    """

    offset_weights: np.ndarray
    keep: np.ndarray
    n_contexts: int
    document_weights: np.ndarray

    def count(
        self, shard: Shard, rows: np.ndarray, n_rows: int
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Add each token's neighbours to the row that `rows` names for it (none, if negative).

        Returns the summed weights, before subsampling, and each row's total over every
        neighbour, context or not, after subsampling of the neighbours.
        """
        positions, starts = index_positions(rows, n_rows)
        longest = np.bincount(shard.documents).max(initial=1)
        data, indices, indptr, totals = _count_rows(
            *shard[:3],
            positions,
            starts,
            self.offset_weights[:longest],
            self.keep,
            self.n_contexts,
            self.document_weights,
        )
        return sparse.csr_array((data, indices, indptr), (n_rows, self.n_contexts)), totals

    def count_words(self, shard: Shard) -> tuple[sparse.csr_array, np.ndarray]:
        """`count`, with a row for each word."""
        return self.count(shard, shard.tokens, len(self.keep))


@jit()
def index_positions(rows: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Counting sort: row r's tokens stand at ``positions[starts[r]:starts[r + 1]]``."""
    starts = np.zeros(n_rows + 2, np.int64)
    for row in rows:
        if row >= 0:
            starts[row + 2] += 1
    for row in range(n_rows):
        starts[row + 2] += starts[row + 1]
    positions = np.empty(starts[-1], np.int32)
    for position, row in enumerate(rows):
        if row >= 0:
            positions[starts[row + 1]] = position
            starts[row + 1] += 1
    return positions, starts[:-1]


@jit(inline="always")
def window_bounds(documents: np.ndarray, overlap: int, centre: int, reach: int) -> tuple[int, int]:
    """The places around `centre` in its document, less the pairs that the shard before counted."""
    document = documents[centre]
    first = overlap if centre < overlap else max(centre - reach, 0)
    stop = min(centre + reach + 1, len(documents))
    if first < stop and (documents[first] != document or documents[stop - 1] != document):
        # A window costs nothing past the ends of its document.
        near = documents[first:stop]
        stop = first + np.searchsorted(near, document, side="right")
        first += np.searchsorted(near, document)
    return first, stop


@jit()
def _count_rows(
    tokens: np.ndarray,
    documents: np.ndarray,
    overlap: int,
    positions: np.ndarray,
    starts: np.ndarray,
    offset_weights: np.ndarray,
    keep: np.ndarray,
    n_contexts: int,
    document_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    n_rows, window = len(starts) - 1, len(offset_weights)
    capacity = 0
    for row in range(n_rows):
        capacity += min(2 * window * (starts[row + 1] - starts[row]), n_contexts)
    data, indices = np.empty(capacity + 1, np.float32), np.empty(capacity + 1, np.int32)
    indptr, totals = np.zeros(n_rows + 1, np.int32), np.zeros(n_rows)
    # The last slot takes the neighbours that are not contexts, which spares a branch.
    sums, marks = np.zeros(n_contexts + 1), np.zeros(n_contexts // 64 + 1, np.uint64)
    stored = 0
    for row in range(n_rows):
        total = 0.0
        for centre in positions[starts[row] : starts[row + 1]]:
            document = documents[centre]
            first, stop = window_bounds(documents, overlap, centre, window)
            for other in range(first, stop):
                if other != centre:
                    weight = offset_weights[abs(other - centre) - 1] * document_weights[document]
                    total += weight * keep[tokens[other]]
                    column = min(tokens[other], n_contexts)
                    sums[column] += weight
                    marks[column >> 6] |= np.uint64(1) << np.uint64(column & 63)
        if starts[row + 1] > starts[row]:
            stored = _flush(sums, marks, data, indices, stored)
        indptr[row + 1], totals[row] = stored, total
    return data[:stored].copy(), indices[:stored].copy(), indptr, totals


@jit()
def _flush(
    sums: np.ndarray, marks: np.ndarray, data: np.ndarray, indices: np.ndarray, stored: int
) -> int:
    """Move a row out of the accumulator. Walking its bit marks gives sorted columns cheaply."""
    for block in range(len(marks)):
        bits = marks[block]
        while bits:
            rest = bits & (bits - np.uint64(1))
            lowest = (np.float64(bits ^ rest).view(np.int64) >> 52) - 1023  # its binary exponent
            column = 64 * block + lowest
            data[stored], indices[stored] = sums[column], column
            stored += 1 if column < len(sums) - 1 and sums[column] > 0 else 0
            sums[column], bits = 0.0, rest
        marks[block] = 0
    return stored
