"""Each group's own vectors for some words, folded in against the shared contexts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from pmemb.counts.occurrences import Occurrences
from pmemb.counts.windows import TokenStream, summing, words_by_document
from pmemb.inference.bootstrap.refits import unit_weights
from pmemb.optimize.foldin import FoldIn
from pmemb.parallel import parallel_map
from pmemb.posterior.fit import Fit
from pmemb.progress import track
from pmemb.variation.grouping import Grouping

TOLERANCE, N_SHUFFLES = 0.02, 40
MIN_COUNT, MIN_UNITS = 10, 3
PSEUDO_COUNT = 3  # keeps the weight of a context that a group seldom uses near one


@dataclass(frozen=True, eq=False)
class GroupedText:
    """Everything that a grouped fit holds."""

    shared: Fit
    stream: TokenStream
    grouping: Grouping
    context_information: np.ndarray
    n_resamples: int
    seed: int

    def among(self, chosen: np.ndarray) -> "GroupedText":
        part = replace(self, grouping=self.grouping.among(chosen))
        vars(part)["_by_document"] = self._by_document
        return part

    def word_counts(self, groups: np.ndarray) -> sparse.csr_array:
        """(groups, words), given a group for each document."""
        return summing(groups, groups >= 0, self.grouping.groups.max() + 1) @ self._by_document

    def context_scales(self, groups: np.ndarray) -> np.ndarray:
        """Weights that bring each context to its corpus-wide frequency: (groups, contexts).

        Without them, a word that is merely commoner in one group would draw every word there
        toward it.
        """
        counts, overall = self.word_counts(groups), self.shared.vocabulary.counts
        core = slice(len(self.shared.context_vectors))
        expected = np.outer(counts.sum(axis=1), overall[core] / overall.sum())
        return (expected + PSEUDO_COUNT) / (counts[:, core].toarray() + PSEUDO_COUNT)

    @cached_property
    def _by_document(self) -> sparse.csr_array:
        return words_by_document(self.stream)

    def words(self, words: np.ndarray) -> "GroupVectors":
        """Find the occurrences of these distinct, ascending words."""
        shared = self.shared
        assert shared.counting is not None
        counts, n_contexts = shared.vocabulary.counts, len(shared.context_vectors)
        return GroupVectors(
            self, Occurrences.find(self.stream, words, shared.counting, counts, n_contexts)
        )


@dataclass(frozen=True, eq=False)
class GroupVectors:
    """Arrays over (group, word). A cell with too little data has a vector of NaN."""

    text: GroupedText
    occurrences: Occurrences

    @cached_property
    def tallies(self) -> dict[str, np.ndarray]:
        """Each cell's ``count``, its ``units``, and their ``effective`` number by Kish's rule."""
        inside, n_units = self._groups >= 0, self.text.grouping.units.max() + 1
        cells = self._groups * self._shape[1] + self.occurrences.which
        pieces, sizes = np.unique((cells * n_units + self._units)[inside], return_counts=True)
        units, count, squares = (
            np.bincount(pieces // n_units, sizes**power, np.prod(self._shape)).reshape(self._shape)
            for power in range(3)
        )
        effective = count**2 / np.maximum(squares, 1)
        return {"count": count.astype(int), "units": units.astype(int), "effective": effective}

    @cached_property
    def usable(self) -> np.ndarray:
        return (self.tallies["count"] >= MIN_COUNT) & (self.tallies["units"] >= MIN_UNITS)

    @cached_property
    def estimate(self) -> np.ndarray:
        return self._fold_in(self._groups, np.ones(len(self._groups)), self._scales, self._shared)

    @cached_property
    def null(self) -> list[np.ndarray]:
        """The shuffles behind a contrast."""
        return list(self.shuffled(N_SHUFFLES))

    def reweighted(self) -> Iterator[np.ndarray]:
        """The vectors under half-sampling of the units, one weight a unit in all groups."""

        def refit(number: int) -> np.ndarray:
            rng = np.random.default_rng([self.text.seed, 1, number])
            weights = unit_weights(self.text.grouping.units.max() + 1, rng)[self._units]
            return self._fold_in(self._groups, weights, self._scales, self.estimate)

        return self._repeat(refit, self.text.n_resamples, "Resampling")

    def shuffled(self, n_shuffles: int, paired: bool = False) -> Iterator[np.ndarray]:
        """The vectors that groups of these sizes would have if their labels meant nothing."""

        def refit(number: int) -> np.ndarray:
            by_document, groups = self.text.grouping.reassign(
                self.occurrences, paired, self.text.seed, 2, number
            )
            scales = self.text.context_scales(by_document)
            return self._fold_in(groups, np.ones(len(groups)), scales, self._shared)

        return self._repeat(refit, n_shuffles, "Shuffling")

    def reasons(self, labels: list[object]) -> np.ndarray:
        """Why each cell is masked, or an empty string."""
        reasons = np.full(self._shape, "", object)
        for group, word in zip(*np.nonzero(~self.usable)):
            count, units = (self.tallies[name][group, word] for name in ("count", "units"))
            reasons[group, word] = (
                f"{self.text.shared.words[self.occurrences.words[word]]!r} occurs {count} times, "
                f"in {units} units, in {labels[group]!r}; it needs {MIN_COUNT} and {MIN_UNITS}"
            )
        return reasons

    def _repeat(
        self, refit: Callable[[int], np.ndarray], n: int, label: str
    ) -> Iterator[np.ndarray]:
        show = None if self.estimate[..., 0].size > 500 else False  # and the threads find it cached
        return track(parallel_map(refit, range(n)), label, n, show)

    def _fold_in(
        self, groups: np.ndarray, weights: np.ndarray, scales: np.ndarray, start: np.ndarray
    ) -> np.ndarray:
        shared = self.text.shared
        cells = self.occurrences.cells(groups, weights * (groups >= 0), scales)
        alpha = shared.context_vectors.astype(np.float32, copy=False)
        words = np.broadcast_to(self.occurrences.words, self._shape)[self.usable]
        prior = shared.word_prior.take(words)
        fold_in = FoldIn(alpha, self.text.context_information, prior, TOLERANCE)
        vectors = np.full((*self._shape, alpha.shape[1]), np.nan, np.float32)
        start = np.broadcast_to(start, vectors.shape)[self.usable].astype(np.float32)
        vectors[self.usable] = fold_in(cells.take(np.flatnonzero(self.usable)), start)[0]
        return vectors

    @cached_property
    def _scales(self) -> np.ndarray:
        return self.text.context_scales(self.text.grouping.groups)

    @cached_property
    def _groups(self) -> np.ndarray:
        return self.text.grouping.groups[self.occurrences.documents]

    @cached_property
    def _units(self) -> np.ndarray:
        return self.text.grouping.units[self.occurrences.documents]

    @property
    def _shared(self) -> np.ndarray:
        return self.text.shared.vectors[self.occurrences.words]

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return self.text.grouping.groups.max() + 1, len(self.occurrences.words)
