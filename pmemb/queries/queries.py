"""The questions that a fit, a set of groups and a contrast all answer.

`quantity` answers for any function of some vectors, so a new query may not be needed. To add one:

1. Write its function in quantities.py, as a `Differentiable`, and say whether it is of cosines.
2. Write a method here. Copy `similarity` for pairs, `association` for word lists, and `quantity`
   for any other shape. Every method of fitting, groups, regressions and contrasts then have it.
3. If it is bounded, give its scale in `latent.BOUNDED`. Give it a label for figures in
   reporting/wording.py, and a command in cli/ if it needs one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from pmemb.errors import InputError, UnknownWordError, warn
from pmemb.queries import quantities as q
from pmemb.queries.answering import Source
from pmemb.queries.axes import ListQuery
from pmemb.queries.lookup import Pairs, Resolver, Words
from pmemb.queries.quantities import Quantity
from pmemb.queries.results import unique_labels


class Queries(Source):
    """Each query returns a DataTree whose variable bears the query's name.

    ``posterior`` holds joint draws (a MAP fit has none), ``estimate`` the point values and
    ``constant_data`` the words' counts. An unknown word is an error unless ``missing="drop"``,
    which warns and lists such words in ``attrs["dropped"]``, as JSON. Groups and regressions
    leave a word out of a list if it is masked anywhere, and name it in ``attrs["left_out"]``.
    """

    def similarity(self, pairs: Pairs, *, missing: str = "raise") -> xr.DataTree:
        r"""The cosine :math:`\rho_a^\top \rho_b / (\|\rho_a\| \|\rho_b\|)` of each pair.

        Parameters
        ----------
        pairs : sequence of (str, str)
        missing : {"raise", "drop"}
            Whether an unknown word is an error, or is dropped with a warning.
        """
        return self._of_pairs("similarity", q.cosine, q.FISHER_Z, pairs, missing)

    def distance(self, pairs: Pairs, *, missing: str = "raise") -> xr.DataTree:
        r"""The Euclidean distance :math:`\|\rho_a - \rho_b\|` of each pair.

        Parameters
        ----------
        pairs : sequence of (str, str)
        missing : {"raise", "drop"}
        """
        return self._of_pairs("distance", q.distance, q.LOG, pairs, missing)

    def cooccurrence(self, pairs: Pairs, *, missing: str = "raise") -> xr.DataTree:
        r"""The probability :math:`\sigma(\rho_w^\top \alpha_v)` that a pair is a positive example.

        Parameters
        ----------
        pairs : sequence of (word, context)
            Each context must be one of `contexts`.
        missing : {"raise", "drop"}
        """
        resolver = Resolver(self.vocabulary, missing)
        found = resolver.pairs(pairs)
        outside = found[:, 1] >= len(self.context_vectors)
        if names := self.spell(np.unique(found[outside, 1])):
            if missing != "drop" or outside.all():
                raise UnknownWordError(
                    f"{names} are not contexts: only the {len(self.contexts):,} commonest words "
                    "are. Put the commoner word second, or fit with a larger core."
                )
            resolver.warn(f"Dropped words that are not contexts: {names}.")
            found, resolver.dropped = found[~outside], resolver.dropped + names
        quantity = Quantity(
            q.cooccurrence, found[:, :1], q.LOGIT, contexts=found[:, 1], n_targets=1
        )
        return self._on_pairs("cooccurrence", quantity, found, resolver)

    def association(
        self,
        words: Words,
        a: Words,
        b: Words,
        *,
        average: bool = False,
        missing: str = "raise",
        placebo: bool = True,
        resample_words: bool = False,
    ) -> xr.DataTree:
        r"""Each word's mean cosine to list `a` minus its mean cosine to list `b`.

        .. math:: s(w) = \operatorname{mean}_{u \in a} \cos(w, u)
                       - \operatorname{mean}_{u \in b} \cos(w, u)

        Parameters
        ----------
        words, a, b : sequence of str
        average : bool
            Give one value, the mean over the words. Its placebo is of random lists, as in `weat`.
        missing : {"raise", "drop"}
        placebo : bool
            Compare with random words of like frequency. The group ``placebo`` has the ``mean`` of
            the 120 words nearest in frequency to each of `words`, and its two-sided ``p_value``
            among them. Groups and regressions must fit those words too, which False saves.
        resample_words : bool
            Widen the interval to cover the choice of the words in the lists.
        """
        query = ListQuery(self, missing, placebo, resample_words)
        return query.on_axis(q.Association, {"words": words, "a": a, "b": b}, average)

    def projection(
        self,
        words: Words,
        poles: tuple[Words, Words],
        *,
        average: bool = False,
        missing: str = "raise",
        placebo: bool = True,
        resample_words: bool = False,
    ) -> xr.DataTree:
        """Each word's cosine with the axis that runs from the second pole to the first.

        A pole is the mean of its words' unit vectors. The group ``poles`` gives each seed's
        ``margin`` when it is held out, which is negative if it falls on the other pole's side. If
        a quarter of them do, a warning says so.

        Parameters
        ----------
        words : sequence of str
        poles : (sequence of str, sequence of str)
            The positive end, then the negative one.
        average, missing, placebo, resample_words
            As for `association`.
        """
        lists = {"words": words} | _ends(poles, "poles", "the first pole", "the second pole")
        query = ListQuery(self, missing, placebo, resample_words)
        return query.on_axis(q.Projection, lists, average)

    def axis_similarity(
        self,
        first: tuple[Words, Words],
        second: tuple[Words, Words],
        *,
        missing: str = "raise",
        placebo: bool = True,
        resample_words: bool = False,
    ) -> xr.DataTree:
        """The cosine between two axes, as `projection` makes them. The words of both move.

        Parameters
        ----------
        first, second : (sequence of str, sequence of str)
            Each axis's positive end, then its negative one.
        missing, placebo, resample_words
            As for `weat`. The placebo replaces the words of the first axis.
        """
        lists = _ends(first, "first", "first[0]", "first[1]")
        lists |= _ends(second, "second", "second[0]", "second[1]")
        return ListQuery(self, missing, placebo, resample_words).between_axes(lists)

    def weat(
        self,
        x: Words,
        y: Words,
        a: Words,
        b: Words,
        *,
        missing: str = "raise",
        placebo: bool = True,
        resample_words: bool = False,
    ) -> xr.DataTree:
        r"""The word embedding association test of Caliskan, Bryson and Narayanan (2017).

        With :math:`s` the `association` to `a` against `b`, the dim ``measure`` holds

        .. math:: \text{statistic} = \sum_x s(x) - \sum_y s(y), \qquad
                  \text{effect\_size} = \frac{\bar s(x) - \bar s(y)}{\operatorname{sd}_{x \cup y} s}

        where sd divides by the number of words (``ddof=0``), as WEFE does. The result also has the
        groups ``permutation`` (the usual one-sided ``p_value``, from reassigning words between `x`
        and `y`) and ``leave_one_out``.

        Parameters
        ----------
        x, y : sequence of str
            The targets.
        a, b : sequence of str
            The attributes.
        missing : {"raise", "drop"}
        placebo : bool
            Add the group ``placebo``: each measure's ``mean`` when every target is replaced by a
            random word of like frequency, and its two-sided ``p_value`` among 999 such lists.
            Groups and regressions must fit those words too, which False saves.
        resample_words : bool
            Widen the interval to cover the choice of the words in all four lists. Otherwise it
            holds them fixed.
        """
        query = ListQuery(self, missing, placebo, resample_words)
        return query.weat({"x": x, "y": y, "a": a, "b": b})

    def quantity(
        self, fn: Callable[[np.ndarray], np.ndarray], words: Words, *, missing: str = "raise"
    ) -> xr.DataTree:
        """A function of your own.

        Parameters
        ----------
        fn : callable
            Maps an array ``(..., len(words), dim)`` to ``(...)``. It should be smooth, and
            unchanged when all vectors are rotated together; if it is not, a warning says so.
        words : sequence of str
        missing : {"raise", "drop"}
            Dropped words are left out of the array.
        """
        resolver = Resolver(self.vocabulary, missing)
        (found,) = resolver.lists(words=words)
        _check_function(fn, len(found), self.context_vectors.shape[1])
        quantity = Quantity(fn, found[None])
        measured = self.measure(quantity).isel(item=0)
        measured = measured.assign(self.tallies(found, "word"))
        measured = measured.assign_coords(word=unique_labels(self.spell(found)))
        return self._result("quantity", measured, resolver, [quantity])

    def _of_pairs(
        self, name: str, function: q.Function, scale: q.Scale, pairs: Pairs, missing: str
    ) -> xr.DataTree:
        """A `function` of two words' vectors, whose error is taken as Normal on this `scale`."""
        resolver = Resolver(self.vocabulary, missing)
        found = resolver.pairs(pairs)
        return self._on_pairs(name, Quantity(function, found, scale, n_targets=1), found, resolver)


def _ends(axis: Any, argument: str, *names: str) -> dict[str, Words]:
    if not isinstance(axis, tuple | list) or len(axis) != 2:
        raise InputError(f'{argument} must be two word lists, as in (["rich"], ["poor"]).')
    return dict(zip(names, axis))


def _check_function(fn: Callable[[np.ndarray], np.ndarray], n_words: int, dim: int) -> None:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((5, 7, n_words, dim))
    advice = "Index words as v[..., 0, :] and reduce with axis=-1."
    try:
        values = np.asarray(fn(vectors))
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"fn failed on an array {vectors.shape}: {error}. {advice}") from error
    if values.shape != vectors.shape[:2]:
        raise InputError(f"fn must map {vectors.shape} to (5, 7), not to {values.shape}. {advice}")
    rotation = np.linalg.qr(rng.standard_normal((dim, dim)))[0]
    if not np.allclose(values, fn(vectors @ rotation), rtol=1e-6, equal_nan=True):
        warn(
            "fn changes when all vectors are rotated together. The data do not determine that "
            "rotation, so the result is arbitrary: use dot products, cosines or distances."
        )
