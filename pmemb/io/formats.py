"""Telling a file's format, and reading it as plain text or as a table."""

import io
import re
from collections.abc import Iterator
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


def require_plain_text(stream: io.BufferedReader, name: str) -> None:
    """Refuse a file whose name promises text and whose start shows another format."""
    for format, signature in _SIGNATURES.items():
        if signature.match(stream.peek()):
            other = "name it .zip if it is an archive" if format == "xlsx" else 'format="text"'
            raise InputError(
                f"{name} starts as a {format} file does, but its name does not say so. "
                f'Pass format="{format}", or else {other}.'
            )


def table_frames(
    file: IO[bytes], name: str, format: str, text: Any, encoding: str | None, mixed: bool = False
) -> Iterator[pd.DataFrame]:
    """Yield a table's rows."""
    if format == "parquet":
        return tables.parquet_frames(_seekable(file), name)
    if format == "xlsx":
        return tables.excel_frames(_seekable(file), name, text)
    lines = streams.lines(streams.decoded(streams.decompressed(file), name, encoding, mixed))
    if format in ("json", "jsonl"):
        return tables.json_frames(lines, name, text, whole=format == "json")
    return csv_frames(lines, name, text, "," if format == "csv" else "\t")


def _seekable(file: IO[bytes]) -> IO[bytes]:
    """These formats are read from the end, which a decompressor or a pipe cannot do well."""
    if isinstance(file, io.BufferedReader | io.BytesIO) and file.seekable():
        start = file.read(4)
        file.seek(-len(start), io.SEEK_CUR)
        if start in (b"PAR1", b"PK\x03\x04"):
            return file
    return io.BytesIO(streams.decompressed(file).read())
