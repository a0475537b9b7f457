"""The linear posterior: a centre and joint errors of the vectors, wherever those came from.

A quantity f has the draws f(θ) + Σ_w ∇_w f · δ_w, on its unbounded scale. Pushing whole draws
θ + δ through it would add noise to vectors that are noisy already, and so drag a rare word's
cosines toward zero.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from pmemb.errors import require_memory
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.posterior import Approximation
from pmemb.queries.quantities import Quantity

BAND_WORDS, MOST_NUMBERS = 64, 4e6


class LinearPosterior(Approximation):
    """Turns a `Quantity` into draws, given the errors δ."""

    @abstractmethod
    def word_errors(self, words: np.ndarray) -> np.ndarray:
        """(words, draws, dim)."""

    @abstractmethod
    def context_errors(self, contexts: np.ndarray) -> np.ndarray:
        """(contexts, draws, dim)."""

    def draws(self, quantity: Quantity) -> np.ndarray:
        require_memory(
            32.0 * self.n_draws * len(quantity),
            f"Holding {self.n_draws:,} draws of {len(quantity):,} values",
            "Ask for fewer at a time.",
        )
        return quantity.scale.back(self.unbounded_draws(quantity))[None]

    def word_draws(self, words: np.ndarray) -> np.ndarray:
        bands = (words[rows] for rows in slices(len(words), BAND_WORDS))
        rho = self.rho[words, None] + np.vstack(list(parallel_map(self.word_errors, bands)))
        return rho.swapaxes(0, 1)[None]

    def context_draws(self, contexts: np.ndarray) -> np.ndarray:
        return (self.alpha[contexts, None] + self.context_errors(contexts)).swapaxes(0, 1)[None]

    def unbounded_draws(self, quantity: Quantity) -> np.ndarray:
        """f(θ) + Σ_w ∇_w f · δ_w: (draws, items)."""
        dim, n_slots = self.rho.shape[1], quantity.words.shape[1]
        parts = quantity.batches(MOST_NUMBERS / (n_slots * dim * dim))
        gradients = np.concatenate([p.gradient(p.gather(self.rho, self.alpha)) for p in parts])
        errors = self._propagated(quantity.words, gradients[:, :n_slots], self.word_errors)
        if quantity.contexts is not None:
            slots = quantity.contexts[:, None]
            errors += self._propagated(slots, gradients[:, n_slots:], self.context_errors)
        return quantity.scale.forward(quantity.at(self.rho, self.alpha)) + errors

    def _propagated(
        self, slots: np.ndarray, gradients: np.ndarray, errors: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Σ over slots of gradient · error, for `slots` (items, slots) of words.

        A word is drawn once, however many items it serves.
        """
        words, rows = np.unique(slots, return_inverse=True)
        n_draws, (n_items, _, dim) = self.n_draws, gradients.shape
        entries = (rows[..., None] * dim + np.arange(dim)).ravel()
        items = np.repeat(np.arange(n_items), gradients[0].size)
        shape = len(words) * dim, n_items
        jacobian = sparse.csr_array((gradients.ravel(), (entries, items)), shape)

        def band(part: slice) -> tuple[np.ndarray, np.ndarray]:
            """The items that these words serve, and the words' part in their draws."""
            loadings = jacobian[part.start * dim : part.stop * dim]
            served = np.unique(loadings.indices)
            loadings = loadings[:, served].astype(np.float32)
            if loadings.nnz > 0.05 * np.prod(loadings.shape):  # word lists that every item shares
                loadings = loadings.toarray()
            return served, errors(words[part]).swapaxes(0, 1).reshape(n_draws, -1) @ loadings

        size = int(np.clip(MOST_NUMBERS / (n_draws * dim), 1, BAND_WORDS))
        bands, total = slices(len(words), size), np.zeros((n_draws, n_items))
        show = None if len(bands) > 8 else False
        for served, draws in track(parallel_map(band, bands), "Drawing", len(bands), show):
            total[:, served] += draws
        return total
