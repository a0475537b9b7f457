"""Whatever the user brings, as one stream of documents with their metadata."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from io import IOBase
from itertools import chain
from numbers import Number
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import regex
from pandas.io.parsers import TextFileReader

from pmemb.corpus import tables
from pmemb.corpus.encode import Piece, Pieces
from pmemb.corpus.files import File, decompressed, explained, find_files, list_files, suffix_of
from pmemb.corpus.grids import csv_records
from pmemb.corpus.text import CHUNK, cut, read_text, whole_lines
from pmemb.errors import InputError, InputTypeError, warn
from pmemb.io.columns import column_key, text_column, typed

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON = {".jsonl", ".ndjson", ".json"}
_FILE_NAME = regex.compile(r"(?!\w+://)\S+\.(txt|csv|tsv|jsonl|parquet|xlsx|gz|bz2|xz|zip)")


class Reader:
    """Reads a source once, and gathers its metadata on the way."""

    def __init__(self, text: Hashable | None, encoding: str | None) -> None:
        self.text, self.encoding = text, encoding
        self.n_documents = 0  # blank ones too
        self.by_line = False
        self.guessed_columns: set[Hashable] = set()
        self._untyped: set[Hashable] = set()  # columns of CSV cells
        self._tables: list[pd.DataFrame] = []  # indexed by document
        self._files: list[tuple[str, int]] = []  # label and number of documents

    def pieces(self, source: Any) -> Pieces:
        """Yield the documents in order, long ones in several pieces."""
        for piece, starts in self._source(source):
            self.n_documents += starts
            yield piece, starts

    def metadata(self, documents: np.ndarray) -> pd.DataFrame:
        """A row for each listed document, once all are read."""
        table = (pd.concat(self._tables) if self._tables else pd.DataFrame()).reindex(documents)
        # Types are settled last, so that neither a skipped footer nor one odd file decides them.
        for column in self._untyped.intersection(table.columns):
            table[column] = typed(table[column])
        if self._files:
            labels, sizes = zip(*self._files)
            files = pd.Series(labels).repeat(sizes).array[documents]
            table.insert(0, "source_file" if "file" in table else "file", files, True)
        for position, (_, cells) in enumerate(table.items()):
            table.isetitem(position, _inferred(cells))
        return table

    def _source(self, source: Any) -> Pieces:
        if isinstance(source, str | os.PathLike):
            return self._from_files(*find_files(source))
        if isinstance(source, pd.Series):
            return self._from_table([source.to_frame("text")], "The Series", "text")
        if isinstance(source, pd.DataFrame):
            return self._from_table([source], "The table", self.text)
        if hasattr(source, "to_pandas"):  # Arrow, Polars and Hugging Face tables
            return self._source(source.to_pandas())
        if hasattr(source, "read") and not isinstance(source, TextFileReader):
            return self._from_open_file(source)
        if isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
            return self._from_items(iter(sorted(source) if isinstance(source, Set) else source))
        raise InputTypeError(
            f"Cannot read a corpus from {type(source).__name__}. Give a path, a DataFrame, "
            "an open file, or a list of strings or of lists of tokens."
        )

    def _from_items(self, items: Iterator[Any]) -> Pieces:
        for first in items:
            items = chain([first], items)
            if _is_path(first):
                paths = [Path(os.path.expanduser(str(item))) for item in items]
                return self._from_files(list_files(paths), True)
            if isinstance(first, Mapping):
                return self._from_records(items, "The table")
            if isinstance(first, pd.DataFrame):
                return self._from_table(items, "The table", self.text)
            break
        if self.text is not None:
            raise InputError(f"text={self.text!r} names a column, but this source is no table.")
        return _documents(items)

    def _from_files(self, files: list[File], collection: bool) -> Pieces:
        for file in _readable(files):
            before = self.n_documents
            with file.open() as stream:
                yield from self._from_stream(stream, file.name, collection)
            if collection:
                self._files.append((file.label, self.n_documents - before))
        if self.text is not None and self.n_documents and not self._tables:
            raise InputError(
                f"text={self.text!r} names a column, but none of these files is a table. "
                "End the names of tables in .csv or .tsv, or leave text= out."
            )

    def _from_open_file(self, file: IO) -> Pieces:
        name = name if isinstance(name := getattr(file, "name", ""), str) else ""
        with explained(name := name or "The open file"):
            yield from self._from_stream(decompressed(file), name, False)

    def _from_stream(self, stream: IO, name: str, collection: bool) -> Pieces:
        suffix = suffix_of(name)
        if suffix in {".parquet", ".pq"}:
            return self._from_table(tables.parquet_frames(stream, name), name, self.text)
        if suffix in {".xlsx", ".xlsm"}:
            return self._from_records(tables.excel_records(stream, name, self.text), name)
        chunks = read_text(stream, name, self.encoding, mixed=collection)
        if suffix in _JSON:
            return self._from_records(tables.json_records(chunks, name), name)
        if suffix in _DELIMITERS or (self.text is not None and not collection):
            rows = csv_records(whole_lines(chunks), name, self.text, _DELIMITERS.get(suffix, "\t"))
            return self._from_records(rows, name, untyped=True)
        if collection:
            return _one_document(part.replace("\n", " ") for part in cut(chunks))
        self.by_line = True
        return _lines(cut(chunks))

    def _from_records(self, records: Iterable[Any], name: str, untyped: bool = False) -> Pieces:
        yield from self._from_table(tables.frames(records), name, self.text)
        if untyped and self._tables:
            self._untyped.update(self._tables[-1].columns)

    def _from_table(self, parts: Iterable[pd.DataFrame], name: str, text: Any) -> Pieces:
        column = None
        for part in parts:
            if column is None:
                column = text_column(part, text, name)
                if text is None and column_key(column) != "text":
                    self.guessed_columns.add(column)
            rest = _with_index(part.drop(columns=column, errors="ignore"))
            self._tables.append(rest.set_axis(rest.index + self.n_documents))
            yield from _documents(part[column] if column in part else [None] * len(part), True)


def _documents(cells: Iterable[Any], in_table: bool = False) -> Pieces:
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


def _is_path(item: Any) -> bool:
    """True also for the strings that `glob.glob` gives, which are no one-word documents."""
    if isinstance(item, str) and len(item) < 1_000:
        exists = os.path.exists if os.sep in item.strip(os.sep) else os.path.isfile
        return bool(_FILE_NAME.fullmatch(item)) or (not item.isalnum() and exists(item))
    return isinstance(item, os.PathLike)


def _readable(files: list[File]) -> list[File]:
    readable = [file for file in files if file.is_readable]
    if others := [file.name for file in files if not file.is_readable]:
        names = ", ".join(others[:3]) + (f" and {len(others) - 3:,} more" * (len(others) > 3))
        remedy = "Unpack or save such files as .txt, .csv, .jsonl, .parquet or .xlsx."
        if not readable:
            raise InputError(f"Cannot read the format of {names}. {remedy}")
        warn(f"Skipped {names}: not text or a table. {remedy}")
    return readable


def _inferred(cells: pd.Series) -> pd.Series:
    """The natural type, except that long ids beside a gap would become floats, and merge."""
    inferred = cells.infer_objects()
    rounded = inferred.dtype == float and cells.dtype == object and inferred.abs().max() > 2**53
    return cells if rounded else inferred


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """Number the rows from zero, and keep as a column an index that says something."""
    if not table.columns.is_unique:
        raise InputError(f"The table repeats a column name: {list(table.columns)}. Rename one.")
    index = table.index
    telling = any(index.names) or not (index.empty or pd.api.types.is_integer_dtype(index))
    return table.reset_index(drop=not telling or any(name in table for name in index.names))
