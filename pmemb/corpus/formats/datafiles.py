"""The files in which programs keep tables: JSON, Parquet, Stata and SPSS.

JSON goes through `json`: pandas rounds long ids that stand beside a null, and pyarrow refuses a
field of mixed types, or half an emoji.
"""

import codecs
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from more_itertools import spy

from pmemb.corpus.formats import streams
from pmemb.corpus.formats.columns import named_columns, with_index
from pmemb.corpus.formats.spreadsheets import SAMPLE_ROWS, frames_of
from pmemb.corpus.formats.streams import OpenFile, parsed_as
from pmemb.errors import InputError, import_extra, warn, wording

_DECODER, _NOT_SPACE = json.JSONDecoder(), re.compile(r"\S")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DATE_NAME = re.compile(r"(?i)date|time|_at$|created|modified")
_YEAR = 365 * 86_400_000  # milliseconds

# pyreadstat takes iconv's names for encodings. They are Python's own, with hyphens, but for these.
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>1(1[89]|2)")  # since Stata 14

# Stata counts from 1960, in the unit that the letter of a column's format names.
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_STATA_UNITS = {"c": "ms", "C": "ms", "d": "D", "m": "M", "q": "3M", "h": "6M"}
# SPSS counts seconds from the start of the Gregorian calendar.
_SPSS_DATE = re.compile(r"[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS")


def json_frames(file: OpenFile, may_be_whole: bool = False) -> Iterator[pd.DataFrame]:
    """Yield the rows of a JSON file. A bare string or list is a text.

    With `may_be_whole`, a file of one object may be the whole table rather than one row.
    """
    head, values = spy(_json_values(streams.lines(file.chunks()), file.name), 2)
    if len(head) == 1 and isinstance(head[0], list):
        rows: Iterable[Any] = head[0]
    elif len(head) == 1 and isinstance(head[0], dict) and may_be_whole:
        rows = _rows_of_object(head[0], file.text)
    else:
        rows = chain.from_iterable(value if _is_records(value) else [value] for value in values)
    first, rows = spy(rows, SAMPLE_ROWS)
    lists_are_rows = _are_cells(first)

    def record(row: Any) -> dict:
        if lists_are_rows and isinstance(row, list):
            return {str(place): cell for place, cell in enumerate(row)}
        return row if isinstance(row, dict) else {"text": row}

    _warn_of_milliseconds([record(row) for row in first])
    return frames_of(map(record, rows))


def parquet_frames(file: OpenFile) -> Iterator[pd.DataFrame]:
    """Yield a Parquet file's rows."""
    from pyarrow import parquet

    with parsed_as("Parquet file", file.name):
        stream = file.seekable()
        table = parquet.ParquetFile(stream)
        n_rows, groups = table.metadata.num_rows, range(table.num_row_groups)
        size = sum(table.metadata.row_group(group).total_byte_size for group in groups)
        streams.require_modest(size, stream.seek(0, 2), file.name)
        at_once = min(1 + 8 * streams.BLOCK * n_rows // (size + 1), 50_000)
        index = _range_index(table.schema_arrow, n_rows)
        for frame in map(arrow_frame, table.iter_batches(at_once)):
            if index is not None:
                frame.index, index = index[: len(frame)], index[len(frame) :]
            yield with_index(frame)


def stata_frames(file: OpenFile) -> list[pd.DataFrame]:
    return [_survey(file, "Stata file", import_extra("pyreadstat", "formats").read_dta)]


def spss_frames(file: OpenFile) -> list[pd.DataFrame]:
    return [_survey(file, "SPSS file", import_extra("pyreadstat", "formats").read_sav)]


def as_pandas(table: Any) -> Any:
    """Another library's table or column in pandas, and anything else as it is."""
    if isinstance(table, pd.DataFrame | pd.Series):  # whose columns pass for attributes
        return table
    if hasattr(table, "collect_schema"):  # Polars, perhaps lazy
        table = table.lazy().collect().to_arrow()
    if isinstance(table, pa.Table | pa.RecordBatch):
        return arrow_frame(table)
    if hasattr(table, "partitions") and hasattr(table, "compute"):  # Dask
        return table.compute()
    return table.to_pandas() if hasattr(table, "to_pandas") else table  # as Hugging Face's has


def arrow_frame(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """Convert a table without rounding long ids, which a null would turn into floats."""
    frame = table.to_pandas(integer_object_nulls=True)
    integers = [field.name for field in table.schema if pa.types.is_integer(field.type)]
    return frame.fillna(dict.fromkeys(integers, np.nan))


def _range_index(schema: pa.Schema, n_rows: int) -> pd.RangeIndex | None:
    """An evenly spaced index, which pandas saves as its bounds, and Arrow omits from a batch."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "start": start, "stop": stop, "step": step, "name": name}]:
            index = pd.RangeIndex(start, stop, step, name=name)
            return index if len(index) == n_rows else None
    return None


def _json_values(lines: Iterator[str], name: str) -> Iterator[Any]:
    """A value from each line; or, if the first line is no value, those of the whole text."""
    is_first, n_above = True, 0
    try:
        for n_above, line in enumerate(lines):  # noqa: B007
            if not line.strip():
                continue
            try:
                yield json.loads(line.rstrip("\n").lstrip("\ufeff"))
            except json.JSONDecodeError:
                if not is_first:
                    raise
                content, end = line + "".join(lines), 0
                while start := _NOT_SPACE.search(content, end):
                    value, end = _DECODER.raw_decode(content, start.start())
                    yield value
            is_first = False
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {n_above + error.lineno}: this is not valid JSON ({error.msg}). "
            'Write one object on each line, as in {"text": "..."}.'
        ) from error


def _rows_of_object(table: dict, text: Any) -> list[dict]:
    """The rows of a table in any of the layouts that pandas writes, or else the object itself."""
    values = list(table.values())
    # orient="split"
    is_split = all(isinstance(table.get(part), list) for part in ("columns", "data"))
    is_split = is_split and not _has_text(table, text)
    if is_split and all(isinstance(row, list) for row in table["data"]):
        rows = [dict(zip(table["columns"], row)) for row in table["data"]]
        return _with_keys(table.get("index"), rows)
    # A list for each column.
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
        cells = chain.from_iterable(values)
        # Lists of single words are one document's tokens and their tags.
        is_tokens = all(isinstance(cell, str) and len(cell.split()) == 1 for cell in cells)
        if not is_tokens and not (len(values) == 1 and _is_records(values[0])):
            return [dict(zip(table, row)) for row in zip(*values)]
    # orient="index", or else "columns"
    if values and all(isinstance(value, dict) for value in values):
        is_grid = "." not in str(text) and all(value.keys() == values[0].keys() for value in values)
        if _has_text(values[0], text) or (is_grid and _is_by_row(table, text)):
            return _with_keys(list(table), values)
        if is_grid:
            rows = [{name: table[name][key] for name in table} for key in values[0]]
            return _with_keys(list(values[0]), rows)
    # Records under one key, as with orient="table" and in the answers of web services.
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
    for cells in zip(*rows):
        n_tokens = sum(isinstance(cell, str) and len(cell.split()) < 2 for cell in cells)
        if n_tokens < len(cells) / 2:
            return True
    return False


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
                "as numbers. Save the dates as text, as pandas does with date_format='iso'."
                + wording(" Or convert them with pandas.to_datetime(column, unit='ms').")
            )


def _has_text(record: dict, text: Any) -> bool:
    return bool(named_columns(pd.DataFrame([record], dtype=object), text))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _survey(file: OpenFile, kind: str, read: Any) -> pd.DataFrame:
    """A Stata or SPSS table. A column takes its value labels only if every value has one."""
    with parsed_as(kind, file.name):
        table, about = _read_survey(file, read)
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
            f"{file.name} has columns in which only some values have labels, so they are read as "
            f"numbers: {'; '.join(doubtful):.600}. If such a value stands for no answer, recode it "
            "as missing before you use that column."
        )
    return table


def _read_survey(file: OpenFile, read: Any) -> tuple[Any, Any]:
    """The table, and what the file says about its columns."""
    stream, given = file.seekable(), file.encoding and codecs.lookup(file.encoding).name
    encoding = given and _ICONV_NAMES.get(given, given.replace("_", "-"))
    # Newer Stata files should be in UTF-8, but text from an older one is saved as it was.
    is_newer = _UNICODE_STATA.match(stream.read(40))
    for choice in dict.fromkeys([None, encoding] if is_newer else [encoding]):
        stream.seek(0)
        with suppress(UnicodeDecodeError):
            return read(stream, encoding=choice)
    raise InputError(
        f"{file.name} holds text that cannot be decoded. "
        f"Pass its encoding, {streams.usual_encodings()}."
    )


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
