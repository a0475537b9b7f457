"""Documents as pieces of bounded size. A long one is cut, but never inside a word."""

from collections.abc import Iterable, Iterator, Mapping, Set
from io import IOBase
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import regex

from pmemb.errors import InputError, InputTypeError

type Piece = str | list[str]
"""The text or tokens of a document, or of a part of a long one."""

type Pieces = Iterator[tuple[Piece, bool]]
"""Each piece comes with whether it starts a document."""

CHUNK = 1_000_000
LONGEST_RUN = 10_000_000  # characters with no whitespace

_LAST_SPACE = regex.compile(r"(?r)\s")


def each_cell(cells: Iterable[Any], in_table: bool) -> Pieces:
    """Each string or list of tokens as a document."""
    for cell in cells:
        piece = cell if isinstance(cell, str) else _piece(cell, in_table)
        if len(piece) <= CHUNK:
            yield piece, True
        else:
            parts: Any = (piece[start : start + CHUNK] for start in range(0, len(piece), CHUNK))
            for number, part in enumerate(_cut(parts) if isinstance(piece, str) else parts):
                yield part, number == 0


def each_line(chunks: Iterable[str]) -> Pieces:
    """Each line of a text as a document."""
    starts = True
    for part in _cut(chunks):
        *ended, rest = part.split("\n")
        for line in ended:
            yield line, starts
            starts = True
        if rest:
            yield rest, starts
            starts = False


def one_document(chunks: Iterable[str], join_lines: bool) -> Pieces:
    """A whole text as a document."""
    for number, part in enumerate(_cut(chunks)):
        yield part.replace("\n", " ") if join_lines else part, number == 0


def _piece(cell: Any, in_table: bool) -> Piece:
    if isinstance(cell, Iterable) and not isinstance(cell, bytes | Mapping | Set | IOBase):
        return cell.tolist() if isinstance(cell, np.ndarray) else list(cell)
    if pd.isna(cell) is True:
        return ""
    if in_table and (isinstance(cell, Number) or hasattr(cell, "isoformat")):
        return str(cell)  # a spreadsheet stores the text "1984" as a number
    raise InputTypeError(
        f"A document must be a string or a list of tokens, not {type(cell).__name__} "
        f"such as {cell!r:.60}. Convert it to text first."
    )


def _cut(chunks: Iterable[str]) -> Iterator[str]:
    """Regroup text into parts of about `CHUNK` characters that end at a line break or a space."""
    held = ""
    for chunk in chunks:
        held += chunk
        while len(held) > CHUNK and (end := _boundary(held)):
            yield held[:end]
            held = held[end:]
        if len(held) > LONGEST_RUN:
            raise InputError(
                f"The text at {held[:40]!r} runs for over {LONGEST_RUN:,} characters with no "
                "space or line break. Split it into documents, or pass lists of tokens."
            )
    yield held


def _boundary(text: str) -> int:
    if end := text.rfind("\n", 0, CHUNK) + 1:
        return end
    space = _LAST_SPACE.search(text, 0, CHUNK) or _LAST_SPACE.search(text)
    return space.end() if space else 0
