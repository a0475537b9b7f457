"""Each occurrence's part in one estimate."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pmemb.errors import InputError
from pmemb.posterior.quantities import PLAIN, Quantity
from pmemb.variation.scores import Scores
from pmemb.variation.text import Text, Uses
from pmemb.variation.varying import Slots


def influences(
    text: Text,
    slots: Slots,
    vectors: np.ndarray,
    weights: np.ndarray,
    among: np.ndarray,
    of_moving: Callable[[Uses, np.ndarray], np.ndarray],
) -> pd.DataFrame:
    """The influences on Σ_p weight_p f(vectors_p): see `Contrast.influence`.

    `vectors` is (points, moving words, dim). `of_moving` gives the influences of a moving word's
    occurrences in the documents `among`, from the gradients (points, dim) in its vectors.
    """
    gradients = weights[:, None, None] * _gradients(text, slots, vectors)
    words, frames = np.concatenate([slots.moving, slots.pooled]), []
    for column, word in enumerate(words):
        moves = column < len(slots.moving)
        uses, positions = text.single_uses(word, among if moves else np.ones_like(among))
        if moves:
            values = of_moving(uses, gradients[:, column])
        else:
            pooled = Scores.of(text, uses)
            values = pooled.scores @ pooled.covariance() @ gradients[:, column].sum(axis=0)
        places = {"document": text.origins[uses.documents, 0], "position": positions}
        frames.append(pd.DataFrame({"word": word, **places, "influence": values}))
    # A word may stand both among the targets and among the words they are measured against.
    frame = pd.concat(frames).groupby(["position", "document", "word"], as_index=False).sum()
    return frame[["word", "document", "position", "influence"]]


def require_one_value(quantity: Quantity, reasons: np.ndarray) -> None:
    if len(quantity) != 1:
        raise InputError(f"Only one value can be explained at a time, not {len(quantity)}.")
    for reason in filter(None, reasons.ravel()):
        raise InputError(f"A masked value cannot be explained: {reason}.")


def _gradients(text: Text, slots: Slots, vectors: np.ndarray) -> np.ndarray:
    """(points, words, dim): the gradient at each point, in the quantity's own units."""
    shared, (rows,) = text.shared, slots.quantity.words
    quantity = Quantity(slots.quantity.function, rows[None], PLAIN, slots.quantity.contexts)
    pooled = shared.vectors[slots.pooled]
    gradients = np.zeros((len(vectors), len(slots.moving) + len(pooled), vectors.shape[-1]))
    for gradient, moving in zip(gradients, vectors):
        gathered = quantity.gather(np.vstack([moving, pooled]), shared.context_vectors)
        np.add.at(gradient, rows, quantity.gradient(gathered)[0, : len(rows)])
    return gradients
