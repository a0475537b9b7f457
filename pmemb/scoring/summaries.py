"""The means of scores by group, and their regression, in the shape of a query's result."""

from dataclasses import replace
from itertools import compress
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from pmemb.corpus.corpus import Corpus
from pmemb.corpus.units import named_units, unit_warnings
from pmemb.corpus.variables import column, read_numeric, require_document_order
from pmemb.errors import InputError, argument, warn
from pmemb.queries.info import Kind, ResultInfo
from pmemb.queries.lookup import name_some
from pmemb.queries.results import result_tree, text_array
from pmemb.regression.design.covariates import label_documents
from pmemb.regression.design.matrix import Design
from pmemb.regression.design.points import MIN_UNITS, Unit
from pmemb.regression.design.unitchoice import choose_unit
from pmemb.scoring import coding
from pmemb.scoring.measured import MeasuredDocuments
from pmemb.scoring.sandwich import Block, ScoreRegression, main_unit, weighted

MAX_GROUPS = 3000
FEW_UNITS_NOTE = f"A group of under {MIN_UNITS} units has an interval for its own texts alone."

type UnitOption = str | Literal[False] | None


def means(
    corpus: Corpus,
    measured: MeasuredDocuments,
    info: ResultInfo,
    by: Any,
    unit: UnitOption,
    weights: Any,
) -> xr.DataTree:
    """See `Scores.mean`."""
    groups, labels = label_documents(corpus, by)
    weights, details = _survey_weights(corpus, weights)
    complete = (groups >= 0) & (measured.tokens > 0) & ~np.isnan(weights)
    kept = complete & (weights > 0)
    present, groups, sizes = np.unique(groups[kept], return_inverse=True, return_counts=True)
    if not 0 < len(present) <= MAX_GROUPS:
        raise InputError(
            f"{argument('by')} gives {len(present):,} groups with a score, and must give from 1 "
            f"to {MAX_GROUPS:,}. Choose another column, or look at the documents' own scores."
        )
    labels, one = [labels[group] for group in present], np.ones((1, 1))
    members = np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1])
    blocks = [Block(documents, np.zeros(len(documents), int), one, one) for documents in members]
    fit = ScoreRegression(measured.take(kept), weights[kept], blocks)

    design = Design.of_groups(groups, labels)
    units, warnings = _units(subset(corpus, kept), design, fit, unit, [["group"]] * len(labels))
    values = fit.summary(units, "group", info.settings.seed or 0)
    values["documents"] = "group", sizes
    values = values[["estimate", "draws", "se_vectors", "documents", "units", "few_units"]]
    if thin := list(compress(labels, values["few_units"].values)):
        info = replace(info, note=FEW_UNITS_NOTE)
        warnings.append(
            f"The groups {name_some(thin, 8)} each have under {MIN_UNITS} independent units "
            f"({main_unit(units).name}). Their intervals speak of these documents alone, and not "
            "of others like them. Merge groups, or name a finer unit."
        )
    is_numeric = all(isinstance(label, Real) for label in labels)
    values = values.assign_coords(group=labels if is_numeric else text_array(labels))
    info = replace(info, kind=Kind.SCORE_MEANS, details=info.details | details)
    return _result(values, info, units, _dropped(complete, ["label", *details]) + warnings)


def regression(
    corpus: Corpus,
    measured: MeasuredDocuments,
    info: ResultInfo,
    formula: str,
    unit: UnitOption,
    weights: Any,
) -> xr.DataTree:
    """See `Scores.regress`."""
    weights, details = _survey_weights(corpus, weights)
    kept = (measured.tokens > 0) & (weights > 0)
    plain_formula, named = coding.split_references(formula)
    design, missing = Design.read(subset(corpus, kept), plain_formula)
    kept[kept] = ~missing.any(axis=1)
    columns = coding.regressors(design, coding.choose_references(design, corpus.metadata, named))
    fit = ScoreRegression(measured.take(kept), weights[kept], [_orthogonal_block(columns)])

    involved = [[factor.name for factor in each.term] for each in columns]
    units, warnings = _units(subset(corpus, kept), design, fit, unit, involved)
    units[0] = main_unit(units)  # the intercept's
    n_units = np.array([each.n_units(unit.codes) for each, unit in zip(columns, units)])
    values = fit.summary(units, "term", info.settings.seed or 0, n_units < MIN_UNITS)
    values["draws"] = values["draws"].where(~values["few_units"])
    values["unit"] = "term", text_array(unit.name for unit in units)
    values = values[["estimate", "draws", "se_vectors", "unit", "few_units"]]
    references = {name: level for each in columns for name, level in each.references.items()}
    if references:
        values["reference"] = "term", text_array(", ".join(c.references.values()) for c in columns)
    labels = text_array(each.label for each in columns)
    if thin := list(labels[values["few_units"].values]):
        warnings.append(
            f"The coefficients {name_some(thin, 8)} have no intervals, because each rests on under "
            f"{MIN_UNITS} independent units ({units[0].name}). Merge rare levels, or name a finer "
            "unit."
        )
    info = replace(
        info,
        kind=Kind.SCORE_COEFFICIENTS,
        settings=replace(info.settings, formula=formula),
        references=references,
        details=info.details | details,
    )
    lacking = [f"value for {' or '.join(design.names)}", *details]
    warnings = _dropped(kept | (weights == 0), lacking) + warnings
    return _result(values.assign_coords(term=labels), info, units, warnings)


def subset(corpus: Corpus, kept: np.ndarray) -> Corpus:
    return corpus if kept.all() else corpus.subset(kept)


def _orthogonal_block(columns: list[coding.Regressor]) -> Block:
    """With X = Q R, regressing on Q loses no precision to a covariate such as the year."""
    x = np.column_stack([each.values for each in columns])
    if len(x) <= len(columns):
        raise InputError(
            f"{len(x)} documents are too few for {len(columns)} coefficients. Use fewer terms."
        )
    lengths = np.linalg.norm(x, axis=0).clip(1e-300)
    q, r = np.linalg.qr(x / lengths)
    if repeated := [each.label for each in compress(columns, abs(r.diagonal()) < 1e-9)]:
        raise InputError(
            f"The documents cannot tell {repeated[:5]} from the other terms, as when a combination "
            "of levels has no text. Drop an interaction, or merge levels."
        )
    documents = np.arange(len(x))
    return Block(documents, documents, q, np.linalg.inv(r) / lengths[:, None])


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


def _units(
    corpus: Corpus,
    design: Design,
    fit: ScoreRegression,
    unit: UnitOption,
    involved: list[list[str]],
) -> tuple[list[Unit], list[str]]:
    """Each estimate's unit, given the covariates that it `involved`; and any warnings."""
    base = named_units(corpus, None if unit is False else unit)
    base = base._replace(warnings=unit_warnings(base, named=unit not in (None, False)))
    units = [Unit(base.name, base.codes)] * len(involved)
    if unit is not None:
        return units, list(base.warnings)
    outcome = weighted(fit.measured.estimate[:, None], fit.survey_weights)
    chosen, warnings = choose_unit(design, base, [outcome], runs_along_time=True)
    # An interaction takes the unit that matters most among its covariates', which comes last.
    for name, best in sorted(chosen.items(), key=lambda item: item[1].effect):
        if best.codes is not base.codes:
            units = [best if name in names else old for old, names in zip(units, involved)]
    return units, warnings


def _result(
    values: xr.Dataset, info: ResultInfo, units: list[Unit], warnings: list[str]
) -> xr.DataTree:
    """The `info`'s own unit stays that of the fit, and so of the vectors' error."""
    for message in warnings:
        warn(message)
    main = main_unit(units)
    details = info.details | {"score_unit": main.name}
    if main.reason:
        details["score_unit_reason"] = main.reason
    return result_tree(values, replace(info, warnings=info.warnings + warnings, details=details))


def _dropped(kept: np.ndarray, lacking: list[str]) -> list[str]:
    what = " or ".join(["score", *lacking])
    message = f"Dropped {(~kept).sum():,} of {len(kept):,} documents that have no {what}."
    return [] if kept.all() else [message]
