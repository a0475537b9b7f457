"""The questions that a fit, a set of groups and a contrast all answer."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from pmemb import __version__
from pmemb.corpus.corpus import Corpus
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, UnknownWordError, require_boolean, warn
from pmemb.model.counts.support import few_units_warning
from pmemb.queries import quantities as q
from pmemb.queries.axes import Axis, Weat, held_out_margins, poles_warnings
from pmemb.queries.lookup import Resolver
from pmemb.queries.placebo import Placebo
from pmemb.queries.quantities import Quantity
from pmemb.queries.recording import Asked, is_recording, record
from pmemb.queries.results import pack, pair_coords, text_array, unique_labels
from pmemb.queries.wordchoice import widen

type Words = Sequence[str]
type Pairs = Sequence[Sequence[str]]


class Queries(ABC):
    """Each query returns a DataTree whose variable bears the query's name.

    ``posterior`` holds joint draws (a MAP fit has none), ``estimate`` the point values and
    ``constant_data`` the words' counts. An unknown word is an error unless ``missing="drop"``,
    which warns and lists such words in ``attrs["dropped"]``, as JSON. Groups and regressions
    leave a word out of a list if it is masked anywhere, and name it in ``attrs["left_out"]``.
    """

    vocabulary: Vocabulary
    context_vectors: np.ndarray
    holds_vectors = False  # for every word, as a plain fit does; the others fit words on demand

    @property
    def directions(self) -> np.ndarray | None:
        """Every word's unit vector in the whole corpus, if there is one."""
        return None

    @abstractmethod
    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        """``estimate`` and, where asked and possible, ``draws``, along the dim ``item``."""

    @abstractmethod
    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        """How much data stands behind each word."""

    @abstractmethod
    def fitted_part(self, corpus: Corpus) -> Corpus | None:
        """The documents of `corpus` that were fitted, or None if it is another corpus."""

    def comparable(self, words: np.ndarray, is_target: bool) -> np.ndarray:
        """The words of an averaged list that an answer can use."""
        return words

    def keeping_priors(self, targets: np.ndarray, matches: np.ndarray) -> np.ndarray | None:
        """What the `matches`' vectors would gain under the `targets`' priors, if that matters."""
        return None

    def settings(self) -> dict[str, Any]:
        """What a result carries in ``attrs``, as numbers and text that any file can hold.

        A fit gives ``dim``, ``window``, ``prior``, ``unit``, ``seed``, ``core``, ``method``, the
        ``version`` and, as JSON, ``fit_warnings``. A setting that does not apply is ``"none"``.
        """
        return {"dim": self.context_vectors.shape[1], "version": __version__}

    @property
    def words(self) -> list[str]:
        """The words that have a vector."""
        return self.vocabulary.words

    @property
    def contexts(self) -> list[str]:
        """The core words, which also have a context vector."""
        return self.words[: len(self.context_vectors)]

    def similarity(self, pairs: Pairs, *, missing: str = "raise") -> xr.DataTree:
        r"""The cosine :math:`\rho_a^\top \rho_b / (\|\rho_a\| \|\rho_b\|)` of each pair.

        Parameters
        ----------
        pairs : sequence of (str, str)
        missing : {"raise", "drop"}
        """
        resolver = Resolver(self.vocabulary, missing)
        found = resolver.pairs(pairs)
        quantity = Quantity(q.cosine, found, q.FISHER_Z, n_targets=1)
        return self._on_pairs("similarity", quantity, found, resolver)

    def distance(self, pairs: Pairs, *, missing: str = "raise") -> xr.DataTree:
        r"""The Euclidean distance :math:`\|\rho_a - \rho_b\|` of each pair.

        Parameters
        ----------
        pairs : sequence of (str, str)
        missing : {"raise", "drop"}
        """
        resolver = Resolver(self.vocabulary, missing)
        found = resolver.pairs(pairs)
        quantity = Quantity(q.distance, found, q.LOG, n_targets=1)
        return self._on_pairs("distance", quantity, found, resolver)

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
            Give one value, the mean over `words`. Its placebo is of random lists, as in `weat`.
        missing : {"raise", "drop"}
        placebo : bool
            Add the group ``placebo``: the ``mean`` value of the 120 words nearest in frequency to
            each of `words`, and the two-sided ``p_value`` of the word among them. Groups and
            regressions must fit those words too, which False saves.
        resample_words : bool
            Widen the interval to cover the choice of the words in `a` and `b`.
        """
        lists = {"words": words, "a": a, "b": b}
        return self._on_axis(q.Association, lists, average, missing, placebo, resample_words)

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
        return self._on_axis(q.Projection, lists, average, missing, placebo, resample_words)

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
        placebo, resolver = require_boolean("placebo", placebo), Resolver(self.vocabulary, missing)
        named = _ends(first, "first", "first[0]", "first[1]")
        named |= _ends(second, "second", "second[0]", "second[1]")
        lists = self._compared(named, resolver, resample_words, n_targets=4)
        function = q.AxisCosine(tuple(map(len, lists)))
        quantity = Quantity(function, np.concatenate(lists)[None], q.FISHER_Z)
        return self._one_value(
            "axis_similarity", quantity, lists, resolver, placebo, resample_words
        )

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
        placebo = require_boolean("placebo", placebo)
        resolver = Resolver(self.vocabulary, missing)
        lists = self._compared({"x": x, "y": y, "a": a, "b": b}, resolver, resample_words, 2)
        weat = Weat(Axis(self.measure, lists[2], lists[3]), lists[0], lists[1])
        words, sizes = np.concatenate(lists), [len(part) for part in lists]
        members = {
            "word": unique_labels(self.spell(words)),
            "list": ("word", np.repeat(text_array("xyab"), sizes)),
        }
        quantities = weat.quantities()
        measures = [self._on_lists(each, sizes, resample_words) for each in quantities.values()]
        measured = xr.concat(measures, "item", data_vars="minimal").rename(item="measure")
        measured = measured.assign(self.tallies(words, "word"))
        measured = measured.assign_coords(members | {"measure": list(quantities)})
        result = self._pack("weat", measured, resolver, *quantities.values())
        if is_recording():  # only the estimate is wanted
            return result
        result["permutation"] = weat.permutation_test()
        result["leave_one_out"] = weat.leave_one_out().assign_coords(members)
        if placebo:
            both = xr.concat(self._placebo(weat.axis).for_lists(*quantities.values()), "measure")
            result["placebo"] = both.assign_coords(measure=list(quantities)).transpose(
                ..., "measure"
            )
        return result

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
        labels = unique_labels(self.spell(found))
        return self._pack("quantity", measured.assign_coords(word=labels), resolver, quantity)

    def _on_pairs(
        self, name: str, quantity: Quantity, pairs: np.ndarray, resolver: Resolver
    ) -> xr.DataTree:
        measured = self.measure(quantity).rename(item="pair")
        for side, words in zip(["first", "second"], pairs.T):
            tallies = self.tallies(words, "pair")
            measured = measured.assign({f"{key}_{side}": tally for key, tally in tallies.items()})
        coords = pair_coords(*map(self.spell, pairs.T))
        return self._pack(name, measured.assign_coords(coords), resolver, quantity)

    def _on_axis(
        self,
        kind: type[q.Association],
        lists: dict[str, Words],
        average: bool,
        missing: str,
        placebo: bool,
        resample_words: bool,
    ) -> xr.DataTree:
        placebo = require_boolean("placebo", placebo)
        resolver = Resolver(self.vocabulary, missing)
        unaveraged = None if require_boolean("average", average) else "words"
        words, a, b = found = self._compared(lists, resolver, resample_words, 1, unaveraged)
        axis, labels = Axis(self.measure, a, b, kind), unique_labels(self.spell(words))
        name, quantity = kind.__name__.lower(), axis.quantity(words[None] if average else words)
        checks = self._check_poles(a, b, resolver) if kind is q.Projection else {}
        if average:
            result = self._one_value(name, quantity, found, resolver, placebo, resample_words)
            result.update(checks)
            return result
        measured = self._on_lists(quantity, [1, len(a), len(b)], resample_words)
        measured = measured.rename(item="word").assign(self.tallies(words, "word"))
        poles = {"a": self.spell(a), "b": self.spell(b)}
        measured = measured.assign_attrs(lists=json.dumps(poles, ensure_ascii=False))
        result = self._pack(name, measured.assign_coords(word=labels), resolver, quantity)
        result.update(checks)
        if placebo and not is_recording():
            summary = self._placebo(axis).for_words(words)
            result["placebo"] = summary.assign_coords(word=labels)
        return result

    def _check_poles(self, a: np.ndarray, b: np.ndarray, resolver: Resolver) -> dict[str, Any]:
        """The group ``poles``, which says whether they hold together in the whole corpus."""
        if self.directions is None:
            return {}
        seeds = np.concatenate([a, b])
        margins = held_out_margins(self.directions[seeds], len(a))
        for message in poles_warnings(self.spell(seeds), margins):
            resolver.warn(message)
        columns = {"pole": np.repeat(text_array("ab"), [len(a), len(b)]), "margin": margins}
        variables = {name: ("seed", values) for name, values in columns.items()}
        poles = xr.Dataset(variables, {"seed": unique_labels(self.spell(seeds))})
        return {"poles": xr.DataTree(poles)}

    def _one_value(
        self,
        name: str,
        quantity: Quantity,
        lists: list[np.ndarray],
        resolver: Resolver,
        placebo: bool,
        resample_words: bool,
    ) -> xr.DataTree:
        """A quantity of one item, whose slots hold these lists, with two poles last."""
        words, names = np.concatenate(lists), ["words"] if len(lists) == 3 else ["x", "y"]
        spelt = dict(zip([*names, "a", "b"], map(self.spell, lists)))
        measured = self._on_lists(quantity, list(map(len, lists)), resample_words).isel(item=0)
        measured = measured.assign(self.tallies(words, "word"))
        measured = measured.assign_attrs(lists=json.dumps(spelt, ensure_ascii=False))
        labels = unique_labels(self.spell(words))
        result = self._pack(name, measured.assign_coords(word=labels), resolver, quantity)
        if placebo and not is_recording():
            axis = Axis(self.measure, lists[-2], lists[-1])
            (result["placebo"],) = self._placebo(axis).for_lists(quantity)
        return result

    def _placebo(self, axis: Axis) -> Placebo:
        return Placebo(axis, self.vocabulary.counts, self.holds_vectors, self.keeping_priors)

    def _compared(
        self,
        lists: dict[str, Words],
        resolver: Resolver,
        resample_words: bool,
        n_targets: int,
        unaveraged: str | None = None,
    ) -> list[np.ndarray]:
        """Look the lists up. The first few are targets."""
        resample_words = require_boolean("resample_words", resample_words)
        found = dict(zip(lists, resolver.compared(lists, unaveraged)))
        averaged = {
            name: resolver.keep(name, words, self.comparable(words, number < n_targets))
            for number, (name, words) in enumerate(found.items())
            if name != unaveraged
        }
        if resample_words and (single := [name for name in averaged if len(averaged[name]) == 1]):
            message = f"With one word, {' and '.join(single)} cannot be resampled. Add more words."
            if len(single) == len(averaged):
                raise InputError(message)
            resolver.warn(f"{message} The interval covers the choice of the other lists only.")
        return list((found | averaged).values())

    def _on_lists(self, quantity: Quantity, sizes: list[int], resample_words: bool) -> xr.Dataset:
        """Measure a quantity whose slots hold lists of these sizes, with the two poles last."""
        measured = self.measure(quantity)
        if not resample_words:
            return measured.assign_attrs(note="The interval holds the word lists fixed.")
        measured = widen(self.measure, quantity, measured, sizes[:-2], sizes[-2:])
        return measured.assign_attrs(note="The interval covers the choice of words.")

    def _pack(
        self, name: str, measured: xr.Dataset, resolver: Resolver, *quantities: Quantity
    ) -> xr.DataTree:
        if "masked" not in measured and measured["estimate"].isnull().any():
            resolver.warn(
                f"Some values of {name} are NaN because they are undefined: a vector or an axis "
                "has length zero. The data are too few to move it from the prior: bring more text."
            )
        if "draws" in measured and (thin := _thin_words(measured)):
            resolver.warn(few_units_warning(thin))
        left_out = {"left_out": json.dumps(resolver.left_out, ensure_ascii=False)}
        measured = measured.assign_attrs(self.settings() | measured.attrs | left_out)
        result = pack(name, measured, resolver.dropped, resolver.warnings)
        record(Asked(self, list(quantities), result))
        return result

    def spell(self, words: np.ndarray) -> list[str]:
        spelt = self.words
        return [spelt[word] for word in words]


def _ends(axis: Any, argument: str, *names: str) -> dict[str, Words]:
    if not isinstance(axis, tuple | list) or len(axis) != 2:
        raise InputError(f'{argument} must be two word lists, as in (["rich"], ["poor"]).')
    return dict(zip(names, axis))


def _thin_words(measured: xr.Dataset) -> list[str]:
    """The words of a result that `tallies` has marked as having few units."""
    marks = {"word": "few_units", "first": "few_units_first", "second": "few_units_second"}
    found = (
        measured[on].values[measured[mark].values] for on, mark in marks.items() if mark in measured
    )
    return list(dict.fromkeys(word for words in found for word in words))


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
