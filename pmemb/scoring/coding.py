"""A formula's columns as R and statsmodels code them, so that each coefficient can be read.

A factor's other levels are compared with its reference level. Each comparison carries the error of
that level, so by default it is the one with most documents.
"""

import re
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from pmemb.corpus.variables import column
from pmemb.errors import require_memory
from pmemb.regression.design.formula import Factor, Term
from pmemb.regression.design.matrix import Design

DAYS_A_YEAR = 365.25
# C(party, Treatment("Whig")) or C(party, Treatment(reference="Whig")), as in statsmodels.
TREATMENT = re.compile(
    r"""C\(\s* (?P<name> `[^`]+` | [\w.]+ ) \s*,\s* Treatment\(\s* (?:reference\s*=\s*)?
    (?P<quote> ["']? ) (?P<level> .+? ) (?P=quote) \s*\)\s*\)""",
    re.VERBOSE,
)


class Regressor(NamedTuple):
    """One column of X. `is_reference` marks the documents at all the `references` that it has."""

    label: str
    values: np.ndarray
    term: Term
    references: dict[str, str]
    is_reference: np.ndarray

    def n_units(self, units: np.ndarray) -> int:
        """How many of the documents' `units` the smaller side of its comparison has."""
        return min(len(np.unique(units[side])) for side in (self.values != 0, self.is_reference))


def split_references(formula: str) -> tuple[str, dict[str, str]]:
    """The formula without the reference levels that it names, and those levels."""
    if not isinstance(formula, str):  # the formula's parser says what is wrong
        return formula, {}
    named = {match["name"].strip("`"): match["level"] for match in TREATMENT.finditer(formula)}
    return TREATMENT.sub(r"C(\g<name>)", formula), named


def choose_references(
    design: Design, metadata: pd.DataFrame, named: dict[str, str]
) -> dict[str, int]:
    """The position of each factor's reference level."""
    references = {}
    for covariate, codes in zip(design.covariates, design.values.T):
        if covariate.kind != "category":
            continue
        is_categorical = isinstance(column(metadata, covariate.name).dtype, pd.CategoricalDtype)
        if covariate.name in named:
            references[covariate.name] = int(covariate.encode(named[covariate.name], codes))
        elif is_categorical or covariate.levels == [False, True]:  # the order is meant
            references[covariate.name] = 0
        else:
            references[covariate.name] = int(np.bincount(codes.astype(int)).argmax())
    return references


def regressors(design: Design, references: dict[str, int]) -> list[Regressor]:
    """A factor loses its reference level where the term without it is in the formula too."""
    n_documents, n_columns = len(design.values), 1 + len(design.column_terms)
    require_memory(
        60.0 * n_documents * n_columns,
        f"Regressing {n_documents:,} scores on {n_columns} columns",
        "Use fewer levels, or take the groups' means.",
    )
    found = [Regressor("Intercept", np.ones(n_documents), (), {}, np.ones(n_documents, bool))]
    spanned: set[frozenset[str]] = {frozenset()}
    for term in design.terms:
        for piece in _pieces(term, spanned):
            lost = {f.name: references[f.name] for f in piece if piece[f] and f.basis == "category"}
            levels, is_reference = {}, np.ones(n_documents, bool)
            for name, level in lost.items():
                levels[name] = str(design.covariates[design.index(name)].levels[level])
                is_reference &= design.values[:, design.index(name)] == level
            coded = [_coded(design, factor, lost.get(factor.name)) for factor in piece]
            for chosen in product(*(each.items() for each in coded)):
                labels, columns = zip(*chosen)
                values = np.prod(columns, axis=0)
                found.append(Regressor(":".join(labels), values, term, levels, is_reference))
    return found


def _pieces(term: Term, spanned: set[frozenset[str]]) -> list[dict[Factor, bool]]:
    """The products that a term adds to those `spanned`, and whether each factor loses a level.

    With all their levels, the factors a and b span 1, a, b and a:b, less their references. Two
    of those that are new, and differ by one factor, are written as one with all that one's levels.
    """
    factors, pieces = [factor for factor in term if factor.basis == "category"], []
    for n in range(len(factors) + 1):
        for left_in in combinations(factors, n):
            kept = [factor for factor in term if factor in left_in or factor not in factors]
            if (names := frozenset(factor.name for factor in kept)) not in spanned:
                spanned.add(names)
                pieces.append(dict.fromkeys(kept, True))
    for factor in factors[::-1]:
        for piece in [each for each in pieces if each.get(factor)]:
            if (without := {f: loses for f, loses in piece.items() if f != factor}) in pieces:
                pieces.remove(without)
                piece[factor] = False
    return pieces


def _coded(design: Design, factor: Factor, reference: int | None) -> dict[str, np.ndarray]:
    """One factor's columns, by label."""
    name, index = factor.name, design.index(factor.name)
    covariate, values = design.covariates[index], design.values[:, index]
    if factor.basis == "category":
        mark = "" if reference is None else "T."
        levels = {code: level for code, level in enumerate(covariate.levels) if code != reference}
        return {f"{name}[{mark}{level}]": values == code for code, level in levels.items()}
    if factor.basis == "smooth":
        cosines = design.basis(factor, values).T
        return {f"smooth({name})[{k}]": cosine for k, cosine in enumerate(cosines, 1)}
    return {name: values / DAYS_A_YEAR if covariate.kind == "date" else values}
