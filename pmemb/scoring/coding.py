"""A formula's columns as R and statsmodels code them, so that each coefficient can be read."""

from itertools import combinations, product

import numpy as np

from pmemb.errors import require_memory
from pmemb.regression.design.formula import Factor, Term
from pmemb.regression.design.matrix import Design

DAYS_A_YEAR = 365.25


def treatment_columns(design: Design) -> tuple[np.ndarray, list[str], list[Term]]:
    """X, with each column's label and term.

    A factor loses its first level where the term without that factor is in the formula too.
    """
    n_documents, n_columns = len(design.values), 1 + len(design.column_terms)
    require_memory(
        60.0 * n_documents * n_columns,
        f"Regressing {n_documents:,} scores on {n_columns} columns",
        "Use fewer levels, or take the groups' means.",
    )
    columns, labels, terms = [np.ones(n_documents)], ["Intercept"], list[Term]([()])
    spanned: set[frozenset[str]] = {frozenset()}
    for term in design.terms:
        for piece in _pieces(term, spanned):
            coded = [_coded(design, factor, against_first) for factor, against_first in piece]
            for chosen in product(*(each.items() for each in coded)):
                labels.append(":".join(label for label, _ in chosen))
                columns.append(np.prod([column for _, column in chosen], axis=0))
                terms.append(term)
    return np.column_stack(columns), labels, terms


def _pieces(term: Term, spanned: set[frozenset[str]]) -> list[list[tuple[Factor, bool]]]:
    """The products that a term adds to those `spanned`, and whether each factor loses a level.

    With all their levels, the factors a and b span 1, a, b and a:b, each less its first levels. Two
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
    return [list(piece.items()) for piece in pieces]


def _coded(design: Design, factor: Factor, against_first: bool) -> dict[str, np.ndarray]:
    name, index = factor.name, design.index(factor.name)
    covariate, values = design.covariates[index], design.values[:, index]
    if factor.basis == "category":
        mark, levels = "T." * against_first, list(enumerate(covariate.levels))[against_first:]
        return {f"{name}[{mark}{level}]": values == code for code, level in levels}
    if factor.basis == "smooth":
        cosines = design.basis(factor, values).T
        return {f"smooth({name})[{k}]": column for k, column in enumerate(cosines, 1)}
    return {name: values / DAYS_A_YEAR if covariate.kind == "date" else values}
