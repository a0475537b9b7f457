"""Whatever the user brings, as one stream of pieces to tokenize and one table of metadata."""

import os
import posixpath
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.parsers import TextFileReader

from pmemb.corpus.formats import datafiles as tables
from pmemb.corpus.formats import streams
from pmemb.corpus.formats.columns import column_key, joined, split_text, text_column
from pmemb.corpus.formats.files import (
    Collection,
    File,
    find_files,
    list_files,
    open_each,
    partition_keys,
    readable,
)
from pmemb.corpus.formats.registry import DOCUMENTS, Reading
from pmemb.corpus.formats.spreadsheets import frames_of, n_question_rows
from pmemb.corpus.text import Pieces, each_cell, each_line, one_document
from pmemb.errors import InputError, InputTypeError, warn

_FILE_NAME = re.compile(
    r"(?!\w+://)\S+\.(txt|csv|tsv|jsonl|parquet|xlsx|docx|pdf|dta|sav|gz|bz2|xz|zip)"
)


class Reader:
    """Reads a source once, and gathers its metadata on the way."""

    def __init__(self, reading: Reading, join_lines: bool, metadata: Any) -> None:
        self.reading = reading
        self._given_metadata = metadata
        self.join_lines = join_lines  # in a file that is one document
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
            return self._collection(files) if is_collection else self._file_on_disk(files)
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
            return self._items(iter(sorted(source) if isinstance(source, Set) else source))
        raise InputTypeError(
            f"Cannot read a corpus from {type(source).__name__}. Give a path, a pandas DataFrame, "
            "an open file, or a list of strings or of lists of tokens."
        )

    def _items(self, items: Iterator[Any]) -> Pieces:
        for first in items:
            items = chain([first], items)
            if _is_path(first):
                paths = [Path(os.path.expanduser(str(item))) for item in items]
                return self._collection(list_files(paths))
            if isinstance(first, Mapping):
                return self._table(frames_of(items))
            if isinstance(first, pd.DataFrame):
                return self._table(items)
            break
        if (format := self.reading.format) not in (None, "text"):
            raise InputError(f"format={format!r} is for files. Give a path or an open file.")
        if (text := self.reading.text) is not None:
            raise InputError(f"text={text!r} names a column, but this source is no table.")
        return each_cell(items, in_table=False)

    def _file_on_disk(self, files: list[File]) -> Pieces:
        for file, raw in open_each(files if self.reading.format else readable(files)):
            yield from self._open_file(raw, file.name)

    def _open_file(self, file: Any, name: Any) -> Pieces:
        """Each line as a document, or each row if the file's format or text= says it is a table."""
        name = name if name and isinstance(name, str) else "The open file"
        reading, format = self.reading, self.reading.format_for(name)
        with streams.explained(name):
            if isinstance(file.read(0), str):
                read = file.read
                file = SimpleNamespace(read=lambda size: read(size).encode(errors="surrogatepass"))
                reading = replace(reading, encoding=None)
            if format in DOCUMENTS:
                for chunks in reading.documents(file, name):
                    yield from one_document(chunks, self.join_lines)
            elif format == "text" and reading.text is None:
                self.by_line = True
                yield from each_line(reading.chunks(file, name))
            else:
                yield from self._table(reading.frames(file, name), name, format)

    def _collection(self, files: list[File]) -> Pieces:
        """Each text as a document, and each table's rows, but for files about the others."""
        reading = replace(self.reading, mixed=True)
        if isinstance(given := self._given_metadata, str | os.PathLike):
            files = [file for file in files if not file.path.samefile(os.path.expanduser(given))]
        folder = Collection(readable(files), reading, given is not None)
        for file, raw in open_each(folder.files):
            format = reading.format_for(file.name)
            with streams.explained(file.name):
                if folder.is_text(file):
                    for chunks in folder.documents(file, raw):
                        yield from one_document(chunks, self.join_lines)
                else:
                    frames = folder.frames(file, raw)
                    first = next(frames, None)
                    if first is None or folder.sets_aside(file, first):
                        continue
                    keys = {key: value for key, value in partition_keys(file) if key not in first}
                    self._untyped.update(keys)
                    frames = (frame.assign(**keys) for frame in chain([first], frames))
                    yield from self._table(frames, file.name, format)
            self._files += [file.label] * (self.n_documents - len(self._files))
        folder.report()

    def _table(
        self, frames: Iterable[pd.DataFrame], name: str = "The table", format: str = ""
    ) -> Pieces:
        column = None
        for frame in frames:
            column = text_column(frame, self.reading.text, name) if column is None else column
            cells, metadata = split_text(frame, column)
            self._tables.append(metadata.set_axis(metadata.index + self.n_documents))
            if format in ("csv", "tsv", "text"):
                self._untyped.update(metadata.columns)
            if self.reading.text is None and column_key(column) != "text":
                self.guessed_columns.add(column)
            yield from each_cell(cells, in_table=True)


def as_pandas(table: Any) -> Any:
    """Another library's table or column in pandas, and anything else as it is."""
    if isinstance(table, pd.DataFrame | pd.Series):  # whose columns pass for attributes
        return table
    if hasattr(table, "collect_schema"):  # Polars, perhaps lazy
        table = table.lazy().collect().to_arrow()
    if isinstance(table, pa.Table | pa.RecordBatch):
        return tables.arrow_frame(table)
    if hasattr(table, "partitions") and hasattr(table, "compute"):  # Dask
        return table.compute()
    return table.to_pandas() if hasattr(table, "to_pandas") else table  # as Hugging Face's has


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
