"""A formula's columns: what each document, or any set of covariate values, is to the model."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pmemb.corpus.corpus import Corpus
from pmemb.errors import InputError, argument
from pmemb.regression.design.covariates import Covariate, read_covariate
from pmemb.regression.design.formula import Factor, Term, parse
from pmemb.regression.design.points import Documents, Points, Unit
from pmemb.storage import Record

N_COSINES, N_COSINES_IN_INTERACTION = 20, 10
MAX_COLUMNS = 400
MAX_POINTS = 10_000
MAX_BINS, MAX_PATTERNS = 256, 4096  # of one number, and of all numbers crossed
NEARBY = 0.2  # of a covariate's range
COLLINEAR = 1e-4  # the share of a term's variance that the others must leave unexplained


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a formula, and `values`, (documents, covariates), as `Covariate` codes them.

    A factor has a column for every level, so that no level is the reference. A number is
    standardised. A smooth has the columns cos(πkt) / k for k = 1, 2, ..., with t the covariate
    scaled to [0, 1]: with independent Normal coefficients, their sum is a random walk.
    """

    covariates: list[Covariate]
    terms: list[Term]
    values: np.ndarray
    formula: str | None = None  # as the user wrote it; groups have none

    @classmethod
    def read(cls, corpus: Corpus, formula: str) -> tuple["Design", np.ndarray]:
        """The design of the documents that have every covariate, and which values are missing."""
        terms = parse(formula)
        factors = [factor for term in terms for factor in term]
        covariates, columns = [], []
        for name in dict.fromkeys(factor.name for factor in factors):
            bases = {factor.basis for factor in factors if factor.name == name}
            covariate, column = read_covariate(corpus, name, bases)
            covariates.append(covariate)
            columns.append(column)
        values = np.column_stack(columns)
        missing = np.isnan(values)
        values = values[~missing.any(axis=1)]
        for index, covariate in enumerate(covariates):
            covariates[index], values[:, index] = _observed(covariate, values[:, index])
        by_name = {each.name: (each, column) for each, column in zip(covariates, values.T)}
        settled = [tuple(_settled(f, len(term), *by_name[f.name]) for f in term) for term in terms]
        distinct = {frozenset(term): term for term in settled}
        design = cls(covariates, list(distinct.values()), values, formula)
        design._require_estimable()
        return design, missing

    @classmethod
    def of_groups(cls, groups: np.ndarray, labels: list[Any]) -> "Design":
        """One factor, called ``group``, whose level in each document is given."""
        term = (Factor("group", "category", len(labels)),)
        return cls([Covariate("group", "category", labels)], [term], groups[:, None].astype(float))

    @classmethod
    def of_number(cls, name: str, values: np.ndarray) -> "Design":
        """One straight line."""
        term = (Factor(name, "linear", 1),)
        return cls([Covariate(name, "number", [])], [term], values[:, None].astype(float))

    @property
    def names(self) -> list[str]:
        return [covariate.name for covariate in self.covariates]

    @property
    def term_names(self) -> list[str]:
        return [":".join(map(_spell, term)) for term in self.terms]

    @cached_property
    def column_terms(self) -> np.ndarray:
        """Each column's term."""
        return np.repeat(np.arange(len(self.terms)), list(map(_n_columns, self.terms)))

    @cached_property
    def smooth_columns(self) -> np.ndarray:
        marks = [any(factor.basis == "smooth" for factor in term) for term in self.terms]
        return np.array(marks)[self.column_terms]

    def columns_with(self, names: list[str]) -> np.ndarray:
        """Marks the columns of the terms that hold one of these covariates."""
        marks = [any(factor.name in names for factor in term) for term in self.terms]
        return np.array(marks)[self.column_terms]

    def index(self, name: str) -> int:
        if not isinstance(name, str) or name not in self.names:
            raise InputError(f"The formula has no covariate {name!r}. Choose from {self.names}.")
        return self.names.index(name)

    def covariate(self, name: str) -> Covariate:
        return self.covariates[self.index(name)]

    def values_of(self, name: str) -> np.ndarray:
        """Each document's value of one covariate."""
        return self.values[:, self.index(name)]

    @cached_property
    def patterns(self) -> np.ndarray:
        """Each document's covariate pattern. A number with very many values is binned."""
        n_numbers = sum(covariate.kind != "category" for covariate in self.covariates)
        n_bins = int(np.clip(round(MAX_PATTERNS ** (1 / max(n_numbers, 1))), 16, MAX_BINS))
        bins = []
        for covariate, column in zip(self.covariates, self.values.T):
            edges = np.unique(column)
            if covariate.kind != "category" and len(edges) > n_bins:
                # Equal widths as well, so that a long tail does not fall into one bin.
                shares = np.linspace(0, 1, n_bins // 2, endpoint=False)
                edges = np.union1d(np.quantile(column, shares), edges[0] + np.ptp(edges) * shares)
            bins.append(edges.searchsorted(column, "right"))
        return np.unique(np.column_stack(bins), axis=0, return_inverse=True)[1].ravel()

    @cached_property
    def matrix(self) -> np.ndarray:
        """(patterns, columns)."""
        return self._rows(self.pattern_values)

    def encode(self, values: dict[str, Any]) -> dict[str, float]:
        """One value for each of some covariates, as numbers."""
        return {
            name: self.covariate(name).encode(value, self.values_of(name))
            for name, value in values.items()
        }

    def grid(self, values: dict[str, Any]) -> tuple[list[dict[str, float]], dict[str, Any]]:
        """Every combination of the values, and a coordinate for each covariate given a list."""
        axes, coords = {}, {}
        for name, given in values.items():
            several = np.iterable(given) and not isinstance(given, str | bytes)
            listed = list(itertools.islice(given, MAX_POINTS + 1)) if several else [given]
            axes[name] = list(dict.fromkeys(self.encode({name: one})[name] for one in listed))
            if several:
                coords[name] = self.covariate(name).decode(np.array(axes[name]))
        if not 0 < math.prod(map(len, axes.values())) <= MAX_POINTS:
            raise InputError(f"Give from 1 to {MAX_POINTS:,} combinations of {list(values)}.")
        return [dict(zip(axes, point)) for point in itertools.product(*axes.values())], coords

    def points(
        self, documents: Documents, unit: Unit, settings: list[dict[str, float]], coords: dict
    ) -> Points:
        """The settings' labels, and the patterns that stand behind each."""
        smooth = {factor.name for term in self.terms for factor in term if factor.basis == "smooth"}
        members = np.ones((len(settings), len(self.pattern_values)), bool)
        nearby, close = members.copy(), members.copy()
        for row, setting in enumerate(settings):
            lines = []
            for name, value in setting.items():
                column = self.pattern_values[:, self.index(name)]
                if self.covariate(name).kind == "category":
                    members[row] &= column.round() == value
                    continue
                within_reach = abs(column - value) <= NEARBY * np.ptp(column)
                close[row] &= within_reach
                if name in smooth:
                    nearby[row] &= within_reach
                else:
                    lines.append((column, value))
            for column, value in lines:  # a line may bridge a gap, but not run far past its text
                own, reach = column[members[row]], NEARBY * np.ptp(column)
                nearby[row] &= (own <= value + reach).any() and (own >= value - reach).any()
        labels = [self._label(setting) for setting in settings]
        given = np.array([[each.get(name, np.nan) for name in self.names] for each in settings])
        left_out = np.where(np.isnan(given[0]), self.pattern_values, np.nan)
        rows = self._rows(given), self._rows(left_out)
        behind = members, members & nearby, members & close
        return Points(labels, coords, *rows, documents, unit, self.patterns, *behind)

    def to_record(self) -> Record:
        covariates = [vars(covariate) for covariate in self.covariates]
        others = {"terms": self.terms, "values": self.values, "formula": self.formula}
        return {"covariates": covariates, **others}

    @classmethod
    def from_record(cls, record: Record) -> "Design":
        """The terms are read as data. The formula is only a label, and is not parsed again."""
        covariates = [Covariate(**covariate) for covariate in record["covariates"]]
        terms = [tuple(Factor(*factor) for factor in term) for term in record["terms"]]
        return cls(covariates, terms, record["values"], record["formula"])

    @cached_property
    def pattern_values(self) -> np.ndarray:
        sums = [np.bincount(self.patterns, column) for column in self.values.T]
        return np.column_stack(sums) / np.bincount(self.patterns)[:, None]

    @cached_property
    def _summaries(self) -> np.ndarray:
        """(covariates, 4): the least value, the range, the mean and the standard deviation."""
        return np.column_stack([f(self.values, axis=0) for f in (np.min, np.ptp, np.mean, np.std)])

    def _rows(self, values: np.ndarray) -> np.ndarray:
        """A term's columns are products of its factors'. A factor whose value is NaN gives one."""
        blocks = []
        for term in self.terms:
            block = np.ones((len(values), 1))
            for factor in term:
                column = values[:, self.index(factor.name)]
                basis = np.where(np.isnan(column)[:, None], 1, self.basis(factor, column))
                block = (block[:, :, None] * basis[:, None, :]).reshape(len(values), -1)
            blocks.append(block)
        return np.hstack(blocks)

    def basis(self, factor: Factor, values: np.ndarray) -> np.ndarray:
        """A factor's columns, whose squares sum to about one, so that terms' scales compare."""
        low, width, mean, sd = self._summaries[self.index(factor.name)]
        order = np.arange(factor.size or 1)
        if factor.basis == "category":
            return (values.round()[:, None] == order).astype(float)
        if factor.basis == "linear":
            return ((values - mean) / sd)[:, None]
        k, t = order + 1, (values[:, None] - low) / width
        return np.sqrt(12) / np.pi * np.cos(np.pi * k * t) / k  # Σ ½ / k² = π² / 12

    def _label(self, setting: dict[str, float]) -> str:
        parts = (f"{n}={self.covariate(n).spell(v)}" for n, v in setting.items())
        return ", ".join(parts) or "all documents"

    def _require_estimable(self) -> None:
        n_columns = sum(map(_n_columns, self.terms))
        if n_columns > MAX_COLUMNS:
            raise InputError(
                f"The formula has {n_columns:,} columns, and may have {MAX_COLUMNS}. Drop an "
                "interaction, merge levels, or make a smooth stiffer, as in smooth(x, k=5)."
            )
        rows, names = self.matrix - self.matrix.mean(axis=0), self.term_names
        for index, term in enumerate(self.terms):
            # An interaction holds its own main effects, which is no fault.
            others = [i for i, other in enumerate(self.terms) if not _contains(other, term)]
            own = rows[:, self.column_terms == index]
            if _explains(rows[:, np.isin(self.column_terms, others)], own):
                culprits = [i for i in others if _explains(rows[:, self.column_terms == i], own)]
                raise InputError(
                    f"{names[index]} is collinear with "
                    f"{' + '.join(names[i] for i in culprits or others)}: the documents cannot "
                    "tell their effects apart. Drop one of them. A column that names authors or "
                    f"sources belongs in {argument('unit')}."
                )


def _observed(covariate: Covariate, column: np.ndarray) -> tuple[Covariate, np.ndarray]:
    """Refuse a constant, and forget the levels that only dropped documents had."""
    distinct, codes = np.unique(column, return_inverse=True)
    if len(distinct) < 2:
        raise InputError(
            f"{covariate.name} does not vary among the {len(column):,} documents that have every "
            "covariate. Drop it from the formula, or fill in the missing values."
        )
    if covariate.kind != "category":
        return covariate, column
    return replace(covariate, levels=[covariate.levels[int(code)] for code in distinct]), codes


def _settled(factor: Factor, n_crossed: int, covariate: Covariate, column: np.ndarray) -> Factor:
    """The factor with its basis and its number of columns, in a term of `n_crossed` factors."""
    if covariate.kind == "category":
        return Factor(factor.name, "category", len(covariate.levels))
    if factor.basis != "smooth":
        return Factor(factor.name, "linear", 1)
    size = factor.size or (N_COSINES if n_crossed == 1 else N_COSINES_IN_INTERACTION)
    return Factor(factor.name, "smooth", min(size, len(np.unique(column)) - 1))


def _n_columns(term: Term) -> int:
    return math.prod(factor.size or 1 for factor in term)


def _spell(factor: Factor) -> str:
    return f"smooth({factor.name})" if factor.basis == "smooth" else factor.name


def _contains(outer: Term, inner: Term) -> bool:
    parts = {factor[:2] for factor in inner} <= {factor[:2] for factor in outer}
    return outer == inner or (parts and len(outer) > len(inner))


def _explains(columns: np.ndarray, target: np.ndarray) -> bool:
    residuals = target - columns @ np.linalg.lstsq(columns, target)[0]
    return bool(np.square(residuals).sum() <= COLLINEAR * np.square(target).sum())
