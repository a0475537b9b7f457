"""A report as one HTML file, which loads nothing and runs nothing."""

import base64
import io
from pathlib import Path

import jinja2
import pandas as pd
from PIL import Image

from pmemb.reporting.sections import DPI, Report
from pmemb.reporting.tables import as_text

CSS_PIXELS_PER_INCH = 96
LONG_CELL = 40  # letters, from which a column holds prose and may wrap


def write_page(report: Report, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "cells": _cells, "kinds": _kinds}
    page = environment.get_template("page.html").render(report=report)
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _image(png: bytes) -> dict[str, object]:
    width = Image.open(io.BytesIO(png)).width * CSS_PIXELS_PER_INCH // DPI
    return {"src": f"data:image/png;base64,{base64.b64encode(png).decode()}", "width": width}


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return as_text(table).to_numpy().tolist()


def _kinds(table: pd.DataFrame) -> list[str]:
    """Each column's class in the style sheet."""

    def kind(column: pd.Series) -> str:
        if column.infer_objects().dtype.kind in "iuf":
            return "number"
        return "prose" if any(len(str(cell)) > LONG_CELL for cell in column) else "word"

    return [kind(column) for _, column in table.items()]
