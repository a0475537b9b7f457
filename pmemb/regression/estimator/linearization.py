"""The model near its shared fit: from the text to each word's gradients and its regression."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from pmemb.inference.engine.blocks import WordBlocks, outer_triangles
from pmemb.inference.engine.gradients import shard_gradients
from pmemb.inference.engine.resampling import MAX_CLUSTERS
from pmemb.model.counts.cells import Cells
from pmemb.model.counts.windows import Shard, Window
from pmemb.optimize.foldin import FoldIn
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.fit import Fit
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import Documents, Unit
from pmemb.regression.estimator.wordregression import (
    Curvature,
    WordGradients,
    WordRegression,
)
from pmemb.regression.leastsquares import Matrix, cheapest_form

BATCH = 64  # words that one thread takes at a time
MOST_TRIANGLE_BYTES = 2**28
COMMONEST = 20  # words are left out of a sample: they are grammar, and slow
SIDE_TOLERANCE = 0.05  # in posterior standard deviations
QUICK_WORDS = 500  # need no progress bar
CORRELATION = 0.2  # see `Linearization.discounted`

FEW_ROWS = 1000  # for a word; with fewer, NumPy's calls take more time than their arithmetic
_ONE_THREAD = threading.Lock()


@dataclass(frozen=True, eq=False)
class Linearization:
    """Everything that a word's regression needs. Words are taken up when a query asks for them.

    Attributes
    ----------
    shared : Fit
        The fit to all the documents. Its word vectors are the pooled ones.
    background : ndarray
        (directions, dim): what is left out of every word's move.
    """

    shared: Fit
    documents: Documents
    unit: Unit
    design: Design
    background: np.ndarray

    @staticmethod
    def pooled(shared: Fit, documents: Documents, unit: Unit, design: Design) -> "Linearization":
        """With nothing left out of the words' moves."""
        return Linearization(
            shared, documents, unit, design, np.empty((0, shared.vectors.shape[1]))
        )

    def gradients(
        self, words: np.ndarray, by_occurrence: bool = False, triangles: np.ndarray | None = None
    ) -> list[WordGradients]:
        """Each word's, with a row for each document that uses it, or for each of its uses."""
        shared, documents, blocks = self.shared, self.documents, self.blocks(words)
        informations = blocks.likelihood_blocks(triangles)
        precisions = np.broadcast_to(shared.word_prior.take(words).blocks(), informations.shape)
        curvatures = Curvature.of_words(informations, precisions, self.background)

        index = documents.occurrences.take(words)
        found = shard_gradients(*index, self._window, blocks.rho, blocks.alpha, by_occurrence)
        weights = documents.weights[found.documents]
        gradients = weights.astype(np.float32)[:, None] * found.gradients
        pairs = weights * found.pairs + 1e-9  # a window may be empty
        uses = np.ones(len(pairs), int) if by_occurrence else documents.word_counts[:, words].data
        patterns, clusters = (
            self.design.patterns[found.documents],
            self.unit.clusters[found.documents],
        )
        bounds = found.words.searchsorted(np.arange(len(words) + 1))
        return [
            WordGradients(
                word,
                shared.vectors[word],
                curvature,
                found.documents[rows],
                gradients[rows],
                pairs[rows] / pairs[rows].sum(),
                uses[rows],
                patterns[rows],
                clusters[rows],
            )
            for word, curvature, rows in zip(words, curvatures, map(slice, bounds, bounds[1:]))
        ]

    def regression(self, word: WordGradients, scales: np.ndarray) -> WordRegression:
        """On the design's columns, with these prior `scales`, and an intercept."""
        return WordRegression(word, self._stored_matrix, np.append(scales, np.inf))

    def regression_without(
        self, columns: np.ndarray, scales: np.ndarray
    ) -> Callable[[WordGradients], WordRegression]:
        """`regression` under the null hypothesis that the marked `columns` have no effect."""
        kept = np.append(~columns, True)
        return partial(
            WordRegression, design=self.matrix[:, kept], scales=np.append(scales, np.inf)[kept]
        )

    def map_words[T](
        self,
        function: Callable[[WordGradients], T],
        words: np.ndarray,
        label: str,
        client: Any = None,
        small_calls: bool = False,
    ) -> list[T]:
        """`function` of each word's `gradients`, on threads or a cluster, with a bar if slow.

        Threads that all make `small_calls` to NumPy spend their time handing over the GIL. So one
        at a time makes them, while the others do the large products behind their next words.
        """
        batches = [words[part] for part in slices(len(words), min(BATCH, len(words) // 4 + 1))]
        of_batch = partial(self._map_batch, function, small_calls, self._triangles(len(words)))
        done = parallel_map(of_batch, batches, client)
        show = None if len(words) > QUICK_WORDS else False
        return list(chain(*track(done, label, len(batches), show)))

    def _triangles(self, n_words: int) -> np.ndarray | None:
        """They pay for many words, if every cell counts and they are not too large."""
        alpha, counting = self.shared.context_vectors, self.shared.counting
        assert counting is not None
        is_small = 2 * alpha.size * alpha.shape[1] <= MOST_TRIANGLE_BYTES
        pays = n_words >= 4 * BATCH and is_small and not counting.sample_negatives
        return outer_triangles(alpha) if pays else None

    def _map_batch(
        self, function: Callable, small_calls: bool, triangles: np.ndarray | None, words: np.ndarray
    ) -> list:
        batch = self.gradients(words, triangles=triangles)
        are_short = np.mean([len(word.documents) for word in batch]) < FEW_ROWS
        with _ONE_THREAD if small_calls and are_short else nullcontext():
            return list(map(function, batch))

    def common_words(self, n: int) -> np.ndarray:
        """The `n` commonest words, after the very commonest if the vocabulary can spare those."""
        counts = self.shared.vocabulary.counts
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        first = COMMONEST if len(ranked) > 15 * COMMONEST else 0
        return ranked[first : first + n]

    def discounted(self, word: WordGradients) -> WordGradients:
        """For a test: n uses of the word in one pattern and one cluster weigh 1 / (1 + r n) each.

        Uses that stand together repeat one another, and these are the weights of generalised least
        squares for a correlation r between them. A wrong r costs power, and not validity.
        """
        together = self._pattern_and_cluster[word.documents]
        uses = np.bincount(together, word.shares) * self.shared.vocabulary.counts[word.word]
        weights = 1 / (1 + CORRELATION * uses[together])
        return word.weighted(weights / (weights @ word.shares))

    def fit_apart(self, words: np.ndarray, uses: list[np.ndarray], start: np.ndarray) -> np.ndarray:
        """The vector that each word would have if these `uses` of it were a word of their own."""
        shared, bounds = self.shared, np.cumsum([0, *map(len, uses)])
        cells = self.counts(words, self.documents.occurrences.text, np.concatenate(uses), bounds)
        alpha, prior = shared.context_vectors, shared.word_prior.take(words)
        weights = (shared.vocabulary.counts * self._window.keep)[: len(alpha)] + 1
        return FoldIn(alpha, weights, prior, SIDE_TOLERANCE)(cells, start)[0]

    def blocks(self, words: np.ndarray) -> WordBlocks:
        """These words' parts of the Hessian, at their pooled vectors."""
        shared, cells = self.shared, self.counts(words, *self.documents.occurrences.take(words))
        precision = shared.word_prior.take(words).blocks()
        return WordBlocks(cells, shared.vectors[words], shared.context_vectors, precision)

    def counts(
        self, words: np.ndarray, text: Shard, positions: np.ndarray, starts: np.ndarray
    ) -> Cells:
        """A row of counts for each run of `positions`, which are occurrences of `words`."""
        assert self.shared.counting is not None
        counted, keep = self._window.count(text, positions, starts), self._window.keep
        return self.shared.counting.cells(*counted, keep[words], self.shared.vocabulary.counts)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The design's columns, and then the intercept's."""
        return np.column_stack([self.design.matrix, np.ones(len(self.design.matrix))])

    @cached_property
    def _stored_matrix(self) -> Matrix:
        return cheapest_form(self.matrix)

    @cached_property
    def _window(self) -> Window:
        shared = self.shared
        assert shared.counting is not None
        n_contexts, weights = len(shared.context_vectors), self.documents.weights
        window = shared.counting.window_over(shared.vocabulary.counts, n_contexts, weights)
        by_document = self.documents.offset_weights(window.offset_weights)
        return replace(window, offsets_by_document=by_document)

    @cached_property
    def _pattern_and_cluster(self) -> np.ndarray:
        keys = self.design.patterns * MAX_CLUSTERS + self.unit.clusters
        return np.unique(keys, return_inverse=True)[1]
