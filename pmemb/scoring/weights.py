"""What each word adds to a document's score.

    weight = nearness / (a + the word's share of the fitted tokens),
    nearness = the mean over seeds of max(cosine, 0)⁴.

The divisor keeps function words from deciding a score (Arora, Liang and Ma, 2017). A seed was
chosen to count, so its share is taken as zero.

A plain cosine would give every word some weight, and in a small corpus their noise outweighs the
seeds. The power leaves weight to the seeds and to the words that are clearly near them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmemb.parallel import parallel_map, slices
from pmemb.posterior.directions import Trend, normalize, through_normalize
from pmemb.posterior.fit import Fit
from pmemb.posterior.quantities import Association, Quantity
from pmemb.progress import track

POWER = 4
HALVING_SHARE = 1e-3  # a
SLOTS_A_PASS = 20_000


class Nearness(Association):
    """A word's nearness to list a, minus that to list b if there is one."""

    def scores(self, targets: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return self._cosines(targets, attributes) ** POWER @ self._shares(attributes)

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        word, seeds = np.split(vectors, [1], axis=-2)
        by_cosine = POWER * self._cosines(word, seeds) ** (POWER - 1) * self._shares(seeds)
        by_word, by_seed = by_cosine @ normalize(seeds), by_cosine.mT @ normalize(word)
        return through_normalize(vectors, np.concatenate([by_word, by_seed], axis=-2))

    def _cosines(self, words: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        return (normalize(words) @ normalize(seeds).mT).clip(0)


@dataclass(frozen=True, eq=False)
class Weights:
    """Some words' weights, and joint draws of their `errors`, (words, draws). A MAP has none."""

    values: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(
        cls,
        fit: Fit,
        words: np.ndarray,
        poles: list[np.ndarray],
        client: Any,
        progressbar: bool | None,
    ) -> "Weights":
        counts, seeds = fit.vocabulary.counts, np.concatenate(poles)
        shares = np.where(np.isin(words, seeds), 0, counts[words] / counts.sum())
        discount = 1 / (HALVING_SHARE + shares)
        # Without what all words share, an unrelated word's cosine is near zero.
        trend = fit.trend.centred() if fit.trend else Trend.constant(fit.vectors, counts)
        nearness = Quantity(Nearness(len(poles[0])), seeds[None], trend=trend)
        posterior, vectors = fit.approximation, (fit.vectors, fit.context_vectors)
        n_draws = int(np.prod(posterior.shape)) if posterior else 0

        def weigh(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = np.column_stack([some, np.tile(seeds, (len(some), 1))])
            quantity, errors = replace(nearness, words=rows), np.empty((len(some), 0))
            if posterior:
                draws = posterior.draws(quantity).reshape(n_draws, -1)
                errors = (draws - draws.mean(axis=0)).T
            return quantity.at(*vectors), errors

        values, errors = np.empty(len(words)), np.empty((len(words), n_draws), np.float32)
        parts = slices(len(words), max(SLOTS_A_PASS // (1 + len(seeds)), 64))
        weighed = parallel_map(weigh, (words[part] for part in parts), client)
        for found, part in zip(track(weighed, "Weighing words", len(parts), progressbar), parts):
            values[part], errors[part] = found
        errors *= discount[:, None]
        return cls(discount * values, errors)
