"""Scores by group and by coefficient, in the shape of a query's result."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import compress
from numbers import Real
from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy import sparse

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import Units, unit_warnings
from pmemb.errors import InputError, warn
from pmemb.posterior.noise import keyed_noise, student_widths
from pmemb.posterior.results import SAMPLE_DIMS, pack, text_array
from pmemb.scoring.coding import treatment_columns
from pmemb.scoring.leastsquares import LeastSquares
from pmemb.scoring.measured import MeasuredDocuments
from pmemb.variation.design.documents import Unit
from pmemb.variation.design.grouping import label_documents
from pmemb.variation.design.matrix import Design
from pmemb.variation.design.points import MIN_UNITS
from pmemb.variation.estimator.unitchoice import candidate_columns, clearest_unit

MAX_GROUPS = 3000
N_CONTRASTS = 4  # random ones, on which a unit is tried


@dataclass(frozen=True, eq=False)
class Estimates:
    """What was asked for.

    Attributes
    ----------
    corpus : Corpus
        The documents that take part.
    covariates : dict
        For each: its values, and which estimates involve it.
    """

    corpus: Corpus
    fit: LeastSquares
    dim: Literal["group", "term"]
    labels: list[Any]
    covariates: dict[str, tuple[np.ndarray, np.ndarray]]
    warnings: list[str]
    attrs: dict[str, Any]


def group_means(corpus: Corpus, measured: MeasuredDocuments, by: Any) -> Estimates:
    groups, labels = label_documents(corpus, by)
    kept = (groups >= 0) & (measured.tokens > 0)
    present, groups, sizes = np.unique(groups[kept], return_inverse=True, return_counts=True)
    if not 0 < len(present) <= MAX_GROUPS:
        raise InputError(
            f"by gives {len(present):,} groups with a score, and may give 1 to {MAX_GROUPS:,}. "
            "For single documents, use documents()."
        )
    design = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    fit = LeastSquares(measured.take(kept), design, sparse.csr_array((design / sizes).T))
    covariates = {"group": (groups, np.ones(len(present), bool))}
    labels, warnings = [labels[group] for group in present], _dropped(kept, "label")
    return Estimates(_part(corpus, kept), fit, "group", labels, covariates, warnings, {})


def coefficients(corpus: Corpus, measured: MeasuredDocuments, formula: str) -> Estimates:
    kept = measured.tokens > 0
    design, missing = Design.read(_part(corpus, kept), formula)
    kept[kept] = ~missing.any(axis=1)
    columns, labels, terms = treatment_columns(design)
    lengths = np.linalg.norm(columns, axis=0).clip(1e-300)
    q, r = np.linalg.qr(columns / lengths)
    if len(columns) <= len(labels):
        raise InputError(f"{len(columns)} documents are too few for {len(labels)} coefficients.")
    if repeated := list(compress(labels, abs(r.diagonal()) < 1e-9)):
        raise InputError(
            f"The documents cannot tell {repeated[:5]} from the other terms, as when a combination "
            "of levels has no text. Drop an interaction, or merge levels."
        )
    weights = np.linalg.solve(r, q.T) / lengths[:, None]
    fit = LeastSquares(measured.take(kept), sparse.csr_array(columns), sparse.csr_array(weights))
    covariates = {
        name: (values, np.array([any(factor.name == name for factor in term) for term in terms]))
        for name, values in zip(design.names, design.values.T)
    }
    warnings = _dropped(kept, f"value for {' or '.join(design.names)}")
    attrs = {"formula": formula}
    return Estimates(_part(corpus, kept), fit, "term", labels, covariates, warnings, attrs)


def result(
    asked: Estimates,
    unit: str | Literal[False] | None,
    shape: tuple[int, int],
    seed: int,
    attrs: dict[str, Any],
) -> xr.DataTree:
    """Draws of the estimates: the vectors' errors, plus Student errors of sampling."""
    fit, dim, n_draws = asked.fit, asked.dim, int(np.prod(shape))
    units, warnings = _units(asked, unit)
    main = max(units, key=lambda unit: unit.effect)
    sandwiches = {
        unit.name: fit.sandwich(unit.codes) for unit in {u.name: u for u in units}.values()
    }
    own = [[part[row] for part in sandwiches[u.name][:3]] for row, u in enumerate(units)]
    variances, dof, n_units = np.array(own).T

    few = n_units < MIN_UNITS
    errors = _correlated(sandwiches[main.name].parts, few, n_draws, seed)
    errors *= np.sqrt(np.where(few, fit.token_variances(), variances))
    errors[:, ~few] *= student_widths(dof[~few].clip(2), n_draws, seed + 1)
    se_vectors = np.full(len(few), np.nan)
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
    measured.attrs = attrs | asked.attrs | {"score_unit": main.name}
    measured.attrs |= {"score_unit_reason": main.reason} if main.reason else {}
    if few.any() and dim == "group":
        measured.attrs["note"] = f"With under {MIN_UNITS} units, one speaks of those texts alone."
    for message in (warnings := asked.warnings + warnings):
        warn(message)
    earlier = json.loads(attrs["warnings"])
    return pack("score", measured, json.loads(attrs["dropped"]), earlier + warnings)


def _units(asked: Estimates, unit: str | Literal[False] | None) -> tuple[list[Unit], list[str]]:
    """Each estimate's unit, and warnings. The intercept takes the one that matters most."""
    corpus, n_estimates = asked.corpus, len(asked.labels)
    named = None if unit is False else unit
    base = Unit("document" if named is None else str(named), corpus.units(named))
    chosen, warnings = [base] * n_estimates, []
    if unit is None:
        columns = candidate_columns(corpus.metadata, np.arange(corpus.n_documents), base.codes)
        tokens = np.diff(corpus.offsets)
        for name, (values, involved) in asked.covariates.items():
            effect = partial(_design_effect, asked, involved, base.codes)
            best, notes = clearest_unit(name, values, columns, tokens, effect, base)
            chosen = [
                best if i and best.effect >= u.effect else u for u, i in zip(chosen, involved)
            ]
            warnings += notes
        if asked.dim == "term":
            chosen[0] = max(chosen, key=lambda unit: unit.effect)
    for each in {each.name: each for each in chosen}.values():
        is_named = named is not None or each.name != base.name
        warnings += unit_warnings(Units(corpus, each.codes, each.name, []), is_named)
    return chosen, warnings


def _design_effect(
    asked: Estimates, involved: np.ndarray, base: np.ndarray, codes: np.ndarray
) -> tuple[float, float]:
    """A column's design effect, and the least that it is likely to be."""
    contrasts = keyed_noise((min(N_CONTRASTS, involved.sum()), len(involved)), 7) * involved
    if asked.dim == "group":
        contrasts -= contrasts.mean(axis=1, keepdims=True)
    else:  # terms differ in their units of measurement
        contrasts = contrasts / np.sqrt(asked.fit.weights.power(2).sum(axis=1))
    weights = contrasts @ asked.fit.weights
    effect, noise = asked.fit.design_effect(weights, codes, base)
    if _clustering(weights, codes) < 0.5:
        return effect, effect - 3 * noise
    # A covariate that mostly belongs to the clusters is itself a reason to take them. A level that
    # is one cluster leaves no residual to judge by, so the effect over all clusters counts too.
    effect = max(effect, asked.fit.design_effect(np.ones((1, len(codes))), codes, base)[0])
    return effect, effect


def _clustering(weights: np.ndarray, codes: np.ndarray) -> float:
    """Σ cᵢ cⱼ / Σ |cᵢ cⱼ| over the pairs in a cluster: one if clusters lie on one side each."""

    def over_pairs(rows: np.ndarray) -> float:
        return sum(np.square(np.bincount(codes, c)).sum() - c @ c for c in rows)

    return over_pairs(weights) / (over_pairs(abs(weights)) or np.inf)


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


def _dropped(kept: np.ndarray, lacking: str) -> list[str]:
    message = (
        f"Dropped {(~kept).sum():,} of {len(kept):,} documents that have no score or {lacking}."
    )
    return [] if kept.all() else [message]
