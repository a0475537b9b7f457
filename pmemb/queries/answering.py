"""What a fit, a set of groups and a contrast each provide, so that every query works on them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.model.counts.support import few_units_warning
from pmemb.queries.info import FitSettings, Kind, ResultInfo
from pmemb.queries.lookup import Resolver
from pmemb.queries.quantities import Quantity
from pmemb.queries.results import pair_coords, result_tree


class Asked(NamedTuple):
    """One query: what answered it, and the quantities whose items are its values, in order."""

    source: "Source"
    quantities: list[Quantity]
    result: xr.DataTree


class Source(ABC):
    """Measures any `Quantity`, and makes a result of it."""

    vocabulary: Vocabulary
    context_vectors: np.ndarray
    holds_vectors = False  # for every word, as a plain fit does; the others fit words on demand
    log: list[Asked] | None = None  # see `with_log`

    @abstractmethod
    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        """``estimate`` and, where asked and possible, ``draws``, along the dim ``item``."""

    @abstractmethod
    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        """How much data stands behind each word."""

    @abstractmethod
    def fitted_part(self, corpus: Corpus) -> Corpus | None:
        """The documents of `corpus` that were fitted, or None if it is another corpus."""

    @abstractmethod
    def fit_settings(self) -> FitSettings:
        """How it was fitted, which every result records."""

    @property
    def words(self) -> list[str]:
        """The words that have a vector."""
        return self.vocabulary.words

    @property
    def contexts(self) -> list[str]:
        """The core words, which also have a context vector."""
        return self.words[: len(self.context_vectors)]

    @property
    def directions(self) -> np.ndarray | None:
        """Every word's unit vector in the whole corpus, if there is one."""
        return None

    def spell(self, words: np.ndarray) -> list[str]:
        spelt = self.words
        return [spelt[word] for word in words]

    def comparable(self, words: np.ndarray, is_target: bool) -> np.ndarray:
        """The words of an averaged list that an answer can use."""
        return words

    def keeping_priors(self, targets: np.ndarray, matches: np.ndarray) -> np.ndarray | None:
        """What the `matches`' vectors would gain under the `targets`' priors, if that matters."""
        return None

    def add_uses(self, result: xr.DataTree, words: np.ndarray) -> None:  # noqa: B027
        """Add where along a covariate these words are used. Only a curve has that to add."""

    def _on_pairs(
        self, name: str, quantity: Quantity, pairs: np.ndarray, resolver: Resolver
    ) -> xr.DataTree:
        """The result of a `quantity` that has an item for each of the `pairs`."""
        measured = self.measure(quantity).rename(item="pair")
        for side, words in zip(["first", "second"], pairs.T):
            for key, tally in self.tallies(words, "pair").items():
                measured[f"{key}_{side}"] = tally
        measured = measured.assign_coords(pair_coords(*map(self.spell, pairs.T)))
        result = self._result(name, measured, resolver, [quantity])
        self.add_uses(result, np.unique(pairs))
        return result

    def _result(
        self,
        name: str,
        measured: xr.Dataset,
        resolver: Resolver,
        quantities: list[Quantity],
        **info: Any,
    ) -> xr.DataTree:
        """Warn of what is doubtful in the `quantities` as `measured`, and make their result."""
        if "masked" not in measured and measured["estimate"].isnull().any():
            resolver.warn(
                f"Some values of {name} are undefined (NaN), because a word's vector or an axis "
                "has length zero. The corpus holds too little about these words. Add more text."
            )
        if "draws" in measured and (thin := _words_in_few_units(measured)):
            resolver.warn(few_units_warning(thin))
        info |= {"quantity": name, **resolver.findings()}
        settings = self.fit_settings()
        if not quantities[0].is_of_cosines:
            settings = replace(settings, cosines="plain")
        result = result_tree(measured, ResultInfo(Kind.ESTIMATES, settings, **info))
        if self.log is not None:
            self.log.append(Asked(self, quantities, result))
        return result


def with_log[S](source: S, log: list[Asked] | None) -> S:
    """A twin of `source` that appends each query to `log`, so that `explain` sees what was asked.

    Whatever the twin makes, such as a contrast, is to be given the same log.
    """
    twin = object.__new__(type(source))  # copy.copy would pickle it, and so lose its caches
    vars(twin).update(vars(source), log=log)
    return twin


def _words_in_few_units(measured: xr.Dataset) -> list[str]:
    """The words of a result that `tallies` has marked."""
    marks = {"word": "few_units", "first": "few_units_first", "second": "few_units_second"}
    words: list[str] = []
    for coord, mark in marks.items():
        if mark in measured:
            words.extend(measured[coord].values[measured[mark].values])
    return list(dict.fromkeys(words))
