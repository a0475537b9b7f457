"""Telling a file's format, and reading it as plain text or as a table."""

import io
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

import pandas as pd

from pmemb.errors import InputError, require_choice
from pmemb.io import streams, tables
from pmemb.io.delimited import csv_frames

FORMATS = "text", "csv", "tsv", "jsonl", "json", "parquet", "xlsx"

_SYNONYMS = {"txt": "text", "tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "xlsm": "xlsx"}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz)$")
_UNREADABLE = re.compile(
    r"pdf|docx?|rtf|odt|ods|xls|pptx?|epub|png|jpe?g|gif|tiff?|mp[34]|wav"
    r"|tar|tgz|7z|rar|zst|pkl|pickle|npy|npz|nc|rds|dta|sav|feather|sqlite"
)
# How a file starts that is no plain text. A byte-order mark may stand before JSON.
_SIGNATURES = {
    "jsonl": re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "parquet": re.compile(rb"PAR1\x15"),
    "xlsx": re.compile(rb"PK\x03\x04"),
}


def checked_format(format: Any) -> str | None:
    """The format that the user names, by one of `FORMATS` or by a suffix."""
    if format is None:
        return None
    name = str(format).lower().lstrip(".")
    require_choice("format", _SYNONYMS.get(name, name), FORMATS)
    return _SYNONYMS.get(name, name)


def format_of(name: str) -> str | None:
    """The format that a file's suffix names: "text" if it names none, None if pmemb lacks it."""
    suffix = PurePath(_COMPRESSED.sub("", name.lower())).suffix.lstrip(".")
    suffix = _SYNONYMS.get(suffix, suffix)
    return suffix if suffix in FORMATS else None if _UNREADABLE.fullmatch(suffix) else "text"


@dataclass(frozen=True)
class Reading:
    """The options of `read_corpus` that say how to read a file."""

    text: Hashable | None
    format: str | None
    encoding: str | None
    mixed: bool = False  # among files whose encodings may differ

    def format_for(self, name: str) -> str:
        return self.format or format_of(name) or "text"

    def chunks(self, file: IO[bytes], name: str) -> Iterator[str]:
        """Yield a file's text."""
        stream = streams.decompressed(file)
        if self.format is None and self.format_for(name) == "text":
            _require_plain_text(stream, name)
        return streams.decoded(stream, name, self.encoding, self.mixed)

    def frames(self, file: IO[bytes], name: str) -> Iterator[pd.DataFrame]:
        """Yield a table's rows. A file of no known format is taken as delimited."""
        format = self.format_for(name)
        if format == "parquet":
            return tables.parquet_frames(_seekable(file), name)
        if format == "xlsx":
            return tables.excel_frames(_seekable(file), name, self.text)
        lines = streams.lines(self.chunks(file, name))
        if format in ("json", "jsonl"):
            return tables.json_frames(lines, name, self.text, whole=format == "json")
        return csv_frames(lines, name, self.text, "," if format == "csv" else "\t")


def _require_plain_text(stream: io.BufferedReader, name: str) -> None:
    """Refuse a file whose name promises text and whose start shows another format."""
    for format, signature in _SIGNATURES.items():
        if signature.match(stream.peek()):
            other = "name it .zip if it is an archive" if format == "xlsx" else 'format="text"'
            raise InputError(
                f"{name} starts as a {format} file does, but its name does not say so. "
                f'Pass format="{format}", or else {other}.'
            )


def _seekable(file: IO[bytes]) -> IO[bytes]:
    """These formats are read from the end, which a decompressor or a pipe cannot do well."""
    if isinstance(file, io.BufferedReader | io.BytesIO) and file.seekable():
        start = file.read(4)
        file.seek(-len(start), io.SEEK_CUR)
        if start in (b"PAR1", b"PK\x03\x04"):
            return file
    return io.BytesIO(streams.decompressed(file).read())
