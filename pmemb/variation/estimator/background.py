"""The background: how the windows of all the other words differ between documents.

Where context v is r_v times as common as in the corpus, a word whose meaning is the same meets it
r_v times as often, relative to its other contexts. Let n_v be the word's expected pairs with v,
which hold the mean r̄_v over its own uses. With W_v = n_v σ(-s_v) and ḡ = Σ W_v α_v / Σ n_v, its
score then gains, to first order,

    Σ_v (r_v / r̄_v) (W_v α_v - n_v ḡ).

So the other words' pairs are one more source of scores, which a word's regression sets its own
against. The word's own windows are left out, or a change in them would partly cancel itself.

That sum over contexts, for each word and stratum, would take far longer than all the rest. So r is
taken in the leading axes φ of a correspondence analysis of the strata: r_v = φ_v · (mean of φ over
the stratum's pairs). The words that are not contexts count as one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from pmemb.counts.occurrences import Occurrences
from pmemb.counts.windows import Window, summing
from pmemb.engine.blocks import WordBlocks
from pmemb.engine.regression import add_up
from pmemb.engine.scores import unit_scores

N_AXES, PASSES = 48, 3
LEAST_RATIO = 0.25  # of r̄, which a few axes can put near zero or under it


@dataclass(frozen=True, eq=False)
class Background:
    """The contexts in each stratum of the documents.

    Attributes
    ----------
    strata : ndarray
        Each document's, numbered from zero.
    pairs : sparse array
        (documents, contexts + 1): the number of pairs that have each context.
    axes : ndarray
        φ, with a row for every word.
    rows : ndarray
        Each document's row of the scores: its stratum, or a row of its own.
    """

    occurrences: Occurrences
    window: Window
    strata: np.ndarray
    pairs: sparse.csr_array
    axes: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, occurrences: Occurrences, window: Window, strata: np.ndarray) -> "Background":
        # Windows are symmetric, so a word is the context of as many pairs as it is the centre of.
        words, nothing = np.arange(len(window.keep)), np.empty((len(window.keep), 0))
        found = unit_scores(*occurrences.take(words), window, nothing, nothing[:0])
        columns, shape = words.clip(max=window.n_contexts), (len(strata), window.n_contexts + 1)
        counts = found.pairs * window.document_weights[found.documents]
        pairs = sparse.csr_array((counts, (found.documents, columns[found.words])), shape, "f4")
        table = summing(strata, np.ones(len(strata)), strata.max() + 1) @ pairs
        return cls(occurrences, window, strata, pairs, _leading_axes(table)[columns], strata)

    @cached_property
    def documents(self) -> np.ndarray:
        """The first of each row."""
        return np.unique(self.rows, return_index=True)[1]

    def scores(self, words: np.ndarray, blocks: WordBlocks) -> Iterator[tuple[np.ndarray, ...]]:
        """For each word: the scores, (rows, dim), and each row's number of pairs."""
        # At a vector of zero, every pair's score is half of the other side's vector.
        zeros, alpha = np.zeros((len(words), self.axes.shape[1])), blocks.alpha
        found = unit_scores(*self.occurrences.take(words), self.window, zeros, self.axes)
        expected = blocks.weights / special.expit(-blocks.rho @ alpha.T)
        (sums, pairs, means), axes = self._totals, self.axes[: len(alpha)]
        for own, weights, n in zip(found.by_word(len(words)), blocks.weights, expected):
            rows, copies = self.rows[own.documents], self.window.document_weights[own.documents]
            own_sums = add_up(rows, 2 * copies.astype("f4")[:, None] * own.scores, len(sums))
            own_pairs, total = copies * own.pairs, float(copies @ own.pairs) + 1e-9
            around = (own_pairs @ means[self.strata[own.documents]] / total).astype(np.float32)
            ratios = (axes @ around).clip(LEAST_RATIO)
            mean_axes = (n / ratios @ axes + (total - n.sum()) * self.axes[-1]) / total
            loadings = (axes.T * (weights / ratios)) @ alpha - np.outer(mean_axes, weights @ alpha)
            others = (pairs - np.bincount(rows, own_pairs, len(sums))).clip(1e-9)
            yield (sums - own_sums) @ (loadings / total), others

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's Σ φ and its pairs, and each stratum's mean φ."""
        sums = self.pairs @ self.axes.take(np.arange(self.pairs.shape[1]), axis=0, mode="clip")
        pairs = self.pairs.sum(axis=1)
        sizes = np.bincount(self.strata, pairs).clip(1e-9)
        means = add_up(self.strata, sums, len(sizes)) / sizes[:, None]
        return add_up(self.rows, sums, len(self.documents)), np.bincount(self.rows, pairs), means


def _leading_axes(table: sparse.csr_array) -> np.ndarray:
    """A basis of the columns' leading standard coordinates, by subspace iteration."""
    rows, columns = (table.sum(axis=axis).clip(1e-9) ** -0.5 for axis in (1, 0))
    scaled = (table * rows[:, None] * columns).tocsr()
    basis = np.random.default_rng(0).standard_normal(
        (len(columns), min(N_AXES, *table.shape)), "f4"
    )
    for _ in range(PASSES):
        basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
    seen = table.sum(axis=0) > 0
    return (basis * (seen * columns * table.sum() ** 0.5)[:, None]).astype(np.float32)
