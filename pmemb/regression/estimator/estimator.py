"""Refits of the contexts, which measure the error that a level inherits from them.

From the text and the shared fit to each word's regression, when a query asks for it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from pmemb.errors import require_choice, require_integer
from pmemb.inference.bootstrap import Replicates
from pmemb.inference.engine.blocks import WordBlocks
from pmemb.inference.engine.gradients import shard_gradients
from pmemb.inference.engine.resampling import MAX_CLUSTERS
from pmemb.model.counts.cells import Cells
from pmemb.model.counts.windows import Shard, TokenStream, Window
from pmemb.optimize.foldin import FoldIn
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.fit import Fit
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import Documents, Points, Unit
from pmemb.regression.estimator import background
from pmemb.regression.estimator.wordregression import (
    Curvature,
    WordGradients,
    WordRegression,
    WordVectors,
)
from pmemb.regression.leastsquares import Matrix, cheapest_form
from pmemb.storage import Record

N_REFITS = 4


class ContextRefits:
    """Made when they are first needed: they double the cost of a fit, and no contrast uses them."""

    def __init__(self, source: Replicates | np.ndarray, progressbar: bool | None = None) -> None:
        self._source, self._progressbar = source, progressbar

    def __call__(self, client: Any = None) -> np.ndarray:
        """(refits, contexts, dim). A file of an earlier format may hold none."""
        if isinstance(self._source, Replicates):
            refits = self._source.map(Replicates.contexts, zip(range(N_REFITS)), client)
            self._source = np.array(list(track(refits, "Refitting", N_REFITS, self._progressbar)))
        return self._source


BATCH = 64  # words that one thread takes at a time
COMMONEST = 20  # words are left out of a sample: they are grammar, and slow
SIDE_TOLERANCE = 0.05  # in posterior standard deviations
QUICK_WORDS = 500  # need no progress bar

# A term that is shrunk leaks into those correlated with it, so one that is held fixed is nearly
# free. A smooth under test is as loose as a vector's usual prior.
HELD_SCALE, TESTED_SCALE = 4.0, 0.4
CORRELATION = 0.2  # see `Estimator.discounted`


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit_groups` and `fit_regression` that queries need."""

    background: str
    moving: str
    seed: int
    n_draws: int
    n_resamples: int

    @classmethod
    def checked(
        cls, background: str, moving: str, seed: int, draws: int, resamples: int
    ) -> "Settings":
        require_choice("background", background, ["own", "pooled"])
        require_choice("moving", moving, ["targets", "all"])
        return cls(
            background,
            moving,
            require_integer("seed", seed, least=0),
            require_integer("draws", draws, least=2),
            require_integer("resamples", resamples, least=5),
        )


@dataclass(frozen=True, eq=False)
class Estimator:
    """Everything that a word's regression needs.

    Attributes
    ----------
    shared : Fit
        The fit to all the documents. Its word vectors are the pooled ones.
    scales : ndarray
        Each term's prior scale in a curve. Only a smooth's is used.
    units : dict
        For each covariate whose tests do not take the `documents`' unit, the one that they take.
    background : ndarray
        (directions, dim): what is left out of every word's move.
    """

    shared: Fit
    documents: Documents
    design: Design
    settings: Settings
    scales: np.ndarray
    context_refits: ContextRefits
    units: dict[str, Unit]
    background: np.ndarray

    def points(self, settings: list[dict[str, float]], coords: dict[str, Any]) -> Points:
        return self.design.points(self.documents, settings, coords)

    def testing(self, covariates: list[str]) -> "Estimator":
        """With the unit that has the largest design effect for these covariates."""
        units = [self.units.get(name, self.documents.unit) for name in covariates]
        unit = max(units, key=lambda unit: unit.effect)
        return self if unit is self.documents.unit else self.by(unit)

    def by(self, unit: Unit) -> "Estimator":
        return replace(self, documents=replace(self.documents, unit=unit))

    def unadjusted(self) -> "Estimator":
        return replace(self, shared=self.shared.unadjusted())

    def with_background(self) -> "Estimator":
        """With the directions in which the common words move together, if the settings ask."""
        if self.settings.background == "pooled":
            return self
        scales = np.full(self.design.matrix.shape[1], self.shared.prior_scale)
        halves = background.halves(self.design)

        def moves(word: WordGradients) -> np.ndarray:
            fits = [
                self.regression(word.weighted(2 * w), scales) for w in halves[:, word.documents]
            ]
            coefficients = np.stack([fit.coefficients[:-1] for fit in fits])
            return word.curvature.steps(coefficients).astype(np.float32)

        words = self.common_words(background.N_WORDS)
        coefficients = np.stack(self.map_words(moves, words, "Finding the background"))
        tokens = np.diff(self.documents.stream.offsets)
        directions = background.common_directions(coefficients, self.design, tokens)
        return replace(self, background=directions)

    def common_words(self, n: int) -> np.ndarray:
        """The `n` commonest words, after the very commonest if the vocabulary can spare those."""
        counts = self.shared.vocabulary.counts
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return ranked[COMMONEST * (len(ranked) > 15 * COMMONEST) :][:n]

    def curve_scales(self) -> np.ndarray:
        """Each column's prior scale in a level or a curve. Factors and lines are free."""
        return np.where(self.design.smooth_columns, self.scales[self.design.column_terms], np.inf)

    def word_scales(self, word: WordGradients) -> np.ndarray:
        """`curve_scales`, widened for a word that changes more than they allow.

        The smooths' scores T have the expectation Fβ, and the products of different clusters' parts
        sum to |Fβ|² without noise. The method of moments sets that equal to its prior mean.
        """
        scales, smooth = self.curve_scales(), np.flatnonzero(self.design.smooth_columns)
        if not len(smooth):
            return scales
        null = self.regression(word, np.where(self.design.smooth_columns, 0, np.inf))
        columns = null.unexplained(self.matrix[:, smooth])
        curvature = word.curvature
        parts = null.parts(columns) @ curvature.whitener
        observed = np.square(parts.sum(axis=0)).sum() - np.square(parts).sum()
        n_fitted = np.vdot(curvature.efficient_information @ curvature.whitener, curvature.whitener)
        noise = curvature.mean_information * n_fitted
        moments = columns.T * null.pattern_shares @ columns
        expected = noise * np.square(moments * scales[smooth]).sum()
        return scales * np.sqrt(max(observed / (expected + 1e-300), 1))

    def test_scales(self, tested: list[str]) -> np.ndarray:
        """The same in a test of these covariates."""
        loose = np.where(self.design.columns_with(tested), TESTED_SCALE, HELD_SCALE)
        return np.maximum(self.curve_scales(), loose)

    def regression(self, word: WordGradients, scales: np.ndarray) -> WordRegression:
        """A column whose scale is zero is left out of β."""
        scales = np.append(scales, np.inf)
        if scales.all():
            return WordRegression(word, self._stored_matrix, scales)
        return WordRegression(word, self.matrix[:, scales > 0], scales[scales > 0])

    def vectors(self, word: WordGradients, scales: np.ndarray, points: Points) -> WordVectors:
        return WordVectors(self.regression(word, scales), self.design.matrix, points)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The design's columns, and then the intercept's."""
        return np.column_stack([self.design.matrix, np.ones(len(self.design.matrix))])

    def map_words[T](
        self,
        function: Callable[[WordGradients], T],
        words: np.ndarray,
        label: str,
        client: Any = None,
    ) -> list[T]:
        """`function` of each word's `scores`, on threads or a cluster, with a bar if slow."""
        return self.map_batches(lambda batch: list(map(function, batch)), words, label, client)

    def map_batches[T](
        self,
        function: Callable[[Iterator[WordGradients]], list[T]],
        words: np.ndarray,
        label: str,
        client: Any = None,
    ) -> list[T]:
        """The same, for a `function` that takes some words at a time."""

        def of_batch(part: slice) -> list[T]:
            return function(self.scores(words[part]))

        batches = slices(len(words), min(BATCH, len(words) // 4 + 1))
        show = None if len(words) > QUICK_WORDS else False
        done = track(parallel_map(of_batch, batches, client), label, len(batches), show)
        return [result for results in done for result in results]

    def scores(self, words: np.ndarray, by_occurrence: bool = False) -> Iterator[WordGradients]:
        """Each word's, with a row for each document that uses it, or for each of its uses."""
        shared, documents, blocks = self.shared, self.documents, self.blocks(words)
        index, informations = documents.occurrences.take(words), blocks.likelihood_blocks()
        found = shard_gradients(*index, self._window, blocks.rho, blocks.alpha, by_occurrence)
        weights = documents.weights[found.documents]
        scores = weights.astype(np.float32)[:, None] * found.scores
        pairs = weights * found.pairs + 1e-9  # a window may be empty
        uses = np.ones(len(pairs), int) if by_occurrence else documents.word_counts[:, words].data
        patterns, clusters = self.design.patterns, documents.clusters
        precisions = np.broadcast_to(shared.word_prior.take(words).blocks(), informations.shape)
        bounds = pairwise(found.words.searchsorted(np.arange(len(words) + 1)))
        for word, information, precision, ends in zip(words, informations, precisions, bounds):
            own, numbers = slice(*ends), found.documents[slice(*ends)]
            yield WordGradients(
                word,
                shared.vectors[word],
                Curvature(information, precision, self.background),
                numbers,
                scores[own],
                pairs[own] / pairs[own].sum(),
                uses[own],
                patterns[numbers],
                clusters[numbers],
            )

    def discounted(self, word: WordGradients) -> WordGradients:
        """For a test: a stratum with n of the word's uses weighs 1 / (1 + r n).

        Uses that stand together repeat one another, and these are the weights of generalised least
        squares for a correlation r between them. A wrong r costs power, and not validity.
        """
        strata = self._strata[word.documents]
        uses = np.bincount(strata, word.shares) * self.shared.vocabulary.counts[word.word]
        weights = 1 / (1 + CORRELATION * uses[strata])
        return word.weighted(weights / (weights @ word.shares))

    def fit_apart(self, words: np.ndarray, uses: list[np.ndarray], start: np.ndarray) -> np.ndarray:
        """The vector that each word would have if these `uses` of it were a word of their own."""
        shared, bounds = self.shared, np.cumsum([0, *map(len, uses)])
        cells = self.counts(words, self.documents.occurrences.text, np.concatenate(uses), bounds)
        alpha, prior = shared.context_vectors, shared.word_prior.take(words)
        weights = (shared.vocabulary.counts * self._window.keep)[: len(alpha)] + 1
        return FoldIn(alpha, weights, prior, SIDE_TOLERANCE)(cells, start)[0]

    def pooled_errors(self, words: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """(replicates, words, dim): each word's `pooled_error`."""
        errors = np.zeros((len(signs), len(words), self.shared.vectors.shape[1]))

        def add(part: slice) -> None:
            for column, word in enumerate(self.scores(words[part]), part.start):
                errors[:, column] = pooled_error(word, signs)

        list(parallel_map(add, slices(len(words), BATCH)))
        return errors

    def inherited_errors(self, words: np.ndarray) -> np.ndarray:
        """(refits, words, dim): each pooled vector's response to each of `context_refits`."""
        shifts = self.context_refits() - self.shared.context_vectors
        batches = (words[part] for part in slices(len(words), BATCH))
        responses = parallel_map(lambda batch: self.blocks(batch).response(shifts), batches)
        return np.vstack(list(responses)).swapaxes(0, 1)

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

    def to_record(self) -> Record:
        return vars(self.settings) | {
            "shared": self.shared.to_record(),
            # One id for all the words that were left out, whose own ids hint at their spelling.
            "tokens": np.minimum(np.asarray(self.documents.stream.tokens), len(self.shared.words)),
            "offsets": self.documents.stream.offsets,
            "unit": dict(vars(self.documents.unit)),
            "tested_units": {
                str(self.design.index(n)): dict(vars(u)) for n, u in self.units.items()
            },
            "origins": self.documents.origins,
            "design": self.design.to_record(),
            "scales": self.scales,
            "context_refits": self.context_refits(),
            "background_directions": self.background,
        }

    @classmethod
    def from_record(cls, record: Record, shared: Fit) -> "Estimator":
        """The design is read as data. The formula is only a label, and is not parsed again."""
        stream = TokenStream(record["tokens"], record["offsets"], shared.words)
        design = Design.from_record(record["design"])
        directions = record["background_directions"]
        estimator = cls(
            shared,
            Documents(stream, Unit(**record["unit"]), record["origins"]),
            design,
            Settings(*(record[name] for name in Settings.__annotations__)),
            record["scales"],
            ContextRefits(record["context_refits"]),
            {design.names[int(n)]: Unit(**unit) for n, unit in record["tested_units"].items()},
            np.empty((0, shared.vectors.shape[1])) if directions is None else directions,
        )
        return estimator.with_background() if directions is None else estimator

    @cached_property
    def _stored_matrix(self) -> Matrix:
        return cheapest_form(self.matrix)

    @cached_property
    def _window(self) -> Window:
        shared = self.shared
        assert shared.counting is not None
        n_contexts, weights = len(shared.context_vectors), self.documents.weights
        window = shared.counting.window_over(shared.vocabulary.counts, n_contexts, weights)
        return replace(
            window, offsets_by_document=self.documents.offset_weights(window.offset_weights)
        )

    @cached_property
    def _strata(self) -> np.ndarray:
        """Documents of one pattern and one cluster are alike to every estimate and its error."""
        keys = self.design.patterns * MAX_CLUSTERS + self.documents.clusters
        return np.unique(keys, return_inverse=True)[1]


def pooled_error(word: WordGradients, signs: np.ndarray) -> np.ndarray:
    """(replicates, dim): the pooled vector's move (H + Λ)⁻¹ Σᵢ ±gᵢ."""
    ones = np.ones((word.patterns.max() + 1, 1))
    mean = WordRegression(word, ones, np.array([np.inf]))
    parts = mean.parts(ones)[:, 0] * mean.inflation(ones)[:, None]
    return signs[:, mean.present] @ parts @ word.curvature.covariance
