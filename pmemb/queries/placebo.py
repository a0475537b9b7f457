"""The placebo: what a result would be if its targets were random words of like frequency.

Under a pretrained prior, each target keeps its prior and takes the random word's occurrences. The
placebo then holds all that the outside vectors say, and what is left over is the corpus's.
"""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import special

from pmemb.model.counts.counting import Counting
from pmemb.model.priors.wordprior import WordPrior
from pmemb.parallel import parallel_map
from pmemb.queries.answering import Source
from pmemb.queries.quantities import Association, Quantity, slots_of

# Groups and regressions fit every random word anew, so these are no more than a p-value needs.
MATCHES_PER_WORD = 120
MATCHES_PER_QUERY, FEWEST_MATCHES = 300, 10
FREE_MATCHES = 50  # for each target of a list, where words need no fitting: more give more power
N_RANDOM_LISTS = 999
BAND = 0.05, 0.95


def for_words(source: Source, quantity: Quantity) -> xr.Dataset:
    """Each item's value among those of the words that are nearest to its target in frequency."""
    words, attributes = quantity.words[:, 0], quantity.words[0, 1:]
    matches = _nearest_in_frequency(source, words, attributes, MATCHES_PER_WORD + 1)
    rows = np.column_stack([words, matches])
    shifts = source.keeping_priors(words.repeat(rows.shape[1])[:, None], rows.reshape(-1, 1))
    if shifts is None:  # a word that matches several is measured once
        distinct, places = np.unique(rows, return_inverse=True)
    else:
        distinct, places = rows.ravel(), np.arange(rows.size).reshape(rows.shape)
    of_matches = replace(quantity, words=slots_of(distinct, attributes), shifts=shifts)
    values = source.measure(of_matches, False)["estimate"]
    values = values.isel(item=xr.Variable(("word", "match"), places))
    is_another = xr.Variable(("word", "match"), matches != words[:, None])
    others = values.isel(match=slice(1, None)).where(is_another)
    return _summary(values.isel(match=0), others, "match")


def for_lists(source: Source, quantities: list[Quantity], n_targets: int) -> list[xr.Dataset]:
    """Each quantity's one value among those with random words in its first `n_targets` slots."""
    targets, attributes = np.split(quantities[0].words[0], [n_targets])
    lists = _random_lists(source, targets, attributes)
    shifts = source.keeping_priors(np.broadcast_to(targets, lists.shape), lists)
    rows, summaries = slots_of(lists, attributes), []
    for quantity in quantities:
        values = source.measure(replace(quantity, words=rows, shifts=shifts), False)["estimate"]
        summaries.append(_summary(values.isel(item=0), values.isel(item=slice(1, None)), "item"))
    return summaries


def _random_lists(source: Source, targets: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """The targets, and then rows that match them word by word in frequency.

    A target can be drawn as its own match, as in a permutation test, or the p-value would ignore
    that the matches are few.
    """
    fewest = FREE_MATCHES if source.holds_vectors else FEWEST_MATCHES
    n_matches = max(MATCHES_PER_QUERY // len(targets), fewest)
    matches = _nearest_in_frequency(source, targets, attributes, n_matches)

    # A match must have a value in every group in which all the targets have one.
    pool = np.union1d(matches, targets)
    cosines = Quantity(Association(len(attributes)), slots_of(pool, attributes), n_targets=1)
    estimates = source.measure(cosines, False)["estimate"].transpose(..., "item")
    has_value = estimates.notnull().values.reshape(-1, len(pool))
    is_answered = has_value[:, pool.searchsorted(targets)].all(axis=1)
    usable = pool[has_value[is_answered].all(axis=0)]

    rng, columns = np.random.default_rng(0), []
    for target, own in zip(targets, matches):
        choices = np.union1d(np.intersect1d(own, usable), target)
        columns.append(np.append(target, rng.choice(choices, N_RANDOM_LISTS)))
    return np.column_stack(columns)


def _nearest_in_frequency(
    source: Source, words: np.ndarray, attributes: np.ndarray, n: int
) -> np.ndarray:
    """(words, n): each word's neighbours in order of count, itself included, but no attribute."""
    counts = source.vocabulary.counts
    shuffled = np.random.default_rng(0).permutation(len(counts))  # or ties would go by spelling
    ordered = shuffled[np.argsort(counts[shuffled], kind="stable")]
    candidates = ordered[(counts[ordered] > 0) & ~np.isin(ordered, attributes)]
    n = min(n, len(candidates))
    place = counts[candidates].searchsorted(counts)
    place[candidates] = np.arange(len(candidates))
    starts = (place[words] - n // 2).clip(0, len(candidates) - n)
    return candidates[starts[:, None] + np.arange(n)]


def _summary(observed: xr.DataArray, random: xr.DataArray, dim: str) -> xr.Dataset:
    """The mean, the band, and the p-value: twice the smaller tail, the observed value counted."""
    n = random.count(dim)
    above, below = (random >= observed).sum(dim), (random <= observed).sum(dim)
    p_value = (2 * (above.where(above < below, below) + 1) / (n + 1)).clip(max=1)
    summary = xr.Dataset({"mean": random.sum(dim) / n.where(n > 0), "p_value": p_value})
    band = random.where(n > 0, 0).quantile(BAND, dim).drop_vars("quantile")
    summary["lower"], summary["upper"] = band
    return summary.where(observed.notnull() & (n > 0))


def moves_under_other_priors(
    words: np.ndarray,
    others: np.ndarray,
    rho: np.ndarray,
    alpha: np.ndarray,
    prior: WordPrior,
    counting: Counting,
    counts: np.ndarray,
) -> np.ndarray:
    """The move of each of `words` under the prior of the same entry of `others`: (..., dim).

    At the mode, the likelihood's gradient g balances the prior's: g = Λ(ρ - μ). So under the prior
    (μ', Λ'), one Newton step moves the word by

        (H + Λ')⁻¹ (g - Λ'(ρ - μ')).

    H is the expected information Σ_v n⁻_v σ(ρ·α_v) α_v α_vᵀ. It needs no text, since n⁻ is taken
    as it would be if every window were full of average words.
    """
    window = counting.window_over(counts, len(alpha), np.ones(0))
    kept = counts * window.keep
    neighbours = 2 * window.offset_weights.sum() / counting.window * kept.sum() / counts.sum()
    n_negatives = counting.negatives * neighbours * kept
    noise, alpha = counting.noise(counts)[: len(alpha)], alpha.astype(np.float32)

    def moves(job: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        word, lenders = job
        weights = n_negatives[word] * noise * special.expit(rho[word] @ alpha.T)
        scaled = alpha * np.sqrt(weights.T, dtype=np.float32)
        own, lent = prior.take(word), prior.take(lenders)
        gradients = own.penalty(rho[word])[1] - lent.penalty(rho[word])[1]
        return np.linalg.solve(scaled.T @ scaled + lent.blocks(), gradients[..., None])[..., 0]

    pairs, places = np.unique([words.ravel(), others.ravel()], axis=1, return_inverse=True)
    distinct, starts = np.unique(pairs[0], return_index=True)
    jobs = zip(distinct[:, None], np.split(pairs[1], starts[1:]))
    return np.vstack(list(parallel_map(moves, jobs)))[places.reshape(words.shape)]
