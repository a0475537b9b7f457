"""Widening an interval so that it covers the choice of words as well as the sample of text.

Each list is taken as a random sample of the words that might have been listed. Replacing one of a
list's n words by another of them changes the result by D, and (Efron and Stein, 1981)

    V_list = n mean(D²) / 2.

Two things would then be counted twice, and each would make the interval far too wide.

- The interaction of targets with attributes is in the variance of both. With I the part of a
  double replacement that the single ones do not explain, it is V_both = n n' mean(I²) / 4, and
  V_words = V_targets + V_attributes - V_both (Cameron, Gelbach and Miller, 2011).
- Words differ partly by their own estimation errors, which the interval already holds. That part,
  V_noise, is the first formula with the variance of D's draws in place of D², and is taken to hold
  the same share of interaction.

The draws gain independent errors of variance V_words - V_noise.

These are noisy estimates of variances, so each is kept inside the range that its true value must
have. V_both is a part of V_targets and of V_attributes, so V_words is at least either of them.
V_noise is a part of the draws' variance, and of V_words, so it is at most either of them.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import xarray as xr

from pmemb.queries.answering import Source
from pmemb.queries.posterior import keyed_noise, student_widths
from pmemb.queries.quantities import PLAIN, Quantity, Scale
from pmemb.queries.results import SAMPLE_DIMS

MOST_REPLACEMENTS = 128  # for a list or a pair of lists
N_DRAWS = 1000  # for a fit that has none of its own
NOISE_KEY = 17


def widen(source: Source, quantity: Quantity, measured: xr.Dataset, sizes: list[int]) -> xr.Dataset:
    """Widen the draws of `measured`, the measure of `quantity`.

    `sizes` are those of the lists that fill the slots: the targets, and then two of attributes. A
    list of one word stays fixed, and at least one must be longer.
    """
    scale = PLAIN if source.fit_settings().contrast else quantity.scale  # a gap has no bounds
    variants, rng = _Variants(source, quantity, scale), np.random.default_rng(0)
    lists = np.split(np.arange(quantity.words.shape[1]), np.cumsum(sizes)[:-1])
    # Sorting first makes the result independent of the order in which words were typed.
    lists = [rng.permutation(slots[np.argsort(quantity.words[0, slots])]) for slots in lists]
    sides = [[slots for slots in side if len(slots) > 1] for side in (lists[:-2], lists[-2:])]

    changes = [np.concatenate([*map(variants.changes, side)]) for side in sides if side]
    by_side = np.array([np.square(change).sum(axis=0) for change in changes])
    both = sum(variants.interaction(first, second, rng) for first, second in product(*sides))
    # Either side is a valid floor. The larger of two noisy estimates would be biased upward.
    variance = np.maximum(by_side.sum(axis=0) - both, by_side.min(axis=0))

    estimate = measured["estimate"].transpose(..., "item")
    dof = min(sum(len(slots) - 1 for slots in side) for side in sides if side)
    if "draws" in measured:
        draws = measured["draws"].transpose(*SAMPLE_DIMS, *estimate.dims).values
        noise = sum(variants.noise(slots) for side in sides for slots in side)
        noise *= variance / by_side.sum(axis=0).clip(1e-300)
        noise = np.minimum(noise, scale.forward(draws).var(axis=(0, 1)))
        # Student's t has variance dof / (dof - 2), and all of V_words is estimated from the lists.
        variance = variance - noise * max(dof - 2, 0) / dof
    else:
        draws = np.broadcast_to(estimate.values, (1, N_DRAWS, *estimate.shape))
    errors = _student_like(np.concatenate(changes), draws.shape[:2], dof) * variance.clip(0) ** 0.5
    widened = xr.Variable(SAMPLE_DIMS + estimate.dims, scale.back(scale.forward(draws) + errors))
    return measured.assign(draws=widened.transpose(*SAMPLE_DIMS, *measured["estimate"].dims))


@dataclass(frozen=True, eq=False)
class _Variants:
    """Measures the quantity with some of its words replaced by others of the same list."""

    source: Source
    quantity: Quantity
    scale: Scale

    def changes(self, slots: np.ndarray) -> np.ndarray:
        """Each replacement's D, scaled so that their squares sum to V_list."""
        n_shifts = np.clip(MOST_REPLACEMENTS // len(slots), 1, len(slots) - 1)
        orders = np.vstack([self._orders(slots, shift + 1) for shift in range(n_shifts)])
        return self._differences(orders, "estimate") / np.sqrt(2 * n_shifts)

    def noise(self, slots: np.ndarray) -> np.ndarray:
        """This list's part of V_noise."""
        differences = self._differences(self._orders(slots, 1), "draws")
        return differences.var(axis=(1, 2)).sum(axis=0) / 2

    def interaction(
        self, first: np.ndarray, second: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """These two lists' part of V_both."""
        n_pairs = len(first) * len(second)
        i, j = np.divmod(rng.permutation(n_pairs)[:MOST_REPLACEMENTS], len(second))
        one, other = self._orders(first, 1), self._orders(second, 1)
        orders = np.vstack([one, other, np.take_along_axis(one[i], other[j], axis=1)])
        differences = self._differences(orders, "estimate")
        by_one, by_other, by_both = np.split(differences, [len(one), len(one) + len(other)])
        return n_pairs * np.square(by_both - by_one[i] - by_other[j]).mean(axis=0) / 4

    def _orders(self, slots: np.ndarray, shift: int) -> np.ndarray:
        """A row of slot numbers for each word of a list, with it replaced by a later word."""
        orders = np.tile(np.arange(self.quantity.words.shape[1]), (len(slots), 1))
        orders[np.arange(len(slots)), slots] = np.roll(slots, -shift)
        return orders

    def _differences(self, orders: np.ndarray, name: str) -> np.ndarray:
        """Each variant minus the original: (variant, ..., item), after chain and draw if any."""
        words = self.quantity.words
        rows = np.concatenate([words, *(words[:, order] for order in orders)])
        measured = self.source.measure(replace(self.quantity, words=rows), name == "draws")[name]
        values = self.scale.forward(measured.transpose(..., "item").values)
        values = np.moveaxis(values.reshape(*values.shape[:-1], -1, len(words)), -2, 0)
        return values[1:] - values[0]


def _student_like(changes: np.ndarray, shape: tuple[int, ...], dof: int) -> np.ndarray:
    """Draws of Student's t in each cell, correlated across the cells as `changes` are."""
    lengths = np.linalg.norm(changes, axis=0)
    directions = changes / np.where(lengths > 0, lengths, 1)
    n_draws = int(np.prod(shape))
    normal = np.tensordot(keyed_noise((n_draws, len(changes)), NOISE_KEY), directions, 1)
    student = (normal.T * student_widths(np.asarray(dof), n_draws, NOISE_KEY)).T
    return student.reshape(*shape, *changes.shape[1:])
