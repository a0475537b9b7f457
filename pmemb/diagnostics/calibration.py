"""Two tests of whether a method's intervals hold on the user's own corpus.

The split-half test asks whether two halves agree as closely as their intervals claim. The growth
test asks whether the intervals from a part hold the value in the rest. Both report the coverage of
each stratum, which is a class of items, such as pairs of rare words.
"""

import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from more_itertools import unique_everseen

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, choose_units
from pmemb.errors import (
    InputError,
    PmembWarning,
    require_between,
    require_choice,
    require_integer,
    warn,
)
from pmemb.inference.advi import fit_advi
from pmemb.inference.bootstrap import fit_bootstrap
from pmemb.inference.laplace import fit_laplace
from pmemb.inference.map import fit_map
from pmemb.inference.nuts import fit_nuts
from pmemb.model.counts.pairs import PairCounts
from pmemb.model.counts.windows import summing, words_by_document
from pmemb.parallel import track
from pmemb.queries import quantities as q
from pmemb.queries.fit import Fit
from pmemb.queries.info import FitSettings, Kind, ResultInfo, with_info
from pmemb.queries.lookup import Resolver
from pmemb.queries.quantities import Quantity
from pmemb.queries.queries import Pairs
from pmemb.sgns import SGNS, require_model

type Strata = dict[tuple[str, ...], Quantity]

METHODS: dict[str, Callable[..., Fit]] = {
    "laplace": fit_laplace,
    "bootstrap": fit_bootstrap,
    "advi": fit_advi,
    "nuts": fit_nuts,
}
UNIT_COLUMN = "unit of the test"
MOST_WARNINGS = 5  # are issued; the result lists them all
MIN_COUNT = 5  # in each fit: what read_corpus would ask of a word there
FEWEST_WORDS = 20  # so that a tenth of them is a pair
COMMONEST = 300
LIST_LENGTH = 8  # as in most published word lists
N_PARTS = 8  # of the growth test: one is tested, one chooses the near pairs, and six give the truth
BANDS = {"300+": (300, np.inf), "100-299": (100, 300), "50-99": (50, 100), "15-49": (15, 50)}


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
        Whether two halves must agree, or a part must foretell the rest. ``"growth"`` sees bias
        too. It fits an eighth of the units, and asks whether the intervals hold the value in six
        other eighths, fitted with the default prior and allowing for that fit's own noise. The
        last eighth chooses the near pairs.
    unit : str, optional
        As for `fit_bootstrap`. A unit is never split between the halves.
    prob : float
    splits : int
        How many random splits to test.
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
    resolver = Resolver(model.vocabulary, "raise", may_drop=False)
    own_pairs = None if pairs is None else resolver.pairs(pairs)
    units = choose_units(model.data, unit or getattr(method, "keywords", {}).get("unit"))
    if getattr(method, "func", method) is fit_bootstrap:
        options["unit"] = UNIT_COLUMN
    is_growth = test == "growth"
    levels = ["kind", "occurrences"] if is_growth else ["stratum"]

    def fit(method: Callable[..., Fit], part: SGNS, rng: np.random.Generator, **more: Any) -> Fit:
        return method(part, seed=int(rng.integers(2**31)), progressbar=progressbar, **more)

    def halves(rng: np.random.Generator) -> tuple[list[Fit], Strata]:
        first = _first_half(units, rng)
        fits = [fit(method, model.on(_part(units, h)), rng, **options) for h in (first, ~first)]
        if own_pairs is not None:
            return fits, {("given pairs",): _testable(own_pairs, fits)}
        return fits, {(name,): items for name, items in strata(fits, units, n_pairs, rng).items()}

    def growth(rng: np.random.Generator) -> tuple[list[Fit], Strata]:
        eighths = _eighths(units, rng)
        fits = [
            fit(method, model.on(_part(units, eighths == 0)), rng, **options),
            fit(fit_bootstrap, _plain_model(model, units, eighths > 1), rng, unit=UNIT_COLUMN),
        ]
        if own_pairs is not None:
            return fits, {("given", "any"): _testable(own_pairs, fits)}
        chooser = fit_map(_plain_model(model, units, eighths == 1), progressbar=progressbar)
        return fits, _strata_by_band(fits, chooser, n_pairs, rng)

    outcomes, notes = [], list(units.warnings)
    for split in track(range(splits), "Splits", splits, progressbar):
        with warnings.catch_warnings(action="ignore", category=PmembWarning):
            fits, chosen = (growth if is_growth else halves)(np.random.default_rng([seed, split]))
            for stratum, items in chosen.items():
                if len(items):
                    outcome = _compare(fits[0], fits[1], items, prob)
                    outcomes.append(outcome.assign(split=split, **dict(zip(levels, stratum))))
        part, tested = ("an eighth", fits[:1]) if is_growth else ("a half", fits)
        notes += [f"In {part}: {note}" for each in tested for note in each.diagnostics["warnings"]]
    # Every part draws the same warnings, but for their numbers.
    notes = list(unique_everseen(notes, key=partial(re.sub, r"\d[\d,.]*", "")))
    for note in notes[:MOST_WARNINGS]:
        warn(note)
    fitted = fits[0].fit_settings()
    settings = FitSettings(
        method=fitted.method,
        seed=seed,
        dim=fitted.dim,
        window=fitted.window,
        prior=fitted.prior,
        unit=units.name,
    )
    info = ResultInfo(Kind.CALIBRATION, settings, warnings=notes, details={"test": test})
    return with_info(_coverage(outcomes, levels, prob, is_growth), info)


# Dividing the corpus


def _first_half(units: Units, rng: np.random.Generator) -> np.ndarray:
    """Whether each document is in it. Length alone moves cosines, so the halves are about equal.

    Units are paired off by size, and each pair is dealt out at random.
    """
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    ranks = np.argsort(np.lexsort([rng.random(len(sizes)), -sizes]))
    is_swapped = rng.integers(2, size=len(sizes))[ranks // 2]
    return (ranks + is_swapped)[units.codes] % 2 == 0


def _eighths(units: Units, rng: np.random.Generator) -> np.ndarray:
    """Each document's part. Shuffled units are cut into runs of nearly equal length."""
    sizes = np.bincount(units.codes, np.diff(units.corpus.offsets))
    order = rng.permutation(len(sizes))
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    parts = np.empty(len(sizes), int)
    parts[order] = np.minimum(N_PARTS * middles / sizes.sum(), N_PARTS - 1)
    if np.bincount(parts.clip(max=2), minlength=3).min() < 2:
        raise InputError(
            "The growth test needs two or more units in each eighth of the corpus, and there are "
            f"{len(sizes)} ({units.name}) in all. Choose a finer unit."
        )
    return parts[units.codes]


def _part(units: Units, documents: np.ndarray) -> Corpus:
    """Some documents, with their units in `UNIT_COLUMN` for a bootstrap to resample by."""
    part = units.corpus.subset(documents)
    part.metadata[UNIT_COLUMN] = units.codes[documents]
    return part


def _plain_model(model: SGNS, units: Units, documents: np.ndarray) -> SGNS:
    """The model on some documents, with the default prior."""
    return model.replace(data=_part(units, documents).with_fixed_words(), prior=None)


# Choosing the items, by what the fits have in common and never by how they differ


def strata(fits: list[Fit], units: Units, n: int, rng: np.random.Generator) -> dict[str, Quantity]:
    """`n` items for each stratum of the split-half test."""
    present = _seen_by_all(fits)
    words = np.flatnonzero(present)
    if len(words) < FEWEST_WORDS:
        raise InputError(
            f"Only {len(words)} words occur {MIN_COUNT} times in both halves of the corpus, which "
            "is too few to test. Bring more text."
        )
    by_count = words[np.argsort(-units.corpus.word_counts[words], kind="stable")]
    by_burstiness = words[np.argsort(-_burstiness(units)[words], kind="stable")]
    tenth, half = len(words) // 10, len(words) // 2
    chosen = {
        "frequent": _cosines(_sample(by_count[:tenth], n, 2, rng)),
        "rare": _cosines(_sample(by_count[half:], n, 2, rng)),
        "bursty": _cosines(_sample(by_burstiness[:tenth], n, 2, rng)),
        "near neighbours": _with_nearest(fits, rng.choice(words, n), present),
    }
    if len(words) <= COMMONEST:  # random lists would then be much alike
        return chosen
    size, commoner = LIST_LENGTH, by_count[:half]
    effect_size, scale = q.WeatEffectSize(size, 2 * size, size), q.effect_size_scale(size, size)
    return chosen | {
        f"{COMMONEST} commonest": _cosines(_sample(by_count[:COMMONEST], n, 2, rng)),
        "association": Quantity(q.Association(size), _sample(commoner, n, 1 + 2 * size, rng)),
        "WEAT": Quantity(effect_size, _sample(commoner, n, 4 * size, rng), scale),
    }


def _strata_by_band(fits: list[Fit], chooser: Fit, n: int, rng: np.random.Generator) -> Strata:
    """Random pairs within each band of counts, and its words with their nearest core word."""
    counts = fits[0].vocabulary.counts
    present, choosable = _seen_by_all(fits), _seen_by_all([*fits, chooser])
    random: Strata = {}
    near: Strata = {}
    for band, (low, high) in BANDS.items():
        words = np.flatnonzero(present & (low <= counts) & (counts < high))
        if len(words) >= 2 and choosable[words].any():
            random["random", band] = _cosines(_sample(words, n, 2, rng))
            words = rng.permutation(words[choosable[words]])[:n]
            near["near", band] = _with_nearest([chooser], words, choosable)
    return random | near


def _seen_by_all(fits: list[Fit]) -> np.ndarray:
    """Whether each word occurs often enough in every fit."""
    return np.min([fit.vocabulary.counts for fit in fits], axis=0) >= MIN_COUNT


def _sample(words: np.ndarray, n: int, size: int, rng: np.random.Generator) -> np.ndarray:
    return np.array([rng.choice(words, size, replace=False) for _ in range(n)])


def _cosines(pairs: np.ndarray) -> Quantity:
    return Quantity(q.cosine, pairs, q.FISHER_Z)


def _testable(pairs: np.ndarray, fits: list[Fit]) -> Quantity:
    return _cosines(pairs[_seen_by_all(fits)[pairs].all(axis=1)])


def _with_nearest(fits: list[Fit], words: np.ndarray, present: np.ndarray) -> Quantity:
    """Pair each word with the `present` core word that is nearest to it in all fits together."""
    core = len(fits[0].context_vectors)
    each = [fit.directions[words] @ fit.directions[:core].T for fit in fits]
    together = np.nan_to_num(np.sum(each, axis=0))
    together[(words[:, None] == np.arange(core)) | ~present[:core]] = -np.inf
    return _cosines(np.column_stack([words, together.argmax(axis=1)]))


def _burstiness(units: Units) -> np.ndarray:
    """Pearson's chi-square for each word being spread over the units as their sizes are."""
    by_unit = summing(units.codes, np.ones(len(units.codes)), units.codes.max() + 1)
    counts = (by_unit @ words_by_document(units.corpus)).T
    totals, shares = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    return counts.power(2) @ (1 / np.maximum(shares, 1e-12)) / np.maximum(totals, 1) - totals


# Counting the intervals that hold


def _compare(fit: Fit, other: Fit, quantity: Quantity, prob: float) -> pd.DataFrame:
    """A row for each item: how the two fits' values differ.

    ``miss`` is how far zero lies from the centre of the difference, in half-widths of its interval.
    ``error`` is the difference of the estimates, and ``width`` that of `fit`'s own interval.
    """
    ours, theirs = fit.measure(quantity), other.measure(quantity)
    if "draws" not in ours:
        raise InputError('This method gives no intervals to check. Choose one such as "laplace".')
    draws, other_draws = (m["draws"].values.reshape(-1, len(quantity)) for m in (ours, theirs))
    other_draws = other_draws[np.arange(len(draws)) % len(other_draws)]
    ends, unbounded = [(1 - prob) / 2, (1 + prob) / 2], quantity.scale.forward
    lower, upper = np.quantile(unbounded(draws) - unbounded(other_draws), ends, axis=0)
    miss = abs(upper + lower) / np.maximum(upper - lower, 1e-12)
    error = (ours["estimate"] - theirs["estimate"]).values
    own_lower, own_upper = np.quantile(draws, ends, axis=0)
    columns = {"held": miss <= 1, "miss": miss, "error": error, "width": own_upper - own_lower}
    return pd.DataFrame(columns)


def _coverage(
    outcomes: list[pd.DataFrame], levels: list[str], prob: float, is_growth: bool
) -> pd.DataFrame:
    """The share of each stratum's items that ``held``, with its standard error between splits."""
    tested = pd.concat(outcomes).dropna() if outcomes else pd.DataFrame()
    if tested.empty:
        raise InputError(
            f"No pair could be tested, because a word must occur {MIN_COUNT} times or more in each "
            "part of the corpus that is fitted. Bring more text, or test commoner words."
        )
    groups = tested.groupby(levels, sort=False)
    coverage, size = groups["held"].mean(), groups.size()
    between_splits = groups.apply(lambda rows: rows.groupby("split")["held"].mean().sem())
    se = np.fmax(between_splits, np.sqrt(coverage * (1 - coverage) / size))
    table = pd.DataFrame({"coverage": coverage, "se": se, "nominal": prob, "pairs": size})
    if not is_growth:
        return table.assign(width_factor=groups["miss"].quantile(prob))
    rmse = groups["error"].apply(lambda errors: np.sqrt(np.mean(errors**2)))
    return table.assign(bias=groups["error"].mean(), rmse=rmse, width=groups["width"].mean())
