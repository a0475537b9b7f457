"""The placebo: what a result would be if its targets were random words of like frequency.

Rare words resemble each other, as do common ones, so frequency alone can make an association.
"""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from pmemb.posterior.listmeasures import Axis

# Groups and regressions fit every random word anew, so these are no more than a p-value needs.
MATCHES_PER_WORD = 120
MATCHES_PER_QUERY, FEWEST_MATCHES = 300, 10
FREE_MATCHES = 50  # for each target of a list, where words need no fitting: more give more power
N_RANDOM_LISTS = 999

FREQUENCY_RATIO = 4  # between two lists, from which a warning is due


def placebo_for_words(axis: Axis, words: np.ndarray, counts: np.ndarray) -> xr.Dataset:
    """Each word's score among the scores of the words nearest to it in frequency."""
    matches = _nearest_in_frequency(words, _candidates(counts, axis), counts, MATCHES_PER_WORD + 1)
    rows = np.column_stack([words, matches])
    distinct, places = np.unique(rows, return_inverse=True)
    scores = axis.scores(distinct).isel(item=xr.Variable(("word", "match"), places))
    others = scores.isel(match=slice(1, None))
    others = others.where(xr.Variable(("word", "match"), matches != words[:, None]))
    return _summary(scores.isel(match=0), others, "match")


def placebo_for_lists(
    estimates: Callable[[np.ndarray], xr.DataArray],
    targets: np.ndarray,
    axis: Axis,
    counts: np.ndarray,
    free: bool,
) -> xr.Dataset:
    """A value among those of random lists, which match the `targets` word by word in frequency.

    `estimates` maps rows of `Axis.rows` to values along ``item``. A target can be drawn as its own
    match, as in a permutation test, or the p-value would ignore that the matches are few.
    """
    n_matches = max(MATCHES_PER_QUERY // len(targets), FREE_MATCHES if free else FEWEST_MATCHES)
    matches = _nearest_in_frequency(targets, _candidates(counts, axis), counts, n_matches)
    pool = np.union1d(matches, targets)
    # A match must have a score in every group in which all the targets have one.
    scored = axis.scores(pool).notnull().values.reshape(-1, len(pool))
    answered = scored[:, pool.searchsorted(targets)].all(axis=1)
    usable = pool[scored[answered].all(axis=0)]
    rng, columns = np.random.default_rng(0), []
    for target, own in zip(targets, matches):
        choices = np.union1d(np.intersect1d(own, usable), target)
        columns.append(np.append(target, rng.choice(choices, N_RANDOM_LISTS)))
    values = estimates(axis.rows(np.column_stack(columns)))
    return _summary(values.isel(item=0), values.isel(item=slice(1, None)), "item")


def frequency_warnings(lists: Mapping[str, np.ndarray], counts: np.ndarray) -> list[str]:
    """A warning if these two opposed lists differ much in their geometric mean count."""
    typical = {name: np.exp(np.log(counts[words]).mean()) for name, words in lists.items()}
    rare, common = sorted(typical, key=typical.__getitem__)
    if typical[common] < FREQUENCY_RATIO * typical[rare]:
        return []
    return [
        f"The lists differ in frequency: a word of {common} typically occurs "
        f"{typical[common]:,.0f} times, and one of {rare} {typical[rare]:,.0f}. That alone can "
        "make an association. Judge the result against its placebo, not against zero, or choose "
        "lists of like frequency."
    ]


def _candidates(counts: np.ndarray, axis: Axis) -> np.ndarray:
    """The words that may be drawn, rarest first. Ties are shuffled: a corpus's go by spelling."""
    shuffled = np.random.default_rng(0).permutation(len(counts))
    ordered = shuffled[np.argsort(counts[shuffled], kind="stable")]
    return ordered[(counts[ordered] > 0) & ~np.isin(ordered, axis.words)]


def _nearest_in_frequency(
    words: np.ndarray, candidates: np.ndarray, counts: np.ndarray, n: int
) -> np.ndarray:
    """(words, n): the run of candidates around each word, itself included if it is one."""
    n = min(n, len(candidates))
    place = counts[candidates].searchsorted(counts)
    place[candidates] = np.arange(len(candidates))
    starts = (place[words] - n // 2).clip(0, len(candidates) - n)
    return candidates[starts[:, None] + np.arange(n)]


def _summary(observed: xr.DataArray, random: xr.DataArray, dim: str) -> xr.Dataset:
    """The mean, and the two-sided p-value: twice the smaller tail, the observed value counted."""
    n = random.count(dim)
    above, below = (random >= observed).sum(dim), (random <= observed).sum(dim)
    p_value = (2 * (above.where(above < below, below) + 1) / (n + 1)).clip(max=1)
    summary = xr.Dataset({"mean": random.sum(dim) / n.where(n > 0), "p_value": p_value})
    return summary.where(observed.notnull() & (n > 0))
