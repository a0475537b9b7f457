"""The quantities that researchers report, each written once as a function of some vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from pmemb.parallel import slices

type Function = Callable[[np.ndarray], np.ndarray]


class Scale(NamedTuple):
    """A map to an unbounded scale, on which a Gaussian error is plausible, and the way back."""

    forward: Function
    back: Function


PLAIN = Scale(np.asarray, np.asarray)
FISHER_Z = Scale(lambda cosine: np.arctanh(np.clip(cosine, 1e-12 - 1, 1 - 1e-12)), np.tanh)
LOG = Scale(lambda length: np.log(np.maximum(length, 1e-30)), np.exp)
LOGIT = Scale(lambda p: special.logit(np.clip(p, 1e-300, 1 - 1e-16)), special.expit)


def effect_size_scale(n_x: int, n_y: int) -> Scale:
    """WEAT's effect size is a multiple of a correlation, and so is bounded."""
    bound = (n_x + n_y) / (n_x * n_y) ** 0.5
    return Scale(lambda size: FISHER_Z.forward(size / bound), lambda z: bound * np.tanh(z))


@dataclass(frozen=True, eq=False)
class Quantity:
    """One function, to be applied to several items.

    Attributes
    ----------
    function : callable
        Maps an item's vectors, (..., slots, dim), to (...).
    words : ndarray
        (items, word slots): whose vectors fill the slots.
    scale : Scale
    contexts : ndarray, optional
        (items,): a context whose vector fills one last slot.
    n_targets : int, optional
        How many leading slots hold the words that the query is about: a pair's first word, a
        query's ``words``, WEAT's ``x`` and ``y``. The rest are their yardstick. None means all.
    """

    function: Function
    words: np.ndarray
    scale: Scale = PLAIN
    contexts: np.ndarray | None = None
    n_targets: int | None = None

    def __len__(self) -> int:
        return len(self.words)

    def parts(self, size: float) -> list["Quantity"]:
        """The same items, at most `size` at a time."""
        return [
            replace(
                self,
                words=self.words[part],
                contexts=None if self.contexts is None else self.contexts[part],
            )
            for part in slices(len(self), max(int(size), 1))
        ]

    def compact(self) -> tuple[np.ndarray, "Quantity"]:
        """The distinct words, and the same items over an array of just their vectors."""
        words, rows = np.unique(self.words, return_inverse=True)
        return words, replace(self, words=rows)

    def gather(self, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The items' vectors, (..., items, slots, dim), out of (..., words, dim) arrays."""
        vectors = [rho[..., self.words, :]]
        if self.contexts is not None:
            contexts = alpha[..., self.contexts[:, None], :]
            vectors.append(np.broadcast_to(contexts, (*vectors[0].shape[:-2], 1, rho.shape[-1])))
        return np.concatenate(vectors, axis=-2, dtype=float)

    def at(self, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The values, (..., items), for embeddings with any leading axes."""
        per_item = rho[..., 0, :].size * self.words.shape[1]
        parts = self.parts(2e6 / per_item)
        return np.concatenate([self.function(part.gather(rho, alpha)) for part in parts], axis=-1)

    def unbounded(self, vectors: np.ndarray) -> np.ndarray:
        """The function on its unbounded scale."""
        return self.scale.forward(self.function(vectors))

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        """The gradient of `unbounded` at (items, slots, dim), by central differences."""
        n_slots, dim = vectors.shape[1:]
        gradient = np.empty_like(vectors)
        for slot in range(n_slots):
            step = 1e-5 * np.linalg.norm(vectors[:, slot], axis=-1) + 1e-12
            nudge = np.zeros((dim, *vectors.shape))
            nudge[np.arange(dim), :, slot, np.arange(dim)] = step
            rise = self.unbounded(vectors + nudge) - self.unbounded(vectors - nudge)
            gradient[:, slot] = (rise / (2 * step)).T
        return gradient


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length one. A zero vector has no direction, and gives NaN."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, np.nan)


def cosine(pair: np.ndarray) -> np.ndarray:
    first, second = pair[..., 0, :], pair[..., 1, :]
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.vecdot(first, second) / np.where(lengths > 0, lengths, np.nan)


def distance(pair: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pair[..., 0, :] - pair[..., 1, :], axis=-1)


def cooccurrence(pair: np.ndarray) -> np.ndarray:
    return special.expit(np.vecdot(pair[..., 0, :], pair[..., 1, :]))


def _targets_and_axis(vectors: np.ndarray, n: int, n_a: int) -> tuple[np.ndarray, np.ndarray]:
    """For slots that hold `n` targets, then `n_a` words of list a, then list b."""
    targets, a, b = np.split(unit(vectors), [n, n + n_a], axis=-2)
    return targets, a.mean(axis=-2, keepdims=True) - b.mean(axis=-2, keepdims=True)


def association(vectors: np.ndarray, n_a: int) -> np.ndarray:
    return np.vecdot(*_targets_and_axis(vectors, 1, n_a))[..., 0]


def projection(vectors: np.ndarray, n_a: int) -> np.ndarray:
    target, axis = _targets_and_axis(vectors, 1, n_a)
    return np.vecdot(target, unit(axis))[..., 0]


def weat_statistic(vectors: np.ndarray, n_x: int, n_y: int, n_a: int) -> np.ndarray:
    scores = np.vecdot(*_targets_and_axis(vectors, n_x + n_y, n_a))
    return scores[..., :n_x].sum(axis=-1) - scores[..., n_x:].sum(axis=-1)


def weat_effect_size(vectors: np.ndarray, n_x: int, n_y: int, n_a: int) -> np.ndarray:
    scores = np.vecdot(*_targets_and_axis(vectors, n_x + n_y, n_a))
    gap, spread = scores[..., :n_x].mean(axis=-1) - scores[..., n_x:].mean(axis=-1), scores.std(-1)
    return gap / np.where(spread > 0, spread, np.nan)
