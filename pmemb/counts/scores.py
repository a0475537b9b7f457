"""Each word's gradient under many weightings of the documents, from one pass over the text."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pmemb.counts.windows import (
    Shard,
    Window,
    even_bands,
    fetch_ahead,
    index_positions,
    shards,
    window_bounds,
)
from pmemb.jit import jit
from pmemb.parallel import parallel_map

if TYPE_CHECKING:
    from pmemb.corpus.corpus import Corpus


@dataclass(frozen=True, eq=False)
class WeightedText:
    """A corpus with several weightings of its units.

    Attributes
    ----------
    corpus : Corpus
    window : Window
    units : ndarray
        Each document's unit.
    weights : ndarray
        (units, weightings), in float32.
    """

    corpus: "Corpus"
    window: Window
    units: np.ndarray
    weights: np.ndarray

    def scores(
        self, words: slice, vectors: np.ndarray, contexts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Σ_v n⁺_wv σ(-ρ_wᵀα_v) α_v, the gradient of the positive examples, and Σ_v n⁺_wv.

        `vectors` has a row for each of `words`. The results are (words, weightings, dim) and
        (words, weightings).
        """
        vectors, contexts = (np.ascontiguousarray(part, "f4") for part in (vectors, contexts))
        scores = np.zeros((len(vectors), self.weights.shape[1], vectors.shape[1]), np.float32)
        totals = np.zeros(scores.shape[:2])
        reach = len(self.window.offset_weights)
        for shard in shards(self.corpus, reach, long=True):
            positions, starts = index_positions(shard.tokens, words.stop)
            starts = starts[words.start :]
            add = partial(
                _add_scores,
                shard,
                (positions, starts),
                (self.window.offset_weights, self.window.keep),
                (self.units, self.weights),
                (vectors, contexts),
                (scores, totals),
            )
            bands = [(band.start, band.stop) for band in even_bands(starts)]
            list(parallel_map(add, bands))
        row_keep = self.window.keep[words, None] / reach
        scores *= row_keep[..., None]
        return scores, totals * row_keep


@jit(fastmath=True, error_model="numpy")
def _add_scores(
    shard: Shard,
    index: tuple,
    window: tuple,
    weighting: tuple,
    embedding: tuple,
    results: tuple,
    rows: tuple[int, int],
) -> None:
    """Sum a word's windows over a document, then add that sum to every weighting at once."""
    tokens, documents, overlap, _ = shard
    (positions, starts), (offset_weights, keep) = index, window
    (units, weights), (vectors, contexts), (scores, totals) = weighting, embedding, results
    reach, dim = len(offset_weights), vectors.shape[1]
    # σ(-ρᵀα) is computed once for each context that the word meets.
    residuals, met_by = np.empty(len(contexts), np.float32), np.full(len(contexts), -1, np.int32)
    score, total = np.zeros(dim, np.float32), 0.0
    for row in range(rows[0], rows[1]):
        for at in range(starts[row], starts[row + 1]):
            fetch_ahead(tokens, documents, positions, at)
            centre = positions[at]
            document = documents[centre]
            first, stop = window_bounds(documents, overlap, centre, reach)
            for other in range(first, stop):
                if other == centre:
                    continue
                v = np.uint32(tokens[np.uint32(other)])
                count = offset_weights[np.uint32(abs(other - centre) - 1)] * keep[v]
                total += count
                if v >= len(contexts):
                    continue
                if met_by[v] != row:
                    s = np.float32(0)
                    for k in range(dim):
                        s += vectors[row, k] * contexts[v, k]
                    residuals[v], met_by[v] = 1 / (1 + np.exp(min(s, np.float32(30)))), row
                coefficient = np.float32(count) * residuals[v]
                for k in range(dim):
                    score[k] += coefficient * contexts[v, k]
            if at + 1 == starts[row + 1] or documents[positions[at + 1]] != document:
                for number in range(weights.shape[1]):
                    weight = weights[units[document], number]
                    totals[row, number] += weight * total
                    for k in range(dim):
                        scores[row, number, k] += weight * score[k]
                score[:], total = 0, 0.0
