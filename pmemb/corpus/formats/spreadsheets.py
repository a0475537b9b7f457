"""CSV files, whatever their delimiter, and Excel workbooks: the header, and the rows under it.

`csv` splits the cells, because pyarrow and pandas let a stray quote swallow the rows after it in
silence. `csv.Sniffer` fails at a title.
"""

import importlib.util
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from operator import length_hint
from typing import Any, NamedTuple

import pandas as pd
from more_itertools import constrained_batches, peekable, side_effect

from pmemb.corpus.formats import streams
from pmemb.corpus.formats.columns import MISSING_MARKS, column_key, named_columns
from pmemb.corpus.formats.streams import OpenFile
from pmemb.errors import InputError, argument, import_extra, warn, wording

type Row = Sequence[Any]
type Dialect = dict[str, Any]

FRAME_SIZE = 4_000_000  # characters
SAMPLE_ROWS = 60
_DEEPEST_HEADER = 20
_SURVEY_LABEL = re.compile("Response ?(ID|Type|Set)|Recorded Date")
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\s*')  # Excel's hint
_QUOTED = re.compile(r'\s*"[^"]*(?:""[^"]*)*"\s*')

# The parser's limit on a cell is set for a whole module, so this is a copy of that module.
_spec: Any = importlib.util.find_spec("_csv")
csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    """The evidence that a row is the header, strongest first, so that tuples compare by it."""

    named_and_shaped: bool = False
    named: bool = False  # it names the text column
    shaped: bool = False  # it is as full as the rows under it, and as wide as most
    shaped_and_wide: bool = False
    height: int = -SAMPLE_ROWS  # minus its position: the higher row wins a tie
    wide: bool = False  # it has several cells
    share_as_wide: float = 0.0  # among the rows under it


def csv_frames(file: OpenFile, usual: str = "\t") -> Iterator[pd.DataFrame]:
    """Yield a delimited file's rows. `usual` is the delimiter that wins a tie."""
    lines, name, text = streams.lines(file.chunks()), file.name, file.text
    parts = constrained_batches(
        lines, 2 * FRAME_SIZE, None, lambda line: 100 + len(line), strict=False
    )
    sample = list(next(parts, []))
    stated = _DELIMITER_LINE.fullmatch(sample[0]) if sample else None
    if stated:
        sample[0] = "\n"
    delimiters = stated[1] if stated else dict.fromkeys(usual + ",;\t|")
    dialects = [_dialect(sample, delimiter) for delimiter in delimiters]
    dialect = max(dialects, key=lambda dialect: _find_header(_first_rows(sample, dialect), text))
    # R quotes all text, the header too, and leaves a missing value bare.
    quoted_header = rf'"[^"]*"({re.escape(dialect["delimiter"])}"[^"]*")*\s*'
    is_from_r = bool(sample and re.fullmatch(quoted_header, sample[0]))
    rows = _rows(chain(sample, chain.from_iterable(parts)), name, dialect, is_from_r)
    return _grid_frames(rows, name, text)


def excel_frames(file: OpenFile) -> Iterator[pd.DataFrame]:
    """Yield the rows of the first sheet with the text column, or else of the first with rows."""
    with streams.parsed_as("Excel workbook", file.name):
        sheets = {
            title: peekable(_grid_frames(enumerate(rows, 1), file.name, file.text))
            for title, rows in read_sheets(file).items()
        }
        titles = [title for title in sheets if sheets[title]]
        titles = [t for t in titles if named_columns(sheets[t].peek(), file.text)] or titles
        if len(titles) > 1:
            warn(
                f"Only the sheet {titles[0]!r} of {file.name} was read, not {titles[1:]}. Save "
                f"each other one as a file{wording(', or read it with pandas.read_excel')}."
            )
        if titles:
            yield from sheets[titles[0]]


def read_sheets(file: OpenFile) -> dict[str, Iterator[Row]]:
    """The rows of each sheet of a workbook."""
    openpyxl, archive = import_extra("openpyxl", "excel"), file.seekable()
    streams.require_modest_zip(archive, file.name)
    with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        book = openpyxl.load_workbook(archive, read_only=True, data_only=True)

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs record a wrong size
        # Padded, because a sheet stores no empty cells at the end of a row.
        width = max(map(len, sheet.iter_rows(max_row=100, values_only=True)), default=0)
        for row in sheet.iter_rows(values_only=True):
            cells = [openpyxl.utils.escape.unescape(c) if isinstance(c, str) else c for c in row]
            yield cells + [None] * (width - len(row))

    return {sheet.title: rows(sheet) for sheet in book.worksheets}


def _find_header(rows: list[Row], text: Any) -> Header:
    """The likeliest header among the first rows of a table, none of them blank."""
    wanted = column_key("text" if text is None else text)
    sizes = [_n_filled(row) for row in rows]
    usual = sorted(sizes)[len(rows) // 2] if rows else 0

    def evidence(at: int) -> Header:
        row, below = rows[at], rows[at + 1 :]
        share = sum(len(other) == len(row) for other in below) / max(len(below), 1)
        # One cell may go unnamed, as pandas leaves its index.
        shaped = share >= 0.5 and sizes[at] >= max(usual - 1, min(usual, 2))
        named, wide = _names(wanted, row, rows), len(row) > 1
        return Header(named and shaped, named, shaped, shaped and wide, -at, wide, share)

    return max(map(evidence, range(min(len(rows), _DEEPEST_HEADER))), default=Header())


def _grid_frames(rows: Iterable[tuple[int, Row]], name: str, text: Any) -> Iterator[pd.DataFrame]:
    """Yield the numbered rows under the header as tables, past titles and blank rows."""
    rows = dropwhile(lambda numbered: _is_empty(numbered[1]), rows)
    head = list(islice(rows, SAMPLE_ROWS))
    if not head:
        return
    filled = {line: row for line, row in head if not _is_empty(row)}
    questions = list(filled)[1 : 1 + n_question_rows(list(filled.values()))]
    lines = [line for line in filled if line not in questions]
    sample = [filled[line] for line in lines]
    at = -_find_header(sample, text).height
    if text is None and (rival := _rival(sample, at)) is not None:
        raise InputError(
            f"{name}: either line {lines[rival]} or line {lines[at]} could be the header. "
            f"Name the text column with {argument('text')}, or delete the lines above the header."
        )
    columns = _column_names(sample[at], sample[at:])
    body = [(line, row) for line, row in head if line > lines[at] and line not in questions]
    yield from frames_of(_records(chain(body, rows), sample[at], columns, name), columns)


def frames_of(rows: Iterable[Any], columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
    """Gather lists or dicts into tables of bounded size, with every cell as it came."""
    for batch in constrained_batches(rows, FRAME_SIZE, get_len=_size, strict=False):
        yield pd.DataFrame(list(batch), columns=columns, dtype=object)


def n_question_rows(rows: list[Row]) -> int:
    """How many further headers stand under the first, as Qualtrics and SurveyMonkey write them."""
    second, third = [*map(str, chain(*rows[1:2]))], map(str, chain(*rows[2:3]))
    if any(cell.startswith('{"ImportId"') for cell in third):
        return 2
    is_label = any(map(_SURVEY_LABEL.fullmatch, second)) and _n_filled(rows[0]) >= len(second)
    return int(is_label or "Open-Ended Response" in second)


def _size(row: Row | Mapping) -> int:
    """Roughly the characters that a row takes up."""
    return 100 + sum(map(length_hint, row.values() if isinstance(row, Mapping) else row))


def _n_filled(row: Row) -> int:
    return len(row) - sum(map(_is_blank, row))


def _records(
    body: Iterable[tuple[int, Row]], header: Row, columns: list[str], name: str
) -> Iterator[Row]:
    """The rows that hold data, each with a cell for every column."""
    width = len(columns)
    for line, row in body:
        if len(row) > width and not _is_empty(row[width:]):
            raise InputError(
                f"{name}, line {line}: the row has {len(row)} cells under a header of {width} "
                f"({', '.join(columns):.200}). Put quotes around text that holds the delimiter, "
                "and name every column in the header."
            )
        # Joined exports repeat their header. With one column, a blank cell is a missing text.
        if len(row) == width == 1 or not (row == header or _is_empty(row)):
            yield row if len(row) == width else [*row[:width], *[None] * (width - len(row))]


def _rival(rows: list[Row], at: int) -> int | None:
    """Another row that is as likely a header as the one found, if there is one."""
    header, below = rows[at], rows[at + 1 :]
    if "text" in map(column_key, header):
        # Under rows as full as itself, "text" may be somebody's answer. A title may be that short.
        above = [i for i in range(at) if _n_filled(rows[i]) >= _n_filled(header)]
        return above[0] if len(above) >= (1 if _n_filled(header) > 2 else 2) else None
    # Words above a column of numbers are a header, and what stands over them a title.
    for first, *rest in zip(*below) if len(below) > 2 else ():
        is_word = first is not None and str(first).strip().isalpha() and first not in MISSING_MARKS
        if is_word and all(str(cell).isdigit() for cell in rest):
            return at + 1
    return None


def _names(wanted: str, row: Row, rows: list[Row]) -> bool:
    """Whether a row names the wanted column, and does not just hold "text" as a message's type."""
    keys = [column_key(cell) for cell in row]
    if wanted not in keys:
        return False
    at = keys.index(wanted)
    is_data = any(key.isdigit() or key.count(" ") > 5 for key in keys if key != wanted)
    recurs = any(other != row and other[at : at + 1] == row[at : at + 1] for other in rows)
    return len(row) == 1 or not (is_data or recurs)


def _column_names(header: Row, rows: list[Row]) -> list[str]:
    """A distinct name for each column, but for the empty ones that trailing delimiters make."""
    width = len(header)
    while all(_is_empty(row[width - 1 : width]) for row in rows):
        width -= 1
    names: dict[str, None] = {}
    for position, cell in enumerate(header[:width], 1):
        name = f"column {position}" if _is_blank(cell) else str(cell).strip()
        while name in names:
            name += " "  # apart for pandas, yet still the same to a search for the text column
        names[name] = None
    return list(names)


def _is_empty(row: Row) -> bool:
    return all(map(_is_blank, row))


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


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
        return list(islice(filter(_n_filled, csv.reader(sample, **dialect)), SAMPLE_ROWS))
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
