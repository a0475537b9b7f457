"""Whatever the user brings, as one stream of pieces to tokenize and one table of metadata.

A piece has a bounded size. A long document is cut into several, but never inside a word.
"""

import os
import posixpath
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from io import IOBase
from itertools import chain
from numbers import Number
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import regex
from more_itertools import sliced, spy
from pandas.io.parsers import TextFileReader

from pmemb.corpus.formats.columns import column_key, joined, split_text, text_column
from pmemb.corpus.formats.datafiles import as_pandas
from pmemb.corpus.formats.files import Collection, File, find_files, list_files, open_each, readable
from pmemb.corpus.formats.registry import DELIMITED, DOCUMENTS, Reading
from pmemb.corpus.formats.spreadsheets import frames_of, n_question_rows
from pmemb.corpus.formats.streams import explained
from pmemb.errors import InputError, InputTypeError, warn

type Piece = str | list[str]
"""The text or tokens of a document, or of a part of a long one."""

type Pieces = Iterator[tuple[Piece, bool]]
"""Each piece comes with whether it starts a document."""

CHUNK = 1_000_000
LONGEST_RUN = 10_000_000  # characters with no whitespace

_LAST_SPACE = regex.compile(r"(?r)\s")
_FILE_NAME = re.compile(
    r"(?!\w+://)\S+\.(txt|csv|tsv|jsonl|parquet|xlsx|docx|pdf|dta|sav|gz|bz2|xz|zip)"
)


class Reader:
    """Reads a source once, and gathers its metadata on the way."""

    def __init__(self, reading: Reading, join_lines: bool, metadata: Any) -> None:
        self.reading = reading
        self._given_metadata = metadata
        self._join_lines = join_lines  # in a file that is one document
        self.n_documents = 0  # blank ones too
        self.by_line = False
        self.guessed_columns: set[Hashable] = set()  # of text, where no name marked it out
        self._untyped: set[Hashable] = set()  # columns that a file holds as text, numbers too
        self._tables: list[pd.DataFrame] = []  # indexed by document
        self._files: list[str] = []  # each document's, in a collection

    def pieces(self, source: Any) -> Pieces:
        """Yield the documents in order, long ones in several pieces."""
        for piece, starts in self._source(source):
            self.n_documents += starts
            yield piece, starts

    def metadata(self, documents: np.ndarray) -> pd.DataFrame:
        """A row for each listed document, once all are read."""
        table = joined(self._tables, documents, self._untyped)
        if self._files:
            files = pd.Series(self._files).array[documents]
            table.insert(0, "source_file" if "file" in table else "file", files, True)
            folders = _folders(self._files)[documents]
            if "folder" not in table and folders.any() and "=" not in folders[0]:
                table.insert(1, "folder", pd.array(np.where(folders == "", None, folders), "str"))
        return table

    def _source(self, source: Any) -> Pieces:
        if isinstance(source, str | os.PathLike):
            files, is_collection = find_files(source)
            if is_collection:
                return self._collection(files)
            opened = open_each(files if self.reading.format else readable(files))
            return chain.from_iterable(self._open_file(raw, file.name) for file, raw in opened)
        if isinstance(source, pd.Series):
            self.reading = replace(self.reading, text="text")
            return self._table([source.to_frame("text")], "The Series")
        if isinstance(source, pd.DataFrame):
            if n_more := n_question_rows([source.columns, *source[:2].to_numpy()]):
                warn(
                    f"The first {n_more} rows seem to be further headers, as Qualtrics writes. "
                    "Leave them out, or pass the file's path."
                )
            return self._table([source])
        if hasattr(source, "partitions") and hasattr(source, "compute"):  # Dask, in parts
            return chain.from_iterable(self._source(part.compute()) for part in source.partitions)
        if (converted := as_pandas(source)) is not source:
            return self._source(converted)
        if hasattr(source, "read") and not isinstance(source, TextFileReader):
            return self._open_file(source, getattr(source, "name", None))
        # Another library's table would yield the names of its columns.
        is_list = isinstance(source, Iterable) and not hasattr(source, "columns")
        if is_list and not isinstance(source, Mapping | bytes):
            return self._items(sorted(source) if isinstance(source, Set) else source)
        raise InputTypeError(
            f"Cannot read a corpus from {type(source).__name__}. Give a path, a pandas DataFrame, "
            "an open file, or a list of strings or of lists of tokens."
        )

    def _items(self, items: Iterable[Any]) -> Pieces:
        """Paths, rows, tables or documents, as the first item shows."""
        head, items = spy(items)
        first = head[0] if head else None
        if _is_path(first):
            paths = [Path(os.path.expanduser(str(item))) for item in items]
            return self._collection(list_files(paths))
        if isinstance(first, Mapping | pd.DataFrame):
            return self._table(frames_of(items) if isinstance(first, Mapping) else items)
        if (format := self.reading.format) not in (None, "text"):
            raise InputError(f"format={format!r} is for files. Give a path or an open file.")
        if (text := self.reading.text) is not None:
            raise InputError(f"text={text!r} names a column, but this source is no table.")
        return _each_cell(items, in_table=False)

    def _open_file(self, raw: Any, name: Any) -> Pieces:
        """Each line as a document, or each row if the file's format or text= says it is a table."""
        name = name if name and isinstance(name, str) else "The open file"
        reading, format = self.reading, self.reading.format_for(name)
        with explained(name):
            if isinstance(raw.read(0), str):
                read = raw.read
                raw = SimpleNamespace(read=lambda size: read(size).encode(errors="surrogatepass"))
                reading = replace(reading, encoding=None)
        if format in DOCUMENTS:
            return self._documents(reading.documents(raw, name))
        if format == "text" and reading.text is None:
            self.by_line = True
            return _each_line(reading.open(raw, name).chunks())
        return self._table(reading.frames(raw, name), name, format)

    def _collection(self, files: list[File]) -> Pieces:
        """Each text as a document, and each table's rows, but for files about the others."""
        if isinstance(given := self._given_metadata, str | os.PathLike):
            files = [file for file in files if not file.path.samefile(os.path.expanduser(given))]
        folder = Collection(readable(files), replace(self.reading, mixed=True))
        for file, raw in open_each(folder.files):
            if folder.is_text(file):
                yield from self._documents(folder.documents(file, raw))
            else:
                format = self.reading.format_for(file.name)
                yield from self._table(folder.frames(file, raw), file.name, format)
            self._files += [file.label] * (self.n_documents - len(self._files))
        self._untyped |= folder.partition_columns
        folder.report(has_metadata=given is not None)

    def _documents(self, documents: list[Iterable[str]]) -> Pieces:
        for chunks in documents:
            for number, part in enumerate(_cut(chunks)):
                yield part.replace("\n", " ") if self._join_lines else part, number == 0

    def _table(
        self, frames: Iterable[pd.DataFrame], name: str = "The table", format: str = ""
    ) -> Pieces:
        column = None
        for frame in frames:
            column = text_column(frame, self.reading.text, name) if column is None else column
            cells, metadata = split_text(frame, column)
            self._tables.append(metadata.set_axis(metadata.index + self.n_documents))
            if format in DELIMITED:
                self._untyped.update(metadata.columns)
            if self.reading.text is None and column_key(column) != "text":
                self.guessed_columns.add(column)
            yield from _each_cell(cells, in_table=True)


def peek(pieces: Pieces) -> tuple[Pieces, bool]:
    """The same pieces, and whether the first that is not blank is a list of tokens."""
    seen = []
    for piece, starts in pieces:
        seen.append((piece, starts))
        if piece:
            return chain(seen, pieces), isinstance(piece, list)
    return iter(seen), False


def _each_cell(cells: Iterable[Any], in_table: bool) -> Pieces:
    """Each string or list of tokens as a document."""
    for cell in cells:
        piece = cell if isinstance(cell, str) else _piece(cell, in_table)
        if len(piece) <= CHUNK:
            yield piece, True
        else:
            parts: Any = sliced(piece, CHUNK)
            for number, part in enumerate(_cut(parts) if isinstance(piece, str) else parts):
                yield part, number == 0


def _each_line(chunks: Iterable[str]) -> Pieces:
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
                "space or line break. Split it into documents, or put spaces between its words."
            )
    yield held


def _boundary(text: str) -> int:
    """Where to cut: after a chunk's last line break, or else after a space. Zero if it has none."""
    if end := text.rfind("\n", 0, CHUNK) + 1:
        return end
    space = _LAST_SPACE.search(text, 0, CHUNK) or _LAST_SPACE.search(text)
    return space.end() if space else 0


def _folders(files: list[str]) -> np.ndarray:
    """Each file's folder, from the one that all are in."""
    folders = {file: posixpath.dirname(file) for file in dict.fromkeys(files)}
    shared = os.path.commonprefix([folder.split("/") for folder in folders.values()])
    inner = {file: "/".join(folder.split("/")[len(shared) :]) for file, folder in folders.items()}
    return np.array([inner[file] for file in files], object)


def _is_path(item: Any) -> bool:
    """True also for the strings that `glob.glob` gives, which are no one-word documents."""
    if isinstance(item, str) and len(item) < 1_000:
        exists = os.path.exists if os.sep in item.strip(os.sep) else os.path.isfile
        return bool(_FILE_NAME.fullmatch(item)) or (not item.isalnum() and exists(item))
    return isinstance(item, os.PathLike)
