"""Choosing the unit: which documents must be taken together when a covariate is tested.

The candidates are the metadata's columns of labels, and the days, months and years of its dates.
A candidate's *design effect* is the variance of the covariate's estimate when its clusters are the
units, over that when the documents are. Going from fine to coarse, a candidate takes over only if
its effect exceeds the last one's by more than chance.

Units that follow one another in time may still be alike. If both the covariate and the residuals
carry over from one to the next, they are joined into runs (Bester, Conley and Hansen, 2011).

Words and scores use this same rule. Nothing in it is random, and it sees a covariate only through
the space that its columns span, so neither a seed nor a change of scale or sign can move it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pmemb.corpus.dates import Clock, find_clocks, runs
from pmemb.corpus.units import Units, effective_number, unit_warnings
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import MIN_UNITS, Unit
from pmemb.regression.leastsquares import LeastSquares, Matrix, add_up

# A 90% interval whose variance is too small by this factor still covers 89%.
LEAST_EFFECT = 1.05
# In standard errors. A covariate that varies by cluster is itself a reason to take the clusters
# (Abadie, Athey, Imbens and Wooldridge, 2023), so the residuals need only lean that way. Otherwise
# chance must be ruled out, for each of several columns: 3 leaves it about 1% in all.
LEANING, SIGNIFICANT, CERTAIN = 1, 1.96, 3
# Runs may miss this share of the variance, with which a 90% interval covers 88%.
MOST_MISSED = 0.1
MOST_MEMORY = 0.99  # keeps 1 / (1 - a) finite; such a series has the fewest runs anyway
FEWEST_RUNS = 8  # which leave Student's interval a sixth wider than the Normal one
IN_ORDER = 0.95  # the correlation of a series with itself sorted; a few misdated texts keep it so
MOST_CONTRASTS = 8  # that stand for a factor or a smooth. This bounds the cost alone.
LONGEST_LABEL = 100  # characters; a column of longer cells holds texts
OF_A_HISTORY = (
    "change over time is here the finding, and not noise, and no other column marks texts that are "
    "alike"
)
_FRACTION = r"[-+−$€£ ]*\d*[.,]\d*[1-9]\d*(?:[eE][-+]?\d+)? ?%?"


class Outcome(NamedTuple):
    """What is regressed, in some `documents`. The other fields are as for `LeastSquares`."""

    documents: np.ndarray
    sums: np.ndarray
    shares: np.ndarray
    variances: np.ndarray | None = None


def choose_unit(
    design: Design, base: Units, outcomes: list[Outcome], runs_along_time: bool
) -> tuple[dict[str, Unit], list[str]]:
    """The unit for each covariate, and warnings. `base` are the documents themselves.

    With `runs_along_time` false, eras and trends are taken to describe this one stretch of time.
    Its slow changes are then the finding, and no error.
    """
    metadata, patterns = base.corpus.metadata, design.patterns
    clocks, matrix = find_clocks(metadata), _regressors(design)
    fits = [
        LeastSquares(sums, shares, patterns[rows], base.codes[rows], matrix, variances=variances)
        for rows, sums, shares, variances in outcomes
    ]
    default = Unit(base.name, base.codes, "no column of the metadata marks texts that are alike")
    chosen, warnings, labels = {}, [], _label_columns(metadata, clocks)
    for name in design.names:
        evidence = Evidence(design, name, base.codes, outcomes, fits)
        # A smooth of time is itself what describes the series.
        usable = [c for c in clocks if not (evidence.is_smooth and evidence.describes(c.days))]
        columns = {n: cells for n, cells in labels.items() if not evidence.is_measurement(cells)}
        for clock in sorted(usable, key=lambda clock: clock.has_dates):
            columns |= clock.offered()
        candidates = {column: _codes(cells, base.codes) for column, cells in columns.items()}
        unit, notes = _largest_effect(evidence, candidates, default)
        usable = [c for c in usable if runs_along_time or not evidence.describes(c.days)]
        joined = (_joined_in_runs(evidence, clock, unit, base.codes) for clock in usable)
        unit = next(filter(None, joined), unit)
        if unit is default and len(usable) < len(clocks):
            unit = replace(default, reason=OF_A_HISTORY)
        chosen[name] = unit
        warnings += notes
    for unit in {unit.name: unit for unit in chosen.values()}.values():
        units = Units(base.corpus, unit.codes, unit.name, [], unit.are_periods)
        warnings += base.warnings if unit.codes is base.codes else unit_warnings(units, named=True)
    return chosen, warnings


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the design and the residuals of some `fits` say about units for one covariate."""

    design: Design
    name: str
    base: np.ndarray
    outcomes: list[Outcome]
    fits: list[LeastSquares]

    def design_effect(self, codes: np.ndarray) -> float:
        """The mean over the outcomes."""
        return float(np.mean(self._variances(codes) / self._base_variances))

    def exceeds(self, coarse: Unit, fine: Unit) -> bool:
        """Whether the first unit's design effect is clearly the larger."""
        # By chance, a sum of n squares is within √(2 / n) of its expectation.
        sizes = np.square(self._covariate).sum(axis=1)
        few, many = (effective_number(np.bincount(each.codes, sizes)) for each in (coarse, fine))
        chance = np.sqrt(2 * max(1 / few - 1 / many, 0) / self._covariate.shape[1])
        # Moulton's factor is the effect that identical residuals in each cluster would give.
        moulton = self._sum_of_squares(coarse.codes) / self._sum_of_squares(fine.codes)
        needed = LEANING if moulton > 1 + CERTAIN * chance else CERTAIN
        least = max(1 + needed * chance / self._n_dimensions**0.5, LEAST_EFFECT)
        return coarse.effect > least * fine.effect

    def clusters_by_level(self, codes: np.ndarray) -> np.ndarray:
        """How many clusters each level has. Those of a number count half for each of its ends."""
        if self._levels is None:
            return np.full(2, (codes.max() + 1) // 2)
        return clusters_by_level(self._levels, codes)

    def covariate_memory(self, times: np.ndarray) -> float:
        """The covariate's correlation from one time to the next, or zero if it may be chance."""
        correlation, z = _autocorrelation([(times, self._covariate)])
        return correlation if z > SIGNIFICANT else 0

    def residual_memory(self, times: np.ndarray) -> float:
        """The same for the residuals."""
        series = [(times[each.documents], f.residuals) for each, f in zip(self.outcomes, self.fits)]
        correlation, z = _autocorrelation(series)
        return correlation if z > SIGNIFICANT else 0

    def describes(self, times: np.ndarray) -> bool:
        """Whether the covariate rises or falls with time, or each of its levels is one era."""
        known = ~np.isnan(times)
        times, values = times[known], self.values[known]
        if self._is_factor:
            values = pd.Series(times).groupby(values).transform("mean").rank(method="dense").values
        return _is_in_order(times, values)

    def is_measurement(self, cells: np.ndarray) -> bool:
        """Whether a column of whole numbers measures something, and names no clusters.

        It does if it is the covariate on another scale, or if most of what one value's documents
        share is shared by the next value's too. Ids in order of party or time fall short of that.
        A column that the covariate was assigned by is a cluster, however it is numbered.
        """
        if cells.dtype != float:
            return False
        if _is_nested(_codes(cells, self.base), self.values):
            known = ~np.isnan(cells)
            is_one_to_one = len(pd.unique(cells[known])) == len(pd.unique(self.values[known]))
            return is_one_to_one and _is_in_order(cells[known], self.values[known])
        return self.residual_memory(cells) > 1 / 2

    @property
    def is_smooth(self) -> bool:
        return any(f[:2] == (self.name, "smooth") for term in self.design.terms for f in term)

    @property
    def values(self) -> np.ndarray:
        return self.design.values_of(self.name)

    @property
    def _is_factor(self) -> bool:
        return self.design.covariate(self.name).kind == "category"

    @cached_property
    def _levels(self) -> np.ndarray | None:
        """Each document's level, for a factor or a dummy."""
        levels, distinct = pd.factorize(self.values)
        return levels if self._is_factor or len(distinct) == 2 else None

    def _contrasts(self, patterns: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Orthonormal weights c for what the other terms leave of the covariate."""
        others, nothing = self._other_terms, np.zeros((len(shares), 0), np.float32)
        fit = LeastSquares(nothing, shares, patterns, patterns, others)
        columns = fit.unexplained(self._columns)
        variances, axes = np.linalg.eigh(columns.T * fit.pattern_shares @ columns)
        kept = variances >= min(1e-6, variances[-1])
        return columns @ axes[:, kept] / np.sqrt(variances[kept].clip(1e-6))

    @cached_property
    def _columns(self) -> np.ndarray:
        """(patterns, few): the covariate's own columns."""
        design, values = self.design, self.design.pattern_values[:, self.design.index(self.name)]
        if self._is_factor:
            return np.eye(MOST_CONTRASTS)[values.round().astype(int) % MOST_CONTRASTS]
        factors = [factor for term in design.terms for factor in term if factor.name == self.name]
        widest = max(factors, key=lambda factor: factor.size or 1)
        return design.basis(widest, values)[:, : MOST_CONTRASTS // 2]

    @cached_property
    def _other_terms(self) -> Matrix:
        others = self.design.matrix[:, ~self.design.columns_with([self.name])]
        return np.column_stack([others, np.ones(len(others))])

    @cached_property
    def _covariate(self) -> np.ndarray:
        """(documents, few): c, with all documents weighed alike."""
        patterns = self.design.patterns
        shares = np.full(len(patterns), 1 / len(patterns))
        return self._contrasts(patterns, shares)[patterns].astype(np.float32)

    def _sum_of_squares(self, codes: np.ndarray) -> float:
        return float(np.square(add_up(codes, self._covariate, codes.max() + 1)).sum()) + 1e-30

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        return [self._contrasts(fit.patterns, fit.shares) for fit in self.fits]

    def _variances(self, codes: np.ndarray) -> np.ndarray:
        """For each outcome, the sum of the squares of these clusters' inflated parts."""
        variances = []
        for outcome, fit, weights in zip(self.outcomes, self.fits, self._weights):
            fit = fit.by(codes[outcome.documents])
            squares = np.square(fit.parts(weights), dtype=float).sum(axis=(1, 2))
            variances.append(fit.inflation(weights) ** 2 @ squares)
        return np.array(variances) + 1e-300

    @cached_property
    def _base_variances(self) -> np.ndarray:
        return self._variances(self.base)

    @cached_property
    def _n_dimensions(self) -> float:
        """Of one outcome, in effect. More words add none, as they share their documents."""
        covariances = [fit.residuals.T.astype(float) @ fit.residuals for fit in self.fits]
        numbers = [c.trace() ** 2 / (np.square(c).sum() + 1e-300) for c in covariances]
        return max(float(np.mean(numbers)), 1)


def _largest_effect(
    evidence: Evidence, candidates: dict[str, np.ndarray], default: Unit
) -> tuple[Unit, list[str]]:
    """The best of the candidates, and warnings."""
    clear, too_few, name = [], [], evidence.name
    for column, codes in candidates.items():
        counts = evidence.clusters_by_level(codes)
        if codes.max() >= default.codes.max() or np.sum(counts > 1) < 2:
            continue  # an id, or the covariate itself under another name
        effect = evidence.design_effect(codes)
        reason = f"texts with the same {column} are alike (a design effect of {effect:.1f})"
        unit = Unit(column, codes, reason, effect)
        if not evidence.exceeds(unit, default):
            continue
        if np.sum(counts >= MIN_UNITS) >= 2 and codes.max() + 1 >= 2 * MIN_UNITS:
            clear.append(unit)
        elif _is_nested(codes, evidence.values):
            too_few.append(
                f"Documents that have the same {column} resemble each other, and they also have "
                f"the same {name}. There are only {codes.max() + 1} values of {column}, which is "
                f"too few for an interval, so what seems to be an effect of {name} may be one of "
                f"{column}. Bring texts with more values of {column}."
            )

    def short_levels(unit: Unit) -> int:
        return int(np.sum(evidence.clusters_by_level(unit.codes) < MIN_UNITS))

    def gives_way(unit: Unit) -> bool:
        finer = (other for other in clear if _is_nested(other.codes, unit.codes))
        return any(short_levels(other) < short_levels(unit) for other in finer)

    chosen = default
    for unit in sorted(clear, key=lambda unit: -unit.codes.max()):
        if not gives_way(unit) and evidence.exceeds(unit, chosen):
            chosen = unit
    return chosen, too_few


def _joined_in_runs(evidence: Evidence, clock: Clock, unit: Unit, base: np.ndarray) -> Unit | None:
    """Runs of the `unit` in time, or None if it needs none.

    If the covariate has the correlation a from one unit to the next, then runs of L units miss at
    most the share 2a / ((1 - a²) L) of the variance. That is the bias of Bartlett's kernel for an
    AR(1) series (Andrews, 1991). With residuals of correlation r, single units miss 2ra / (1 - a).
    """
    times = clock.of_units(unit.codes)
    # A country runs through all the years, and so has no place in their order.
    spans_time = np.nanstd(clock.days - times) > np.nanstd(clock.days) / FEWEST_RUNS
    times = clock.days if spans_time else times
    a = min(evidence.covariate_memory(times), MOST_MEMORY)
    missed = 2 * evidence.residual_memory(clock.days) * a / (1 - a) if a else 0
    if not missed > LEAST_EFFECT - 1:
        return None
    n_times = pd.Series(times).nunique()
    n_runs = max(int(n_times * MOST_MISSED * (1 - a**2) / (2 * a)), FEWEST_RUNS)
    enough = np.minimum(evidence.clusters_by_level(_codes(times, base)), MIN_UNITS)
    while n_runs < n_times:
        periods = runs(times, n_runs)
        codes = _codes(periods, base)
        if (evidence.clusters_by_level(codes) >= enough).all():
            what = "the group" if evidence.name == "group" else evidence.name
            reason = f"{what} changes slowly, and texts that are near in time are alike"
            effect = evidence.design_effect(codes)
            name = clock.describe(pd.Series(periods).nunique())
            joined = Unit(name, codes, reason, effect, are_periods=True)
            if spans_time and not evidence.exceeds(joined, unit):
                return None
            return replace(joined, effect=max(effect, unit.effect + missed))
        n_runs += n_runs // 2
    return None


def _autocorrelation(series: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """Of the values' sums at consecutive times, over several (times, values); and its z-score."""
    products, squares = [], []
    for times, values in series:
        known = ~np.isnan(times)
        distinct, order = np.unique(times[known], return_inverse=True)
        sums = add_up(order, values[known], len(distinct)).astype(float)
        sums /= np.linalg.norm(sums) + 1e-300
        products.append(np.vecdot(sums[1:], sums[:-1]))
        squares.append(np.square(sums).sum())
    lagged = np.concatenate(products)
    total = lagged.sum()
    return float(total / (sum(squares) + 1e-300)), float(total / (np.linalg.norm(lagged) + 1e-300))


def _label_columns(metadata: pd.DataFrame, clocks: list[Clock]) -> dict[str, np.ndarray]:
    """The columns that may name clusters: no times, measurements, texts or lists."""
    columns, times = {}, {clock.name for clock in clocks}
    for name, cells in metadata.items():
        try:
            codes, labels = pd.factorize(cells)
        except TypeError:  # a column of lists or dicts
            continue
        texts = pd.Series(labels[:1000].map(str), dtype="str").str.strip()
        is_text = texts.str.len().median() > LONGEST_LABEL
        is_measurement = texts.str.fullmatch(_FRACTION).mean() > 0.1 or cells.dtype.kind == "m"
        if str(name) in times or len(labels) < 2 or is_text or is_measurement:
            continue
        if pd.api.types.is_any_real_numeric_dtype(cells) and abs(cells).max() < 2**53:
            columns[str(name)] = cells.to_numpy(float, na_value=np.nan)
        else:
            blanks = np.flatnonzero(pd.Series(labels.map(str), dtype="str").str.strip() == "")
            columns[str(name)] = np.where(np.isin(codes, blanks), -1, codes)
    return columns


def clusters_by_level(levels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """How many distinct `codes` the documents of each level have."""
    n_codes = codes.max() + 1
    return np.bincount(pd.unique(levels * n_codes + codes) // n_codes)


def _codes(cells: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Each document's cluster. One with no value, NaN or -1, keeps its `base` unit."""
    codes = pd.factorize(cells)[0] if cells.dtype == float else cells
    return pd.factorize(np.where(codes >= 0, codes, -1 - base))[0]


def _is_nested(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether all the documents of each `fine` cluster have one value of `coarse`."""
    one_of_each = np.empty(fine.max() + 1, coarse.dtype)
    one_of_each[fine] = coarse
    return bool((one_of_each[fine] == coarse).all())


def _is_in_order(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether y rises or falls with x, but for a few documents."""
    for values in (y - y.mean(), y.mean() - y):
        if values[np.lexsort([values, x])] @ np.sort(values) >= IN_ORDER * (values @ values):
            return True
    return False


def _regressors(design: Design) -> Matrix:
    """The design's columns and an intercept. A factor, with a column a level, needs none."""
    is_factor = [all(factor.basis == "category" for factor in term) for term in design.terms]
    if not any(is_factor):
        return np.column_stack([design.matrix, np.ones(len(design.matrix))])
    is_many_groups = is_factor == [True] and design.matrix.shape[1] > MOST_CONTRASTS
    return sparse.csr_array(design.matrix) if is_many_groups else design.matrix
