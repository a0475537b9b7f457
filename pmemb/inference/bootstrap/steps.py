"""One Newton step for every word in every replicate, with the other side's vectors held fixed.

Let G be the sum of a word's unit scores, Λ and μ its prior, and c its count in a
replicate over its count in the corpus. Its negative examples grow by c, and at the mode their
gradient is Λ(ρ - μ) - G. So in the replicate the log-posterior has the gradient

    g = G* - c G + (c - 1) Λ(ρ - μ),

where G* is G under the replicate's weights, and the step is (c H + Λ)⁻¹ g. No term needs the
negative examples, which are most of a fit's cost. H is the optimiser's rough `SharedCurvature`.
"""

from typing import NamedTuple

import numpy as np

from pmemb.counts.occurrences import IndexedText
from pmemb.counts.spectral import information
from pmemb.counts.windows import Window
from pmemb.engine.scores import add_weighted, corpus_scores
from pmemb.inference.bootstrap.replicated import Moves
from pmemb.inference.bootstrap.replicates import Replicates
from pmemb.model.wordprior import WordPrior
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
) -> tuple[Moves, Moves]:
    """The steps of ρ and of α."""
    model, units, mode = replicates.model, replicates.units, replicates.mode
    assert units is not None and model.counting is not None
    weights = np.ones((units.codes.max() + 1, 1 + n_replicates), np.float32)
    for number in range(n_replicates):
        weights[:, 1 + number] = replicates.weights(number)  # column 0 is the corpus itself
    window = model.counting.window_over(model.vocabulary.counts, model.core, np.ones(0))
    text = WeightedText(replicates.text, units.codes, window, weights)

    words = mode.rho, information(model.counts)
    core_words = mode.rho[: model.core], information(model.core_cells)
    contexts = mode.alpha, information(model.core_cells, axis=0)
    # Windows are symmetric, so a context's gradient is found as a word's is.
    context_prior = WordPrior.spherical(model.prior_scale, model.dim)
    return (
        _steps(text, *words, mode.word_prior, *contexts, progressbar),
        _steps(text, *contexts, context_prior, *core_words, progressbar),
    )


def _steps(
    text: WeightedText,
    vectors: np.ndarray,
    informations: np.ndarray,
    prior: WordPrior,
    others: np.ndarray,
    other_informations: np.ndarray,
    progressbar: bool | None,
) -> Moves:
    n_weightings, (n_words, dim) = text.weights.shape[1], vectors.shape
    steps = Moves.empty(n_weightings - 1, 0, vectors.shape)
    curvature = SharedCurvature(others.astype(np.float32), other_informations)
    axes = curvature.axes  # along which H is diagonal, and so the scores are taken

    def step(job: tuple[slice, np.ndarray, np.ndarray]) -> None:
        rows, scores, totals = job  # (weighting, word, dim) and (weighting, word)
        own_prior = prior.take(rows)
        growth = np.divide(totals[1:], totals[0], out=np.ones_like(totals[1:]), where=totals[0] > 0)
        c = growth[..., None].astype(np.float32)
        pull = own_prior.penalty(vectors[rows])[1].astype(np.float32) @ axes
        gradients = scores[1:] - pull - c * (scores[0] - pull)
        gradients /= curvature.blocks(growth * informations[rows], own_prior.precision_along(axes))
        steps.put(rows, gradients @ axes.T)

    passes = slices(n_words, max(BYTES_A_PASS // (4 * n_weightings * dim), 1))
    for words in track(passes, "Reweighting", len(passes), progressbar):
        scores, totals = text.scores(words, vectors[words] @ axes, curvature.others)
        jobs = (
            (_within(words, band), scores[band].swapaxes(0, 1), totals[band].T)
            for band in slices(len(scores), BAND)
        )
        list(parallel_map(step, jobs))
    return steps


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)
