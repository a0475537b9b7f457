"""Table files of every format, as a stream of DataFrames."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import IO, Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from pmemb.corpus.grids import grid_records
from pmemb.corpus.text import CHUNK, whole_lines
from pmemb.errors import InputError, import_extra, warn
from pmemb.io.columns import column_key


def frames(records: Iterable[Mapping]) -> Iterator[pd.DataFrame]:
    """Gather rows into tables of bounded size, with every cell as it came."""
    held, size = [], 0
    for record in records:
        held.append(record)
        size += 100 + sum([len(cell) for cell in record.values() if isinstance(cell, str | list)])
        if size > 4 * CHUNK:
            yield pd.DataFrame(held, dtype=object)
            held, size = [], 0
    if held:
        yield pd.DataFrame(held, dtype=object)


def json_records(chunks: Iterable[str], name: str) -> Iterator[dict]:
    """Yield the rows of JSON Lines, or of one JSON array. A bare string or list is a text."""
    values = _json_values(whole_lines(chunks), name)
    head = list(islice(values, 2))
    for value in chain(head, values):
        is_array = isinstance(value, list) and (len(head) == 1 or dict in map(type, value[:1]))
        rows = value if is_array else [value]
        yield from (row if isinstance(row, dict) else {"text": row} for row in rows)


def parquet_frames(stream: IO[bytes], name: str) -> Iterator[pd.DataFrame]:
    """Yield a Parquet file's rows."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(_seekable(stream))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        rows = min(1 + 8 * CHUNK * file.metadata.num_rows // (size + 1), 50_000)
        yield from (batch.to_pandas() for batch in file.iter_batches(rows))
    except pa.ArrowException as error:
        raise InputError(f"{name} is not a whole Parquet file ({error}). Copy it again.") from error


def excel_records(stream: IO[bytes], name: str, text: Any) -> Iterator[dict]:
    """Yield the rows of the first sheet with the text column, or else of the first with rows."""
    sheets = {}
    for sheet in _workbook(stream, name).worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size
        records = grid_records(_sheet_rows(sheet), name, text)
        if (first := next(records, None)) is not None:
            sheets[sheet.title] = first, records
    wanted = column_key("text" if text is None else text)
    named = [title for title, (first, _) in sheets.items() if wanted in map(column_key, first)]
    titles = named or list(sheets)
    if len(titles) > 1:
        warn(
            f"Only the sheet {titles[0]!r} of {name} was read, not {titles[1:]}. "
            "To read others, pass a DataFrame from pandas.read_excel."
        )
    for first, records in (sheets[title] for title in titles[:1]):
        yield from chain([first], records)


def _json_values(lines: Iterator[str], name: str) -> Iterator[Any]:
    started = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            yield json.loads(line.lstrip("\ufeff"))
        except json.JSONDecodeError as error:
            if started:
                raise _bad_json(name, number, error) from error
            yield from _indented_json("\n" * (number - 1) + line + "".join(lines), name)
        started = True


def _indented_json(text: str, name: str) -> Iterator[Any]:
    """Values that span lines, which must be held whole."""
    decoder, at = json.JSONDecoder(), 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise _bad_json(name, error.lineno, error) from error
        yield from value if isinstance(value, list) else [value]


def _bad_json(name: str, line: int, error: json.JSONDecodeError) -> InputError:
    return InputError(
        f"{name}, line {line}: this is not valid JSON ({error.msg}). "
        'Write one object on each line, as in {"text": "..."}.'
    )


def _workbook(stream: IO[bytes], name: str) -> Any:
    openpyxl = import_extra("openpyxl", "excel")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            return openpyxl.load_workbook(_seekable(stream), read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{name} is not a whole Excel workbook ({error}). Save it again as .xlsx or .csv, "
            "without a password."
        ) from error


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list]]:
    # Padded, because a sheet stores no empty cells at the end of a row.
    width = max((len(row) for row in sheet.iter_rows(max_row=100, values_only=True)), default=0)
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [*row, *[None] * (width - len(row))]


def _seekable(stream: IO[bytes]) -> IO[bytes]:
    """These formats are read from the end, which a decompressor or a pipe cannot do well."""
    direct = isinstance(stream, io.BufferedReader | io.BytesIO) and stream.seekable()
    return stream if direct else io.BytesIO(stream.read())
