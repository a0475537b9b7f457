"""Which group and unit each document belongs to, and how chance could have assigned them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.labels import find_column, require_document_order, to_labels
from pmemb.counts.occurrences import Occurrences
from pmemb.errors import InputError

CROSS = " / "  # joins the labels of crossed columns


def label_documents(corpus: Corpus, by: Any) -> tuple[np.ndarray, list[Any]]:
    """Each document's group (-1 where it has no label), and the groups' labels in order."""
    columns = [to_labels(column, _name(column)) for column in _columns(corpus, by)]
    codes = np.column_stack([column.codes for column in columns])
    labelled = (codes >= 0).all(axis=1)
    present, inverse = np.unique(codes[labelled], axis=0, return_inverse=True)
    groups = np.full(corpus.n_documents, -1)
    groups[labelled] = inverse.ravel()
    labels = [as_label(tuple(c.categories[i] for c, i in zip(columns, row))) for row in present]
    if len(set(labels)) != len(labels):
        raise InputError(f"Two groups would share a label among {labels}. Rename one of them.")
    if len(labels) < 2:
        raise InputError(f"by gives only the groups {labels}. Give labels with two values or more.")
    return groups, labels


def as_label(value: Any) -> Any:
    """Numbers and text stay as they are; anything else, such as an interval, becomes text."""
    if isinstance(value, tuple):
        return (
            as_label(value[0]) if len(value) == 1 else CROSS.join(str(as_label(v)) for v in value)
        )
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if isinstance(value, str | Real) else str(value)


def _columns(corpus: Corpus, by: Any) -> list[Any]:
    names = list(corpus.metadata.columns)
    if pd.api.types.is_scalar(by) and (named := find_column(corpus.metadata, by)) is not None:
        return [named]
    if isinstance(by, Set | Mapping):
        return [by]  # for to_labels to refuse
    size = len(by) if hasattr(by, "__len__") and not isinstance(by, str) else 0
    crossed = isinstance(by, list | tuple) and 0 < size < corpus.n_documents
    if crossed and all(_is_column(part, corpus) for part in by):
        return [column for part in by for column in _columns(corpus, part)]
    if size == corpus.n_documents:
        require_document_order(by)
        return (
            [column for _, column in pd.DataFrame(by).items()]
            if getattr(by, "ndim", 1) > 1
            else [by]
        )
    given = f"{by!r:.80}" if size < 6 else f"{size:,} labels"
    raise InputError(
        f"by must name metadata columns, out of {names}, or give a label for each of the "
        f"{corpus.n_documents:,} documents, not {given}."
    )


def _is_column(part: Any, corpus: Corpus) -> bool:
    if pd.api.types.is_scalar(part):
        return find_column(corpus.metadata, part) is not None
    return not isinstance(part, tuple) and np.shape(part) == (corpus.n_documents,)


def _name(column: Any) -> str:
    return "by" if getattr(column, "name", None) is None else f"The column {column.name!r}"


@dataclass(frozen=True, eq=False)
class Grouping:
    """A group and a unit for each document. The part of a unit inside one group is a piece."""

    groups: np.ndarray
    units: np.ndarray

    def among(self, chosen: np.ndarray) -> "Grouping":
        """Only the chosen groups, renumbered from 0; the other documents get -1."""
        numbers = np.full(self.groups.max() + 2, -1)  # the spare last entry keeps -1 as it is
        numbers[chosen] = np.arange(len(chosen))
        return Grouping(numbers[self.groups], self.units)

    @property
    def spanning(self) -> np.ndarray:
        """For each group, the share of its units that are in another group too."""
        units, labels, _ = self._pieces
        return np.bincount(labels, np.bincount(units)[units] > 1) / np.bincount(labels)

    def shuffled(self, rng: np.random.Generator, paired: bool = False) -> np.ndarray:
        """Each document's group under labels shuffled among whole pieces.

        If `paired`, a unit that spans groups has its own labels shuffled among its own pieces.
        """
        units, labels, inverse = self._pieces
        pools = np.where(paired & (np.bincount(units)[units] > 1), units, -1)
        shuffled = np.empty_like(labels)
        shuffled[np.argsort(pools, kind="stable")] = labels[
            np.lexsort([rng.random(len(pools)), pools])
        ]
        groups = self.groups.copy()
        groups[groups >= 0] = shuffled[inverse]
        return groups

    def reassign(
        self, occurrences: Occurrences, paired: bool, *key: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Shuffled groups for the documents, and for the occurrences with their counts as observed.

        Size alone moves a cosine, so a fair null must match it. From the smallest up, a group
        takes the occurrences in its shuffled units: a random part if they are too many, and whole
        further units if they are too few.
        """
        rng = np.random.default_rng(key)
        by_document = self.shuffled(rng, paired)
        observed, shuffled = self.groups[occurrences.documents], by_document[occurrences.documents]
        turns = 1 + rng.permutation(self.units.max() + 1)[self.units[occurrences.documents]]
        result = np.full(len(observed), -1)
        bounds = occurrences.which.searchsorted(np.arange(len(occurrences.words) + 1))
        for word, start, stop in zip(occurrences.words, bounds, bounds[1:]):
            free = start + np.flatnonzero(observed[start:stop] >= 0)
            sizes = np.bincount(observed[free], minlength=1)
            luck = np.random.default_rng([*key, word]).random(stop - start)
            *smaller, largest = np.argsort(sizes, kind="stable")
            for group in smaller:
                priority = np.where(shuffled[free] == group, 0, turns[free]) + luck[free - start]
                taken, free = np.split(
                    free[np.argpartition(priority, sizes[group])], [sizes[group]]
                )
                result[taken] = group
            result[free] = largest
        return by_document, result

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each piece's unit and group, and the piece of each document that has a group."""
        n_groups = self.groups.max() + 1
        codes = (self.units * n_groups + self.groups)[self.groups >= 0]
        pieces, inverse = np.unique(codes, return_inverse=True)
        return pieces // n_groups, pieces % n_groups, inverse
