"""The fast bootstrap's stand-in for a refit: one Newton step for each word, given the contexts.

Let G be the gradient of a word's positive examples, Λ and μ its prior, and c its count in a
replicate over its count in the corpus. Its negative examples grow by c, and at the mode their
gradient is Λ(ρ - μ) - G. So in the replicate the log-posterior has the gradient

    g = G* - c G + (c - 1) Λ(ρ - μ),

where G* is G under the replicate's weights, and the step is (c H + Λ)⁻¹ g. No term needs the
negative examples, which are most of a fit's cost. H is the optimiser's rough `SharedCurvature`.

Windows are symmetric, so a context's examples are its word's. Thus α ≈ ρQ for an orthogonal Q, and
a context's step is its word's times Q.

The steps are then scaled to match the few full refits. What they still miss is measured, so any
scaling leaves the intervals valid, and a good one makes them narrower and steadier.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pmemb.inference.engine.gradients import add_weighted, corpus_gradients
from pmemb.inference.replicated import Moves
from pmemb.model.counts.cells import information
from pmemb.model.counts.windows import IndexedText, Window
from pmemb.optimize.curvature import SharedCurvature
from pmemb.optimize.mode import Mode
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.directions import normalize
from pmemb.sgns import SGNS

BYTES_A_PASS = 2**28  # of gradients; the text is read once for each such share of the words
POOLED_WORDS = 65  # of like frequency, which share the estimate of a slope
SHARED_MOVE_WORDS = 40  # for each dimension: the commonest words, which show that move best

type Steps = Callable[[slice, slice], np.ndarray]
"""Some replicates' steps, for some words."""


class WeightedText(NamedTuple):
    """A text, each document's unit, and the units' `weights`: (units, weightings)."""

    text: IndexedText
    units: np.ndarray
    window: Window
    weights: np.ndarray

    def gradients(
        self, first_word: int, vectors: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """G, (weightings, words, dim), and the number of pairs, (weightings, words)."""
        shape = len(vectors), self.weights.shape[1]
        sums, pairs = np.zeros((*shape, vectors.shape[1]), np.float32), np.zeros((*shape, 1))
        for found in corpus_gradients(self.text, self.window, vectors, others, first_word):
            units = self.units[found.documents]
            add_weighted(sums, found.words, self.weights, units, found.gradients)
            add_weighted(pairs, found.words, self.weights, units, found.pairs[:, None])
        return sums.swapaxes(0, 1), pairs[..., 0].T


def newton_steps(model: SGNS, mode: Mode, text: WeightedText, progressbar: bool | None) -> Moves:
    """The steps of ρ. The `text`'s first weighting is the corpus's own, and the rest replicates."""
    informations, (n_words, dim) = information(model.counts), mode.rho.shape
    curvature = SharedCurvature(mode.alpha.astype("f4"), information(model.core_cells, axis=0))
    axes = curvature.axes  # along which H is diagonal, and so the gradients are taken
    n_weightings = text.weights.shape[1]
    steps = Moves.empty(n_weightings - 1, 0, mode.rho.shape)

    def step(first_word: int, sums: np.ndarray, pairs: np.ndarray, band: slice) -> None:
        words = slice(first_word + band.start, first_word + band.stop)
        prior = mode.word_prior.take(words)
        pull = prior.penalty(mode.rho[words])[1].astype("f4") @ axes  # Λ(ρ - μ)
        before, after = pairs[0, band], pairs[1:, band]
        c = np.divide(after, before, out=np.ones_like(after), where=before > 0)
        g = sums[1:, band] - pull - c[..., None].astype("f4") * (sums[0, band] - pull)
        g /= curvature.blocks(c * informations[words], prior.precision_along(axes))
        steps.put(words, g @ axes.T)

    passes = slices(n_words, max(BYTES_A_PASS // (4 * n_weightings * dim), 1))
    for words in track(passes, "Reweighting", len(passes), progressbar):
        sums, pairs = text.gradients(words.start, mode.rho[words] @ axes, mode.alpha @ axes)
        list(parallel_map(partial(step, words.start, sums, pairs), slices(pairs.shape[1], 128)))
        del sums  # before the next pass makes its own
    return steps


def matched(vectors: np.ndarray, steps: Moves, shifts: np.ndarray) -> Moves:
    """The `steps`, scaled to the refits' `shifts`: first what the words share, then each word."""
    own_steps = _with_matched_shared_move(vectors, steps, shifts)
    slopes = _slopes(vectors, own_steps, shifts)[:, None]
    moves = Moves.empty(len(steps.steps), len(shifts), vectors.shape)

    def fill(words: slice) -> None:
        scaled = own_steps(slice(None), words) * slopes[words]
        moves.put(words, np.concatenate([scaled, shifts[:, words]]))

    list(parallel_map(fill, slices(len(vectors), 128)))
    return moves


def matched_map(alpha: np.ndarray, rho: Moves, q: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Q, scaled so that the steps of `rho` times it match the contexts' `shifts`."""
    return np.median(_slopes(alpha, lambda which, words: rho.of(words)[which] @ q, shifts)) * q


def _with_matched_shared_move(vectors: np.ndarray, rounded: Moves, shifts: np.ndarray) -> Steps:
    """Scale on its own the shared move, which is the part that is linear in the words' vectors.

    When a replicate makes some contexts commoner, a step moves every word toward them. In a refit
    the contexts and the negative examples absorb much of that. It is small for one word, but it
    does not average out of a document's score.
    """
    (steps, _, quanta), (n_words, dim) = rounded, vectors.shape
    has_text = steps[0].any(axis=1, keepdims=True)
    design = np.column_stack([np.ones(n_words), vectors]).astype(np.float32) * has_text

    # That of each step and each refit, by weighted least squares on the commonest words.
    sample = slice(SHARED_MOVE_WORDS * dim)
    moves = np.concatenate([rounded.of(sample), shifts[:, sample]])
    sizes = np.vecdot(moves, moves).mean(axis=0) / dim
    weighted = design[sample].T / (sizes + np.median(sizes) + 1e-12)  # rare words count less
    moments = weighted @ design[sample].astype(float)
    shared = (np.linalg.pinv(moments, rtol=1e-6) @ weighted).astype(np.float32) @ moves
    of_steps, of_refits = np.split(shared, [len(steps)])

    # The slope of the refits' shared moves on those of the same replicates' steps.
    x, y = (part - part.mean(axis=0) for part in (of_steps[: len(shifts)], of_refits))
    slope = np.clip(np.vdot(moments @ x, y) / (np.vdot(moments @ x, x) + 1e-30), 0, 1)
    excess = np.float32(1 - slope) * of_steps
    return lambda which, words: steps[which, words] * quanta[words] - design[words] @ excess[which]


def _slopes(vectors: np.ndarray, steps: Steps, shifts: np.ndarray) -> np.ndarray:
    """For each word, the slope of its refits on its steps, as they move its cosines with all words.

    One word has too few refits for a steady slope, so it takes the median around its rank.
    """
    directions = np.nan_to_num(normalize(vectors)).astype(np.float32)
    metric = directions.T @ directions

    def across(moves: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The part of each move that differs between replicates and changes the direction."""
        moves = moves - moves.mean(axis=0)
        return moves - np.vecdot(moves, own)[..., None] * own

    def regress(words: slice) -> np.ndarray:
        x = across(steps(slice(len(shifts)), words), directions[words])
        y = across(shifts[:, words], directions[words])
        weighted = x @ metric
        xy, xx = np.vecdot(weighted, y).sum(axis=0), np.vecdot(weighted, x).sum(axis=0)
        return np.divide(xy, xx, out=np.ones_like(xx), where=xx > 0)

    slopes = np.concatenate(list(parallel_map(regress, slices(len(vectors), 1024))))
    return ndimage.median_filter(slopes, min(POOLED_WORDS, len(slopes)))
