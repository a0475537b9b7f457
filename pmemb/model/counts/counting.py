"""From a corpus to the counts that word2vec would see on average."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.errors import (
    InputError,
    require_between,
    require_boolean,
    require_choice,
    require_integer,
    wording,
)
from pmemb.jit import loop
from pmemb.model.counts.cells import Cells, RankOne, take_rows
from pmemb.model.counts.windows import Counted, IndexedText, Shard, Window, shards
from pmemb.parallel import parallel_map, slices, track


@dataclass(frozen=True)
class Counting:
    """The settings of `count_pairs`."""

    window: int = 5
    negatives: float = 5
    negative_power: float = 0.75
    subsample: float = 1e-3
    weighting: str = "linear"
    sample_negatives: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        vars(self).update(  # past the frozen dataclass's __setattr__
            window=require_integer("window", self.window),
            seed=require_integer("seed", self.seed, least=0),
            sample_negatives=require_boolean("sample_negatives", self.sample_negatives),
        )
        require_between("negatives", self.negatives, 0)
        require_between("negative_power", self.negative_power, -10, 10)
        require_choice("weighting", self.weighting, ["linear", "flat"])
        if not isinstance(self.subsample, Real) or not 0 <= self.subsample < 1:
            raise InputError(f"subsample must be 0 or a small fraction, not {self.subsample!r}.")

    def count(
        self,
        corpus: Corpus,
        n_contexts: int,
        weights: np.ndarray | None = None,
        client: Any = None,
        progressbar: bool | None = False,
        index: IndexedText | None = None,
    ) -> Cells:
        """Count every word against the first `n_contexts`, with a weight for each document.

        To count one corpus under many weights, pass the same `index` of it each time.
        """
        if weights is None:
            frequencies, weights = corpus.word_counts, np.ones(corpus.n_documents)
        else:
            frequencies = np.zeros(len(corpus.words))
            for shard in (part.text for part in index) if index else shards(corpus, 1):
                in_shard = np.zeros_like(frequencies)
                _add_words(shard, weights, in_shard)
                frequencies += in_shard
        window = self.window_over(frequencies, n_contexts, weights)
        if client is None:  # the threads share each shard
            parts: Iterable = (
                window.count(part.text, part.positions, part.starts)
                for part in index or IndexedText(corpus, self.window)
            )
        else:
            parts = parallel_map(window.count_words, shards(corpus, self.window), client)
        sums, totals = _add_up(track(parts, "Counting pairs", show=progressbar))
        if not np.any(totals):
            raise InputError(
                "No two vocabulary words stand together in a document, so there are no pairs to "
                "count. Give whole sentences or documents, not a word each, or lower "
                + wording("min_count.", "--min-count.")
            )
        cells = self.cells(sums, totals, window.keep, frequencies)
        negative = _sample(cells.negative, self.seed) if self.sample_negatives else cells.negative
        return Cells(cells.positive, negative)

    def window_over(self, frequencies: np.ndarray, n_contexts: int, weights: np.ndarray) -> Window:
        """The window. Its weights are whole numbers, so sums do not depend on document order."""
        linear = np.arange(self.window, 0.0, -1)
        offset_weights = linear if self.weighting == "linear" else np.full_like(linear, self.window)
        return Window(offset_weights, self.keep(frequencies), n_contexts, weights)

    def keep(self, frequencies: np.ndarray) -> np.ndarray:
        """Each word's probability of surviving subsampling."""
        if self.subsample == 0:
            return np.ones(len(frequencies))
        ratio = self.subsample * frequencies.sum() / np.maximum(frequencies, 1e-9)
        return np.minimum(np.sqrt(ratio) + ratio, 1.0)

    def noise(self, frequencies: np.ndarray) -> np.ndarray:
        """Each word's probability of being drawn as a negative example."""
        noise = np.where(frequencies > 0, np.maximum(frequencies, 1e-9) ** self.negative_power, 0)
        return noise / max(noise.sum(), 1e-300)

    def cells(
        self,
        sums: sparse.csr_array,
        totals: np.ndarray,
        row_keep: np.ndarray,
        frequencies: np.ndarray,
    ) -> Cells:
        """Turn what a `Window` counted into expected counts. `sums` is scaled in place."""
        column_keep = self.keep(frequencies)

        def scale(rows: slice) -> None:
            band = take_rows(sums, rows)
            row_scale = np.repeat(row_keep[rows] / self.window, np.diff(band.indptr))
            band.data *= row_scale * column_keep[band.indices]

        list(parallel_map(scale, slices(sums.shape[0], 1024)))
        row_totals = self.negatives * totals * row_keep / self.window
        return Cells(sums, RankOne(row_totals, self.noise(frequencies)[: sums.shape[1]]))


def _add_up(parts: Iterable[Counted]) -> Counted:
    """Sum the shards' counts, like sizes first, so that few additions touch the large total."""
    stack: list[Counted] = []

    def merge_top() -> None:
        (sums, totals), (more_sums, more_totals) = stack.pop(), stack.pop()
        stack.append((sums + more_sums, totals + more_totals))

    for part in parts:
        stack.append(part)
        while len(stack) > 1 and 3 * stack[-1][0].nnz >= stack[-2][0].nnz:
            merge_top()
    while len(stack) > 1:
        merge_top()
    return stack[0] if stack else (sparse.csr_array((0, 0)), np.zeros(0))


@loop
def _add_words(shard: Shard, weights: np.ndarray, counts: np.ndarray) -> None:
    for at in range(shard.overlap, len(shard.tokens)):
        counts[shard.tokens[at]] += weights[shard.documents[at]]


def _sample(expected: RankOne, seed: int) -> sparse.csr_array:
    """Draw each word's negatives. Draws of a word that is not a context are discarded."""
    rng = np.random.default_rng(seed)
    n_contexts = len(expected.columns)
    shares = np.append(expected.columns, max(1 - expected.columns.sum(), 0))
    edges = np.cumsum(shares)
    columns, counts = [], []
    for total in np.floor(expected.rows.round(6) + rng.random(len(expected.rows))).astype(int):
        if total > n_contexts:
            drawn, times = np.arange(len(shares)), rng.multinomial(total, shares / shares.sum())
        else:
            drawn, times = np.unique(edges.searchsorted(rng.random(total)), return_counts=True)
        kept = (drawn < n_contexts) & (times > 0)
        columns.append(drawn[kept].astype(np.int32))
        counts.append(times[kept].astype(np.float32))
    indptr = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array(
        (np.concatenate(counts), np.concatenate(columns), indptr), expected.shape
    )
