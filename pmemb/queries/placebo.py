"""The placebo: what a result would be if its targets were random words of like frequency.

Under a pretrained prior, each target keeps its prior and takes the random word's occurrences. The
placebo then holds all that the outside vectors say, and what is left over is the corpus's.

Where a word's occurrences would have put it, had it had another word's prior.

At the mode, the likelihood's gradient g balances the prior's: g = Λ(ρ - μ). So under the prior
(μ', Λ'), one Newton step moves the word by

    (H + Λ')⁻¹ (g - Λ'(ρ - μ')).

H is the expected information Σ_v n⁻_v σ(ρ·α_v) α_v α_vᵀ, which needs no text.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy import special

from pmemb.model.counts.cells import RankOne
from pmemb.model.counts.counting import Counting
from pmemb.model.priors.wordprior import WordPrior
from pmemb.parallel import parallel_map
from pmemb.queries.axes import Axis
from pmemb.queries.quantities import Quantity

# Groups and regressions fit every random word anew, so these are no more than a p-value needs.
MATCHES_PER_WORD = 120
MATCHES_PER_QUERY, FEWEST_MATCHES = 300, 10
FREE_MATCHES = 50  # for each target of a list, where words need no fitting: more give more power
N_RANDOM_LISTS = 999
BAND = 0.05, 0.95


@dataclass(frozen=True, eq=False)
class Placebo:
    """Replaces the targets that are scored on an `axis`.

    Attributes
    ----------
    counts : ndarray
        Every word's.
    free : bool
        Whether words need no fitting.
    keeping_priors : callable
        Maps targets and their matches, each (items, targets), to `Quantity.shifts` or None.
    """

    axis: Axis
    counts: np.ndarray
    free: bool
    keeping_priors: Callable[[np.ndarray, np.ndarray], np.ndarray | None]

    def for_words(self, words: np.ndarray) -> xr.Dataset:
        """Each word's score among the scores of the words nearest to it in frequency."""
        matches = self._nearest_in_frequency(words, MATCHES_PER_WORD + 1)
        rows = np.column_stack([words, matches])
        shifts = self.keeping_priors(words.repeat(rows.shape[1])[:, None], rows.reshape(-1, 1))
        if shifts is None:  # a word that matches several is scored once
            scored, places = np.unique(rows, return_inverse=True)
        else:
            scored, places = rows.ravel(), np.arange(rows.size).reshape(rows.shape)
        scores = self._estimates(replace(self.axis.quantity(scored), shifts=shifts))
        scores = scores.isel(item=xr.Variable(("word", "match"), places))
        others = scores.isel(match=slice(1, None))
        others = others.where(xr.Variable(("word", "match"), matches != words[:, None]))
        return _summary(scores.isel(match=0), others, "match")

    def for_lists(self, *quantities: Quantity) -> list[xr.Dataset]:
        """Each quantity's one value among those of random lists. The axis's words come last."""
        targets = quantities[0].words[0, : -len(self.axis.words)]
        lists = self._random_lists(targets)
        shifts = self.keeping_priors(np.broadcast_to(targets, lists.shape), lists)
        rows, summaries = self.axis.rows(lists), []
        for quantity in quantities:
            values = self._estimates(replace(quantity, words=rows, shifts=shifts))
            summaries.append(
                _summary(values.isel(item=0), values.isel(item=slice(1, None)), "item")
            )
        return summaries

    def _estimates(self, quantity: Quantity) -> xr.DataArray:
        return self.axis.measure(quantity, False)["estimate"]

    def _random_lists(self, targets: np.ndarray) -> np.ndarray:
        """The targets, and then rows that match them word by word in frequency.

        A target can be drawn as its own match, as in a permutation test, or the p-value would
        ignore that the matches are few.
        """
        fewest = FREE_MATCHES if self.free else FEWEST_MATCHES
        matches = self._nearest_in_frequency(
            targets, max(MATCHES_PER_QUERY // len(targets), fewest)
        )
        pool = np.union1d(matches, targets)
        # A match must have a score in every group in which all the targets have one.
        scored = self.axis.scores(pool).notnull().values.reshape(-1, len(pool))
        answered = scored[:, pool.searchsorted(targets)].all(axis=1)
        usable = pool[scored[answered].all(axis=0)]
        rng, columns = np.random.default_rng(0), []
        for target, own in zip(targets, matches):
            choices = np.union1d(np.intersect1d(own, usable), target)
            columns.append(np.append(target, rng.choice(choices, N_RANDOM_LISTS)))
        return np.column_stack(columns)

    def _nearest_in_frequency(self, words: np.ndarray, n: int) -> np.ndarray:
        """(words, n): the run of candidates around each word, itself included if it is one."""
        counts, candidates = self.counts, self._candidates()
        n = min(n, len(candidates))
        place = counts[candidates].searchsorted(counts)
        place[candidates] = np.arange(len(candidates))
        starts = (place[words] - n // 2).clip(0, len(candidates) - n)
        return candidates[starts[:, None] + np.arange(n)]

    def _candidates(self) -> np.ndarray:
        """The words that may be drawn, rarest first. Ties are shuffled, or they go by spelling."""
        shuffled = np.random.default_rng(0).permutation(len(self.counts))
        ordered = shuffled[np.argsort(self.counts[shuffled], kind="stable")]
        return ordered[(self.counts[ordered] > 0) & ~np.isin(ordered, self.axis.words)]


def _summary(observed: xr.DataArray, random: xr.DataArray, dim: str) -> xr.Dataset:
    """The mean, the band, and the p-value: twice the smaller tail, the observed value counted."""
    n = random.count(dim)
    above, below = (random >= observed).sum(dim), (random <= observed).sum(dim)
    p_value = (2 * (above.where(above < below, below) + 1) / (n + 1)).clip(max=1)
    summary = xr.Dataset({"mean": random.sum(dim) / n.where(n > 0), "p_value": p_value})
    band = random.where(n > 0, 0).quantile(BAND, dim).drop_vars("quantile")
    summary["lower"], summary["upper"] = band
    return summary.where(observed.notnull() & (n > 0))


def expected_negatives(counting: Counting, counts: np.ndarray, n_contexts: int) -> RankOne:
    """n⁻, were every window full of average words."""
    window = counting.window_over(counts, n_contexts, np.ones(0))
    kept = counts * window.keep
    neighbours = 2 * window.offset_weights.sum() / counting.window * kept.sum() / counts.sum()
    return RankOne(counting.negatives * neighbours * kept, counting.noise(counts)[:n_contexts])


def moves_under_other_priors(
    words: np.ndarray,
    others: np.ndarray,
    rho: np.ndarray,
    alpha: np.ndarray,
    prior: WordPrior,
    negatives: RankOne,
) -> np.ndarray:
    """The move of each of `words` under the prior of the same entry of `others`: (..., dim)."""
    pairs, places = np.unique([words.ravel(), others.ravel()], axis=1, return_inverse=True)
    distinct, starts = np.unique(pairs[0], return_index=True)
    alpha = alpha.astype(np.float32)

    def moves(job: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        word, lenders = job
        weights = negatives.rows[word] * negatives.columns * special.expit(rho[word] @ alpha.T)
        scaled = alpha * np.sqrt(weights.T, dtype=np.float32)
        own, lent = prior.take(word), prior.take(lenders)
        gradients = own.penalty(rho[word])[1] - lent.penalty(rho[word])[1]
        return np.linalg.solve(scaled.T @ scaled + lent.blocks(), gradients[..., None])[..., 0]

    jobs = zip(distinct[:, None], np.split(pairs[1], starts[1:]))
    return np.vstack(list(parallel_map(moves, jobs)))[places.reshape(words.shape)]
