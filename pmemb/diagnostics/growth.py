"""The growth test: do intervals from a part of a corpus hold the value in the rest?"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units
from pmemb.diagnostics.strata import (
    UNIT_COLUMN,
    compare,
    cosines,
    coverage_table,
    nearest,
    part_of,
    seen_by_all,
)
from pmemb.errors import InputError
from pmemb.inference.bootstrap.fit import fit_bootstrap
from pmemb.inference.map import fit_map
from pmemb.queries.fit import Fit
from pmemb.sgns import SGNS

N_PARTS = 8  # one is tested, one chooses the near pairs, and six give the truth
BANDS = {"300+": (300, np.inf), "100-299": (100, 300), "50-99": (50, 100), "15-49": (15, 50)}


def growth_trial(
    model: SGNS,
    units: Units,
    fit_part: Callable[[Corpus], Fit],
    own_pairs: np.ndarray | None,
    n_pairs: int,
    prob: float,
    rng: np.random.Generator,
    progressbar: bool | None,
) -> tuple[pd.DataFrame, Fit]:
    """One random division of the units: a row for each pair, and the part's fit."""
    parts = _parts(units, rng)

    def default_model(chosen: np.ndarray) -> SGNS:
        return model.replace(data=part_of(units, chosen).with_fixed_words(), prior=None)

    fit = fit_part(part_of(units, parts == 0))
    truth = fit_bootstrap(
        default_model(parts > 1),
        unit=UNIT_COLUMN,
        seed=int(rng.integers(2**31)),
        progressbar=progressbar,
    )
    present = seen_by_all([fit, truth])
    if own_pairs is None:
        chooser = fit_map(default_model(parts == 1), progressbar=progressbar)
        strata = _strata(fit, chooser, present, n_pairs, rng)
    else:
        strata = {("given", "any"): own_pairs[present[own_pairs].all(axis=1)]}
    rows = [
        compare(fit, truth, cosines(pairs), prob).assign(kind=kind, occurrences=band)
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
    counts, choosable = fit.vocabulary.counts, present & seen_by_all([chooser])
    random, near = {}, {}
    for band, (low, high) in BANDS.items():
        words = np.flatnonzero(present & (low <= counts) & (counts < high))
        if len(words) < 2 or not choosable[words].any():
            continue
        random["random", band] = np.array([rng.choice(words, 2, False) for _ in range(n_pairs)])
        words = rng.permutation(words[choosable[words]])[:n_pairs]
        near["near", band] = nearest([chooser], words, choosable)
    return random | near
