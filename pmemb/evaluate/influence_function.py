"""The influence function of a plain fit: each token's first-order part in one estimate.

At the mode θ = (ρ, α) the log-posterior's gradient is zero. So a change δg in that gradient moves
the mode by H⁻¹δg, and an estimate f by tᵀδg, with t = H⁻¹∇f. One linear solve serves every token.

Let s = ρ_w·α_v be a cell's score, and ṡ its derivative along t. Then a change in the counts gives

    δf = Σ_wv ṡ (σ(-s) δn⁺ - σ(s) δn⁻).

A token adds its window's pairs to n⁺, and their negative examples to n⁻. It also adds to its word's
frequency, which sets how often that word is subsampled and how often it is drawn as a negative.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from pmemb.corpus.corpus import Corpus
from pmemb.counts.cells import Cells, RankOne
from pmemb.counts.counting import Counting
from pmemb.counts.spectral import information
from pmemb.errors import require_memory
from pmemb.jit import jit
from pmemb.likelihood.curvature import Curvature
from pmemb.likelihood.kernels import kernel_for
from pmemb.model.symmetry import Symmetries
from pmemb.optimize.preconditioner import SharedCurvature
from pmemb.parallel import parallel_map, serial_blas, slices
from pmemb.posterior.fit import Fit
from pmemb.posterior.quantities import PLAIN, Quantity

TOLERANCE, MAX_ITERATIONS = 0.01, 30  # of the linear solve
# As a share of the words' own blocks. The looser a mode's tolerance, the more H curves downward.
LEAST_DAMPING, MOST_DAMPING = 0.005, 0.03
BATCH_TOKENS = 1 << 19


def influences(fit: Fit, corpus: Corpus, quantity: Quantity) -> tuple[np.ndarray, ...]:
    """Each document's influence; and the positions and influences of the quantity's own words."""
    assert fit.counting is not None
    counting, core = replace(fit.counting, sample_negatives=False), len(fit.context_vectors)
    words = np.union1d(np.arange(core), quantity.words)  # all that the estimate depends on
    require_memory(4.0 * len(words) * core, "Explaining an estimate", "Fit with a smaller core.")
    cells = counting.count(corpus, core).take(words)
    system = _System(fit, cells, words)
    direction = system.solve(*_gradient(fit, quantity, words))
    tokens = _TokenInfluences(system, direction, counting, corpus)
    return tokens.summed(
        np.append(quantity.words, [] if quantity.contexts is None else quantity.contexts)
    )


def _gradient(fit: Fit, quantity: Quantity, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """∇f in the ρ of `words`, and in α."""
    vectors = quantity.gather(fit.vectors, fit.context_vectors)
    (by_slot,), (slots,) = replace(quantity, scale=PLAIN).gradient(vectors), quantity.words
    by_rho, by_alpha = np.zeros((len(words), by_slot.shape[1])), np.zeros(fit.context_vectors.shape)
    np.add.at(by_rho, words.searchsorted(slots), by_slot[: len(slots)])
    if quantity.contexts is not None:
        by_alpha[quantity.contexts] = by_slot[-1]
    return by_rho, by_alpha


class _System:
    """The Hessian H of the core, and of a few words outside it, which follow the contexts."""

    def __init__(self, fit: Fit, cells: Cells, words: np.ndarray) -> None:
        self.cells, self.words, self.prior = cells, words, fit.word_prior.take(words)
        self.rho, self.alpha = fit.vectors[words].astype(float), fit.context_vectors.astype(float)
        self.core, self.rare = slice(len(self.alpha)), slice(len(self.alpha), None)
        self._context_precision = fit.prior_scale**-2
        tolerance = fit.diagnostics.get("tolerance", np.inf)
        self._damping = float(np.clip(2 * tolerance, LEAST_DAMPING, MOST_DAMPING))
        self._rotates = fit.description.has_default_prior

    def solve(self, by_rho: np.ndarray, by_alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """t = H⁻¹∇f."""
        t_rho = np.zeros_like(by_rho)
        if len(self.rho) > len(self.alpha):
            # A word outside the core has t = B⁻¹∇f, and hands its gradient on to the contexts.
            cells, rho = self.cells.take(self.rare), self.rho[self.rare]
            curvature = Curvature(cells, rho, self.alpha, self.prior.take(self.rare).blocks())
            t_rho[self.rare] = curvature.solve(by_rho[self.rare, None])[:, 0]
            moves = t_rho[self.rare], np.zeros_like(self.alpha)
            by_alpha = by_alpha + kernel_for(cells).hessian_product(rho, self.alpha, *moves)[1]
        with serial_blas():
            target = np.stack([by_rho[self.core], by_alpha])
            t_rho[self.core], t_alpha = _conjugate_gradients(
                self._times, self._rough_solve, target, self._damping
            )
        return t_rho, t_alpha

    def _times(self, move: np.ndarray) -> np.ndarray:
        of_prior = self.prior.take(self.core).times(move[0]), self._context_precision * move[1]
        of_likelihood = self._kernel.hessian_product(self.rho[self.core], self.alpha, *move)
        return np.stack(of_prior) - np.stack(of_likelihood)

    def _rough_solve(self, gradient: np.ndarray) -> np.ndarray:
        """The optimiser's preconditioner, less the rotations, along which H is zero."""
        project = self._symmetries.remove_rotations if self._rotates else np.asarray
        return project(np.stack([solve(g) for solve, g in zip(self._solvers, project(gradient))]))

    @cached_property
    def _kernel(self) -> Any:
        return kernel_for(self.cells.take(self.core))

    @cached_property
    def _symmetries(self) -> Symmetries:
        return Symmetries(np.stack([self.rho[self.core], self.alpha]))

    @cached_property
    def _solvers(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        cells = self.cells.take(self.core)
        of_words, of_contexts = information(cells), information(cells, axis=0)
        for_words = SharedCurvature(self.alpha, of_contexts)
        for_contexts = SharedCurvature(self.rho[self.core], of_words)
        return [
            for_words.solver(of_words, self.prior.take(self.core).precision_along(for_words.axes)),
            for_contexts.solver(of_contexts, self._context_precision),
        ]


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray],
    rough_solve: Callable[[np.ndarray], np.ndarray],
    target: np.ndarray,
    damping: float,
) -> np.ndarray:
    """Solve (H + damping P) t = `target`, where `times` applies H and `rough_solve` P⁻¹.

    Where the weakest dimension nearly ties with one that was left out, H is almost flat, or curves
    downward. An undamped solve would send the mode much further that way than a refit does.
    """
    solution, residual = np.zeros_like(target), target
    direction, p_direction = rough_solve(target), target
    size = first_size = np.vdot(residual, direction)
    for _ in range(MAX_ITERATIONS):
        product = times(direction) + damping * p_direction
        curvature = np.vdot(direction, product)
        if curvature <= 0:
            break
        solution = solution + size / curvature * direction
        residual = residual - size / curvature * product
        rough = rough_solve(residual)
        size, previous = np.vdot(residual, rough), size
        if size < TOLERANCE**2 * first_size:
            break
        direction = rough + size / previous * direction
        p_direction = residual + size / previous * p_direction
    return solution


@dataclass(frozen=True, eq=False)
class _TokenInfluences:
    system: _System
    direction: tuple[np.ndarray, np.ndarray]
    counting: Counting
    corpus: Corpus

    def summed(self, own_words: np.ndarray) -> tuple[np.ndarray, ...]:
        corpus, counts = self.corpus, self.corpus.word_counts
        per_positive, per_total, as_negative = self._cell_terms()
        rows = np.full(len(counts), -1)
        rows[self.system.words] = np.arange(len(self.system.words))
        window = self.counting.window_over(counts, 0, np.ones(0))
        terms = (
            rows,
            per_positive,
            per_total,
            window.keep,
            window.offset_weights / self.counting.window,
        )
        starts = corpus.offsets.searchsorted(np.arange(0, corpus.n_tokens, BATCH_TOKENS))
        batches = list(pairwise(np.union1d(starts, corpus.n_documents)))

        def tokens_of(batch: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            offsets = corpus.offsets[batch[0] : batch[1] + 1]
            return np.array(corpus.tokens[offsets[0] : offsets[-1]]), offsets - offsets[0]

        def through_windows(batch: tuple[int, int]) -> tuple[np.ndarray, ...]:
            tokens, offsets = tokens_of(batch)
            by_token, by_word = _scan(tokens, offsets, *terms)
            own = np.flatnonzero(np.isin(tokens, own_words.astype(int)))
            positions = own + corpus.offsets[batch[0]]
            return np.add.reduceat(by_token, offsets[:-1]), positions, by_token[own], by_word

        by_document, positions, own, by_word = zip(*parallel_map(through_windows, batches))
        of_frequency = self._of_frequency(np.sum(by_word, axis=0), as_negative)
        of_frequency = np.append(of_frequency, 0)  # for every token outside the vocabulary

        def through_frequencies(batch: tuple[int, int]) -> np.ndarray:
            tokens, offsets = tokens_of(batch)
            return np.add.reduceat(of_frequency.take(tokens, mode="clip"), offsets[:-1])

        documents = np.concatenate(by_document)
        documents += np.concatenate(list(parallel_map(through_frequencies, batches)))
        at = np.concatenate(positions)
        return documents, at, np.concatenate(own) + of_frequency[corpus.tokens[at]]

    def _cell_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """∂f/∂n⁺ of each cell, ∂f/∂Σ_v n⁺ of each word, and ∂f/∂log q of each context.

        The last two act through the negatives, n⁻_wv = k q_v Σ_u n⁺_wu.
        """
        system, (t_rho, t_alpha) = self.system, self.direction
        negative = system.cells.negative
        assert isinstance(negative, RankOne)
        left = np.hstack([t_rho, system.rho], dtype=np.float32)
        left[system.rare, t_rho.shape[1] :] = 0  # their data do not move the contexts
        right = np.hstack([system.alpha, t_alpha], dtype=np.float32)
        rho, alpha = system.rho.astype(np.float32), system.alpha.astype(np.float32)
        per_positive, per_total = np.empty(negative.shape, np.float32), np.empty(len(rho))

        def band(rows: slice) -> np.ndarray:
            slopes = left[rows] @ right.T
            per_negative = -slopes * special.expit(rho[rows] @ alpha.T)
            per_positive[rows] = slopes + per_negative
            per_total[rows] = self.counting.negatives * (per_negative @ negative.columns)
            return negative.rows[rows] @ per_negative

        as_negative = sum(parallel_map(band, slices(len(rho), 256))) * negative.columns
        return per_positive, per_total, as_negative

    def _of_frequency(self, as_kept: np.ndarray, as_negative: np.ndarray) -> np.ndarray:
        """∂f/∂c for each word's count c, given ∂f/∂log p and ∂f/∂log q."""
        counting, counts = self.counting, self.corpus.word_counts
        # q = c^power / Σ c^power.
        by_log_count = np.pad(as_negative, (0, len(counts) - len(as_negative)))
        by_log_count -= counting.noise(counts) * as_negative.sum()
        by_log_count *= counting.negative_power
        # p = min(1, √r + r), with r = subsample Σc / c.
        keep, ratio = counting.keep(counts), counting.subsample * counts.sum() / counts.clip(1)
        by_log_ratio = np.where(keep < 1, as_kept * (ratio**0.5 / 2 + ratio) / keep, 0)
        return (by_log_count - by_log_ratio) / counts.clip(1) + by_log_ratio.sum() / counts.sum()


@jit()
def _scan(
    tokens: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    per_positive: np.ndarray,
    per_total: np.ndarray,
    keep: np.ndarray,
    offset_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The influence of each token's window, and each word's sum over the pairs that it is in."""
    by_token, by_word = np.zeros(len(tokens)), np.zeros(len(keep))
    window, n_contexts = len(offset_weights), per_positive.shape[1]
    for document in range(len(offsets) - 1):
        start, stop = offsets[document], offsets[document + 1]
        places = start + np.flatnonzero(tokens[start:stop] < len(keep))
        for centre, place in enumerate(places):
            word = tokens[place]
            row = rows[word]
            if row < 0:
                continue
            for other in range(max(centre - window, 0), min(centre + window + 1, len(places))):
                if other != centre:
                    context = tokens[places[other]]
                    term = per_total[row] + (
                        per_positive[row, context] if context < n_contexts else 0
                    )
                    term *= offset_weights[abs(other - centre) - 1] * keep[word] * keep[context]
                    by_token[place] += term
                    by_word[context] += term
            by_word[word] += by_token[place]
    return by_token, by_word
