"""The growth test: do intervals from a part of a corpus hold the value in the rest?"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units
from pmemb.errors import InputError
from pmemb.evaluate.strata import coverage_table
from pmemb.inference.bootstrap.fit import fit_bootstrap
from pmemb.inference.map import fit_map
from pmemb.posterior.fit import Fit
from pmemb.posterior.quantities import FISHER_Z, Quantity, cosine, normalize
from pmemb.sgns import SGNS

N_PARTS = 8  # one is tested, one chooses the near pairs, and six give the truth
MIN_COUNT = 5
BANDS = {"300+": (300, np.inf), "100-299": (100, 300), "50-99": (50, 100), "15-49": (15, 50)}


def growth_trial(
    model: SGNS,
    units: Units,
    fit_part: Callable[["Corpus"], Fit],
    unit_column: str,
    own_pairs: np.ndarray | None,
    n_pairs: int,
    prob: float,
    rng: np.random.Generator,
    progressbar: bool | None,
) -> tuple[pd.DataFrame, Fit]:
    """One random division of the units: a row for each pair, and the part's fit."""
    parts = _parts(units, rng)

    def text(chosen: np.ndarray) -> Corpus:
        corpus = units.corpus.subset(chosen)
        corpus.metadata[unit_column] = units.codes[chosen]
        return corpus

    def default_model(chosen: np.ndarray) -> SGNS:
        return model.replace(data=text(chosen), prior=None)

    fit = fit_part(text(parts == 0))
    truth = fit_bootstrap(
        default_model(parts > 1),
        unit=unit_column,
        seed=int(rng.integers(2**31)),
        progressbar=progressbar,
    )
    present = np.minimum(fit.vocabulary.counts, truth.vocabulary.counts) >= MIN_COUNT
    if own_pairs is None:
        chooser = fit_map(default_model(parts == 1), progressbar=progressbar)
        strata = _strata(fit, chooser, present, n_pairs, rng)
    else:
        strata = {("given", "any"): own_pairs[present[own_pairs].all(axis=1)]}
    rows = [
        _compare(fit, truth, pairs, prob).assign(kind=kind, occurrences=band)
        for (kind, band), pairs in strata.items()
        if len(pairs)
    ]
    if not rows:
        raise InputError(
            "No pair could be tested: the words are too rare in an eighth of this corpus. "
            "Bring more text, or test commoner words."
        )
    return pd.concat(rows), fit


def summarise_growth(trials: list[pd.DataFrame], prob: float) -> pd.DataFrame:
    """A row for each kind of pair and band of frequency."""
    tested = pd.concat(trials, keys=range(len(trials)), names=["split"]).reset_index(0).dropna()
    strata = tested.groupby(["kind", "occurrences"], sort=False)
    return coverage_table(strata, prob).assign(
        bias=strata["error"].mean(),
        rmse=strata["error"].apply(lambda errors: np.sqrt(np.mean(errors**2))),
        width=strata["width"].mean(),
    )


def _parts(units: Units, rng: np.random.Generator) -> np.ndarray:
    """Each document's part. Shuffled units are cut into runs of nearly equal length."""
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    order = rng.permutation(len(sizes))
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    parts = np.empty(len(sizes), int)
    parts[order] = np.minimum(N_PARTS * middles / sizes.sum(), N_PARTS - 1)
    if np.bincount(parts.clip(max=2), minlength=3).min() < 2:
        raise InputError(
            f"The growth test needs two or more units in each eighth of the corpus, and there are "
            f"{len(sizes)} ({units.name}) in all. Choose a finer unit."
        )
    return parts[units.codes]


def _strata(
    fit: Fit, chooser: Fit, present: np.ndarray, n_pairs: int, rng: np.random.Generator
) -> dict[tuple[str, str], np.ndarray]:
    """Random pairs within each band; and words of each band with their nearest core word."""
    counts, core = fit.vocabulary.counts, len(fit.context_vectors)
    choosable = present & (chooser.vocabulary.counts >= MIN_COUNT)
    directions, random, near = np.nan_to_num(normalize(chooser.vectors)), {}, {}
    for band, (low, high) in BANDS.items():
        words = np.flatnonzero(present & (low <= counts) & (counts < high))
        if len(words) < 2 or not choosable[words].any():
            continue
        random["random", band] = np.array([rng.choice(words, 2, False) for _ in range(n_pairs)])
        words = rng.permutation(words[choosable[words]])[:n_pairs]
        cosines = directions[words] @ directions[:core].T
        cosines[(words[:, None] == np.arange(core)) | ~choosable[:core]] = -np.inf
        near["near", band] = np.column_stack([words, cosines.argmax(axis=1)])
    return random | near


def _compare(fit: Fit, truth: Fit, pairs: np.ndarray, prob: float) -> pd.DataFrame:
    """A pair is held if the interval of its difference from the truth, itself noisy, has zero."""
    ours, theirs = (each.measure(Quantity(cosine, pairs, FISHER_Z)) for each in (fit, truth))
    if "draws" not in ours:
        raise InputError('This method gives no intervals to check. Choose one such as "laplace".')
    draws, true_draws = (m["draws"].values.reshape(-1, len(pairs)) for m in (ours, theirs))
    true_draws = true_draws[np.arange(len(draws)) % len(true_draws)]
    ends = [(1 - prob) / 2, (1 + prob) / 2]
    lower, upper = np.quantile(FISHER_Z.forward(draws) - FISHER_Z.forward(true_draws), ends, axis=0)
    columns = {
        "held": (lower <= 0) & (upper >= 0),
        "error": (ours["estimate"] - theirs["estimate"]).values,
        "width": np.diff(np.quantile(draws, ends, axis=0), axis=0)[0],
    }
    return pd.DataFrame(columns)
