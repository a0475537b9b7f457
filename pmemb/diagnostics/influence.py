"""The influence function of the mode: each token's first-order part in one estimate.

At the mode θ = (ρ, α) the log-posterior's gradient is zero. So a change δg in that gradient moves
the mode by H⁻¹δg, and an estimate f by tᵀδg, with t = H⁻¹∇f. One linear solve serves every token.

A token adds to the gradient in three ways.

- Its positive examples add their own gradient, as a word and as a context.
- Each of those brings k negative examples.
- It adds to its word's frequency, which sets how often that word is subsampled, and how often it is
  drawn as a negative example.

The last two are changes in the counts. With the logit s = ρ_w·α_v, and its derivative ṡ along t,

    δf = Σ_wv ṡ (σ(-s) δn⁺ - σ(s) δn⁻).
"""

from dataclasses import replace

import numpy as np
from scipy import special

from pmemb.corpus.corpus import Corpus
from pmemb.errors import require_memory
from pmemb.inference.engine.blocks import WordBlocks
from pmemb.inference.engine.gradients import corpus_gradients
from pmemb.inference.engine.hessian import Hessian
from pmemb.model.counts.cells import Cells
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.windows import IndexedText
from pmemb.model.symmetry import Symmetries
from pmemb.parallel import parallel_map, slices
from pmemb.queries.fit import Fit
from pmemb.queries.quantities import Quantity

TOLERANCE = 0.03  # of the linear solve
# Where the weakest dimension nearly ties with one that was left out, H is almost flat, and an
# undamped solve would send the mode much further that way than a refit does. The looser a mode's
# tolerance, the more H curves downward there.
LEAST_DAMPING, MOST_DAMPING = 0.005, 0.03
DAMPING_PER_TOLERANCE = 2


def mode_influence(fit: Fit, corpus: Corpus, item: Quantity, gradient: np.ndarray) -> np.ndarray:
    """Each token's influence on a value with this `gradient`, (slots, dim), in the `item`."""
    assert fit.counting is not None
    require_memory(20.0 * corpus.n_tokens, "Explaining an estimate", "Use a part of the corpus.")
    counting, core = replace(fit.counting, sample_negatives=False), len(fit.context_vectors)
    text = IndexedText(corpus, counting.window)
    cells, rho, alpha = counting.count(corpus, core, index=text), fit.vectors, fit.context_vectors
    t_rho, t_alpha = _solve(fit, cells, item, gradient)
    per_pair, per_count = _through_counts(fit, cells, counting, t_rho, t_alpha)

    window = counting.window_over(corpus.word_counts, core, np.ones(0))
    known = np.asarray(corpus.tokens) < len(rho)
    by_token = per_count[corpus.tokens[known]]
    for vectors, others, t, of_negatives in [
        (rho, alpha, t_rho, per_pair),
        (alpha, rho[:core], t_alpha, np.zeros(core)),
    ]:
        for found in corpus_gradients(text, window, vectors, others, by_occurrence=True):
            words, starts = np.unique(found.words, return_index=True)
            by_word = zip(words, np.split(found.gradients, starts[1:]))
            along_t = np.concatenate([[], *(gradients @ t[word] for word, gradients in by_word)])
            by_token[found.places] += along_t + found.pairs * of_negatives[found.words]
    influence = np.zeros(corpus.n_tokens)
    influence[known] = by_token
    return influence


def _solve(fit: Fit, cells: Cells, item: Quantity, gradient: np.ndarray) -> tuple[np.ndarray, ...]:
    """t = H⁻¹∇f, for every word and for the contexts."""
    rho, alpha, (slots,), core = fit.vectors, fit.context_vectors, item.words, cells.shape[1]
    by_rho, by_alpha = np.zeros_like(rho), np.zeros_like(alpha)
    np.add.at(by_rho, slots, gradient[: len(slots)])
    if item.contexts is not None:
        by_alpha[item.contexts] = gradient[-1]
    if len(rare := np.unique(slots[slots >= core])):
        # A word outside the core has t = B⁻¹∇f, and hands its gradient on to the contexts.
        blocks = WordBlocks(cells.take(rare), rho[rare], alpha, fit.word_prior.take(rare).blocks())
        handed_on = blocks.pull_back(np.arange(len(rare))[None], by_rho[None, rare])
        by_alpha += handed_on.dense().reshape(alpha.shape)
        by_rho[rare] = blocks.solve(by_rho[rare, None])[:, 0]
    prior = None if fit.description.has_default_prior else fit.word_prior.take(slice(core))
    theta = np.stack([rho[:core], alpha])
    hessian = Hessian(cells.take(slice(core)), theta, fit.prior_scale**-2, prior)
    damping = DAMPING_PER_TOLERANCE * fit.diagnostics.get("tolerance", 1)
    damping = min(max(damping, LEAST_DAMPING), MOST_DAMPING)
    solution, _ = hessian.solve(np.stack([by_rho[:core], by_alpha]), TOLERANCE, True, damping)
    # A stretch changes no logit, but would charge a pair's two tokens with opposite amounts.
    solution = Symmetries(theta).remove(solution)
    by_rho[:core] = solution[0]
    return by_rho, solution[1].astype(np.float32)


def _through_counts(
    fit: Fit, cells: Cells, counting: Counting, t_rho: np.ndarray, t_alpha: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each word, ∂f by the negatives of one more of its pairs, and by one more in its count.

    The counts are n⁺_wv ∝ p_w p_v, and n⁻_wv = k q_v Σ_u n⁺_wu.
    """
    counts, core = fit.vocabulary.counts, len(t_alpha)
    rho, alpha = (side.astype(np.float32) for side in (fit.vectors, fit.context_vectors))
    words, noise = np.union1d(np.arange(core), t_rho.any(axis=1).nonzero()), counting.noise(counts)
    per_pair, by_log_p, by_log_q = np.zeros((3, len(counts)))

    def band(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, probability = cells.take(rows), special.expit(rho[rows] @ alpha.T)
        # The data of a word outside the core do not move the contexts.
        slopes = t_rho[rows] @ alpha.T + (rho[rows] * (rows < core)[:, None]) @ t_alpha.T
        per_negative = -slopes * probability
        per_pair[rows] = counting.negatives * (per_negative @ noise[:core])
        of_negatives = own.negative.toarray() * per_negative
        positive = own.positive.toarray()
        of_positives = positive * (slopes + per_negative)
        by_log_p[rows] = of_positives.sum(axis=1) + of_negatives.sum(axis=1)
        return of_positives.sum(axis=0) + per_pair[rows] @ positive, of_negatives.sum(axis=0)

    bands = [words[part] for part in slices(len(words), 256)]
    as_neighbour, by_log_q[:core] = np.sum(list(parallel_map(band, bands)), axis=0)
    by_log_p[:core] += as_neighbour

    # q = c^power / Σ c^power.
    by_log_count = counting.negative_power * (by_log_q - noise * by_log_q.sum())
    # p = min(1, √r + r), with r = subsample Σc / c.
    keep, ratio = counting.keep(counts), counting.subsample * counts.sum() / counts.clip(1)
    by_log_r = np.where(keep < 1, by_log_p * (ratio**0.5 / 2 + ratio) / keep, 0)
    return per_pair, (by_log_count - by_log_r) / counts.clip(1) + by_log_r.sum() / counts.sum()
