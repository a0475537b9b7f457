"""From headings and results to one file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pmemb import storage
from pmemb.errors import InputError, InputTypeError, import_extra, require_between, require_integer
from pmemb.reporting.headings import key_to
from pmemb.reporting.methods import SETTINGS, methods_paragraph, settings_of
from pmemb.reporting.page import write_page
from pmemb.reporting.sections import Report, Section, Table, fill
from pmemb.reporting.wording import plain_text
from pmemb.reporting.workbook import write_workbook

WRITERS = {".html": write_page, ".htm": write_page, ".xlsx": write_workbook}
OF_ONE_FIT = "dim", "window", "negatives", "prior", "core", "tokens", "seed", "version"
N_PASSAGES = 5


def report(
    results: Mapping[str, Any],
    path: storage.PathLike,
    *,
    prob: float = 0.9,
    title: str | None = None,
    warnings: Iterable[str] = (),
    columns: Iterable[str] = (),
    passages: int | None = None,
) -> None:
    """Write results as one web page or workbook, which needs nothing else to be read.

    It holds each result's table and figure, every warning of the fits and queries, their settings,
    and a methods paragraph to adapt for a paper.

    Parameters
    ----------
    results : dict
        Maps each heading to the result of a query or an analysis, or to a DataFrame, a Matplotlib
        figure, a fit, a corpus or some text.
    path : path
        It ends in ``.html``, or in ``.xlsx``, which needs the ``excel`` extra.
    prob : float
        The probability inside the intervals of queries.
    title : str, optional
        By default the file's name.
    warnings : list of str
        Further warnings to list, such as those given while the corpus was read.
    columns : list of str
        Metadata to show beside passages and concordance lines. What neither this nor the analysis
        names is left out.
    passages : int or bool, optional
        Quote this many passages for each side of a result; True gives five. By default the corpus
        is quoted only by what was made to quote it: a concordance, passages or an explanation.
        False leaves out an explanation's too.

    Examples
    --------
    >>> report({"War and peace": fit.similarity([("war", "peace")])}, "war.html")  # doctest: +SKIP
    """
    if not isinstance(results, Mapping) or isinstance(results, xr.DataTree) or not results:
        raise InputTypeError('results must be a dict of headings, as in {"War and peace": result}.')
    require_between("prob", prob, 0, 1)
    require_report_path(path)
    shown = [columns] if isinstance(columns, str) else list(map(str, columns))
    if passages is not None and passages is not False:
        passages = N_PASSAGES if passages is True else require_integer("passages", passages, 0)
    sections = [Section(plain_text(heading), prob, shown, passages) for heading in results]
    concerned: dict[str, list[str]] = {}
    for section, value in zip(sections, results.values()):
        fill(section, value)
        for warning in dict.fromkeys(section.info.all_warnings if section.info else []):
            concerned.setdefault(warning, []).append(section.heading)
    for warning in [warnings] if isinstance(warnings, str) else warnings:
        concerned.setdefault(str(warning), [])
    title, key = Path(path).stem if title is None else str(title), key_to(_columns(sections))
    content = Report(title, sections, concerned, _methods(sections), _settings(sections), key)
    with storage.replacing(path) as draft:
        WRITERS[Path(path).suffix.lower()](content, draft)


def require_report_path(path: storage.PathLike) -> None:
    """Refuse a path that `report` could not write."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"{path} does not say the report's format. End it in .html or .xlsx.")
    if suffix == ".xlsx":
        import_extra("openpyxl", "excel")
    storage.require_writable(path)


def _methods(sections: list[Section]) -> list[str]:
    """A paragraph for each fit. If there are several, each names the headings that it is for."""
    by_fit: dict[tuple, list[Section]] = {}
    for section in sections:
        if section.info:
            fit = section.info.settings
            # A contrast goes with its groups, and a regression of scores with its plain fit.
            method = ("varying", fit.formula) if fit.moving else fit.method
            same = method, *(getattr(fit, name) for name in OF_ONE_FIT)
            by_fit.setdefault(same, []).append(section)
    paragraphs = []
    for shared in by_fit.values():
        text = methods_paragraph([each.info for each in shared if each.info], _columns(shared))
        headings = ", ".join(f"“{section.heading}”" for section in shared)
        paragraphs.append(f"For {headings}: {text}" if len(by_fit) > 1 else text)
    return paragraphs


def _settings(sections: list[Section]) -> Table:
    """A row for each value of each setting, with the headings that have it unless all do."""
    described = {each.heading: settings_of(each.info) for each in sections if each.info}
    rows = []
    for key, name in SETTINGS.items():
        headings: dict[str, list[str]] = {}
        for heading, settings in described.items():
            if key in settings:
                headings.setdefault(plain_text(settings[key]), []).append(heading)
        for value, having in headings.items():
            results = "all" if len(having) == len(described) else "; ".join(having)
            rows.append((name, value, results))
    names = ["setting", "value", "for the results"]
    return Table("", pd.DataFrame(rows, columns=names), names, None)


def _columns(sections: list[Section]) -> list[str]:
    """Those of pmemb's own tables. A user's column may have the same name and another meaning."""
    tables = [table for section in sections if section.info for table in section.tables]
    return [name for table in tables for name in table.cells]
