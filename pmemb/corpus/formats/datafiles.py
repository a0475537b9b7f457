"""JSON, Parquet and Excel files, each as a stream of DataFrames.

JSON goes through `json`: pandas rounds long ids that stand beside a null, and pyarrow refuses a
field of mixed types, or half an emoji.

Stata and SPSS files, whose numbers may stand for labels or for dates.
"""

import codecs
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from more_itertools import spy

from pmemb.corpus.formats.columns import named_columns, with_index
from pmemb.corpus.formats.spreadsheets import SAMPLE_ROWS, Row, frames_of, grid_frames
from pmemb.corpus.formats.streams import BLOCK, parsed_as, require_modest, require_modest_zip
from pmemb.errors import InputError, import_extra, warn

_NOT_SPACE = re.compile(r"\S")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DATE_NAME = re.compile(r"(?i)date|time|_at$|created|modified")
_YEAR = 365 * 86_400_000  # milliseconds


def json_frames(lines: Iterator[str], name: str, text: Any, whole: bool) -> Iterator[pd.DataFrame]:
    """Yield the rows of a JSON file. A bare string or list is a text.

    With `whole`, a file of one object may be the whole table rather than one row.
    """
    values = _json_values(lines, name)
    head = list(islice(values, 2))
    if len(head) == 1 and isinstance(head[0], list):
        rows: Iterable[Any] = head[0]
    elif len(head) == 1 and isinstance(head[0], dict) and whole:
        rows = _rows_of_object(head[0], text)
    else:
        pages = (value if _is_records(value) else [value] for value in chain(head, values))
        rows = chain.from_iterable(pages)
    first, rows = spy(rows, SAMPLE_ROWS)
    if _are_cells(first):
        rows = (_by_position(row) if isinstance(row, list) else row for row in rows)
    first, rows = spy(rows, SAMPLE_ROWS)
    _warn_of_milliseconds([row for row in first if isinstance(row, dict)])
    return frames_of(row if isinstance(row, dict) else {"text": row} for row in rows)


def parquet_frames(file: IO[bytes], name: str) -> Iterator[pd.DataFrame]:
    """Yield a Parquet file's rows."""
    from pyarrow import parquet

    with parsed_as("Parquet file", name):
        table = parquet.ParquetFile(file)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        require_modest(size, file.seek(0, 2), name)
        n_rows = min(1 + 8 * BLOCK * table.metadata.num_rows // (size + 1), 50_000)
        index, n_read = _range_index(table.schema_arrow, table.metadata.num_rows), 0
        for frame in map(arrow_frame, table.iter_batches(n_rows)):
            if index is not None:
                frame.index = index[n_read : n_read + len(frame)]
            n_read += len(frame)
            yield with_index(frame)


def arrow_frame(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """Convert a table without rounding long ids, which a null would turn into floats."""
    frame = table.to_pandas(integer_object_nulls=True)
    integers = [field.name for field in table.schema if pa.types.is_integer(field.type)]
    return frame.fillna(dict.fromkeys(integers, np.nan))


def excel_frames(file: IO[bytes], name: str, text: Any) -> Iterator[pd.DataFrame]:
    """Yield the rows of the first sheet with the text column, or else of the first with rows."""
    with parsed_as("Excel workbook", name):
        sheets = {
            title: grid_frames(enumerate(rows, 1), name, text)
            for title, rows in read_sheets(file, name).items()
        }
        firsts = {title: first for title, rest in sheets.items() for first in islice(rest, 1)}
        titles = [title for title in firsts if named_columns(firsts[title], text)] or list(firsts)
        if len(titles) > 1:
            warn(
                f"Only the sheet {titles[0]!r} of {name} was read, not {titles[1:]}. "
                "Save each other one as a file. In Python, pass a DataFrame from pandas.read_excel."
            )
        if titles:
            yield from chain([firsts[titles[0]]], sheets[titles[0]])


def read_sheets(file: IO[bytes], name: str) -> dict[str, Iterator[Row]]:
    """The rows of each sheet of a workbook."""
    openpyxl = import_extra("openpyxl", "excel")
    require_modest_zip(file, name)
    with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    return {sheet.title: _sheet_rows(sheet) for sheet in book.worksheets}


def _range_index(schema: pa.Schema, n_rows: int) -> pd.RangeIndex | None:
    """An evenly spaced index, which pandas saves as its bounds, and Arrow omits from a batch."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "start": start, "stop": stop, "step": step, "name": name}]:
            index = pd.RangeIndex(start, stop, step, name=name)
            return index if len(index) == n_rows else None
    return None


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs record a wrong size
    # Padded, because a sheet stores no empty cells at the end of a row.
    width = max((len(row) for row in sheet.iter_rows(max_row=100, values_only=True)), default=0)
    for row in sheet.iter_rows(values_only=True):
        cells = [unescape(cell) if isinstance(cell, str) else cell for cell in row]
        yield cells + [None] * (width - len(row))


def _json_values(lines: Iterator[str], name: str) -> Iterator[Any]:
    """A value from each line; or, if the first line is no value, those of the whole text."""
    started = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            yield json.loads(line.lstrip("\ufeff"))
        except json.JSONDecodeError as error:
            if started:
                raise _bad_json(name, number, error) from error
            yield from _indented_values("\n" * (number - 1) + line + "".join(lines), name)
        started = True


def _indented_values(content: str, name: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(content, end):
        try:
            value, end = decoder.raw_decode(content, start.start())
        except json.JSONDecodeError as error:
            raise _bad_json(name, error.lineno, error) from error
        yield value


def _rows_of_object(table: dict, text: Any) -> list[dict]:
    """The rows of a table in any of the layouts that pandas writes, or else the object itself."""
    values = list(table.values())
    is_split = all(isinstance(table.get(part), list) for part in ("columns", "data"))
    is_split = is_split and not _has_text(table, text)
    if is_split and all(isinstance(row, list) for row in table["data"]):
        rows = [dict(zip(table["columns"], row)) for row in table["data"]]
        return _with_keys(table.get("index"), rows)
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
        cells = chain.from_iterable(values)
        # Lists of single words are one document's tokens and their tags.
        is_tokens = all(isinstance(cell, str) and len(cell.split()) == 1 for cell in cells)
        if not is_tokens and not (len(values) == 1 and _is_records(values[0])):
            return [dict(zip(table, row)) for row in zip(*values)]
    if values and all(isinstance(value, dict) for value in values):
        is_grid = "." not in str(text) and all(value.keys() == values[0].keys() for value in values)
        if _has_text(values[0], text) or (is_grid and _is_by_row(table, text)):
            return _with_keys(list(table), values)
        if is_grid:
            rows = [{name: table[name][key] for name in table} for key in values[0]]
            return _with_keys(list(values[0]), rows)
    inner = [value for value in values if _is_records(value) and _has_text(value[0], text)]
    return inner[0] if len(inner) == 1 and not _has_text(table, text) else [table]


def _is_by_row(table: dict[str, dict], text: Any) -> bool:
    """Whether the outer keys are an index: they are numbers, or each holds text beside numbers."""
    if _has_text(table, text) or all(map(_INTEGER.fullmatch, next(iter(table.values())))):
        return False
    kinds = ({type(cell) for cell in inner.values()} for inner in table.values())
    is_mixed = all(str in each and each & {int, float} for each in kinds)
    return is_mixed or all(map(_INTEGER.fullmatch, table))


def _with_keys(keys: Any, rows: list[dict]) -> list[dict]:
    """The rows with their index as a column, unless it only counts them."""
    if not isinstance(keys, list) or len(keys) != len(rows):
        return rows
    if all(_INTEGER.fullmatch(str(key)) for key in keys):  # an object's keys are always text
        keys = list(map(int, keys))
    if keys == list(range(len(rows))):
        return rows
    return [{"index": key} | row for key, row in zip(keys, rows)]


def _are_cells(rows: list[Any]) -> bool:
    """Whether these lists are a table's rows and not tokens: a column holds numbers or phrases."""
    if not all(isinstance(row, list) for row in rows) or len(set(map(len, rows))) != 1:
        return False
    are_tokens = (
        [isinstance(c, str) and len(c.split()) < 2 for c in cells] for cells in zip(*rows)
    )
    return any(sum(column) < len(column) / 2 for column in are_tokens)


def _by_position(cells: list[Any]) -> dict[str, Any]:
    return {str(place): cell for place, cell in enumerate(cells)}


def _warn_of_milliseconds(rows: list[dict]) -> None:
    """pandas writes a date as the milliseconds since 1970, and nothing marks it as one."""
    for name in rows[0] if rows else ():
        cells = [row[name] for row in rows if row.get(name) is not None]
        if not cells or not all(type(cell) is int for cell in cells):
            continue
        is_date = _DATE_NAME.search(str(name)) or not any(cell % 1000 for cell in cells)
        # Past what a count of seconds reaches, and within a thousand years.
        if is_date and 2**32 < max(map(abs, cells)) < 1000 * _YEAR:
            warn(
                f"The column {name!r} seems to hold dates as milliseconds since 1970, and is read "
                "as numbers. Save the dates as text, as pandas does with date_format='iso'. "
                "In Python, convert them with pandas.to_datetime(column, unit='ms')."
            )


def _has_text(record: dict, text: Any) -> bool:
    return bool(named_columns(pd.DataFrame([record], dtype=object), text))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _bad_json(name: str, line: int, error: json.JSONDecodeError) -> InputError:
    return InputError(
        f"{name}, line {line}: this is not valid JSON ({error.msg}). "
        'Write one object on each line, as in {"text": "..."}.'
    )


# The reader takes iconv's names for encodings. They are Python's own, with hyphens, but for these.
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>1(1[89]|2)")  # since Stata 14

# Stata counts from 1960, in the unit that the letter of a column's format names.
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_STATA_UNITS = {"c": "ms", "C": "ms", "d": "D", "m": "M", "q": "3M", "h": "6M"}
# SPSS counts seconds from the start of the Gregorian calendar.
_SPSS_DATE = re.compile(r"[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS")


def survey_frame(file: IO[bytes], name: str, format: str, encoding: str | None) -> pd.DataFrame:
    """A Stata or SPSS table. A column takes its value labels only if every value has one."""
    with parsed_as("Stata file" if format == "dta" else "SPSS file", name):
        table, about = _read(file, name, format, encoding)
    for column, written_as in about.original_variable_types.items():
        if pd.api.types.is_numeric_dtype(table[column]):
            table[column] = _dates(table[column].to_numpy(), written_as or "")
    doubtful = []
    for column, labels in about.variable_value_labels.items():
        codes = sorted(table[column].dropna().unique())
        if labels.keys() >= set(codes):
            in_order = list(dict.fromkeys(labels[code] for code in codes))
            table[column] = pd.Categorical(table[column].map(labels), in_order)
        elif pd.api.types.is_numeric_dtype(table[column]):
            named = [f"{code:g} is {labels[code]!r}" for code in _off_scale(codes, labels)]
            doubtful += [f"{column!r}, where {' and '.join(named)}"] if named else []
    if doubtful:
        warn(
            f"In {name}, only some values have labels in {'; '.join(doubtful):.600}. They are read "
            "as numbers. If such a value stands for no answer, recode it as missing before you use "
            "that column."
        )
    return table


def _read(file: IO[bytes], name: str, format: str, encoding: str | None) -> tuple[Any, Any]:
    """The table, and what the file says about its columns."""
    read = getattr(import_extra("pyreadstat", "formats"), f"read_{format}")
    # Newer Stata files should be in UTF-8, but text from an older one is saved as it was.
    is_newer = _UNICODE_STATA.match(file.read(40))
    for choice in dict.fromkeys([None, encoding] if is_newer else [encoding]):
        file.seek(0)
        with suppress(UnicodeDecodeError):
            return read(file, encoding=_iconv_name(choice))
    raise InputError(
        f"{name} holds text that cannot be decoded. Pass its encoding, such as encoding='cp1252' "
        "(Western European, Latin-1) or encoding='cp1251' (Cyrillic)."
    )


def _iconv_name(encoding: str | None) -> str | None:
    name = encoding and codecs.lookup(encoding).name.replace("_", "-")
    return name and _ICONV_NAMES.get(name, name)


def _dates(values: np.ndarray, written_as: str) -> np.ndarray:
    """The dates that a column's display format says these numbers are, or else the numbers."""
    if _SPSS_DATE.match(written_as):
        return np.datetime64("1582-10-14") + values.astype("m8[s]")
    if not (stata := _STATA_DATE.match(written_as)):
        return values
    start = np.datetime64("1960")
    if stata[1] == "w":  # each year has 52 weeks, the last of them longer
        years, weeks = np.divmod(values, 52)
        return (start + years.astype("m8[Y]") + (7 * weeks).astype("m8[D]")).astype("M8[ms]")
    return (start + values.astype(f"m8[{_STATA_UNITS[stata[1] or 'd']}]")).astype("M8[ms]")


def _off_scale(codes: list[float], labelled: Collection[float]) -> list[float]:
    """The labelled values, but for a scale's own: 1, or ends that enclose the rest, and midway."""
    plain = [code for code in codes if code not in labelled]
    ends = {plain[0] - 1, plain[-1] + 1}
    ends = {1, *ends, sum(ends) / 2} if ends <= set(labelled) else {1}
    return [code for code in codes if code in labelled and code not in ends]
