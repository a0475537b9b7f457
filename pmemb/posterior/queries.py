"""The questions that a fit, a set of groups and a contrast all answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, UnknownWordError, warn
from pmemb.posterior import quantities as q
from pmemb.posterior.quantities import Quantity
from pmemb.posterior.results import pack, pair_coords, text_array, unique_labels
from pmemb.posterior.wordlists import Resolver

type Words = Sequence[str]
type Pairs = Sequence[Sequence[str]]

N_PERMUTATIONS = 9999


class Queries(ABC):
    """Each query returns a DataTree whose variable bears the query's name.

    ``posterior`` holds joint draws (a MAP fit has none), ``estimate`` the point values and
    ``constant_data`` the words' counts. An unknown word is an error unless ``missing="drop"``,
    which warns and lists such words in ``attrs["dropped"]``, as JSON.
    """

    vocabulary: Vocabulary
    context_vectors: np.ndarray

    @abstractmethod
    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        """``estimate`` and, where asked and possible, ``draws``, along the dim ``item``."""

    @abstractmethod
    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        """How much data stands behind each word."""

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
            warn(f"Dropped words that are not contexts: {names}.")
            found, resolver.dropped = found[~outside], resolver.dropped + names
        quantity = Quantity(
            q.cooccurrence, found[:, :1], q.LOGIT, contexts=found[:, 1], n_targets=1
        )
        return self._on_pairs("cooccurrence", quantity, found, resolver)

    def association(
        self, words: Words, a: Words, b: Words, *, missing: str = "raise"
    ) -> xr.DataTree:
        r"""Each word's mean cosine to list `a` minus its mean cosine to list `b`.

        .. math:: s(w) = \operatorname{mean}_{u \in a} \cos(w, u)
                       - \operatorname{mean}_{u \in b} \cos(w, u)

        Parameters
        ----------
        words, a, b : sequence of str
        missing : {"raise", "drop"}
        """
        return self._on_words("association", q.association, q.PLAIN, missing, words=words, a=a, b=b)

    def projection(
        self, words: Words, poles: tuple[Words, Words], *, missing: str = "raise"
    ) -> xr.DataTree:
        """Each word's cosine with the axis that runs from the second pole to the first.

        A pole is the mean of its words' unit vectors.

        Parameters
        ----------
        words : sequence of str
        poles : (sequence of str, sequence of str)
            The positive end, then the negative one.
        missing : {"raise", "drop"}
        """
        if not isinstance(poles, tuple | list) or len(poles) != 2:
            raise InputError('poles must be two word lists, as in (["rich"], ["poor"]).')
        lists = {"words": words, "the first pole": poles[0], "the second pole": poles[1]}
        return self._on_words("projection", q.projection, q.FISHER_Z, missing, **lists)

    def weat(
        self, x: Words, y: Words, a: Words, b: Words, *, missing: str = "raise"
    ) -> xr.DataTree:
        r"""The word embedding association test of Caliskan, Bryson and Narayanan (2017).

        With :math:`s` the `association` to `a` against `b`, the dim ``measure`` holds

        .. math:: \text{statistic} = \sum_x s(x) - \sum_y s(y), \qquad
                  \text{effect\_size} = \frac{\bar s(x) - \bar s(y)}{\operatorname{sd}_{x \cup y} s}

        where sd divides by the number of words (``ddof=0``), as WEFE does. The interval holds the
        four lists fixed: it says nothing of the words that might have been chosen instead. For
        that, see the result's groups ``permutation`` (the usual one-sided ``p_value``, from
        reassigning words between `x` and `y`) and ``leave_one_out``.

        Parameters
        ----------
        x, y : sequence of str
            The targets.
        a, b : sequence of str
            The attributes.
        missing : {"raise", "drop"}
        """
        resolver = Resolver(self.vocabulary, missing)
        lists = resolver.lists(x=x, y=y, a=a, b=b)
        words = np.concatenate(lists)
        members = {
            "word": unique_labels(self.spell(words)),
            "list": ("word", np.repeat(text_array("xyab"), [len(part) for part in lists])),
        }
        measured = self._weat(lists, draws=True).assign(self.tallies(words, "word"))
        result = self._pack("weat", measured.assign_coords(members), resolver)
        result.attrs["note"] = "The interval holds the word lists fixed."
        result["permutation"] = self._permutation_test(*lists)
        result["leave_one_out"] = self._leave_one_out(lists).assign_coords(members)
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
        measured = self.measure(Quantity(fn, found[None])).isel(item=0)
        measured = measured.assign(self.tallies(found, "word"))
        labels = unique_labels(self.spell(found))
        return self._pack("quantity", measured.assign_coords(word=labels), resolver)

    def _on_pairs(
        self, name: str, quantity: Quantity, pairs: np.ndarray, resolver: Resolver
    ) -> xr.DataTree:
        measured = self.measure(quantity).rename(item="pair")
        for side, words in zip(["first", "second"], pairs.T):
            tallies = self.tallies(words, "pair")
            measured = measured.assign({f"{key}_{side}": tally for key, tally in tallies.items()})
        coords = pair_coords(*map(self.spell, pairs.T))
        return self._pack(name, measured.assign_coords(coords), resolver)

    def _on_words(
        self, name: str, function: Callable[..., Any], scale: q.Scale, missing: str, **lists: Words
    ) -> xr.DataTree:
        resolver = Resolver(self.vocabulary, missing)
        words, a, b = resolver.lists(**lists)
        quantity = Quantity(
            partial(function, n_a=len(a)), _each_with(words, a, b), scale, n_targets=1
        )
        measured = self.measure(quantity).rename(item="word").assign(self.tallies(words, "word"))
        labels = unique_labels(self.spell(words))
        return self._pack(name, measured.assign_coords(word=labels), resolver)

    def _weat(self, lists: list[np.ndarray], draws: bool) -> xr.Dataset:
        sizes: dict[str, Any] = dict(zip(["n_x", "n_y", "n_a"], map(len, lists)))
        scales = {
            q.weat_statistic: q.PLAIN,
            q.weat_effect_size: q.effect_size_scale(sizes["n_x"], sizes["n_y"]),
        }
        words, n_targets = np.concatenate(lists)[None], sizes["n_x"] + sizes["n_y"]
        measures = [
            self.measure(Quantity(partial(function, **sizes), words, scale, None, n_targets), draws)
            for function, scale in scales.items()
        ]
        both = xr.concat(measures, "item", data_vars="minimal").rename(item="measure")
        return both.assign_coords(measure=["statistic", "effect_size"])

    def _leave_one_out(self, lists: list[np.ndarray]) -> xr.Dataset:
        """The point values without each word in turn; NaN for a list's only word."""
        rows = []
        for which, words in enumerate(lists):
            for position in range(len(words)):
                rest = np.delete(words, position) if len(words) > 1 else words
                values = self._weat([*lists[:which], rest, *lists[which + 1 :]], draws=False)
                rows.append(values["estimate"].where(len(words) > 1))
        return xr.concat(rows, "word").to_dataset(dim="measure")

    def _permutation_test(self, *lists: np.ndarray) -> xr.Dataset:
        x, y, a, b = lists
        targets = _each_with(np.concatenate([x, y]), a, b)
        scores = self.measure(
            Quantity(partial(q.association, n_a=len(a)), targets, n_targets=1), draws=False
        )
        p_value = xr.apply_ufunc(
            partial(_permutation_p, n_x=len(x)),
            scores["estimate"],
            input_core_dims=[["item"]],
            vectorize=True,
        )
        return p_value.to_dataset(name="p_value")

    def _pack(self, name: str, measured: xr.Dataset, resolver: Resolver) -> xr.DataTree:
        if "masked" not in measured and measured["estimate"].isnull().any():
            warn(
                f"Some values of {name} are NaN because they are undefined: a vector or an axis "
                "has length zero. Either the data are too few to move it from the prior, or two "
                "word lists are the same."
            )
        return pack(name, measured, resolver.dropped)

    def spell(self, words: np.ndarray) -> list[str]:
        spelt = self.words
        return [spelt[word] for word in words]


def _each_with(words: np.ndarray, *lists: np.ndarray) -> np.ndarray:
    """A row for each word, followed by all the lists."""
    return np.column_stack([words, np.tile(np.concatenate(lists), (len(words), 1))])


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
