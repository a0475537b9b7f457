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
    """Every occurrence of some words, sorted by word.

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

    def cells(self, groups: np.ndarray, weights: np.ndarray, column_scales: np.ndarray) -> Cells:
        """Counts with a row for each (group, word), given each occurrence's group and weight.

        `column_scales`, (groups, contexts), weighs the neighbours; the negatives follow.
        """
        n_groups, n_words = len(column_scales), len(self.words)
        add = summing(groups * n_words + self.which, weights, n_groups * n_words)
        sums = (add @ self._sums).tocsc().tocsr()  # the round trip sorts, faster than sorting
        keep = self._counting.keep(self._frequencies)
        totals = add @ self._totals - sums @ keep[: sums.shape[1]]
        bounds = sums.indptr[::n_words]
        for scales, start, stop in zip(column_scales, bounds, bounds[1:]):
            sums.data[start:stop] *= scales[sums.indices[start:stop]]
        totals = (totals + sums @ keep[: sums.shape[1]]).clip(0)
        row_keep = np.tile(keep[self.words], n_groups)
        return self._counting.cells(sums, totals, row_keep, self._frequencies)
