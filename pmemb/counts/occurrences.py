"""The neighbours of single occurrences, so that a few words can be recounted in any grouping."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pmemb.counts.cells import Cells
from pmemb.counts.counting import Counting
from pmemb.counts.windows import Shard, TokenStream, shards, summing
from pmemb.parallel import parallel_map


@dataclass(frozen=True, eq=False)
class Occurrences:
    """Every occurrence of some words, sorted by word and then in the order of the text.

    Attributes
    ----------
    words : ndarray
        The words, ascending.
    which : ndarray
        For each occurrence, its word's position in `words`.
    documents : ndarray
        For each occurrence, its document.
    """

    words: np.ndarray
    which: np.ndarray
    documents: np.ndarray
    _sums: sparse.csr_array
    _totals: np.ndarray
    _counting: Counting
    _frequencies: np.ndarray

    @classmethod
    def find(
        cls,
        stream: TokenStream,
        words: np.ndarray,
        counting: Counting,
        frequencies: np.ndarray,
        n_contexts: int,
    ) -> "Occurrences":
        """Scan the text once for `words`, which must be distinct and ascending."""
        window = counting.window_over(frequencies, n_contexts, np.ones(len(stream.offsets) - 1))
        wanted = np.isin(np.arange(len(frequencies)), words)

        def scan(shard: Shard) -> tuple:
            (places,) = wanted[shard.tokens].nonzero()
            rows = np.full(len(shard.tokens), -1, np.int32)
            rows[places] = np.arange(len(places))
            found = shard.tokens[places], shard.documents[places], shard.start + places
            return *window.count(shard, rows, len(places)), *found

        sums, *rest = zip(*parallel_map(scan, shards(stream, counting.window)))
        totals, tokens, documents, places = map(np.concatenate, rest)
        # An occurrence in a shard's overlap has neighbours in two shards, and so two rows.
        _, first, numbers = np.unique(places, return_index=True, return_inverse=True)
        tokens, documents = tokens[first], documents[first]
        order = np.argsort(tokens, kind="stable")
        merge = summing(np.argsort(order)[numbers], np.ones(len(numbers)), len(order))
        which = words.searchsorted(tokens[order])
        counts = merge @ sparse.vstack(sums, "csr"), merge @ totals
        return cls(words, which, documents[order], *counts, counting, frequencies)

    def added_up(self, rows: np.ndarray, weights: np.ndarray, row_words: np.ndarray) -> Cells:
        """Counts in which occurrence i adds to row ``rows[i]`` with its weight, which may be zero.

        `row_words` holds the word that each row belongs to.
        """
        add = summing(rows, weights, len(row_words))
        sums = (add @ self._sums).tocsc().tocsr()  # the round trip sorts, faster than sorting
        row_keep = self._counting.keep(self._frequencies)[row_words]
        return self._counting.cells(sums, add @ self._totals, row_keep, self._frequencies)
