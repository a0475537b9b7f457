"""What groups, a regression's values and their contrasts share: queries whose words can move."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError, require_choice, require_integer, require_memory
from pmemb.inference.bootstrap.refits import resampling_errors
from pmemb.parallel import slices
from pmemb.posterior.neighbors import SHORTLIST, neighbor_table, shortlist
from pmemb.posterior.quantities import Quantity, unit
from pmemb.posterior.queries import Queries
from pmemb.posterior.results import SAMPLE_DIMS
from pmemb.storage import Record
from pmemb.variation.points import MIN_COUNT, Points
from pmemb.variation.resampling import Resamples, inherited_errors, pooled_errors
from pmemb.variation.text import Text

SEARCH_BATCH = 512  # words whose vectors at every point are in memory at once


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit_groups` and `fit_regression` that queries need."""

    moving: str
    seed: int
    n_draws: int
    n_resamples: int

    @classmethod
    def checked(cls, moving: str, seed: int, draws: int, resamples: int) -> "Settings":
        require_choice("moving", moving, ["targets", "all"])
        return cls(
            moving,
            require_integer("seed", seed, least=0),
            require_integer("draws", draws, least=2),
            require_integer("resamples", resamples, least=5),
        )

    @classmethod
    def from_record(cls, record: Record) -> "Settings":
        moving = record.get("moving", "all")
        return cls(moving, record["seed"], record["n_draws"], record["n_resamples"])


class Slots(NamedTuple):
    """A quantity over one array that holds the words that move, and then those that do not.

    The quantity's `n_targets` leading slots are the ones that move.
    """

    quantity: Quantity
    moving: np.ndarray
    pooled: np.ndarray

    @classmethod
    def of(cls, quantity: Quantity, settings: Settings) -> "Slots":
        n_moving = quantity.n_targets
        if settings.moving == "all" or n_moving is None:
            n_moving = quantity.words.shape[1]
        leading, trailing = np.hsplit(quantity.words, [n_moving])
        moving, pooled = np.unique(leading), np.unique(trailing)
        rows = np.hstack(
            [moving.searchsorted(leading), len(moving) + pooled.searchsorted(trailing)]
        )
        return cls(replace(quantity, words=rows, n_targets=n_moving), moving, pooled)

    @property
    def moving_rows(self) -> np.ndarray:
        """(items, slots that move): positions in `moving`."""
        return self.quantity.words[:, : self.quantity.n_targets]

    def at(self, moving: np.ndarray, pooled: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The values (points, items), given (points, moving, dim) and (pooled, dim)."""
        pooled = np.broadcast_to(pooled, (len(moving), *pooled.shape))
        return self.quantity.at(np.concatenate([moving, pooled], axis=1), alpha)


class VaryingQueries(Queries):
    """Queries at some `Points`. A value that rests on too little text is masked."""

    def __init__(self, text: Text, points: Points, settings: Settings) -> None:
        self._text, self._points, self._settings = text, points, settings
        self.vocabulary = text.shared.vocabulary
        self.context_vectors = text.shared.context_vectors

    def settings(self) -> dict[str, Any]:
        return self._text.settings() | {
            "n_units": int(self._text.units.max() + 1),
            "moving": self._settings.moving,
            "seed": self._settings.seed,
        }

    def was_fitted_to(self, corpus: Corpus) -> bool:
        """Whether `corpus` is the model's, with any documents that were dropped."""
        shared, kept = self._text.shared, np.unique(self._text.origins[:, 0])
        n_dropped = shared.diagnostics["dropped_documents"]
        if len(kept) + n_dropped != corpus.n_documents:
            return False
        return shared.was_fitted_to(corpus.subset(kept) if n_dropped else corpus)

    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        tallies = self._points.tallies(self._text, words)
        return {
            "count": self._points.variable(tallies.occurrences, dim),
            "units": self._points.variable(tallies.units, dim),
        }

    def _reasons(self, slots: Slots) -> np.ndarray:
        """(points, items): why the value is masked, or an empty string."""
        by_slot = self._points.reasons(self._text, slots.moving)[:, slots.moving_rows]
        contexts = slots.quantity.contexts
        if contexts is not None and self._settings.moving == "all":
            by_slot = np.dstack([by_slot, self._points.reasons(self._text, contexts)])
        reasons = np.full(by_slot.shape[:2], "", object)
        for place in zip(*np.nonzero((by_slot != "").any(axis=-1))):
            reasons[place] = join_reasons(by_slot[place])
        return reasons

    def _require_memory(self, n_vectors: int, n_words: int) -> None:
        require_memory(
            8.0 * n_vectors * n_words * self.context_vectors.shape[1],
            f"Fitting {n_words:,} words at {len(self._points.labels):,} groups or values",
            "Ask for fewer words at a time.",
        )

    def _target(self, word: str, k: int) -> int:
        """The word that `neighbors` is asked about, after the checks that any fit makes."""
        return shortlist(self.vocabulary, self._text.shared.vectors, word, k)[0, 0]


class Levels(VaryingQueries):
    """Queries that give a value at each point."""

    @abstractmethod
    def vectors_of(self, words: np.ndarray) -> np.ndarray:
        """(points, words, dim), for distinct, ascending words."""

    @abstractmethod
    def _resampled_vectors(self, words: np.ndarray) -> Iterator[np.ndarray]:
        """`vectors_of` under each of `_resamples`."""

    @property
    @abstractmethod
    def _resamples(self) -> Resamples: ...

    def measure(self, quantity: Quantity, draws: bool = True) -> xr.Dataset:
        slots, points = Slots.of(quantity, self._settings), self._points
        reasons = self._reasons(slots)
        self._require_memory(4 * len(points.labels), len(slots.moving) + len(slots.pooled))
        pooled = self._text.shared.vectors[slots.pooled]
        estimate = slots.at(self.vectors_of(slots.moving), pooled, self.context_vectors)
        estimate[reasons != ""] = np.nan
        variables = {
            "estimate": points.variable(estimate, "item"),
            "masked": points.variable(reasons, "item"),
        }
        if draws:
            scale = quantity.scale
            values = scale.back(scale.forward(estimate) + self._errors(slots))
            variables["draws"] = points.variable(values[None], "item", SAMPLE_DIMS)
        return xr.Dataset(variables, points.coords, self.settings())

    def neighbors(self, word: str, k: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """As `Fit.neighbors`, for each group or value.

        Every word that is not masked there is searched; with ``moving="targets"``, every word of
        ten or more occurrences. Where `word` is masked there are no rows, and ``attrs["masked"]``
        says why.
        """
        target = self._target(word, k)
        reasons = self._points.reasons(self._text, np.array([target]))[:, 0]
        words, cosines = self._cosines_to(target)
        cosines[:, words == target] = np.nan
        n_nearest = max(SHORTLIST // len(cosines), 3 * int(k))
        nearest = np.setdiff1d(words[np.argsort(-cosines)[:, :n_nearest]], target)
        if not len(nearest):
            raise InputError(f"No other word has enough data to be a neighbour of {word!r}.")
        pairs = np.column_stack([np.full(len(nearest), target), nearest])
        frame = neighbor_table(self, pairs, k, prob)
        labels = self._points.labels
        frame.attrs["masked"] = {label: why for label, why in zip(labels, reasons) if why}
        return frame

    def _cosines_to(self, target: int) -> tuple[np.ndarray, np.ndarray]:
        """The words that may be neighbours, and their cosines (points, words) to the target."""
        words = np.flatnonzero(self.vocabulary.counts >= MIN_COUNT)
        own = unit(self.vectors_of(np.array([target])))
        if self._settings.moving == "targets":
            return words, own[:, 0] @ unit(self._text.shared.vectors[words]).T
        usable = self._points.usable(self._text, words)
        words, usable = words[usable.any(axis=0)], usable[:, usable.any(axis=0)]
        if not len(words):
            return words, np.empty(usable.shape)
        batches = (self.vectors_of(words[part]) for part in slices(len(words), SEARCH_BATCH))
        cosines = np.hstack([np.vecdot(own, unit(vectors)) for vectors in batches])
        return words, np.where(usable, cosines, np.nan)

    def _errors(self, slots: Slots) -> np.ndarray:
        """(draws, points, items), on the quantity's unbounded scale."""
        text, settings, forward = self._text, self._settings, slots.quantity.scale.forward
        pooled = text.shared.vectors[slots.pooled]
        pooled = pooled + pooled_errors(text, slots.pooled, self._resamples)
        resampled = zip(self._resampled_vectors(slots.moving), pooled)
        values = np.stack([slots.at(*vectors, self.context_vectors) for vectors in resampled])
        inherited = None
        if len(text.context_refits):
            own, shared = self.vectors_of(slots.moving), text.shared.vectors[slots.pooled]
            moves = inherited_errors(text, np.concatenate([slots.moving, slots.pooled]))
            refits = zip(*np.hsplit(moves, [len(slots.moving)]), text.context_refits)
            inherited = forward(np.stack([slots.at(own + a, shared + b, c) for a, b, c in refits]))
        n_units = self._points.effective_units(text, slots.moving)[:, slots.moving_rows].min(
            axis=-1
        )
        return resampling_errors(
            forward(values), settings.n_draws, settings.seed, n_units, inherited
        )


class WordCache[T]:
    """Keeps what was computed for each word, since one query asks for its words many times."""

    BYTES = 2**28

    def __init__(self, compute: Callable[[np.ndarray], list[T]], bytes_per_word: int) -> None:
        self._compute, self._capacity = compute, self.BYTES // bytes_per_word
        self._held: dict[int, T] = {}

    def __call__(self, words: np.ndarray) -> list[T]:
        """The values of these distinct, ascending words."""
        new = np.array([word for word in words if word not in self._held], int)
        if len(self._held) + len(new) > self._capacity:
            self._held = {word: self._held[word] for word in words if word in self._held}
        if len(new):
            self._held.update(zip(new, self._compute(new)))
        return [self._held[word] for word in words]


def join_reasons(reasons: np.ndarray) -> str:
    return "; ".join(dict.fromkeys(filter(None, reasons)))
