"""The parts of a source as pieces to tokenize, and as one table of metadata."""

from collections.abc import Hashable, Iterable, Mapping, Set
from io import IOBase
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from pmemb.corpus.encode import Piece, Pieces
from pmemb.corpus.text import CHUNK, cut
from pmemb.errors import InputTypeError
from pmemb.io.columns import joined
from pmemb.io.sources import Parts, Rows, Text


class Reader:
    """Reads a source once, and gathers its metadata on the way."""

    def __init__(self, join_lines: bool) -> None:
        self.join_lines = join_lines  # in a file that is one document
        self.n_documents = 0  # blank ones too
        self.by_line = False
        self.guessed_columns: set[Hashable] = set()
        self._untyped: set[Hashable] = set()
        self._tables: list[pd.DataFrame] = []  # indexed by document
        self._files: list[tuple[str, int]] = []  # label and number of documents

    def pieces(self, parts: Parts) -> Pieces:
        """Yield the documents in order, long ones in several pieces."""
        for part in parts:
            before = self.n_documents
            for piece, starts in self._text(part) if isinstance(part, Text) else self._rows(part):
                self.n_documents += starts
                yield piece, starts
            if part.file is not None:
                self._files.append((part.file, self.n_documents - before))

    def metadata(self, documents: np.ndarray) -> pd.DataFrame:
        """A row for each listed document, once all are read."""
        table = joined(self._tables, documents, self._untyped)
        if self._files:
            labels, sizes = zip(*self._files)
            files = pd.Series(labels).repeat(sizes).array[documents]
            table.insert(0, "source_file" if "file" in table else "file", files, True)
        return table

    def _text(self, text: Text) -> Pieces:
        parts = cut(text.chunks)
        if text.file is None:
            self.by_line = True
            return _lines(parts)
        return _one_document(part.replace("\n", " ") if self.join_lines else part for part in parts)

    def _rows(self, rows: Rows) -> Pieces:
        if rows.metadata is not None:
            self._tables.append(rows.metadata.set_axis(rows.metadata.index + self.n_documents))
        if rows.guessed is not None:
            self.guessed_columns.add(rows.guessed)
        self._untyped |= rows.untyped
        return _documents(rows.cells, in_table=rows.metadata is not None)


def _documents(cells: Iterable[Any], in_table: bool) -> Pieces:
    for cell in cells:
        piece = cell if isinstance(cell, str) else _piece(cell, in_table)
        if len(piece) <= CHUNK:
            yield piece, True
        else:
            parts: Any = (piece[start : start + CHUNK] for start in range(0, len(piece), CHUNK))
            yield from _one_document(cut(parts) if isinstance(piece, str) else parts)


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


def _one_document(parts: Iterable[Piece]) -> Pieces:
    return ((part, number == 0) for number, part in enumerate(parts))


def _lines(parts: Iterable[str]) -> Pieces:
    starts = True
    for part in parts:
        *ended, rest = part.split("\n")
        for line in ended:
            yield line, starts
            starts = True
        if rest:
            yield rest, starts
            starts = False
