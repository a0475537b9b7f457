"""A fit in ArviZ's layout: its vectors, and what ``az.loo`` and the predictive checks need.

On text, an observation is one word in one document. With the logit s = ρ_wᵀα_v, and the counts n⁺
and n⁻ that its windows there add, the log-likelihood is Σ_v n⁺_v log σ(s) + n⁻_v log σ(-s).

The odds of a positive pair are exp(s), so the model expects n⁺_v = n⁻_v exp(s). Negatives are
spread as q_v, and a context is kept with probability p_v. A neighbour is therefore v with
probability proportional to q_v exp(s) / p_v, and a replicate draws each neighbour afresh.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import choose_units
from pmemb.errors import InputError, require_memory
from pmemb.jit import jit
from pmemb.model.counts.cells import Cells, RankOne
from pmemb.model.counts.counting import Counting
from pmemb.model.counts.windows import Occurrences, Window
from pmemb.model.symmetry import triangular_rotation
from pmemb.parallel import parallel_map, slices, track
from pmemb.queries.posterior import Approximation, Posterior
from pmemb.queries.quantities import LOGIT, Quantity, cooccurrence
from pmemb.queries.results import SAMPLE_DIMS, text_array

MOST_NUMBERS = 5e7  # in the draws of the logits that are held at once
BAND_CONTEXTS = 256
REPLICATES = 100  # the key of their random numbers, apart from those of the posterior's draws


def vectors_group(rho: np.ndarray, alpha: np.ndarray, coords: dict[str, Any]) -> xr.Dataset:
    """Of point estimates, or of draws."""
    lead = SAMPLE_DIMS[: rho.ndim - 2]
    variables = {"rho": ((*lead, "word", "dim"), rho), "alpha": ((*lead, "context", "dim"), alpha)}
    return xr.Dataset(variables, coords)


def turned_draws(
    posterior: Posterior, anchors: np.ndarray | None, words: np.ndarray, contexts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of ρ and α, each turned so that the `anchors`, if any, form their triangle."""
    if anchors is None:
        return posterior.word_draws(words), posterior.context_draws(contexts)
    rho, of_anchors = np.split(posterior.word_draws(np.append(words, anchors)), [len(words)], 2)
    rotation = triangular_rotation(of_anchors)
    rho = rho @ rotation
    for place, anchor in enumerate(anchors):
        rho[:, :, words == anchor, place + 1 :] = 0  # and not merely to rounding error
    return rho, posterior.context_draws(contexts) @ rotation


class Observations(NamedTuple):
    """A word's windows, with a row for each document in which it has a neighbour.

    Attributes
    ----------
    documents : ndarray
    cells : Cells
        Its counts there, as the fit weighed them.
    neighbors, distinct : ndarray
        How many tokens in its windows are contexts, and how many different contexts those are.
    """

    documents: np.ndarray
    cells: Cells
    neighbors: np.ndarray
    distinct: np.ndarray


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows of a text. `owners` names each document by the first of its copies."""

    occurrences: Occurrences
    owners: np.ndarray
    counting: Counting
    window: Window
    frequencies: np.ndarray

    def around(self, word: int) -> Observations:
        text, places = self.occurrences.text, self.occurrences.places(word)
        owners = self.owners[text.documents[places]]
        documents, sizes = np.unique(owners, return_counts=True)
        by_document = places[np.argsort(owners, kind="stable")]
        counted = self.window.count(text, by_document, np.cumsum([0, *sizes]))
        keep = np.full(len(documents), self.window.keep[word])
        cells = self.counting.cells(*counted, keep, self.frequencies)

        near, core = self._neighbors(places), self.window.n_contexts
        rows = documents.searchsorted(self.owners[text.documents[near]])
        distinct_rows = np.unique(rows * core + text.tokens[near]) // core
        tallies = [np.bincount(each, minlength=len(documents)) for each in (rows, distinct_rows)]
        kept = np.flatnonzero(counted[1])
        return Observations(documents[kept], cells.take(kept), *(each[kept] for each in tallies))

    def _neighbors(self, places: np.ndarray) -> np.ndarray:
        """Where contexts stand in the windows around `places`, once each if windows overlap."""
        tokens, documents, *_ = self.occurrences.text
        is_near, reach = np.zeros(len(tokens), bool), self.counting.window
        for offset in [*range(-reach, 0), *range(1, reach + 1)]:
            centres = places[(places + offset >= 0) & (places + offset < len(tokens))]
            is_near[centres + offset] |= documents[centres + offset] == documents[centres]
        near = np.flatnonzero(is_near)
        return near[tokens[near] < self.window.n_contexts]


def text_groups(
    corpus: Corpus,
    counting: Counting,
    core: int,
    posterior: Posterior,
    words: np.ndarray,
    seed: int,
) -> dict[str, xr.Dataset]:
    """The predictive groups for these words of the `corpus` that was fitted."""
    # ArviZ pairs two fits' observations by position, so the order of typing must not show.
    words = np.array(sorted(words, key=corpus.words.__getitem__))
    units, frequencies = choose_units(corpus, None), corpus.word_counts
    most = np.minimum(frequencies[words], units.codes.max() + 1).sum()
    require_memory(
        24.0 * np.prod(posterior.shape) * most,
        f"Predicting the neighbours of {len(words):,} words",
        "Name the words that you need with words=, or fit with fewer draws.",
    )
    _, first_copies = np.unique(units.codes, return_index=True)
    owners = first_copies[units.codes]
    window = counting.window_over(frequencies, core, np.ones(len(owners)))
    windows = Windows(Occurrences.of(units.corpus), owners, counting, window, frequencies)
    log_base = np.log(np.maximum(counting.noise(frequencies) / window.keep, 1e-300))[:core]

    def predict(job: tuple[int, np.ndarray]) -> tuple[Observations, np.ndarray, np.ndarray]:
        word, logits = job[0], job[1].astype(float)
        observed, rng = windows.around(word), np.random.default_rng([seed, REPLICATES, word])
        shares = special.softmax(log_base + logits, axis=1)
        replicates = [_count_distinct(rng, each, observed.neighbors) for each in shares]
        return observed, log_likelihood(observed.cells, logits), np.array(replicates)

    done = parallel_map(predict, zip(words, logit_draws(posterior, words, core)))
    show = None if len(words) > 16 else False
    observed, log_likelihoods, replicates = zip(*track(done, "Predicting", len(words), show))
    sizes = [len(each.documents) for each in observed]
    if not sum(sizes):
        raise InputError("These words have no neighbours in the text. Choose others.")

    def joined(field: str) -> tuple[str, np.ndarray]:
        return "observation", np.concatenate([getattr(each, field) for each in observed])

    def drawn(parts: tuple[np.ndarray, ...]) -> tuple[tuple[str, ...], np.ndarray]:
        return (*SAMPLE_DIMS, "observation"), np.hstack(parts).reshape(*posterior.shape, -1)

    coords = {
        "observation": np.arange(sum(sizes)),
        "word": ("observation", text_array(corpus.words)[np.repeat(words, sizes)]),
        units.name: joined("documents"),
    }
    return {
        "observed_data": xr.Dataset({"pairs": joined("distinct")}, coords),
        "constant_data": xr.Dataset({"pairs_trials": joined("neighbors")}, coords),
        "log_likelihood": xr.Dataset({"pairs": drawn(log_likelihoods)}, coords),
        "posterior_predictive": xr.Dataset({"pairs": drawn(replicates)}, coords),
    }


def cell_groups(
    observed: Cells, posterior: Posterior, spelt: list[str], seed: int
) -> dict[str, xr.Dataset]:
    """The predictive groups of a Binomial model, whose observations are its non-empty cells."""
    from scipy import stats

    pattern, positives = observed.observed()
    require_memory(
        60.0 * np.prod(posterior.shape) * pattern.nnz,
        f"Predicting {pattern.nnz:,} cells",
        "Fit with fewer draws, or use compare_models.",
    )
    (words, contexts), trials = pattern.tocoo().coords, pattern.data.astype(int)
    p = posterior.draws(Quantity(cooccurrence, words[:, None], LOGIT, contexts))
    cells = {
        "pairs_cell": np.arange(len(trials)),
        "first": ("pairs_cell", text_array(spelt)[words]),
        "second": ("pairs_cell", text_array(spelt)[contexts]),
    }
    dims, rng = (*SAMPLE_DIMS, "pairs_cell"), np.random.default_rng([seed, REPLICATES])
    groups: dict[str, Any] = {
        "observed_data": {"pairs": (dims[-1], positives.astype(int))},
        "constant_data": {"pairs_trials": (dims[-1], trials)},
        "log_likelihood": {"pairs": (dims, stats.binom.logpmf(positives, trials, p))},
        "posterior_predictive": {"pairs": (dims, rng.binomial(trials, p))},
    }
    return {name: xr.Dataset(variables, cells) for name, variables in groups.items()}


def log_likelihood(cells: Cells, logits: np.ndarray) -> np.ndarray:
    """Of each row of one word's `cells`, for its `logits` (draws, contexts): (draws, rows)."""
    assert isinstance(cells.negative, RankOne)
    positive = cells.positive @ special.log_expit(logits.T)
    return (positive + cells.negative @ special.log_expit(-logits.T)).T


def logit_draws(posterior: Posterior, words: np.ndarray, core: int) -> Iterator[np.ndarray]:
    """Each word's draws of ρ_wᵀα_v against every context: (draws, contexts)."""
    n_draws, contexts = int(np.prod(posterior.shape)), np.arange(core)
    for band in slices(len(words), max(int(MOST_NUMBERS / (n_draws * core)), 1)):
        rho = posterior.word_draws(words[band])
        logits = np.empty((*posterior.shape, rho.shape[2], core), np.float32)
        for part in slices(core, BAND_CONTEXTS):
            alpha = posterior.context_draws(contexts[part])
            logits[..., part] = rho @ alpha.mT
            if isinstance(posterior, Approximation):  # it holds to first order only
                alpha -= posterior.alpha[part]  # which leaves its error
                logits[..., part] -= (rho - posterior.rho[words[band]]) @ alpha.mT
        yield from logits.reshape(n_draws, -1, core).swapaxes(0, 1)


def _count_distinct(rng: np.random.Generator, shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Draw each of `sizes` contexts with these `shares`, and count the different ones."""
    pooled = np.repeat(np.arange(len(shares)), rng.multinomial(sizes.sum(), shares))
    distinct, last_run = np.zeros(len(sizes), int), np.full(len(shares), -1)
    _tally_runs(rng.permutation(pooled), sizes, distinct, last_run)
    return distinct


@jit()
def _tally_runs(
    contexts: np.ndarray, sizes: np.ndarray, distinct: np.ndarray, last_run: np.ndarray
) -> None:
    start = 0
    for run, size in enumerate(sizes):
        for context in contexts[start : start + size]:
            distinct[run] += last_run[context] != run
            last_run[context] = run
        start += size
