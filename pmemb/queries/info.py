"""What a result is: its kind, its fit's settings, its unit and its warnings.

Code passes a `ResultInfo`. Users get plain DataTrees and DataFrames, so `with_info` writes the
record into a result's ``attrs`` as it leaves, and `info_of` reads it from one that is handed back.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pmemb import __version__


class Kind(StrEnum):
    """What a result holds. A DataTree and its `table` are of one kind."""

    ESTIMATES = auto()  # of any query, and of a drift
    NEIGHBORS = auto()
    DIFFERENCES = auto()
    CHANGES = auto()
    PASSAGES = auto()  # of a word, on each side of a contrast or a change
    SCORES = auto()
    SCORE_MEANS = auto()
    SCORE_COEFFICIENTS = auto()
    SCORE_WORDS = auto()
    SCORE_SEEDS = auto()
    SCORE_PASSAGES = auto()
    VALIDATION = auto()
    EXPLANATION = auto()
    EXPLANATION_PASSAGES = auto()
    ROBUSTNESS = auto()
    CALIBRATION = auto()
    STABILITY = auto()


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """How the fit behind a result was made. A setting that does not apply is None."""

    method: str | None = None
    version: str = __version__
    seed: int | None = None
    dim: int | None = None
    window: int | None = None
    negatives: float | None = None
    prior: str | None = None
    cosines: str | None = None  # "adjusted" for frequency, or "plain"
    core: int | None = None
    words: int | None = None
    tokens: int | None = None
    language: str | None = None
    forms: str | None = None  # "lemmas", if words were replaced by their dictionary forms
    unit: str | None = None
    n_units: int | None = None
    unit_reason: str | None = None
    scheme: str | None = None
    replicates: int | None = None
    fit_warnings: list[str] = field(default_factory=list)
    # Of groups and regressions:
    formula: str | None = None
    background: str | None = None
    moving: str | None = None
    at: str | None = None  # the covariates that are held at one value
    contrast: list[tuple[Any, float]] = field(default_factory=list)  # each label and its weight
    nearby: str | None = None  # a sentence on how much text is near a contrast's values


@dataclass(frozen=True)
class ResultInfo:
    """All that tables, plots, reports and the shell need to know about a result.

    Attributes
    ----------
    quantity : str, optional
        What is estimated, such as ``"similarity"``. It names the variable of a DataTree.
    lists : dict
        The word lists that were used. An axis runs from ``"b"`` up to ``"a"``.
    dropped : list of str
        The words that have no vector.
    left_out : dict
        The words of each list that some group has too little of.
    references : dict
        Each factor's reference level, in a regression of scores.
    details : dict
        What only this kind has, such as the ``word`` whose neighbours these are.
    """

    kind: Kind
    settings: FitSettings
    quantity: str | None = None
    interval: str | None = None
    note: str | None = None
    warnings: list[str] = field(default_factory=list)
    lists: dict[str, list[str]] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def all_warnings(self) -> list[str]:
        return self.settings.fit_warnings + self.warnings


# A netCDF attribute can hold no list of text, no dict and no None.
_FIELDS = fields(FitSettings) + fields(ResultInfo)
AS_JSON = {part.name for part in _FIELDS if part.default_factory in (list, dict)}
AS_JSON = AS_JSON - {"details"} | {"margins"}
WHEN_EMPTY = {
    **dict.fromkeys(["window", "negatives", "tokens", "unit", "seed"], "none"),
    **dict.fromkeys(["fit_warnings", "warnings", "dropped"], "[]"),
    "left_out": "{}",
}
# These rest on several fits, so a setting that they lack may apply all the same.
STUDIES = {Kind.CALIBRATION, Kind.STABILITY}


def with_info[R: (xr.DataTree, xr.Dataset, pd.DataFrame)](result: R, info: ResultInfo) -> R:
    """Write `info` into the result's ``attrs``, and return the result."""
    result.attrs = to_attrs(info)
    return result


def info_of(result: object) -> ResultInfo | None:
    """The record of a result, or None for anything else, such as a user's own table."""
    attrs = dict(getattr(result, "attrs", {}))
    is_query = isinstance(result, xr.DataTree) and "quantity" in attrs
    if str(attrs.get("kind")) in Kind:
        return from_attrs(attrs) if is_query or "version" in attrs else None
    if is_query or "fit_warnings" in attrs:
        return from_attrs(attrs | {"kind": _earlier_kind(attrs)})
    return None


def _earlier_kind(attrs: dict[str, Any]) -> Kind:
    """Of a result that was saved before results had one."""
    marks = {"varied": Kind.ROBUSTNESS, "k": Kind.NEIGHBORS, "word": Kind.ESTIMATES}
    marks |= {"along": Kind.CHANGES, "a": Kind.DIFFERENCES}
    return next((kind for key, kind in marks.items() if key in attrs), Kind.ESTIMATES)


def to_attrs(info: ResultInfo) -> dict[Any, Any]:
    """The record as one flat dict."""
    values = vars(info.settings) | vars(info)
    del values["settings"], values["details"]
    values = {name: value for name, value in values.items() if not _is_empty(value)}
    values |= info.details | {"kind": info.kind.value}
    for name in values.keys() & AS_JSON:
        values[name] = json.dumps(values[name], ensure_ascii=False)
    if info.kind is Kind.CALIBRATION:  # its warnings are a plain list
        values["warnings"] = list(info.warnings)
    if info.kind in STUDIES:
        return values
    varied = info.details.get("varied", [])
    return {name: empty for name, empty in WHEN_EMPTY.items() if name not in varied} | values


def from_attrs(attrs: Mapping[Any, Any]) -> ResultInfo:
    """The inverse of `to_attrs`."""
    values = {}
    for name, value in attrs.items():
        if isinstance(value, np.generic):  # as netCDF gives a number back
            value = value.item()
        if name in AS_JSON and isinstance(value, str):
            if not value.startswith(("[", "{")):  # the user has put a note of their own there
                continue
            value = json.loads(value)
        if name not in WHEN_EMPTY or value != "none":
            values[name] = value

    def take_fields_of(record: type) -> dict[str, Any]:
        names = values.keys() & {part.name for part in fields(record)} - {"settings", "details"}
        return {name: values.pop(name) for name in names}

    kind, settings = Kind(values.pop("kind")), FitSettings(**take_fields_of(FitSettings))
    own = take_fields_of(ResultInfo)
    return ResultInfo(kind, settings, **own, details=values)


def _is_empty(value: Any) -> bool:
    return value is None or isinstance(value, list | dict) and not value
