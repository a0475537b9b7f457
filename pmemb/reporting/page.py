"""A report as one HTML file, which loads nothing and runs nothing."""

import base64
import io
import re
from pathlib import Path

import jinja2
import pandas as pd
from PIL import Image

from pmemb.reporting.flat import as_text, for_people
from pmemb.reporting.sections import DPI, Report

CSS_PIXELS_PER_INCH = 96

# Widths are in letters. A page is as many as fit a window of 1,280 pixels, and A4 in small type.
PAGE_WIDTH, PADDING = 122, 2
LONG_CELL = 18  # from which a column holds prose, and wraps down to this width


def write_page(report: Report, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "cells": _cells, "kinds": _kinds}
    environment.filters |= {"parts": _parts, "pieces": _pieces}
    page = environment.get_template("page.html").render(report=report)
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _image(png: bytes) -> dict[str, object]:
    width = Image.open(io.BytesIO(png)).width * CSS_PIXELS_PER_INCH // DPI
    return {"src": f"data:image/png;base64,{base64.b64encode(png).decode()}", "width": width}


def _parts(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The columns in as few tables as fit the page. Each starts with those that name the rows."""
    widths = [_width(str(name), column) for name, column in as_text(table).items()]
    if sum(widths) <= PAGE_WIDTH:
        return [table]
    n_keys = table.attrs.get("n_keys", 0)
    if not n_keys or sum(widths[:n_keys]) > PAGE_WIDTH / 2:
        table = table.copy()
        table.insert(0, "row", range(1, len(table) + 1), allow_duplicates=True)
        widths, n_keys = [_width("row", table.iloc[:, 0].astype(str)), *widths], 1
    keys, parts = list(range(n_keys)), [list(range(n_keys))]
    for place in range(n_keys, len(widths)):
        # A pair of bounds stays with its estimate.
        n_bounds = 2 * any(str(name).endswith("lower") for name in table.columns[place + 1 :][:1])
        needed = sum(widths[place : place + 1 + n_bounds])
        if sum(widths[each] for each in parts[-1]) + needed > PAGE_WIDTH:
            parts.append(keys.copy())
        parts[-1].append(place)
    return [table.iloc[:, places] for places in parts]


def _width(name: str, cells: pd.Series) -> int:
    return PADDING + min(max(map(len, [*_pieces(name), *cells])), LONG_CELL)


def _pieces(name: str) -> list[str]:
    """A heading, cut where it may wrap."""
    return re.findall(rf".[^_ \[]{{0,{LONG_CELL - 2}}}[_ ]?", name, re.DOTALL) or [""]


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return as_text(table).to_numpy().tolist()


def _kinds(table: pd.DataFrame) -> list[str]:
    """Each column's class in the style sheet."""

    def kind(column: pd.Series) -> str:
        if column.infer_objects().dtype.kind in "iuf":
            return "number"
        return "prose" if any(len(for_people(cell)) > LONG_CELL for cell in column) else "word"

    return [kind(column) for _, column in table.items()]
