"""A report as one HTML file, which loads nothing and runs nothing."""

import base64
import io
import re
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup
from PIL import Image

from pmemb.queries.info import Kind
from pmemb.reporting.flat import as_csv, as_text
from pmemb.reporting.sections import DPI, PIXELS_PER_INCH, Report, Table

LEADING_ROWS, MOST_ROWS = 30, 1000  # that the page shows of a ranking, and of any other table
# The columns that only the download holds.
FOR_DOWNLOAD = re.compile(r"units_(a|b|first|second)(\[.*)?|size_effect|se_vectors")
BEHIND_A_RANKING = re.compile("effect|effect_lower|distance|null_mean|z|p|count|units")
UNDER = {"shrunk_effect": "shrunk_lower", "when": "when_lower", "span": "span_lower"}
FEW_COLUMNS = 8  # fit the page as they are, and a ranking has so few only if the user chose them
LONG_CELL = 22  # letters, from which a column holds prose, and wraps


class Column(NamedTuple):
    heading: str
    cells: list[str]
    style: str


def write_page(report: Report, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "shown": _shown, "download": _download}
    page = environment.get_template("page.html").render(report=report)
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _image(png: bytes) -> dict[str, Any]:
    width = Image.open(io.BytesIO(png)).width * PIXELS_PER_INCH // DPI
    return {"src": f"data:image/png;base64,{base64.b64encode(png).decode()}", "width": width}


def _download(table: Table) -> str:
    """A link that holds the whole table. Excel needs the byte-order mark to take it as UTF-8."""
    content = as_csv(table.cells).encode("utf-8-sig", "backslashreplace")
    return f"data:text/csv;base64,{base64.b64encode(content).decode()}"


def _shown(table: Table) -> list[Column]:
    """The columns that the page shows, in which a pair of bounds is one interval."""
    cells, info = table.cells, table.info
    is_ranking = info is not None and "shrunk_effect" in cells
    cells = cells.head(LEADING_ROWS if is_ranking else MOST_ROWS)
    styles = [_style(column) for _, column in cells.infer_objects().items()]
    columns = list(map(Column, table.headings, as_text(cells, info), styles))
    if info is None or cells.columns.has_duplicates:
        return columns
    named = dict(zip(cells.columns, columns))
    for name in cells.filter(regex="lower$"):
        if upper := named.pop(name.replace("lower", "upper"), None):
            intervals = map(_interval, named[name].cells, upper.cells)
            named[name] = named[name]._replace(cells=list(intervals))
    if info.kind is Kind.PASSAGES and "text" in named:
        words = named["word"].cells if "word" in named else repeat(info.details.get("word", ""))
        named["text"] = named["text"]._replace(cells=list(map(_marked, named["text"].cells, words)))
    if is_ranking and cells.shape[1] > FEW_COLUMNS:
        named = _as_ranking(named)
    return [column for name, column in named.items() if not FOR_DOWNLOAD.fullmatch(name)]


def _as_ranking(columns: dict[str, Column]) -> dict[str, Column]:
    """Each interval goes under its value, so that the table fits the page. The size leads."""
    for name, bounds in UNDER.items():
        if name in columns and (under := columns.pop(bounds, None)):
            heading, values, _ = columns[name]
            both = [value and f"{value}\n({ends})" for value, ends in zip(values, under.cells)]
            columns[name] = Column(f"{heading}\n({under.heading})", both, "stacked")
    order = dict.fromkeys([next(iter(columns)), "shrunk_effect", *columns])
    return {name: columns[name] for name in order if not BEHIND_A_RANKING.fullmatch(name)}


def _marked(passage: str, word: str) -> str:
    """With the word in bold. `Markup` escapes the text around it."""
    pieces = re.split(rf"(?i)\b({re.escape(word)})\b", passage) if word else [passage]
    pieces[1::2] = map(Markup("<b>{}</b>").format, pieces[1::2])
    return Markup().join(pieces)


def _interval(lower: str, upper: str) -> str:
    return lower if lower == upper else f"{lower} to {upper}"


def _style(column: pd.Series) -> str:
    """The column's class in the style sheet."""
    if column.dtype.kind in "iuf":
        return "number"
    return "prose" if any(len(str(cell)) > LONG_CELL for cell in column) else "word"
