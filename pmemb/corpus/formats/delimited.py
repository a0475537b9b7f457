"""CSV and its kin, whatever the delimiter.

`csv` splits the cells, because pyarrow and pandas let a stray quote swallow the rows after it in
silence. `csv.Sniffer` fails at a title.
"""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from typing import Any

import pandas as pd
from more_itertools import constrained_batches, side_effect

from pmemb.corpus.formats.grids import SAMPLE_ROWS, Row, find_header, grid_frames, n_filled
from pmemb.errors import InputError

type Dialect = dict[str, Any]

# The parser's limit on a cell is set for a whole module, so this is a copy of that module.
_spec: Any = importlib.util.find_spec("_csv")
csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(2**31 - 1)

_SAMPLE_SIZE = 8_000_000  # characters
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\s*')  # Excel's hint
_QUOTED = re.compile(r'\s*"[^"]*(?:""[^"]*)*"\s*')


def csv_frames(lines: Iterator[str], name: str, text: Any, usual: str) -> Iterator[pd.DataFrame]:
    """Yield a delimited file's rows. `usual` is the delimiter that wins a tie."""
    parts = constrained_batches(lines, _SAMPLE_SIZE, get_len=lambda x: 100 + len(x), strict=False)
    sample = list(next(parts, []))
    stated = _DELIMITER_LINE.fullmatch(sample[0]) if sample else None
    if stated:
        sample[0] = "\n"
    delimiters = stated[1] if stated else dict.fromkeys(usual + ",;\t|")
    dialects = [_dialect(sample, delimiter) for delimiter in delimiters]
    dialect = max(dialects, key=lambda dialect: find_header(_first_rows(sample, dialect), text))
    # R quotes all text, the header too, and leaves a missing value bare.
    quoted_header = rf'"[^"]*"({re.escape(dialect["delimiter"])}"[^"]*")*\s*'
    is_from_r = bool(sample and re.fullmatch(quoted_header, sample[0]))
    rows = _rows(chain(sample, chain.from_iterable(parts)), name, dialect, is_from_r)
    return grid_frames(rows, name, text)


def _dialect(sample: list[str], delimiter: str) -> Dialect:
    unquoted = delimiter != "," and _is_unquoted(sample, delimiter)
    quoting = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
    return {"delimiter": delimiter, "skipinitialspace": True, "quoting": quoting}


def _is_unquoted(sample: list[str], delimiter: str) -> bool:
    """Many programs write tabs or bars with no quoting, so a cell may open with a quotation."""
    rows = [line.split(delimiter) for line in sample if line.strip()]
    rows = list(dropwhile(lambda row: len(row) == 1, rows))  # a title
    if len(set(map(len, rows))) == 1:
        return any('"' in cell and not _QUOTED.fullmatch(cell) for row in rows for cell in row)
    reader = csv.reader(sample, strict=True, delimiter=delimiter)
    with suppress(csv.Error):
        list(reader)
    return delimiter != ";" and reader.line_num < len(sample)


def _first_rows(sample: list[str], dialect: Dialect) -> list[Row]:
    with suppress(csv.Error):
        return list(islice(filter(n_filled, csv.reader(sample, **dialect)), SAMPLE_ROWS))
    return []


def _rows(
    lines: Iterable[str], name: str, dialect: Dialect, is_from_r: bool
) -> Iterator[tuple[int, Row]]:
    """Yield each row after the number of its first line."""
    written: list[str] = []  # the lines of the current row
    number = 1
    try:
        for row in csv.reader(side_effect(written.append, lines), strict=True, **dialect):
            yield number, _without_bare_na(row, written, dialect) if is_from_r else row
            number += len(written)
            written.clear()
    except csv.Error as error:
        raise InputError(
            f"{name}, line {number}: a quoted cell is not closed properly ({error}). Check that "
            'the file is whole, and that a quotation mark inside a cell is doubled: "".'
        ) from error


def _without_bare_na(row: Row, written: list[str], dialect: Dialect) -> Row:
    """Parse the row again with each quoted "NA" disguised: those that remain were bare."""
    if "NA" not in row:
        return row
    again = next(csv.reader([line.replace('"NA"', '"na"') for line in written], **dialect))
    return [None if other == "NA" else cell for cell, other in zip(row, again)]
