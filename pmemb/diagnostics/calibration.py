"""The split-half test: do two halves of a corpus agree as closely as their intervals claim?"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, choose_units
from pmemb.diagnostics.growth import growth_trial, summarise_growth
from pmemb.diagnostics.strata import (
    MIN_COUNT,
    UNIT_COLUMN,
    Strata,
    compare,
    coverage_table,
    part_of,
)
from pmemb.errors import (
    InputError,
    PmembWarning,
    require_between,
    require_choice,
    require_integer,
    warn,
)
from pmemb.inference.advi import fit_advi
from pmemb.inference.bootstrap.fit import fit_bootstrap
from pmemb.inference.laplace.fit import fit_laplace
from pmemb.inference.nuts import fit_nuts
from pmemb.model.counts.pairs import PairCounts
from pmemb.progress import track
from pmemb.queries.fit import Fit
from pmemb.queries.queries import Pairs
from pmemb.queries.wordlists import Resolver
from pmemb.sgns import SGNS, require_model

METHODS: dict[str, Callable[..., Fit]] = {
    "laplace": fit_laplace,
    "bootstrap": fit_bootstrap,
    "advi": fit_advi,
    "nuts": fit_nuts,
}


def check_calibration(
    model: SGNS,
    method: str | Callable[..., Fit],
    *,
    test: str = "halves",
    unit: str | None = None,
    prob: float = 0.9,
    splits: int = 4,
    n_pairs: int = 200,
    pairs: Pairs | None = None,
    seed: int = 0,
    progressbar: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure how often a method's intervals for cosines hold on this corpus.

    The units are split at random into halves, and each is fitted with the model's settings and
    core. A pair passes if the `prob` interval of the difference between its two cosines holds
    zero. The test sees variance only: a bias that both halves share passes it.

    Parameters
    ----------
    model : SGNS
        Made from a `Corpus`.
    method : {"laplace", "bootstrap", "advi", "nuts"} or callable
        A callable is called as ``method(model, seed=..., progressbar=...)``.
    test : {"halves", "growth"}
        ``"growth"`` sees bias too. It fits an eighth of the units, and asks whether the intervals
        hold the value in six other eighths, fitted with the default prior and allowing for that
        fit's own noise. The last eighth chooses the near pairs.
    unit : str, optional
        As for `fit_bootstrap`. A unit is never split between the halves.
    prob : float
    splits : int
    n_pairs : int
        Pairs drawn for each stratum in each split, from words seen five times in both halves:
        ``frequent`` (the commonest tenth), ``rare`` (the rarer half), ``bursty`` (the tenth most
        unevenly spread over the units) and ``near neighbours`` (any word and its nearest core
        word). Given over 300 such words, there are also the ``300 commonest``, and
        ``association`` and ``WEAT`` (its effect size) on random lists of eight from the commoner
        half.
    pairs : sequence of (str, str), optional
        Test these, as one stratum, instead.
    seed : int
    progressbar : bool, optional
    **options
        Passed to the method.

    Returns
    -------
    pandas.DataFrame
        A row a stratum: ``coverage``, its standard error ``se`` (from the variation between
        splits, and at least the binomial one), ``nominal``, the number of ``pairs`` tested, and
        ``width_factor``, by which the intervals would have to be widened to pass. The growth test
        has a row for ``random`` and for ``near`` pairs in each band of occurrences in the eighth,
        and in place of the last column the cosines' ``bias``, ``rmse`` and mean ``width``.
    """
    require_model(model)
    require_choice("test", test, ["halves", "growth"])
    require_between("prob", prob, 0, 1)
    splits = require_integer("splits", splits)
    n_pairs = require_integer("n_pairs", n_pairs, most=1_000_000)
    seed = require_integer("seed", seed, least=0)
    if isinstance(model.data, PairCounts):
        raise InputError("Pair counts have no documents to split. Give SGNS the corpus.")
    if not callable(method):
        require_choice("method", method, METHODS)
        method = METHODS[method]
    own = (
        None if pairs is None else Resolver(model.vocabulary, "raise", may_drop=False).pairs(pairs)
    )
    units = choose_units(model.data, unit or getattr(method, "keywords", {}).get("unit"))
    if getattr(method, "func", method) is fit_bootstrap:
        options["unit"] = UNIT_COLUMN
    strata, outcomes = Strata(units, n_pairs, own), []
    notes = dict.fromkeys(units.warnings)  # each once, in order

    def fit_part(corpus: Corpus, rng: np.random.Generator) -> Fit:
        seed = int(rng.integers(2**31))
        return method(model.on(corpus), seed=seed, progressbar=progressbar, **options)

    for split in track(range(splits), "Splits", splits, progressbar):
        rng = np.random.default_rng([seed, split])
        with warnings.catch_warnings(action="ignore", category=PmembWarning):
            if test == "growth":
                settings = own, n_pairs, prob, rng, progressbar
                trial, fit = growth_trial(model, units, partial(fit_part, rng=rng), *settings)
                fits, part = [fit], "an eighth"
                outcomes.append(trial)
            else:
                fits, part = [fit_part(half, rng) for half in _halves(units, rng)], "a half"
                for name, chosen in strata.draw(fits, rng).items():
                    if len(chosen):
                        outcome = compare(fits[0], fits[1], chosen, prob)
                        outcomes.append(outcome.assign(stratum=name, split=split))
        notes |= dict.fromkeys(f"In {part}: {w}" for f in fits for w in f.diagnostics["warnings"])
    for note in list(notes)[:5]:
        warn(note)
    summary = (summarise_growth if test == "growth" else _summarise)(outcomes, prob)
    fitted = fits[0].settings()
    summary.attrs = {name: fitted[name] for name in ("dim", "window", "prior", "version")} | {
        "seed": seed,
        "test": test,
        "method": fits[0].diagnostics["method"],
        "unit": units.name,
        "warnings": list(notes),
    }
    return summary


def _halves(units: Units, rng: np.random.Generator) -> tuple[Corpus, Corpus]:
    """Halves of nearly equal length, since length alone moves cosines.

    Units are paired off by size, and each pair is dealt out at random.
    """
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    ranks = np.argsort(np.lexsort([rng.random(len(sizes)), -sizes]))
    first = (ranks + rng.integers(2, size=len(sizes))[ranks // 2])[units.codes] % 2 == 0
    return part_of(units, first), part_of(units, ~first)


def _summarise(outcomes: list[pd.DataFrame], prob: float) -> pd.DataFrame:
    tested = pd.concat(outcomes).dropna() if outcomes else pd.DataFrame()
    if tested.empty:
        raise InputError(
            f"No pair could be tested: each word needs {MIN_COUNT} occurrences in both halves."
        )
    strata = tested.groupby("stratum", sort=False)
    return coverage_table(strata, prob).assign(width_factor=strata["miss"].quantile(prob))
