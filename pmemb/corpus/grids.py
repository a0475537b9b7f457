"""Rows of cells, as CSV files and spreadsheets hold them: finding the delimiter and the header."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice, zip_longest
from typing import Any

import regex

from pmemb.errors import InputError
from pmemb.io.columns import column_key

type Row = Sequence[Any]

_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 8_000_000
_DEEPEST_HEADER = 20
_DELIMITER_LINE = regex.compile(r'"?sep=(.)"?\s*')  # Excel's hint


def csv_records(lines: Iterator[str], name: str, text: Any, usual: str) -> Iterator[dict]:
    """Yield a delimited file's rows by column name. `usual` is the delimiter that wins a tie."""
    csv.field_size_limit(2**31 - 1)
    sample = _sample(lines)
    stated = _DELIMITER_LINE.fullmatch(sample[0]) if sample else None
    if stated:
        sample[0] = "\n"
    delimiters = stated[1] if stated else dict.fromkeys(usual + ",;\t|")
    dialects = [_dialect(sample, delimiter) for delimiter in delimiters]
    dialect = max(dialects, key=lambda dialect: _find_header(_try(sample, dialect), text)[0])
    return grid_records(_parse(chain(sample, lines), name, dialect), name, text)


def grid_records(rows: Iterable[tuple[int, Row]], name: str, text: Any) -> Iterator[dict]:
    """Yield the numbered rows under the header by column name, past titles and blank rows."""
    rows = dropwhile(lambda numbered: not _filled(numbered[1]), rows)
    head = list(islice(rows, _SAMPLE_ROWS))
    sample = [(line, row) for line, row in head if _filled(row)]
    if not sample:
        return
    _, at = _find_header([row for _, row in sample], text)
    if text is None and (rival := _rival([row for _, row in sample], at)) is not None:
        raise InputError(
            f"{name}: either line {sample[rival][0]} or line {sample[at][0]} could be the header. "
            "Name the text column with text=, or delete what stands above the header."
        )
    header = _trimmed(sample[at][1], [row for _, row in sample[at:]])
    columns = _column_names(header)
    for line, row in chain(head[head.index(sample[at]) + 1 :], rows):
        if len(row) > len(columns) and _filled(row[len(columns) :]):
            raise InputError(
                f"{name}, line {line}: the row has {len(row)} cells under a header of "
                f"{len(columns)} ({', '.join(columns):.200}). Put quotes around text that holds "
                "the delimiter, and name every column in the header."
            )
        # Joined exports repeat their header. With one column, a blank cell is a missing text.
        if len(row) == len(columns) == 1 or (row != sample[at][1] and not all(map(_is_blank, row))):
            yield dict(zip_longest(columns, row[: len(columns)]))


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line) + 100
        if size > _SAMPLE_CHARACTERS:
            break
    return sample


def _dialect(sample: list[str], delimiter: str) -> dict[str, Any]:
    dialect = {"delimiter": delimiter, "skipinitialspace": True}
    if delimiter == "\t":
        # Many programs write tabs with no quoting, so that a cell may open with a quotation.
        reader = csv.reader(sample, strict=True, delimiter=delimiter)
        widths = {line.count("\t") for line in sample if line.strip()}
        try:
            # A quotation may also close rows later, and swallow them.
            unquoted = len(list(reader)) < len(sample) and len(widths) == 1 and 0 not in widths
        except csv.Error:
            unquoted = reader.line_num < len(sample) or len(widths) == 1
        if unquoted:
            return dialect | {"quoting": csv.QUOTE_NONE}
    return dialect


def _try(sample: list[str], dialect: dict[str, Any]) -> list[Row]:
    with suppress(csv.Error):
        return list(islice(filter(_filled, csv.reader(sample, **dialect)), _SAMPLE_ROWS))
    return []


def _parse(lines: Iterable[str], name: str, dialect: dict[str, Any]) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(lines, strict=True, **dialect)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: a quoted cell is not closed properly ({error}). Check that the "
            'file is whole, and that a quotation mark inside a cell is doubled: "".'
        ) from error


def _find_header(rows: list[Row], text: Any) -> tuple[tuple, int]:
    """How much the likeliest row looks like a header, and its position."""
    wanted = column_key("text" if text is None else text)
    usual = sorted(map(_filled, rows))[len(rows) // 2] if rows else 0

    def likelihood(at: int) -> tuple:
        row, below = rows[at], rows[at + 1 :]
        named = _names(wanted, row, rows)
        fit = sum(len(other) == len(row) for other in below) / max(len(below), 1)
        # One cell may go unnamed, as pandas leaves its index.
        shaped = fit >= 0.5 and _filled(row) >= max(usual - 1, min(usual, 2))
        return named and shaped, named, shaped, shaped and len(row) > 1, -at, len(row) > 1, fit

    scored = [(likelihood(at), at) for at in range(min(len(rows), _DEEPEST_HEADER))]
    return max(scored, default=((), 0))


def _rival(rows: list[Row], at: int) -> int | None:
    """Another row that is as likely a header as the one found, if there is one."""
    header, below = rows[at], rows[at + 1 :]
    if "text" in map(column_key, header):
        # Under rows as full as itself, "text" may be somebody's answer. A title may be that short.
        above = [i for i in range(at) if _filled(rows[i]) >= _filled(header)]
        return above[0] if len(above) >= (1 if _filled(header) > 2 else 2) else None
    # Words above a column of numbers are a header, and what stands over them a title.
    columns = zip(*below) if len(below) > 2 else ()
    heads = any(
        str(first).strip().isalpha() and all(str(cell).isdigit() for cell in rest)
        for first, *rest in columns
    )
    return at + 1 if heads else None


def _names(wanted: str, row: Row, rows: list[Row]) -> bool:
    """Whether a row names the wanted column, and does not just hold "text" as a message's type."""
    keys = [column_key(cell) for cell in row]
    if wanted not in keys:
        return False
    at = keys.index(wanted)
    is_data = any(key.isdigit() or key.count(" ") > 5 for key in keys if key != wanted)
    recurs = any(other != row and other[at : at + 1] == row[at : at + 1] for other in rows)
    return len(row) == 1 or not (is_data or recurs)


def _trimmed(header: Row, rows: list[Row]) -> Row:
    """The header without the empty columns that trailing delimiters make."""
    width = len(header)
    while not any(_filled(row[width - 1 : width]) for row in rows):
        width -= 1
    return header[:width]


def _column_names(header: Row) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = f"column {position}" if _is_blank(cell) else str(cell).strip()
        while name in names:
            name += " "  # apart for pandas, yet still the same to a search for the text column
        names.append(name)
    return names


def _filled(row: Row) -> int:
    return len(row) - sum(map(_is_blank, row))


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))
