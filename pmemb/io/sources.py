"""Whatever the user brings, as one stream of parts: rows of a table, or a file's text."""

import io
import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pandas.io.parsers import TextFileReader

from pmemb.errors import InputError, InputTypeError
from pmemb.io import formats, streams, tables
from pmemb.io.collection import Collection, partition_keys, readable
from pmemb.io.columns import column_key, split_text, text_column
from pmemb.io.files import File, find_files, list_files, open_each

_FILE_NAME = re.compile(r"(?!\w+://)\S+\.(txt|csv|tsv|jsonl|parquet|xlsx|gz|bz2|xz|zip)")


@dataclass(frozen=True)
class Rows:
    """Consecutive documents, a cell each."""

    cells: Iterable[Any]
    metadata: pd.DataFrame | None = None  # a row for each cell, if they come from a table
    untyped: frozenset[Hashable] = frozenset()  # columns that a file holds as text, numbers too
    guessed: Hashable | None = None  # the text column, if no name marked it out
    file: str | None = None  # in a collection


@dataclass(frozen=True)
class Text:
    """A plain text in chunks. A file of a collection is one document; otherwise each line is."""

    chunks: Iterable[str]
    file: str | None = None


type Parts = Iterator[Rows | Text]


@dataclass(frozen=True)
class Reading:
    """The options of `read_corpus` that say how to read a source."""

    text: Hashable | None
    format: str | None
    encoding: str | None

    def parts(self, source: Any) -> Parts:
        """Yield the source's documents in order."""
        if isinstance(source, str | os.PathLike):
            return self._files(*find_files(source))
        if isinstance(source, pd.Series):
            return replace(self, text="text")._table([source.to_frame("text")], "The Series")
        if isinstance(source, pd.DataFrame):
            return self._table([source], "The table")
        if isinstance(source, pa.Table | pa.RecordBatch):
            return self.parts(tables.arrow_frame(source))
        if hasattr(source, "partitions") and hasattr(source, "compute"):  # Dask
            return chain.from_iterable(self.parts(part.compute()) for part in source.partitions)
        if hasattr(source, "to_arrow") and hasattr(source, "columns"):  # Polars
            return self.parts(source.to_arrow())
        if hasattr(source, "to_pandas"):  # Hugging Face, among others
            return self.parts(source.to_pandas())
        if hasattr(source, "read") and not isinstance(source, TextFileReader):
            return self._open_file(source)
        # Another library's table would yield the names of its columns.
        is_list = isinstance(source, Iterable) and not hasattr(source, "columns")
        if is_list and not isinstance(source, Mapping | bytes):
            return self._items(iter(sorted(source) if isinstance(source, Set) else source))
        raise InputTypeError(
            f"Cannot read a corpus from {type(source).__name__}. Give a path, a pandas DataFrame, "
            "an open file, or a list of strings or of lists of tokens."
        )

    def _items(self, items: Iterator[Any]) -> Parts:
        for first in items:
            items = chain([first], items)
            if _is_path(first):
                paths = [Path(os.path.expanduser(str(item))) for item in items]
                return self._files(list_files(paths), collection=True)
            if isinstance(first, Mapping):
                return self._table(tables.record_frames(items), "The table")
            if isinstance(first, pd.DataFrame):
                return self._table(items, "The table")
            break
        if self.format not in (None, "text"):
            raise InputError(f"format={self.format!r} is for files. Give a path or an open file.")
        if self.text is not None:
            raise InputError(f"text={self.text!r} names a column, but this source is no table.")
        return iter([Rows(items)])

    def _open_file(self, file: IO) -> Parts:
        name = getattr(file, "name", None)
        name = name if name and isinstance(name, str) else "The open file"
        with streams.explained(name):
            if isinstance(file.read(0), str):
                chunks = iter(partial(file.read, streams.BLOCK), "")
                blocks = (chunk.encode(errors="surrogatepass") for chunk in chunks)
                yield from replace(self, encoding=None)._one_file(streams.buffered(blocks), name)
            else:
                yield from self._one_file(file, name)

    def _files(self, files: list[File], collection: bool) -> Parts:
        if collection or self.format is None:
            files = readable(files)
        if collection:
            yield from self._collection(files)
            return
        for file, raw in open_each(files):
            with streams.explained(file.name):
                yield from self._one_file(raw, file.name)

    def _one_file(self, raw: IO[bytes], name: str) -> Parts:
        format = self._format(name)
        if format == "text":
            raw = self._plain_text(raw, name)
            if self.text is None:
                return iter([Text(self._chunks(raw, name, mixed=False))])
            format = "tsv"  # text= says that it is a table
        frames = formats.table_frames(raw, name, format, self.text, self.encoding)
        return self._table(frames, name, format)

    def _collection(self, files: list[File]) -> Parts:
        """Each text as a document, and each table's rows, but for files about the others."""
        folder = Collection(files, self.text, self._format, self._frames)
        for file, raw in open_each(folder.files):
            with streams.explained(file.name):
                format = self._format(file.name)
                if format == "text":
                    stream = self._plain_text(raw, file.name)
                    yield Text(self._chunks(stream, file.name, mixed=True), file.label)
                    continue
                frames = self._frames(raw, file)
                first = next(frames, None)
                if first is None or folder.sets_aside(file, first):
                    continue
                keys = {key: value for key, value in partition_keys(file) if key not in first}
                frames = (frame.assign(**keys) for frame in chain([first], frames))
                for rows in self._table(frames, file.name, format):
                    yield replace(rows, file=file.label, untyped=rows.untyped.union(keys))
        folder.report()

    def _chunks(self, stream: io.BufferedReader, name: str, mixed: bool) -> Iterator[str]:
        with streams.explained(name):
            yield from streams.decoded(stream, name, self.encoding, mixed)

    def _frames(self, raw: IO[bytes], file: File) -> Iterator[pd.DataFrame]:
        format = self._format(file.name)
        return formats.table_frames(raw, file.name, format, self.text, self.encoding, mixed=True)

    def _format(self, name: str) -> str:
        return self.format or formats.format_of(name) or "text"

    def _plain_text(self, raw: IO[bytes], name: str) -> io.BufferedReader:
        stream = streams.decompressed(raw)
        if self.format is None:
            formats.require_plain_text(stream, name)
        return stream

    def _table(self, frames: Iterable[pd.DataFrame], name: str, format: str = "") -> Iterator[Rows]:
        column = None
        for frame in frames:
            column = text_column(frame, self.text, name) if column is None else column
            cells, metadata = split_text(frame, column)
            untyped = frozenset(metadata.columns if format in ("csv", "tsv") else ())
            is_guess = self.text is None and column_key(column) != "text"
            yield Rows(cells, metadata, untyped, column if is_guess else None)


def _is_path(item: Any) -> bool:
    """True also for the strings that `glob.glob` gives, which are no one-word documents."""
    if isinstance(item, str) and len(item) < 1_000:
        exists = os.path.exists if os.sep in item.strip(os.sep) else os.path.isfile
        return bool(_FILE_NAME.fullmatch(item)) or (not item.isalnum() and exists(item))
    return isinstance(item, os.PathLike)
