"""Draws of a quantity, linearised in errors that are drawn word by word."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from pmemb.errors import require_memory
from pmemb.parallel import parallel_map, slices
from pmemb.posterior.quantities import Quantity
from pmemb.progress import track

BAND_WORDS, MOST_NUMBERS = 64, 4e6

type Errors = Callable[[np.ndarray], np.ndarray]
"""Some words -> the draws of their errors, (words, draws, dim)."""


def require_room(n_draws: int, quantity: Quantity) -> None:
    require_memory(
        32.0 * n_draws * len(quantity),
        f"Holding {n_draws:,} draws of {len(quantity):,} values",
        "Ask for fewer at a time.",
    )


def vectors_with_errors(
    estimates: tuple[np.ndarray, np.ndarray],
    errors: tuple[Errors, Errors],
    words: np.ndarray,
    contexts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of these words' ρ and these contexts' α, each (1, draws, rows, dim)."""
    bands = (words[rows] for rows in slices(len(words), BAND_WORDS))
    word_errors = np.vstack(list(parallel_map(errors[0], bands)))
    rho = estimates[0][words] + word_errors.swapaxes(0, 1)
    alpha = estimates[1][contexts] + errors[1](contexts).swapaxes(0, 1)
    return rho[None], alpha[None]


def linear_draws(
    quantity: Quantity,
    estimates: tuple[np.ndarray, np.ndarray],
    errors: tuple[Errors, Errors],
    n_draws: int,
) -> np.ndarray:
    """f(θ) + Σ_w ∇_w f · δ_w on the unbounded scale: (draws, items).

    `estimates` and `errors` are those of the words, then of the contexts. Each word's errors are
    drawn once, however many items it serves.
    """
    dim, n_slots = estimates[0].shape[1], quantity.words.shape[1]
    parts = quantity.parts(MOST_NUMBERS / (n_slots * dim * dim))
    vectors = [part.gather(*estimates) for part in parts]
    gradients = np.concatenate([quantity.gradient(part) for part in vectors])
    draws = np.tile(np.concatenate([quantity.unbounded(part) for part in vectors]), (n_draws, 1))
    draws += _through(quantity.words, gradients[:, :n_slots], errors[0], n_draws)
    if quantity.contexts is not None:
        draws += _through(quantity.contexts[:, None], gradients[:, n_slots:], errors[1], n_draws)
    return draws


def _through(slots: np.ndarray, gradients: np.ndarray, errors: Errors, n_draws: int) -> np.ndarray:
    """Σ over slots of gradient · error, for `slots` (items, slots) of words."""
    words, rows = np.unique(slots, return_inverse=True)
    n_items, _, dim = gradients.shape
    entries = (rows[..., None] * dim + np.arange(dim)).ravel()
    items = np.repeat(np.arange(n_items), gradients[0].size)
    jacobian = sparse.csr_array((gradients.ravel(), (entries, items)), (len(words) * dim, n_items))

    def band(part: slice) -> tuple[np.ndarray, np.ndarray]:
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
