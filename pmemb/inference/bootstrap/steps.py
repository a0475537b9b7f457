"""One Newton step for every word in every replicate, with the contexts held fixed.

Let G be the sum of a word's unit scores, Λ and μ its prior, and c its count in a
replicate over its count in the corpus. Its negative examples grow by c, and at the mode their
gradient is Λ(ρ - μ) - G. So in the replicate the log-posterior has the gradient

    g = G* - c G + (c - 1) Λ(ρ - μ),

where G* is G under the replicate's weights, and the step is (c H + Λ)⁻¹ g. No term needs the
negative examples, which are most of a fit's cost. H is the optimiser's rough `SharedCurvature`.

Windows are symmetric, so a context's examples are its word's. Thus α ≈ ρQ for an orthogonal Q, and
a context's step is its word's times Q. What that misses is measured with the rest, by the refits.
"""

from typing import NamedTuple

import numpy as np

from pmemb.inference.bootstrap.replicated import Moves
from pmemb.inference.bootstrap.replicates import Replicates
from pmemb.inference.engine.scores import add_weighted, corpus_scores
from pmemb.model.counts.occurrences import IndexedText
from pmemb.model.counts.spectral import information
from pmemb.model.counts.windows import Window
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import parallel_map, slices
from pmemb.progress import track

BYTES_A_PASS = 2**28  # of gradients; the text is read once for each such share of the words
BAND = 128  # words that one thread takes at a time


class WeightedText(NamedTuple):
    """A text, each document's unit, and the units' `weights`: (units, weightings)."""

    text: IndexedText
    units: np.ndarray
    window: Window
    weights: np.ndarray

    def scores(
        self, words: slice, vectors: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """G, (words, weightings, dim), and the number of pairs, (words, weightings)."""
        shape = len(vectors), self.weights.shape[1]
        scores, pairs = np.zeros((*shape, vectors.shape[1]), np.float32), np.zeros((*shape, 1))
        for found in corpus_scores(self.text, self.window, vectors, others, words.start):
            units = self.units[found.documents]
            add_weighted(scores, found.words, self.weights, units, found.scores)
            add_weighted(pairs, found.words, self.weights, units, found.pairs[:, None])
        return scores, pairs[..., 0]


def newton_steps(
    replicates: Replicates, n_replicates: int, progressbar: bool | None = False
) -> Moves:
    """The steps of ρ."""
    model, mode, text = replicates.model, replicates.mode, _weighted(replicates, n_replicates)
    informations, (n_words, dim) = information(model.counts), mode.rho.shape
    curvature = SharedCurvature(mode.alpha.astype("f4"), information(model.core_cells, axis=0))
    axes = curvature.axes  # along which H is diagonal, and so the scores are taken
    contexts = mode.alpha @ axes
    steps = Moves.empty(n_replicates, 0, mode.rho.shape)

    def step(job: tuple[slice, np.ndarray, np.ndarray]) -> None:
        rows, scores, totals = job  # (weighting, word, dim) and (weighting, word)
        prior = mode.word_prior.take(rows)
        growth = np.divide(totals[1:], totals[0], out=np.ones_like(totals[1:]), where=totals[0] > 0)
        c = growth[..., None].astype("f4")
        pull = prior.penalty(mode.rho[rows])[1].astype("f4") @ axes
        gradients = scores[1:] - pull - c * (scores[0] - pull)
        gradients /= curvature.blocks(growth * informations[rows], prior.precision_along(axes))
        steps.put(rows, gradients @ axes.T)

    def read(words: slice) -> None:
        scores, totals = text.scores(words, mode.rho[words] @ axes, contexts)
        jobs = (
            (_within(words, band), scores[band].swapaxes(0, 1), totals[band].T)
            for band in slices(len(scores), BAND)
        )
        list(parallel_map(step, jobs))

    passes = slices(n_words, max(BYTES_A_PASS // (4 * (1 + n_replicates) * dim), 1))
    for words in track(passes, "Reweighting", len(passes), progressbar):
        read(words)
    return steps


def _weighted(replicates: Replicates, n_replicates: int) -> WeightedText:
    """The text as it is, and then under each replicate's weights."""
    model, units = replicates.model, replicates.units
    assert units is not None and model.counting is not None
    weights = np.ones((units.codes.max() + 1, 1 + n_replicates), np.float32)
    for number in range(n_replicates):
        weights[:, 1 + number] = replicates.weights(number)
    window = model.counting.window_over(model.vocabulary.counts, model.core, np.ones(0))
    return WeightedText(replicates.text, units.codes, window, weights)


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)
