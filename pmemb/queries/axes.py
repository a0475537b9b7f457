"""Queries that set word lists against each other. The last two lists are the poles of an axis."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pmemb.errors import InputError, require_boolean
from pmemb.queries import placebo
from pmemb.queries import quantities as q
from pmemb.queries.answering import Source
from pmemb.queries.lookup import Resolver, Words, name_some
from pmemb.queries.quantities import Quantity
from pmemb.queries.results import text_array, unique_labels
from pmemb.queries.wordchoice import widen

N_PERMUTATIONS = 9999  # as in SciPy, so that the smallest p-value is 0.0001
TOO_MANY_ASTRAY = 1 / 4  # of the seeds: half-way from none to what chance gives


class ListQuery:
    """One query on word lists, with the options that all such queries take."""

    def __init__(self, source: Source, missing: str, placebo: bool, resample_words: bool) -> None:
        self.source, self.resolver = source, Resolver(source.vocabulary, missing)
        self.resample_words = require_boolean("resample_words", resample_words)
        self.estimate_only = source.log is not None  # `explain` needs no more
        self.placebo = require_boolean("placebo", placebo) and not self.estimate_only

    def on_axis(
        self, function: type[q.Association], typed: dict[str, Words], average: bool
    ) -> xr.DataTree:
        """An association or a projection: of each word, or their `average`."""
        unaveraged = None if require_boolean("average", average) else "words"
        words, a, b = self._look_up(typed, 1, unaveraged)
        name, is_projection = function.__name__.lower(), function is q.Projection
        poles = self._check_poles(a, b) if is_projection else None
        targets = words[None] if average else words[:, None]
        n, scale = targets.shape[1], q.FISHER_Z if is_projection else q.PLAIN
        rows = q.slots_of(targets, np.append(a, b))
        quantity = Quantity(function(len(a), n), rows, scale, n_targets=n)
        if average:
            result = self._one_value(name, quantity, {"words": words, "a": a, "b": b})
        else:
            measured = self._measure(quantity, [1, len(a), len(b)]).rename(item="word")
            result = self._result(name, measured, [quantity], words, {"a": a, "b": b})
            self.source.add_uses(result, np.unique(words))
            if self.placebo:
                summary = placebo.for_words(self.source, quantity)
                result["placebo"] = summary.assign_coords(word=self._labels(words))
        if poles is not None:
            result["poles"] = poles
        return result

    def between_axes(self, typed: dict[str, Words]) -> xr.DataTree:
        """The cosine between the axis of the first two lists and that of the last two."""
        lists = self._look_up(typed, 4)
        function = q.AxisCosine(tuple(map(len, lists)))
        quantity = Quantity(function, np.concatenate(lists)[None], q.FISHER_Z)
        return self._one_value("axis_similarity", quantity, dict(zip("xyab", lists)))

    def weat(self, typed: dict[str, Words]) -> xr.DataTree:
        """WEAT's two measures, with its permutation test and the effect of each word."""
        lists = self._look_up(typed, 2)
        words, sizes = np.concatenate(lists), list(map(len, lists))
        quantities = _weat_quantities(sizes, words[None])
        members = {"list": ("word", np.repeat(text_array("xyab"), sizes))}
        measures = [self._measure(quantity, sizes) for quantity in quantities]
        measured = _by_measure([each.isel(item=0) for each in measures]).assign_coords(members)
        result = self._result("weat", measured, quantities, words, dict(zip("xyab", lists)))
        if self.estimate_only:
            return result
        result["permutation"] = _permutation_test(self.source, *lists)
        left_out = _leave_one_out(self.source, words, sizes)
        result["leave_one_out"] = left_out.assign_coords(members | {"word": self._labels(words)})
        if self.placebo:
            n_targets = sizes[0] + sizes[1]
            result["placebo"] = _by_measure(placebo.for_lists(self.source, quantities, n_targets))
        return result

    def _look_up(
        self, typed: dict[str, Words], n_targets: int, unaveraged: str | None = None
    ) -> list[np.ndarray]:
        """The lists' positions in the vocabulary. The first `n_targets` lists are the targets."""
        found = dict(zip(typed, self.resolver.compared(typed, unaveraged)))
        averaged = [name for name in found if name != unaveraged]
        for name in averaged:
            kept = self.source.comparable(found[name], name in list(found)[:n_targets])
            found[name] = self.resolver.keep(name, found[name], kept)
        single = [name for name in averaged if len(found[name]) == 1]
        if self.resample_words and single:
            message = f"With one word, {' and '.join(single)} cannot be resampled. Add more words."
            if single == averaged:
                raise InputError(message)
            self.resolver.warn(f"{message} The interval covers the choice of the other lists only.")
        return list(found.values())

    def _one_value(
        self, name: str, quantity: Quantity, lists: dict[str, np.ndarray]
    ) -> xr.DataTree:
        """The result of a `quantity` of one item, whose slots hold these `lists`."""
        sizes = list(map(len, lists.values()))
        measured = self._measure(quantity, sizes).isel(item=0)
        result = self._result(name, measured, [quantity], quantity.words[0], lists)
        if self.placebo:
            (result["placebo"],) = placebo.for_lists(self.source, [quantity], sum(sizes[:-2]))
        return result

    def _measure(self, quantity: Quantity, sizes: list[int]) -> xr.Dataset:
        """Measure a `quantity` whose slots hold lists of these `sizes`."""
        measured = self.source.measure(quantity)
        return widen(self.source, quantity, measured, sizes) if self.resample_words else measured

    def _result(
        self,
        name: str,
        measured: xr.Dataset,
        quantities: list[Quantity],
        words: np.ndarray,
        lists: dict[str, np.ndarray],
    ) -> xr.DataTree:
        """The result, with the counts of these `words` along the dim ``word``."""
        measured = measured.assign(self.source.tallies(words, "word"))
        measured = measured.assign_coords(word=self._labels(words))
        spelt = {key: self.source.spell(positions) for key, positions in lists.items()}
        note = "The interval holds the word lists fixed."
        if self.resample_words:
            note = "The interval covers the choice of words."
        return self.source._result(
            name, measured, self.resolver, quantities, lists=spelt, note=note
        )

    def _labels(self, words: np.ndarray) -> np.ndarray:
        return unique_labels(self.source.spell(words))

    def _check_poles(self, a: np.ndarray, b: np.ndarray) -> xr.Dataset | None:
        """The group ``poles``, which says whether they hold together in the whole corpus."""
        if self.source.directions is None:
            return None
        seeds = np.append(a, b)
        margins = held_out_margins(self.source.directions[seeds], len(a))
        warn_if_astray(self.resolver, seeds, margins)
        poles = np.repeat(text_array("ab"), [len(a), len(b)])
        variables = {"pole": ("seed", poles), "margin": ("seed", margins)}
        return xr.Dataset(variables, {"seed": self._labels(seeds)})


def _weat_quantities(sizes: list[int], rows: np.ndarray) -> list[Quantity]:
    """The statistic and the effect size, for `rows` that each hold four lists of these `sizes`."""
    n_x, n_y, n_a, _ = sizes
    n = n_x + n_y
    return [
        Quantity(q.WeatStatistic(n_a, n, n_x), rows, n_targets=n),
        Quantity(q.WeatEffectSize(n_a, n, n_x), rows, q.effect_size_scale(n_x, n_y), n_targets=n),
    ]


def _by_measure(both: list[xr.Dataset]) -> xr.Dataset:
    """What `_weat_quantities` gave, joined along a last dim ``measure``."""
    joined = xr.concat(both, "measure", data_vars="all").transpose(..., "measure")
    return joined.assign_coords(measure=["statistic", "effect_size"])


def _leave_one_out(source: Source, words: np.ndarray, sizes: list[int]) -> xr.Dataset:
    """WEAT's estimates without each word in turn; NaN for a list's only word."""
    owners, parts = np.repeat(range(4), sizes), []
    for owner, size in enumerate(sizes):
        rows, left = words[None], list(sizes)
        if size > 1:
            rows = np.array([np.delete(words, slot) for slot in np.flatnonzero(owners == owner)])
            left[owner] -= 1
        measured = [source.measure(each, False) for each in _weat_quantities(left, rows)]
        parts.append(_by_measure(measured)["estimate"].where(size > 1))
    values = xr.concat(parts, "item").rename(item="word").transpose("word", ...)
    return values.to_dataset(dim="measure")


def _permutation_test(
    source: Source, x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray
) -> xr.Dataset:
    """The one-sided p-value from reassigning the targets between `x` and `y`."""
    rows = q.slots_of(np.append(x, y), np.append(a, b))
    associations = source.measure(Quantity(q.Association(len(a)), rows, n_targets=1), False)
    p_value = xr.apply_ufunc(
        partial(_permutation_p, n_x=len(x)),
        associations["estimate"],
        input_core_dims=[["item"]],
        vectorize=True,
    )
    return p_value.to_dataset(name="p_value")


def _permutation_p(associations: np.ndarray, n_x: int) -> Any:
    from scipy import stats  # slow to import, and rarely needed

    if np.isnan(associations).any() or min(n_x, len(associations) - n_x) < 2:
        return np.nan
    return stats.permutation_test(
        (associations[:n_x], associations[n_x:]),
        lambda x, y, axis: x.sum(axis) - y.sum(axis),
        n_resamples=N_PERMUTATIONS,
        alternative="greater",
        rng=0,
    ).pvalue


def held_out_margins(directions: np.ndarray, n_first: int) -> np.ndarray:
    """Whether the two poles of an axis hold together (Antoniak and Mimno, 2021).

    An interval holds the seeds fixed, so it can be tight around an axis that means nothing. Here
    each seed is held out in turn, and placed on the axis that the others make:

        margin = its mean cosine to the rest of its pole - its mean cosine to the other pole.

    Seeds that were dealt to the poles at random have a positive margin half of the time. The
    `directions` are the first pole's, and then the second's. A pole's only seed has NaN.
    """
    seeds = np.arange(len(directions))
    same_pole = np.equal.outer(seeds < n_first, seeds < n_first)
    itself = np.eye(len(seeds), dtype=bool)
    # Seeds often come in pairs, and left alone on the axis "she" would draw "he" to her side. So
    # two opposed seeds that are each other's nearest are held out together.
    nearest = np.where(itself, -np.inf, directions @ directions.T).argmax(axis=1)
    is_pair = itself[nearest] & itself[nearest].T & ~same_pole
    can_spare = min(n_first, len(seeds) - n_first) > 2
    held_out = itself | (is_pair & can_spare)

    def means(members: np.ndarray) -> np.ndarray:
        sizes = members.sum(axis=1, keepdims=True)
        return members @ directions / np.where(sizes > 0, sizes, np.nan)

    own, other = means(same_pole & ~held_out), means(~same_pole & ~held_out)
    return np.vecdot(directions, own - other)


def warn_if_astray(resolver: Resolver, seeds: np.ndarray, margins: np.ndarray) -> None:
    """Warn if several `seeds`, and too large a share, fall on the other pole's side."""
    astray = [resolver.vocabulary.words[seeds[i]] for i in np.argsort(margins) if margins[i] < 0]
    n_tested = np.count_nonzero(~np.isnan(margins))
    if len(astray) >= max(TOO_MANY_ASTRAY * n_tested, 2):
        resolver.warn(
            f"The poles do not hold together: {len(astray):,} of the {n_tested:,} seed words are "
            "nearer the opposite list than the rest of their own. The furthest are "
            f"{name_some(astray[:3])}. Opposites that share their contexts can do this to a sound "
            "axis, so read the texts or words at each end. If they seem wrong, add seed words, and "
            "replace those that this corpus uses in another sense."
        )
