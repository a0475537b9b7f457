"""The quantities that researchers report, each written once as a function of some vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse, special

from pmemb.parallel import slices
from pmemb.queries.directions import Trend, normalize, through_normalize

type Function = Callable[[np.ndarray], np.ndarray]

MAX_COSINE = 1 - 1e-12
MOST_NUMBERS = 2_000_000  # in the vectors that are gathered at once


class Scale(NamedTuple):
    """A map to an unbounded scale, on which a Gaussian error is plausible.

    `back` is the inverse of `forward`, and `slope` its derivative.
    """

    forward: Function
    back: Function
    slope: Function


def _fisher_slope(cosine: np.ndarray) -> np.ndarray:
    """1 / (1 - cosine²), or zero where the cosine is clipped, as a word's with itself is."""
    return 1 / np.where(abs(cosine) > MAX_COSINE, np.inf, 1 - cosine**2)


PLAIN = Scale(np.asarray, np.asarray, np.ones_like)
FISHER_Z = Scale(lambda c: np.arctanh(np.clip(c, -MAX_COSINE, MAX_COSINE)), np.tanh, _fisher_slope)
LOG = Scale(lambda x: np.log(np.maximum(x, 1e-30)), np.exp, lambda x: 1 / np.maximum(x, 1e-30))
LOGIT = Scale(
    lambda p: special.logit(np.clip(p, 1e-300, 1 - 1e-16)),
    special.expit,
    lambda p: 1 / np.maximum(p * (1 - p), 1e-300),
)


def effect_size_scale(n_x: int, n_y: int) -> Scale:
    """WEAT's effect size is a multiple of a correlation, and so is bounded."""
    bound = (n_x + n_y) / (n_x * n_y) ** 0.5
    return Scale(
        lambda size: FISHER_Z.forward(size / bound),
        lambda z: bound * np.tanh(z),
        lambda size: FISHER_Z.slope(size / bound) / bound,
    )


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
    trend : Trend, optional
        What to take out of the vectors first. See `adjusted`.
    shifts : ndarray, optional
        (items, targets, dim): what a placebo adds to its targets' vectors.
    """

    function: Function
    words: np.ndarray
    scale: Scale = PLAIN
    contexts: np.ndarray | None = None
    n_targets: int | None = None
    trend: Trend | None = None
    shifts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.words)

    @property
    def is_of_cosines(self) -> bool:
        """Only then is the trend in frequency taken out. A user's function gets plain vectors."""
        return getattr(self.function, "of_cosines", False)

    def adjusted(self, trend: Trend | None) -> "Quantity":
        """With this trend taken out, if the quantity is made of cosines."""
        return replace(self, trend=trend) if self.is_of_cosines else self

    def renumbered(self, words: np.ndarray, rows: np.ndarray) -> "Quantity":
        """The same items, in these `rows` of an array that holds just the vectors of `words`."""
        return replace(self, words=rows, trend=self.trend and self.trend.take(words))

    def batches(self, size: float) -> list["Quantity"]:
        """The same items, at most `size` at a time."""
        return [
            replace(
                self,
                words=self.words[part],
                contexts=None if self.contexts is None else self.contexts[part],
                shifts=None if self.shifts is None else self.shifts[part],
            )
            for part in slices(len(self), max(int(size), 1))
        ]

    def compact(self) -> tuple[np.ndarray, np.ndarray, "Quantity"]:
        """The distinct words and contexts, and the same items over arrays of just their vectors."""
        words, rows = np.unique(self.words, return_inverse=True)
        if self.contexts is None:
            return words, words[:0], self.renumbered(words, rows)
        contexts, columns = np.unique(self.contexts, return_inverse=True)
        return words, contexts, replace(self.renumbered(words, rows), contexts=columns)

    def gather(self, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The items' vectors, (..., items, slots, dim), out of (..., words, dim) arrays."""
        vectors = [rho[..., self.words, :]]
        if self.contexts is not None:
            contexts = alpha[..., self.contexts[:, None], :]
            vectors.append(np.broadcast_to(contexts, (*vectors[0].shape[:-2], 1, rho.shape[-1])))
        gathered = np.concatenate(vectors, axis=-2, dtype=float)
        if self.shifts is not None:
            gathered[..., : self.shifts.shape[1], :] += self.shifts
        return gathered

    def at(self, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The values, (..., items), for embeddings with any leading axes."""
        if self.shifts is not None:  # every item has vectors of its own
            return self._by_item(rho, alpha)
        if self.trend is not None:
            words, rows = np.unique(self.words, return_inverse=True)
            directions = self.trend.take(words).removed_from(rho[..., words, :].astype(float))
            return replace(self, words=rows, trend=None).at(directions, alpha)
        if isinstance(self.function, Association):
            targets, attributes = np.split(self.words, [self.function.n_targets], axis=1)
            if (attributes == attributes[0]).all():
                return self.function.on_one_axis(rho, targets, attributes[0])
        if isinstance(self.function, AxisCosine):
            return self.function.at(rho, self.words)
        return self._by_item(rho, alpha)

    def value(self, vectors: np.ndarray) -> np.ndarray:
        """The values, (..., items), of what `gather` gives."""
        trend = self.trend and self.trend.take(self.words)
        return self.function(trend.removed_from(vectors) if trend else vectors)

    def unbounded(self, vectors: np.ndarray) -> np.ndarray:
        """`value` on its unbounded scale."""
        return self.scale.forward(self.value(vectors))

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        """The gradient of `unbounded` at (items, slots, dim)."""
        if not isinstance(self.function, Differentiable | Association | AxisCosine):
            return self._central_differences(vectors)
        if self.trend is not None:
            trend, plain = self.trend.take(self.words), replace(self, trend=None)
            return trend.gradient(vectors, plain.gradient(trend.removed_from(vectors)))
        slope = self.scale.slope(self.function(vectors))
        return slope[..., None, None] * self.function.gradient(vectors)

    def _by_item(self, rho: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        per_item = rho[..., 0, :].size * self.words.shape[1]
        batches = self.batches(MOST_NUMBERS / per_item)
        return np.concatenate([each.value(each.gather(rho, alpha)) for each in batches], axis=-1)

    def _central_differences(self, vectors: np.ndarray) -> np.ndarray:
        """For a user's own function. The cost is quadratic in the slots."""
        n_slots, dim = vectors.shape[1:]
        gradient = np.empty_like(vectors)
        for slot in range(n_slots):
            step = 1e-5 * np.linalg.norm(vectors[:, slot], axis=-1) + 1e-12
            nudge = np.zeros((dim, *vectors.shape))
            nudge[np.arange(dim), :, slot, np.arange(dim)] = step
            rise = self.unbounded(vectors + nudge) - self.unbounded(vectors - nudge)
            gradient[:, slot] = (rise / (2 * step)).T
        return gradient


def slots_of(targets: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """`Quantity.words` for items that each have their own `targets`, and share the `attributes`."""
    return np.column_stack([targets, np.tile(attributes, (len(targets), 1))])


@dataclass(frozen=True)
class Differentiable:
    """A function of an item's vectors, with its gradient in closed form.

    It is `of_cosines` if it depends on the vectors' directions alone.
    """

    value: Function
    gradient: Function
    of_cosines: bool

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return self.value(vectors)


def _cosine(pair: np.ndarray) -> np.ndarray:
    first, second = pair[..., 0, :], pair[..., 1, :]
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.vecdot(first, second) / np.where(lengths > 0, lengths, np.nan)


def _cosine_gradient(pair: np.ndarray) -> np.ndarray:
    return through_normalize(pair, normalize(pair)[..., ::-1, :])


def _distance(pair: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pair[..., 0, :] - pair[..., 1, :], axis=-1)


def _distance_gradient(pair: np.ndarray) -> np.ndarray:
    return np.nan_to_num(normalize(pair - pair[..., ::-1, :]))  # zero for a word and itself


def _cooccurrence(pair: np.ndarray) -> np.ndarray:
    return special.expit(np.vecdot(pair[..., 0, :], pair[..., 1, :]))


def _cooccurrence_gradient(pair: np.ndarray) -> np.ndarray:
    p = _cooccurrence(pair)[..., None, None]
    return p * (1 - p) * pair[..., ::-1, :]


cosine = Differentiable(_cosine, _cosine_gradient, of_cosines=True)
distance = Differentiable(_distance, _distance_gradient, of_cosines=False)
cooccurrence = Differentiable(_cooccurrence, _cooccurrence_gradient, of_cosines=False)


@dataclass(frozen=True)
class Association:
    """A target's association s = u · (mean of list a - mean of list b), of unit vectors.

    The slots hold `n_targets` targets, then the `n_a` words of list a, then list b, which may
    be empty. Several targets give their mean. The other measures on word lists change the axis, or
    that summary.
    """

    n_a: int
    n_targets: int = 1
    of_cosines: ClassVar = True

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return self.summary(self.by_target(*np.split(vectors, [self.n_targets], axis=-2)))

    def by_target(self, targets: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        """(..., targets), for any number of targets."""
        return np.vecdot(normalize(targets), self._axis(self._difference(attributes)))

    def summary(self, values: np.ndarray) -> np.ndarray:
        return values.mean(axis=-1)

    def on_one_axis(self, rho: np.ndarray, targets: np.ndarray, axis: np.ndarray) -> np.ndarray:
        """`Quantity.at` for items that share the words of the `axis`, which takes a target once."""
        words, rows = np.unique(targets, return_inverse=True)
        attributes = rho[..., axis, :].astype(float)
        parts = slices(len(words), 1 + MOST_NUMBERS // rho[..., 0, :].size)
        values = [self.by_target(rho[..., words[p], :].astype(float), attributes) for p in parts]
        return self.summary(np.concatenate(values, axis=-1)[..., rows])

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        targets, attributes = np.split(vectors, [self.n_targets], axis=-2)
        difference = self._difference(attributes)
        by_value = self._summary_gradient(self.by_target(targets, attributes))[..., None]
        by_axis = (by_value * normalize(targets)).sum(axis=-2, keepdims=True)
        by_target = by_value * self._axis(difference)
        by_attribute = self._shares(attributes)[:, None] * self._through_axis(difference, by_axis)
        return through_normalize(vectors, np.concatenate([by_target, by_attribute], axis=-2))

    def _shares(self, attributes: np.ndarray) -> np.ndarray:
        n_b = attributes.shape[-2] - self.n_a
        return np.repeat([1 / self.n_a, -1 / max(n_b, 1)], [self.n_a, n_b])

    def _difference(self, attributes: np.ndarray) -> np.ndarray:
        return self._shares(attributes)[None] @ normalize(attributes)

    def _axis(self, difference: np.ndarray) -> np.ndarray:
        return difference

    def _through_axis(self, difference: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return gradient

    def _summary_gradient(self, values: np.ndarray) -> np.ndarray:
        return np.full_like(values, 1 / self.n_targets)


class Projection(Association):
    """The association with an axis of length one."""

    def _axis(self, difference: np.ndarray) -> np.ndarray:
        return normalize(difference)

    def _through_axis(self, difference: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return through_normalize(difference, gradient)


@dataclass(frozen=True)
class WeatStatistic(Association):
    """The sum of the first `n_x` targets' associations, minus that of the others."""

    n_x: int = 1

    def summary(self, values: np.ndarray) -> np.ndarray:
        return np.vecdot(values, self._summary_gradient(values))

    def _summary_gradient(self, values: np.ndarray) -> np.ndarray:
        return np.repeat([1.0, -1.0], [self.n_x, self.n_targets - self.n_x])


@dataclass(frozen=True)
class WeatEffectSize(Association):
    """d = (the mean s of the first `n_x` targets - that of the others) / the sd of all s."""

    n_x: int = 1

    def summary(self, values: np.ndarray) -> np.ndarray:
        return values @ self._weights() / self._sd(values)

    def _summary_gradient(self, values: np.ndarray) -> np.ndarray:
        """∂d/∂s = (weight - d z / n) / sd, with z the standardised s."""
        sd, size = self._sd(values)[..., None], self.summary(values)[..., None]
        z = (values - values.mean(axis=-1, keepdims=True)) / sd
        return (self._weights() - size * z / self.n_targets) / sd

    def _weights(self) -> np.ndarray:
        n_y = self.n_targets - self.n_x
        return np.repeat([1 / self.n_x, -1 / n_y], [self.n_x, n_y])

    def _sd(self, values: np.ndarray) -> np.ndarray:
        sd = values.std(axis=-1)
        return np.where(sd > 0, sd, np.nan)


@dataclass(frozen=True)
class AxisCosine:
    """The cosine between two axes, each from the mean unit vector of one list to that of another.

    The slots hold four lists of these `sizes`: each axis's positive end, and then its negative one.
    """

    sizes: tuple[int, ...]
    of_cosines: ClassVar = True

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return _cosine(self._weights() @ normalize(vectors))

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        by_axis = _cosine_gradient(self._weights() @ normalize(vectors))
        return through_normalize(vectors, self._weights().T @ by_axis)

    def at(self, rho: np.ndarray, words: np.ndarray) -> np.ndarray:
        """`Quantity.at`, which normalises each word once, however many items hold it."""
        distinct, columns = np.unique(words, return_inverse=True)
        axes, slots = self._weights().nonzero()
        places = (2 * np.arange(len(words))[:, None] + axes).ravel(), columns[:, slots].ravel()
        mixing = sparse.csr_array((np.tile(self._weights()[axes, slots], len(words)), places))
        units = np.moveaxis(normalize(rho[..., distinct, :].astype(float)), -2, 0)
        ends = (mixing @ units.reshape(len(distinct), -1)).reshape(-1, 2, *units.shape[1:])
        return _cosine(np.moveaxis(ends, (0, 1), (-3, -2)))

    def _weights(self) -> np.ndarray:
        """(2, slots)."""
        signs = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
        return np.repeat(signs / self.sizes, self.sizes, axis=1)
