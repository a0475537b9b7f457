"""The measures that set word lists against each other, for the given lists or for variants.

Whether the two poles of an axis hold together (Antoniak and Mimno, 2021).

An interval holds the seeds fixed, so it can be tight around an axis that means nothing. Here each
seed is held out in turn, and placed on the axis that the others make:

    margin = its mean cosine to the rest of its pole - its mean cosine to the other pole.

Seeds that were dealt to the poles at random have a positive margin half of the time.

Seeds often come in pairs, such as "he" and "she", which share all but their pole. Left alone on the
axis, "she" would draw "he" to her side. So two opposed seeds that are each other's nearest are held
out together.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from pmemb.queries import quantities as q
from pmemb.queries.quantities import Quantity

type Measure = Callable[[Quantity, bool], xr.Dataset]
"""`Queries.measure`, of a fit, of groups or of a contrast."""

N_PERMUTATIONS = 9999


@dataclass(frozen=True, eq=False)
class Axis:
    """Scores words along the axis from list `b` to list `a`."""

    measure: Measure
    a: np.ndarray
    b: np.ndarray
    kind: type[q.Association] = q.Association

    @property
    def words(self) -> np.ndarray:
        return np.concatenate([self.a, self.b])

    def rows(self, targets: np.ndarray) -> np.ndarray:
        """Each item's slots: its row of `targets`, then both lists."""
        return np.column_stack([targets, np.tile(self.words, (len(targets), 1))])

    def quantity(self, words: np.ndarray) -> Quantity:
        """An item for each word; or, given rows of words, for each row's mean."""
        scale, n = q.FISHER_Z if self.kind is q.Projection else q.PLAIN, words[0].size
        return Quantity(self.kind(len(self.a), n), self.rows(words), scale, n_targets=n)

    def scores(self, words: np.ndarray) -> xr.DataArray:
        """The point values, with ``item`` as the last dim."""
        return self.measure(self.quantity(words), False)["estimate"].transpose(..., "item")


@dataclass(frozen=True, eq=False)
class Weat:
    """Compares the scores of lists `x` and `y` on an axis."""

    axis: Axis
    x: np.ndarray
    y: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        return np.concatenate([self.x, self.y])

    @property
    def lists(self) -> list[np.ndarray]:
        return [self.x, self.y, self.axis.a, self.axis.b]

    def quantities(self, rows: np.ndarray | None = None) -> dict[str, Quantity]:
        """Both measures, for these lists or for `rows` of other words in the same slots."""
        rows = np.concatenate(self.lists)[None] if rows is None else rows
        n_x, n_y, n_a, _ = map(len, self.lists)
        statistic, size = (
            q.WeatStatistic(n_a, n_x + n_y, n_x),
            q.WeatEffectSize(n_a, n_x + n_y, n_x),
        )
        return {
            "statistic": Quantity(statistic, rows, n_targets=n_x + n_y),
            "effect_size": Quantity(size, rows, q.effect_size_scale(n_x, n_y), n_targets=n_x + n_y),
        }

    def estimates(self, rows: np.ndarray) -> xr.DataArray:
        """The point values, with ``measure`` and ``item`` as the last dims."""
        quantities = self.quantities(rows)
        values = [self.axis.measure(each, False)["estimate"] for each in quantities.values()]
        both = xr.concat(values, "measure").assign_coords(measure=list(quantities))
        return both.transpose(..., "measure", "item")

    def leave_one_out(self) -> xr.Dataset:
        """The point values without each word in turn; NaN for a list's only word."""
        slots, start, parts = np.concatenate(self.lists), 0, []
        for which, words in enumerate(self.lists):
            if len(words) == 1:
                parts.append(self.estimates(slots[None]) * np.nan)
            else:
                x, y, a, b = (each[1:] if n == which else each for n, each in enumerate(self.lists))
                shorter = Weat(replace(self.axis, a=a, b=b), x, y)
                rows = [np.delete(slots, start + position) for position in range(len(words))]
                parts.append(shorter.estimates(np.array(rows)))
            start += len(words)
        values = xr.concat(parts, "item").rename(item="word").transpose("word", ...)
        return values.to_dataset(dim="measure")

    def permutation_test(self) -> xr.Dataset:
        """The one-sided p-value from reassigning the targets between `x` and `y`."""
        p_value = xr.apply_ufunc(
            partial(_permutation_p, n_x=len(self.x)),
            self.axis.scores(self.targets),
            input_core_dims=[["item"]],
            vectorize=True,
        )
        return p_value.to_dataset(name="p_value")


def _permutation_p(scores: np.ndarray, n_x: int) -> float:
    from scipy import stats  # slow to import, and rarely needed

    if np.isnan(scores).any() or min(n_x, len(scores) - n_x) < 2:
        return np.nan
    return stats.permutation_test(
        (scores[:n_x], scores[n_x:]),
        lambda x, y, axis: x.sum(axis) - y.sum(axis),
        n_resamples=N_PERMUTATIONS,
        alternative="greater",
        rng=0,
    ).pvalue


TOO_MANY_ASTRAY = 1 / 4  # of the seeds: half-way from none to what chance gives


def held_out_margins(directions: np.ndarray, n_first: int) -> np.ndarray:
    """For the seeds of the first pole, and then of the second. A pole's only seed has NaN."""
    seeds = np.arange(len(directions))
    same_pole = np.equal.outer(seeds < n_first, seeds < n_first)
    itself = np.eye(len(seeds), dtype=bool)
    is_nearest = itself[np.where(itself, -np.inf, directions @ directions.T).argmax(axis=1)]
    can_spare = min(n_first, len(seeds) - n_first) > 2
    held_out = itself | (is_nearest & is_nearest.T & ~same_pole & can_spare)

    def means(members: np.ndarray) -> np.ndarray:
        sizes = members.sum(axis=1, keepdims=True)
        return members @ directions / np.where(sizes > 0, sizes, np.nan)

    own, other = means(same_pole & ~held_out), means(~same_pole & ~held_out)
    return np.vecdot(directions, own - other)


def poles_warnings(seeds: list[str], margins: np.ndarray) -> list[str]:
    """A warning if several `seeds`, and too large a share, fall on the other pole's side."""
    astray = [seeds[seed] for seed in np.argsort(margins) if margins[seed] < 0]
    n_tested = np.count_nonzero(~np.isnan(margins))
    if len(astray) < max(TOO_MANY_ASTRAY * n_tested, 2):
        return []
    return [
        f"The poles do not hold together: held out in turn, {len(astray):,} of {n_tested:,} seeds "
        f"fall on the other pole's side, led by {astray[:8]}. The axis may not mean what its seeds "
        "do, however narrow the intervals are. Add seeds, and replace those that this corpus uses "
        "in another sense."
    ]
