"""Scores by group and by coefficient, in the shape of a query's result.

A formula's columns as R and statsmodels code them, so that each coefficient can be read.
"""

from dataclasses import dataclass, replace
from itertools import combinations, compress, product
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import named_units, unit_warnings
from pmemb.corpus.variables import column, read_numeric, require_document_order
from pmemb.errors import InputError, require_memory, warn
from pmemb.queries.info import ResultInfo
from pmemb.queries.posterior import keyed_noise, student_widths
from pmemb.queries.results import SAMPLE_DIMS, result_tree, text_array
from pmemb.regression.design.covariates import label_documents
from pmemb.regression.design.formula import Factor, Term
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import MIN_UNITS, Unit
from pmemb.regression.design.unitchoice import choose_unit
from pmemb.scoring.measured import MeasuredDocuments
from pmemb.scoring.sandwich import Block, ScoreRegression, weighted

MAX_GROUPS = 3000


@dataclass(frozen=True, eq=False)
class Estimates:
    """What was asked for.

    Attributes
    ----------
    corpus : Corpus
        The documents that take part.
    involved : dict
        For each of the design's covariates, which estimates involve it.
    """

    corpus: Corpus
    design: Design
    fit: ScoreRegression
    dim: Literal["group", "term"]
    labels: list[Any]
    involved: dict[str, np.ndarray]
    warnings: list[str]
    attrs: dict[str, Any]


def group_means(
    corpus: Corpus, measured: MeasuredDocuments, by: Any, weights: Any = None
) -> Estimates:
    groups, labels = label_documents(corpus, by)
    weights, attrs = _survey_weights(corpus, weights)
    complete = (groups >= 0) & (measured.tokens > 0) & ~np.isnan(weights)
    kept = complete & (weights > 0)
    present, groups, sizes = np.unique(groups[kept], return_inverse=True, return_counts=True)
    if not 0 < len(present) <= MAX_GROUPS:
        raise InputError(
            f"by gives {len(present):,} groups with a score, and may give 1 to {MAX_GROUPS:,}. "
            "For single documents, use documents()."
        )
    members, one = np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1]), np.ones((1, 1))
    blocks = [Block(documents, np.zeros(len(documents), int), one, one) for documents in members]
    fit = ScoreRegression(measured.take(kept), weights[kept], blocks)
    labels, involved = [labels[group] for group in present], {"group": np.ones(len(present), bool)}
    design, warnings = Design.of_groups(groups, labels), _dropped(complete, ["label", *attrs])
    return Estimates(_part(corpus, kept), design, fit, "group", labels, involved, warnings, attrs)


def coefficients(
    corpus: Corpus, measured: MeasuredDocuments, formula: str, weights: Any = None
) -> Estimates:
    weights, attrs = _survey_weights(corpus, weights)
    kept = (measured.tokens > 0) & (weights > 0)
    design, missing = Design.read(_part(corpus, kept), formula)
    kept[kept] = ~missing.any(axis=1)
    columns, labels, terms = treatment_columns(design)
    if len(columns) <= len(labels):
        raise InputError(f"{len(columns)} documents are too few for {len(labels)} coefficients.")
    # With X = Q R, regressing on Q loses no precision to a covariate such as the year.
    lengths = np.linalg.norm(columns, axis=0).clip(1e-300)
    q, r = np.linalg.qr(columns / lengths)
    if repeated := list(compress(labels, abs(r.diagonal()) < 1e-9)):
        raise InputError(
            f"The documents cannot tell {repeated[:5]} from the other terms, as when a combination "
            "of levels has no text. Drop an interaction, or merge levels."
        )
    each = np.arange(len(columns))
    block = Block(each, each, q, np.linalg.inv(r) / lengths[:, None])
    fit = ScoreRegression(measured.take(kept), weights[kept], [block])
    involved = {
        name: np.array([any(factor.name == name for factor in term) for term in terms])
        for name in design.names
    }
    lacking = [f"value for {' or '.join(design.names)}", *attrs]
    warnings = _dropped(kept | (weights == 0), lacking)
    return Estimates(_part(corpus, kept), design, fit, "term", labels, involved, warnings, attrs)


def unit_for(corpus: Corpus, values: np.ndarray, scores: np.ndarray) -> Unit:
    """The unit that a regression of the `scores` on these `values` would choose."""
    outcome = weighted(scores[:, None], np.ones(len(scores)))
    design = Design.of_number("the rating", values)
    (unit,) = choose_unit(design, named_units(corpus, None), [outcome], True)[0].values()
    return unit


def _survey_weights(corpus: Corpus, weights: Any) -> tuple[np.ndarray, dict[str, str]]:
    """A number for each document, which is NaN where it has none; and what results say of them."""
    if weights is None:
        return np.ones(corpus.n_documents), {}
    is_named = pd.api.types.is_scalar(weights)
    if not is_named:
        require_document_order(weights)
    name = str(weights) if is_named else "given"
    flat = weights if np.ndim(weights) == 1 else []
    cells = column(corpus.metadata, weights) if is_named else pd.Series(flat)
    cells = cells.astype(float) if cells.dtype == bool else cells
    kind, numbers = read_numeric(cells, name) or ("labels", np.empty(0))
    if kind != "number" or len(numbers) != corpus.n_documents:
        raise InputError(
            "weights must name a column of numbers, or give a number for each of the "
            f"{corpus.n_documents:,} documents."
        )
    if (numbers < 0).any() or np.isinf(numbers).any() or not (numbers > 0).any():
        raise InputError(
            "Weights must be finite and not negative, and some must be over zero. If a negative "
            "number marks a missing weight, empty those cells."
        )
    return numbers, {"weights": name}


def result(
    asked: Estimates,
    unit: str | Literal[False] | None,
    shape: tuple[int, int],
    info: ResultInfo,
) -> xr.DataTree:
    """Draws of the estimates: the vectors' errors, plus Student errors of sampling."""
    fit, dim, n_draws = asked.fit, asked.dim, int(np.prod(shape))
    require_memory(
        40.0 * n_draws * len(asked.labels),
        f"Holding {n_draws:,} draws of {len(asked.labels):,} estimates",
        "Fit with fewer draws, or ask for fewer groups.",
    )
    units, warnings = _units(asked, unit)
    seed = info.settings.seed or 0
    main = max(units, key=lambda unit: unit.effect)
    sandwiches = {
        unit.name: fit.sandwich(unit.codes) for unit in {u.name: u for u in units}.values()
    }
    own = [[part[row] for part in sandwiches[u.name][:3]] for row, u in enumerate(units)]
    variances, dof, n_units = np.array(own).T

    few = n_units < MIN_UNITS
    errors = _correlated(sandwiches[main.name].parts, few, n_draws, seed)
    # Documents that all score the same, as where none has a counted word, show no spread.
    of_tokens = fit.token_variances()
    errors *= np.sqrt(np.where(few | (variances < 1e-6 * of_tokens), of_tokens, variances))
    errors[:, ~few] *= student_widths(dof[~few].clip(2), n_draws, seed + 1)
    se_vectors = np.full(len(few), 0.0 if info.settings.method == "count" else np.nan)
    if fit.measured.has_vector_error:
        of_vectors = fit.vector_errors()
        errors, se_vectors = errors + of_vectors, of_vectors.std(axis=0, ddof=1)
    if few.any():
        warnings.append(_few_units(asked, few, main.name))
        errors[:, few & (dim == "term")] = np.nan

    values: dict[str, Any] = {"estimate": fit.estimates, "se_vectors": se_vectors}
    if dim == "group":
        values |= {"documents": np.diff(fit.weights.indptr), "units": n_units.astype(int)}
    else:
        values["unit"] = text_array(unit.name for unit in units)
    values["few_units"] = few
    measured = xr.Dataset({name: (dim, column) for name, column in values.items()})
    measured["draws"] = (*SAMPLE_DIMS, dim), (fit.estimates + errors).reshape(*shape, -1)
    is_numeric = all(isinstance(label, Real) for label in asked.labels)
    measured = measured.assign_coords(
        {dim: asked.labels if is_numeric else text_array(asked.labels)}
    )
    # The fit's own unit is that of its vectors' error.
    details = info.details | asked.attrs | {"score_unit": main.name}
    if main.reason:
        details["score_unit_reason"] = main.reason
    if few.any() and dim == "group":
        info = replace(info, note=f"With under {MIN_UNITS} units, one speaks of those texts alone.")
    for message in (warnings := asked.warnings + warnings):
        warn(message)
    return result_tree(measured, replace(info, warnings=info.warnings + warnings, details=details))


def _units(asked: Estimates, unit: str | Literal[False] | None) -> tuple[list[Unit], list[str]]:
    """Each estimate's unit, and warnings. The intercept takes the one that matters most."""
    fit, base = asked.fit, named_units(asked.corpus, None if unit is False else unit)
    base = base._replace(warnings=unit_warnings(base, named=unit not in (None, False)))
    units = [Unit(base.name, base.codes)] * len(asked.labels)
    if unit is not None:
        return units, base.warnings
    outcome = weighted(fit.measured.estimate[:, None], fit.survey_weights)
    chosen, warnings = choose_unit(asked.design, base, [outcome], runs_along_time=True)
    for name, best in sorted(chosen.items(), key=lambda item: item[1].effect):
        if best.codes is not base.codes:
            units = [best if is_in else old for old, is_in in zip(units, asked.involved[name])]
    if asked.dim == "term":
        units[0] = max(units, key=lambda unit: unit.effect)
    return units, warnings


def _correlated(parts: sparse.csr_array, alone: np.ndarray, n_draws: int, seed: int) -> np.ndarray:
    """Standard Normal draws with the correlations of these parts, but for the estimates `alone`."""
    covariance = (parts @ parts.T).toarray()
    tied = ~alone & (covariance.diagonal() > 0)
    scales = tied / np.sqrt(covariance.diagonal().clip(1e-300))
    variances, axes = np.linalg.eigh(scales[:, None] * covariance * scales + np.diag(~tied))
    return keyed_noise((n_draws, len(axes)), seed, 8) @ (axes * np.sqrt(variances.clip(0)) @ axes.T)


def _few_units(asked: Estimates, few: np.ndarray, unit: str) -> str:
    labels = list(compress(asked.labels, few))
    named = f"{labels[:8]}" + (f" and {len(labels) - 8:,} more" if len(labels) > 8 else "")
    outcome = {
        "group": "Their intervals speak of these documents alone, and not of others like them.",
        "term": "They have no intervals.",
    }
    return (
        f"{named} rest on under {MIN_UNITS} units ({unit}). {outcome[asked.dim]} Merge levels, or "
        "name a finer unit."
    )


def _part(corpus: Corpus, kept: np.ndarray) -> Corpus:
    return corpus if kept.all() else corpus.subset(kept)


def _dropped(kept: np.ndarray, lacking: list[str]) -> list[str]:
    what = " or ".join(["score", *lacking])
    message = f"Dropped {(~kept).sum():,} of {len(kept):,} documents that have no {what}."
    return [] if kept.all() else [message]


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
