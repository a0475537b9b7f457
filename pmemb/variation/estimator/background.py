"""The background: how the windows of all the other words differ between documents.

Where context v is r_v times as common as in the corpus, every word meets it r_v times as often,
whatever the word means. That adds Σ_v W_v (r_v - 1) α_v to a word's score, with W_v the information
that the word has from v. For a typical word, whose W is the contexts' own, the vector moves by

    d = M⁻¹ Σ_v W_v (r_v - 1) α_v,        M = Σ_v W_v α_v α_vᵀ.

With p_v the share of all pairs that have context v, d is, but for a constant, the pairs' mean of

    φ_v = M⁻¹ α_v W_v / p_v.

So the other words' pairs are one more source of scores H d, which a word's regression sets its own
against. The word's own windows are left out, or a change in them would partly cancel itself.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from pmemb.counts.occurrences import Occurrences
from pmemb.counts.windows import Window
from pmemb.engine.regression import add_up
from pmemb.engine.scores import unit_scores


class Background:
    """Σ φ and the number of pairs in each stratum. `strata` numbers each document's, from zero.

    Attributes
    ----------
    documents : ndarray
        The first of each stratum.
    """

    def __init__(
        self,
        occurrences: Occurrences,
        strata: np.ndarray,
        window: Window,
        alpha: np.ndarray,
        information: np.ndarray,
    ) -> None:
        self._occurrences, self._strata, self._window = occurrences, strata, window
        self.documents, n_words = np.unique(strata, return_index=True)[1], len(window.keep)
        # Windows are symmetric, so a word is the context of as many pairs as it is the centre of.
        text, positions, starts = occurrences.take(np.arange(n_words))
        found = unit_scores(text, window, positions, starts, np.empty((n_words, 0)), alpha[:0, :0])
        pairs = found.pairs * window.document_weights[found.documents]
        pairs = sparse.csr_array((pairs, (strata[found.documents], found.words)), (len(self.documents), n_words))
        shares = pairs.sum(axis=0)[: len(alpha)].clip(1e-9) / pairs.sum()
        weighted = alpha * information[:, None]
        phi = weighted @ np.linalg.pinv(weighted.T @ alpha, rtol=1e-6) / shares[:, None]
        self._phi = phi.astype(np.float32)
        self._sums, self._pairs = (pairs[:, : len(alpha)] @ phi).astype(np.float32), pairs.sum(axis=1)

    def without(self, words: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each word: Σ φ, (strata, dim), and the pairs, outside its windows."""
        text, positions, starts = self._occurrences.take(words)
        # At a vector of zero, every pair's score is half of the other side's vector.
        zeros = np.zeros((len(words), self._phi.shape[1]))
        found = unit_scores(text, self._window, positions, starts, zeros, self._phi)
        for own in found.by_word(len(words)):
            strata, weights = self._strata[own.documents], self._window.document_weights[own.documents]
            sums = add_up(strata, 2 * weights.astype("f4")[:, None] * own.scores, len(self._sums))
            pairs = np.bincount(strata, weights * own.pairs, len(self._sums))
            yield self._sums - sums, (self._pairs - pairs).clip(1e-9)
