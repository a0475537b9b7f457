"""A report as an Excel workbook: a sheet of methods and warnings, then one for each result."""

import io
import math
import re
import tempfile
from datetime import datetime, time, timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pmemb.errors import InputError, warn
from pmemb.reporting.flat import LEAST_DECIMAL, as_text
from pmemb.reporting.sections import DPI, PIXELS_PER_INCH, Report, Section

# Excel's limits.
MOST_ROWS, MOST_COLUMNS, MOST_LETTERS, MOST_TITLE_LETTERS = 1_048_576, 16_384, 32_767, 31
MOST_DIGITS, FIRST_YEAR = 15, 1900
WIDEST_COLUMN = 70  # letters
BOUNDS = {"lower": "lower end of ", "upper": "upper end of "}
# What XML cannot hold, and the start of any text that Excel would take for an escape of it.
ESCAPED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)")


def write_workbook(report: Report, path: Path) -> None:
    import openpyxl

    workbook = openpyxl.Workbook()
    _write_about(workbook.active, report)
    for number, section in enumerate(report.sections, 1):
        # The number keeps titles distinct, and the pattern is what a title may not hold.
        title = re.sub(
            r"[\\/*?:\[\]'\x00-\x1f\ud800-\U0010ffff]", " ", f"{number} {section.heading}"
        )
        _write_section(workbook.create_sheet(title[:MOST_TITLE_LETTERS].strip()), section)
    content = io.BytesIO()  # an archive that failed on disk would fail again when it was closed
    try:
        workbook.save(content)
    except Exception as error:  # a full disk is an OSError, or lxml's own where that is installed
        folder = tempfile.gettempdir()
        raise OSError(f"its sheets cannot be drafted in {folder} ({error})") from error
    path.write_bytes(content.getvalue())


def _write_about(sheet: Any, report: Report) -> None:
    sheet.title = "About"
    _append(sheet, [report.title], bold=True)
    blocks = {
        "Warnings": [[text, "; ".join(headings)] for text, headings in report.warnings.items()],
        "Methods": [[paragraph] for paragraph in report.methods],
        "Corpus and settings": report.settings.cells.to_numpy().tolist(),
        "What the columns mean": [[f"{name}: {meaning}"] for name, meaning in report.key.items()],
    }
    for heading, rows in blocks.items():
        _append(sheet, [""])
        _append(sheet, [heading], bold=True)
        for row in rows or [["None."]]:
            _append(sheet, row)
    for letter, width in zip("ABC", [100, 30, 30]):
        sheet.column_dimensions[letter].width = width


def _write_section(sheet: Any, section: Section) -> None:
    from openpyxl.drawing.image import Image
    from openpyxl.utils import get_column_letter

    n_rows = sum(len(table.cells) + 3 for table in section.tables)
    if n_rows >= MOST_ROWS or any(len(table.headings) > MOST_COLUMNS for table in section.tables):
        raise InputError(
            f"{section.heading!r} does not fit on a sheet, which has {MOST_ROWS:,} rows and "
            f"{MOST_COLUMNS:,} columns. Select fewer, or write an .html report."
        )
    _append(sheet, [section.heading], bold=True)
    widths: dict[int, int] = {}
    for caption, cells, headings, info in section.tables:
        if caption:
            _append(sheet, [caption], bold=True)
        ends = [BOUNDS.get(name.split("_")[-1], "") if info else "" for name in cells]
        headings = [end + heading for end, heading in zip(ends, headings)]
        _append(sheet, headings, bold=True)
        for row in cells.to_numpy():
            _append(sheet, row)
        _append(sheet, [""])
        for place, (heading, texts) in enumerate(zip(headings, as_text(cells, None)), 1):
            letters = max(map(len, [heading, *texts]))
            widths[place] = max(widths.get(place, 0), min(letters + 2, WIDEST_COLUMN))
    for line in "\n".join(section.paragraphs).splitlines():
        _append(sheet, [line])
    for place, width in (widths or {1: 100}).items():
        sheet.column_dimensions[get_column_letter(place)].width = width
    if section.png:
        image, scale = Image(io.BytesIO(section.png)), PIXELS_PER_INCH / DPI
        image.width, image.height = image.width * scale, image.height * scale
        sheet.add_image(image, f"{get_column_letter(len(widths) + 2)}2")


def _append(sheet: Any, row: Any, bold: bool = False) -> None:
    from openpyxl.cell import Cell
    from openpyxl.styles import Alignment, Font

    cells = [Cell(sheet, value=_storable(value)) for value in row]
    for cell in cells:
        if isinstance(cell.value, str):
            cell.data_type = "s"  # openpyxl takes "=1+1" for a formula, and "#N/A" for an error
            cell.number_format = "@"  # and Excel would, once the cell was edited
            if len(cell.value) > WIDEST_COLUMN and sheet.title == "About":
                cell.alignment = Alignment(wrap_text=True)
        elif isinstance(cell.value, float) and cell.value % 1:
            cell.number_format = "0.000" if abs(cell.value) >= LEAST_DECIMAL else "0.0E+00"
        elif isinstance(cell.value, datetime):
            cell.number_format = "d mmmm yyyy" + ", hh:mm" * (cell.value.time() != time())
        if bold:
            cell.font = Font(bold=True)
    sheet.append(cells)


def _storable(value: Any) -> Any:
    """A number or date that Excel holds exactly stays one. Anything else is text."""
    if pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value) if len(str(value)) <= MOST_DIGITS else str(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    if isinstance(value, datetime) and value.tzinfo is None and value.year > FIRST_YEAR:
        return value
    if isinstance(value, timedelta) and value.days >= 0:
        return value
    text = ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > MOST_LETTERS:
        warn(f"A cell was cut to Excel's {MOST_LETTERS:,} letters. An .html report holds it whole.")
    return text
