"""What each word adds to a document's score.

    weight = nearness / (a + the word's share of the fitted tokens),
    nearness = the mean over seeds of max(cosine, 0) ** power.

The divisor keeps function words from deciding a score (Arora, Liang and Ma, 2017). A seed was
chosen to count, so its share is taken as zero.

With a power of 1, every word that leans toward the seeds has some weight. A high power leaves
weight to the seeds and to the words that are clearly near them.

A fit keeps only as much of its pretrained vectors as predicts its own corpus. So under that prior,
the cosine is the mean of the fit's and the outside vectors'.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from pmemb.errors import argument, require_memory
from pmemb.model.priors.pretrained import MatchedPretrained
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.directions import Trend, normalize, through_normalize
from pmemb.queries.fit import Fit
from pmemb.queries.quantities import Association, Quantity, slots_of
from pmemb.scoring.measured import Weights

HALVING_SHARE = 1e-3  # a, which Arora, Liang and Ma put between 1e-4 and 1e-3
POWERS = 1, 1.5, 2, 3, 4
FEWEST_DOCUMENTS = 10  # to choose a power by
MOSTLY = 0.5  # the share of documents that must hold a seed, for counting to be of use
WORDS_A_PASS, SLOTS_A_PASS, DRAWS_A_PASS = 4096, 20_000, 4_000_000  # these only bound the memory


@dataclass(frozen=True)
class Nearness(Association):
    """A word's nearness to list a, minus that to list b if there is one."""

    power: float = 1

    def by_target(self, targets: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return self._cosines(targets, attributes) ** self.power @ self._shares(attributes)

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        word, seeds = np.split(vectors, [1], axis=-2)
        cosines = self._cosines(word, seeds)
        by_cosine = self.power * cosines ** (self.power - 1) * (cosines > 0) * self._shares(seeds)
        by_word, by_seed = by_cosine @ normalize(seeds), by_cosine.mT @ normalize(word)
        return through_normalize(vectors, np.concatenate([by_word, by_seed], axis=-2))

    def _cosines(self, words: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        return (normalize(words) @ normalize(seeds).mT).clip(0)


@dataclass(frozen=True, eq=False)
class WithOutside(Trend):
    """Sets each word's `outside` unit vector beside its direction, so a cosine is their mean."""

    outside: np.ndarray

    def take(self, words: np.ndarray) -> Self:
        return replace(super().take(words), outside=self.outside[words])

    def removed_from(self, vectors: np.ndarray) -> np.ndarray:
        own = super().removed_from(vectors)
        outside = np.broadcast_to(self.outside, (*own.shape[:-1], self.outside.shape[-1]))
        return np.concatenate([own, outside], axis=-1)

    def gradient(self, vectors: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return super().gradient(vectors, gradient[..., : vectors.shape[-1]])


@dataclass(frozen=True, eq=False)
class Concept:
    """One or two `poles` of seeds, as positions in the vocabulary of a `fit`."""

    fit: Fit
    poles: list[np.ndarray]

    @property
    def seeds(self) -> np.ndarray:
        return np.concatenate(self.poles)

    @property
    def usable(self) -> np.ndarray:
        """The words that have a direction."""
        return np.flatnonzero((self.fit.vocabulary.counts > 0) & self.fit.vectors.any(axis=1))

    def signs(self, words: np.ndarray) -> np.ndarray:
        """1 for a seed of the first pole, -1 for one of the second, and 0 for any other word."""
        return 2 * np.isin(words, self.poles[0]) - np.isin(words, self.seeds)

    def directions(self, words: np.ndarray) -> np.ndarray:
        vectors = self.fit.vectors[words].astype(float)
        return normalize(self._trend.take(words).removed_from(vectors))

    def values(self, words: np.ndarray, power: float) -> np.ndarray:
        """The weights, without their errors."""
        nearness, seeds = Nearness(len(self.poles[0]), power=power), self.directions(self.seeds)
        parts = (words[part] for part in slices(len(words), WORDS_A_PASS))
        found = [nearness.by_target(self.directions(part), seeds) for part in parts]
        return np.concatenate(found) * self._discounts(words)

    def weights(
        self, words: np.ndarray, power: float, client: Any, progressbar: bool | None
    ) -> Weights:
        posterior, seeds = self.fit.approximation, self.seeds
        if posterior is None:
            return Weights.without_draws(self.values(words, power), exact=False)
        n_draws = int(np.prod(posterior.shape))
        require_memory(
            4.0 * len(words) * n_draws,
            f"Holding {n_draws:,} draws of {len(words):,} words' weights",
            f"Fit with {argument('draws', 1000)}, which is enough for scores.",
        )
        nearness = Nearness(len(self.poles[0]), power=power)
        trend, vectors = self._trend, (self.fit.vectors, self.fit.context_vectors)

        def weigh(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            quantity = Quantity(nearness, slots_of(some, seeds), trend=trend)
            draws = posterior.draws(quantity).reshape(n_draws, -1)
            return posterior.estimate(quantity, *vectors), (draws - draws.mean(axis=0)).T

        values, errors = np.empty(len(words)), np.empty((len(words), n_draws), np.float32)
        size = min(max(SLOTS_A_PASS // (1 + len(seeds)), 64), max(DRAWS_A_PASS // n_draws, 1))
        parts = slices(len(words), size)
        weighed = parallel_map(weigh, (words[part] for part in parts), client)
        for found, part in zip(track(weighed, "Weighing words", len(parts), progressbar), parts):
            values[part], errors[part] = found
        errors *= self._discounts(words)[:, None]
        return Weights(values * self._discounts(words), errors, posterior.shape)

    def _discounts(self, words: np.ndarray) -> np.ndarray:
        counts = self.fit.vocabulary.counts
        shares = np.where(np.isin(words, self.seeds), 0, counts[words] / counts.sum())
        return 1 / (HALVING_SHARE + shares)

    @cached_property
    def _trend(self) -> Trend:
        # Without what all words share, an unrelated word's cosine is near zero.
        fit, prior = self.fit, self.fit.description.prior
        counts = fit.vocabulary.counts
        trend = fit.trend.centred() if fit.trend else Trend.constant(fit.vectors, counts)
        if not isinstance(prior, MatchedPretrained):
            return trend
        # Only cosines with the seeds matter, so a vector is cut to its parts in and off their span.
        outside = np.nan_to_num(normalize(prior.outside.astype(float)))
        inside = outside @ np.linalg.qr(outside[self.seeds].T)[0]
        rest = np.sqrt((np.vecdot(outside, outside) - np.vecdot(inside, inside)).clip(0))
        return WithOutside(trend.powers, trend.weights, trend.sums, np.column_stack([inside, rest]))


def choose_power(
    counts: sparse.csr_array,
    signs: np.ndarray,
    weights_at: Callable[[float], np.ndarray],
    warn: Callable[[str], None],
) -> tuple[float, str]:
    """The power and the reason for it, given the `counts` of words by document.

    Long documents hold many seeds and need little help from other words, while sentences hold none.
    So split each document's tokens at random in two, and take the power whose score on one half
    correlates best with the seeds counted in the other.
    """
    can_split = counts.sum(axis=1) > 1
    if can_split.sum() < FEWEST_DOCUMENTS:
        reason = f"the default, since under {FEWEST_DOCUMENTS} documents are too few to choose one"
        warn(
            f"The power is {max(POWERS)}: {reason}. To compare these scores with another batch's, "
            f"give both the same {argument('power')}."
        )
        return max(POWERS), reason  # it is nearest to counting, and asks least of the vectors
    correlations = [split_half_correlation(counts, signs, weights_at(power)) for power in POWERS]
    is_noise = max(correlations) < 2 / np.sqrt(can_split.sum())  # two standard errors
    holds_seed = (counts @ abs(signs).astype(np.float32))[can_split] > 0
    if is_noise and holds_seed.mean() < MOSTLY:  # so a score can only come from other words
        return min(POWERS), "the lowest, since most documents hold no seed to count"
    best = POWERS[int(np.argmax(correlations))]
    return best, "chosen so that half of a document best predicts the seeds in the other half"


def split_half_correlation(
    counts: sparse.csr_array, signs: np.ndarray, weights: np.ndarray
) -> float:
    """Between one half's score and the other's counted seeds, over documents and all splits.

    No split need be drawn. For a document of n tokens, with weights w and the seeds' signs s, the
    means over all splits are

        E[score × count] = (Σw Σs - Σws) / (n (n - 1)),        E[score²] = mean(w)² + var(w) / n.
    """
    terms = [np.ones(len(signs)), weights, signs, weights**2, signs**2, weights * signs]
    sums = counts @ np.column_stack(terms).astype(np.float32)
    n, w, s, ww, ss, ws = sums[sums[:, 0] > 1].T.astype(float)

    def variance(total: np.ndarray, squares: np.ndarray) -> float:
        within = (squares - total**2 / n) / (n - 1)
        return np.var(total / n) + np.mean(within / n)

    covariance = np.mean((w * s - ws) / (n * (n - 1))) - np.mean(w / n) * np.mean(s / n)
    variances = variance(w, ww) * variance(s, ss)
    return float(covariance / np.sqrt(variances)) if variances > 0 else 0.0
