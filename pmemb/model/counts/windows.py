"""Sliding a window over the token stream, a shard at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.tokens import release
from pmemb.errors import require_memory
from pmemb.jit import Function, Jitted, loop
from pmemb.parallel import parallel_map, slices

SHARD_TOKENS = 1 << 22
BAND_TOKENS = 1 << 16  # that one thread takes at a time


class TokenStream(NamedTuple):
    """All that counting needs of a `Corpus`. An id past the end of `words` is skipped."""

    tokens: np.ndarray
    offsets: np.ndarray
    words: list[str]


type Tokens = Corpus | TokenStream
type Counted = tuple[sparse.csr_array, np.ndarray]


class Shard(NamedTuple):
    """Vocabulary tokens from number `start` on. The first `overlap` end the shard before too."""

    tokens: np.ndarray
    documents: np.ndarray
    overlap: int
    start: int


def shards(corpus: Tokens, window: int, long: bool = False) -> Iterator[Shard]:
    """Cut the corpus up. As in word2vec, words under ``min_count`` take no place in a window.

    By default shards are small and several, to be shared among workers. `long` ones are for
    threads that share one shard: fewer shards leave less to add up.
    """
    size = min(SHARD_TOKENS, max(len(corpus.tokens) // 2 + 1, SHARD_TOKENS // 16))
    before, start = np.empty((2, 0), np.int32), 0  # the end of the last shard, and its place
    for part in slices(len(corpus.tokens), 8 * SHARD_TOKENS if long else size):
        tokens, documents = _vocabulary_tokens(corpus, part)
        if before.size:
            tokens, documents = np.append(before[0], tokens), np.append(before[1], documents)
        yield Shard(tokens, documents, before.shape[1], start)
        before = np.stack([tokens[-window:], documents[-window:]])
        start += len(tokens) - before.shape[1]


def _vocabulary_tokens(corpus: Tokens, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Those of a part of the tokens that are words of the vocabulary, and their documents."""
    tokens = np.asarray(corpus.tokens[part])
    is_word = tokens < len(corpus.words)
    offsets = (corpus.offsets - part.start).clip(0, len(tokens))
    lengths = np.diff(offsets - np.flatnonzero(~is_word).searchsorted(offsets))
    tokens = tokens[is_word].astype(np.int32, copy=False)
    release(corpus.tokens)
    return tokens, np.arange(len(lengths), dtype=np.int32).repeat(lengths)


@dataclass(frozen=True, eq=False)
class Occurrences:
    """A shard, or the whole text. Word w stands at ``positions[starts[w]:starts[w + 1]]``."""

    text: Shard
    positions: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, corpus: Tokens) -> "Occurrences":
        n_tokens = len(corpus.tokens)
        require_memory(12.0 * n_tokens, f"Indexing {n_tokens:,} tokens", "Use a part of them.")
        text = Shard(*_vocabulary_tokens(corpus, slice(0, n_tokens)), overlap=0, start=0)
        return cls(text, *index_positions(text.tokens, len(corpus.words)))

    def places(self, word: int) -> np.ndarray:
        return self.positions[self.starts[word] : self.starts[word + 1]]

    def take(self, words: np.ndarray) -> tuple[Shard, np.ndarray, np.ndarray]:
        """The text, `positions` and `starts` for these words alone."""
        places = [self.places(word) for word in words]
        return self.text, np.concatenate(places), np.cumsum([0, *map(len, places)])


class IndexedText:
    """The `Occurrences` of each long shard in turn. A text of only one is indexed only once."""

    def __init__(self, corpus: Tokens, window: int) -> None:
        self._corpus, self._window = corpus, window
        self._only: list[Occurrences] = []

    def __iter__(self) -> Iterator[Occurrences]:
        each, n_words = shards(self._corpus, self._window, long=True), len(self._corpus.words)
        indexed = (Occurrences(shard, *index_positions(shard.tokens, n_words)) for shard in each)
        if not self._only and len(self._corpus.tokens) <= 8 * SHARD_TOKENS:
            self._only = list(indexed)
        return iter(self._only or indexed)

    def __reduce__(self) -> tuple[Any, ...]:
        """The index stays behind; a worker makes its own."""
        return IndexedText, (self._corpus, self._window)


def index_positions(rows: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Row r's tokens stand at ``positions[starts[r]:starts[r + 1]]``. Others are left out."""
    positions, starts = np.empty(len(rows), np.int32), np.zeros(n_rows + 2, np.int64)
    _counting_sort(rows, positions, starts)
    return positions[: starts[-1]], starts[:-1]


def even_bands(starts: np.ndarray) -> list[slice]:
    """Cut the rows of `index_positions` into bands with about equally many tokens."""
    cuts = starts.searchsorted(np.arange(starts[0], starts[-1], BAND_TOKENS))
    return [slice(*pair) for pair in pairwise(np.unique([0, *cuts, len(starts) - 1]))]


def words_by_document(corpus: Tokens) -> sparse.csr_array:
    """How often each word occurs in each document: (documents, words)."""
    shape = len(corpus.offsets) - 1, len(corpus.words)
    counts = sparse.csr_array(shape, dtype=np.int32)
    for part in slices(len(corpus.tokens), SHARD_TOKENS):
        tokens, documents = _vocabulary_tokens(corpus, part)
        counts += sparse.csr_array((np.ones_like(tokens), (documents, tokens)), shape)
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
    offsets_by_document : ndarray, optional
        (documents, offsets): what the documents' gradients take in place of `offset_weights`.
    """

    offset_weights: np.ndarray
    keep: np.ndarray
    n_contexts: int
    document_weights: np.ndarray
    offsets_by_document: np.ndarray | None = None

    def count(self, shard: Shard, positions: np.ndarray, starts: np.ndarray) -> Counted:
        """Add up, as row r, the neighbours of the tokens at ``positions[starts[r]:starts[r + 1]]``.

        Returns the summed weights, before subsampling, and each row's total over every
        neighbour, context or not, after subsampling of the neighbours.
        """
        n_rows, reach = len(starts) - 1, min(len(self.offset_weights), len(shard.tokens))
        most_cells = np.minimum(2 * reach * np.diff(starts), self.n_contexts)
        weights = self.offset_weights, self.keep, self.document_weights
        n_cells, totals = np.zeros(n_rows, np.int64), np.zeros(n_rows)

        def count_band(band: slice) -> tuple[np.ndarray, np.ndarray]:
            capacity = most_cells[band].sum() + 1
            values, columns = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
            # The last slot takes the neighbours that are not contexts, which spares a branch.
            room = np.zeros(self.n_contexts + 1), np.zeros(self.n_contexts // 64 + 1, np.uint64)
            text = *shard[:3], positions, starts[band.start : band.stop + 1]
            n = _count_rows(text, weights, room, (values, columns, n_cells[band], totals[band]))
            return values[:n], columns[:n]

        # Room that is never written takes no memory, and is cut off below.
        data, indices = np.empty(most_cells.sum(), np.float32), np.empty(most_cells.sum(), np.int32)
        end = 0
        for values, columns in parallel_map(count_band, even_bands(starts)):
            start, end = end, end + len(values)
            data[start:end], indices[start:end] = values, columns
        data.resize(end, refcheck=False)
        indices.resize(end, refcheck=False)
        indptr = np.append(0, n_cells).cumsum(dtype=sparse.get_index_dtype(maxval=end))
        return sparse.csr_array((data, indices, indptr), (n_rows, self.n_contexts)), totals

    def count_words(self, shard: Shard) -> Counted:
        """`count`, with a row for each word."""
        return self.count(shard, *index_positions(shard.tokens, len(self.keep)))


@loop
def _counting_sort(rows: np.ndarray, positions: np.ndarray, starts: np.ndarray) -> None:
    n_rows = len(starts) - 2
    for position in range(len(rows)):
        if 0 <= rows[position] < n_rows:
            starts[rows[position] + 2] += 1
    for row in range(n_rows):
        starts[row + 2] += starts[row + 1]
    for position in range(len(rows)):
        row = rows[position]
        if 0 <= row < n_rows:
            positions[starts[row + 1]] = position
            starts[row + 1] += 1


@loop
def _count_rows(text: tuple, weights: tuple, room: tuple, out: tuple) -> int:
    """Fill in the cells' values and columns, and each row's number of cells and its total."""
    tokens, documents, overlap, positions, starts = text
    offset_weights, keep, document_weights = weights
    (sums, marks), (values, columns, n_cells, totals) = room, out
    reach, n_contexts = len(offset_weights), np.uint64(len(sums) - 1)
    stored: Any = np.int64(0)  # a plain 0 would compile `_flush` twice
    for row in range(len(totals)):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            fetch_ahead(tokens, documents, positions, at)
            centre = positions[at]
            document_weight = document_weights[documents[centre]]
            first, stop = window_bounds(documents, overlap, centre, reach)
            for other in range(first, stop):
                if other != centre:
                    # Unsigned indices spare numba's test for negative ones.
                    token = np.uint32(tokens[np.uint32(other)])
                    weight = offset_weights[np.uint32(abs(other - centre) - 1)] * document_weight
                    total += weight * keep[token]
                    column = min(np.uint64(token), n_contexts)
                    sums[column] += weight
                    marks[column >> np.uint64(6)] |= np.uint64(1) << (column & np.uint64(63))
        if starts[row + 1] > starts[row]:
            before, stored = stored, _flush(room, values, columns, stored)
            n_cells[row], totals[row] = stored - before, total
    return stored


@loop
def _flush(room: tuple, values: np.ndarray, columns: np.ndarray, stored: int) -> int:
    """Move a row out of the accumulator. Walking its bit marks gives sorted columns cheaply."""
    sums, marks = room
    for block in range(len(marks)):
        bits = marks[block]
        while bits:
            rest = bits & (bits - np.uint64(1))
            lowest = (np.float64(bits ^ rest).view(np.int64) >> 52) - 1023  # its binary exponent
            column = 64 * block + lowest
            values[stored], columns[stored] = sums[column], column
            stored += 1 if column < len(sums) - 1 and sums[column] > 0 else 0
            sums[column], bits = 0.0, rest
        marks[block] = 0
    return stored


@loop
def window_bounds(documents: np.ndarray, overlap: int, centre: int, reach: int) -> tuple[int, int]:
    """The places around `centre` in its document, less the pairs that the shard before counted."""
    document = documents[centre]
    first, stop = max(centre - reach, 0), min(centre + reach + 1, len(documents))
    # Walking out from the centre, a window costs nothing past the ends of its document.
    if documents[first] != document:
        first = centre
        while documents[first - 1] == document:
            first -= 1
    if documents[stop - 1] != document:
        stop = centre + 1
        while documents[stop] == document:
            stop += 1
    return (overlap if centre < overlap else first), stop


@loop
def fetch_ahead(tokens: np.ndarray, documents: np.ndarray, positions: np.ndarray, at: int) -> None:
    """Start loading a later occurrence's window. A word's occurrences are far apart in memory."""
    centre = positions[min(at + 8, len(positions) - 1)]
    for place in (centre - 5, centre + 5):
        prefetch(tokens, place)
        prefetch(documents, place)


def _as_intrinsic(typing: Function, **_: Any) -> Any:
    import numba.extending

    return (lambda *_: None) if numba.config.DISABLE_JIT else numba.extending.intrinsic(typing)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading ``array[index]`` into the cache. Any index is harmless."""
    import numba
    from llvmlite import ir
    from numba.core import cgutils

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(value) for value in (0, 3, 1)]  # to read, to keep, as data
        kind = ir.FunctionType(ir.VoidType(), [part.type for part in (address, *options)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *options])

    return numba.void(array, numba.int64), build


prefetch = Jitted(_prefetch, _as_intrinsic)
