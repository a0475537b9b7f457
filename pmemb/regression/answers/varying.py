"""What levels and contrasts share: queries whose words can move."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.errors import require_memory
from pmemb.queries.info import FitSettings
from pmemb.queries.lookup import Resolver
from pmemb.queries.neighbors import targets_of
from pmemb.queries.quantities import PLAIN, Quantity
from pmemb.queries.queries import Queries, Words
from pmemb.regression.design.points import Points
from pmemb.regression.estimator.estimator import Estimator
from pmemb.regression.estimator.wordregression import WordGradients, WordVectors

MOST_CACHED_BYTES = 2**28


class WordCache[T]:
    """Keeps a `function` of each word's gradients, since a query asks for its words many times.

    A word that `is_usable` does not mark gets the value `masked`.
    """

    def __init__(
        self,
        estimator: Estimator,
        function: Callable[[WordGradients], T],
        is_usable: Callable[[np.ndarray], np.ndarray],
        masked: T,
        bytes_per_word: int,
        client: Any = None,
    ) -> None:
        self._compute = partial(estimator.map_words, function, label="Fitting words", client=client)
        self._is_usable, self._masked = is_usable, masked
        self._capacity, self._held = MOST_CACHED_BYTES // bytes_per_word, dict[int, T]()

    def __call__(self, words: np.ndarray) -> list[T]:
        # Another thread may replace the dict meanwhile, but none takes anything out of it.
        held = self._held
        found = {word: held[word] for word in words.tolist() if word in held}
        new = np.setdiff1d(words, list(found))
        if len(new):
            usable = new[self._is_usable(new)]
            found |= dict.fromkeys(new.tolist(), self._masked)
            found.update(zip(usable.tolist(), self._compute(usable)))
        if len(held) + len(new) > self._capacity:
            self._held = {}
        self._held.update(found)
        return [found[word] for word in words.tolist()]


def without_caches(owner: object) -> dict[str, Any]:
    """The state to pickle: a cache is made again when it is needed."""
    return {name: value for name, value in vars(owner).items() if not isinstance(value, WordCache)}


class Slots(NamedTuple):
    """A quantity over one array that holds the words that move, and then those that do not.

    The quantity's `n_targets` leading slots are the ones that move.
    """

    quantity: Quantity
    moving: np.ndarray
    pooled: np.ndarray

    @classmethod
    def of(cls, quantity: Quantity, estimator: Estimator) -> "Slots":
        n_moving = quantity.n_targets
        if estimator.settings.moving == "all" or n_moving is None:
            n_moving = quantity.words.shape[1]
        leading, trailing = np.hsplit(quantity.words, [n_moving])
        moving, pooled = np.unique(leading), np.unique(trailing)
        of_pooled = len(moving) + pooled.searchsorted(trailing)
        rows = np.hstack([moving.searchsorted(leading), of_pooled])
        adjusted = replace(quantity.adjusted(estimator.shared.trend), n_targets=n_moving)
        return cls(adjusted.renumbered(np.append(moving, pooled), rows), moving, pooled)

    def unadjusted(self) -> "Slots":
        return self._replace(quantity=self.quantity.adjusted(None))

    @property
    def moving_rows(self) -> np.ndarray:
        """(items, slots that move): positions in `moving`."""
        return self.quantity.words[:, : self.quantity.n_targets]

    def joined(self, moving: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        """The one array, given (points, moving, dim) and (pooled, dim)."""
        return np.hstack([moving, np.broadcast_to(pooled, (len(moving), *pooled.shape))])

    def at(self, moving: np.ndarray, pooled: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """The values (points, items)."""
        return self.quantity.at(self.joined(moving, pooled), alpha)


class Influence(NamedTuple):
    """How one value depends on the text.

    Attributes
    ----------
    gradient : ndarray
        (slots, dim): through the shared fit.
    by_token : ndarray
        Through the moves away from it.
    """

    gradient: np.ndarray
    by_token: np.ndarray


class VaryingQueries(Queries):
    """Queries at some `Points`, with these prior `scales`. Thinly observed values are masked."""

    def __init__(self, estimator: Estimator, points: Points, scales: np.ndarray) -> None:
        self.estimator, self.points, self._scales = estimator, points, scales
        self.vocabulary = estimator.shared.vocabulary
        self.context_vectors = estimator.shared.context_vectors

    @property
    def directions(self) -> np.ndarray:
        return self.estimator.shared.directions

    def fit_settings(self) -> FitSettings:
        return self.estimator.fit_settings()

    def fitted_part(self, corpus: Corpus) -> Corpus | None:
        kept = np.unique(self.estimator.documents.origins[:, 0])
        n_dropped = self.estimator.n_dropped
        if len(kept) + n_dropped != corpus.n_documents:
            return None
        return self.estimator.shared.fitted_part(corpus.subset(kept) if n_dropped else corpus)

    def tallies(self, words: np.ndarray, dim: str) -> dict[str, xr.Variable]:
        tallies = self.points.tallies(words)
        return {
            "count": self.points.variable(tallies.occurrences, dim),
            "units": self.points.variable(tallies.units, dim),
        }

    def comparable(self, words: np.ndarray, is_target: bool) -> np.ndarray:
        """The same words at every point, or one that came into use would look like a change."""
        if not is_target and self.estimator.settings.moving == "targets":
            return words
        usable = self.points.usable(words)  # (points, words)
        # Where no word serves every point, those that the widest one serves are answered.
        widest = usable.sum(axis=0).argmax()
        answered = usable[:, widest]
        return words[usable[answered].all(axis=0)]

    def influence(self, item: Quantity, weights: np.ndarray) -> Influence:
        """On Σ_p weight_p × the item's value at point p."""
        estimator, documents = self.estimator, self.estimator.documents
        slots = Slots.of(item, estimator)
        words = list(map(self._at_points, estimator.gradients(slots.moving, by_occurrence=True)))
        moving = np.stack([word.estimate for word in words], axis=1)
        vectors = slots.joined(moving, estimator.shared.vectors[slots.pooled])
        plain = replace(slots.quantity, scale=PLAIN)
        gradients = plain.gradient(plain.gather(vectors, self.context_vectors)[:, 0])
        gradients *= weights[:, None, None]

        known = np.flatnonzero(np.asarray(documents.stream.tokens) < len(self.words))
        by_token = np.zeros(len(documents.stream.tokens))
        for row, word in enumerate(words):
            own_slots = np.flatnonzero(slots.moving_rows[0] == row)
            places = known[documents.occurrences.places(slots.moving[row])]
            by_token[places] = word.influence(gradients[:, own_slots].sum(axis=1))
        return Influence(gradients.sum(axis=0), by_token)

    def _at_points(self, word: WordGradients) -> WordVectors:
        return self.estimator.vectors(word, self._scales, self.points)

    def _reasons(self, slots: Slots) -> np.ndarray:
        """(points, items): why the value is masked, or an empty string."""
        by_slot = self.points.reasons(slots.moving)[:, slots.moving_rows]
        contexts = slots.quantity.contexts
        if contexts is not None and self.estimator.settings.moving == "all":
            by_slot = np.dstack([by_slot, self.points.reasons(contexts)])
        reasons = np.full(by_slot.shape[:2], "", object)
        for place in zip(*np.nonzero((by_slot != "").any(axis=-1))):
            reasons[place] = join_reasons(by_slot[place])
        return reasons

    def require_memory(self, n_vectors: float, n_words: int) -> None:
        require_memory(
            8.0 * n_vectors * len(self.points.labels) * n_words * self.context_vectors.shape[1],
            f"Fitting {n_words:,} words at {len(self.points.labels):,} groups or values",
            "Ask for fewer words at a time.",
        )

    def _targets(self, words: str | Words, k: int, missing: str) -> np.ndarray:
        """The words that `neighbors` is asked about, but for a list's masked ones."""
        targets = targets_of(self.vocabulary, self.estimator.shared.directions, words, k, missing)
        usable = self.comparable(targets, is_target=True)
        return Resolver(self.vocabulary, missing).keep("word", targets, usable)


def join_reasons(reasons: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, reasons)))
