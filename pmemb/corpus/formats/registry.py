"""Telling a file's format, and reading it as plain text or as a table."""

import io
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

import pandas as pd

from pmemb.corpus.formats import datafiles as tables
from pmemb.corpus.formats import streams
from pmemb.corpus.formats import texts as documents
from pmemb.corpus.formats.datafiles import survey_frame
from pmemb.corpus.formats.spreadsheets import csv_frames
from pmemb.errors import InputError, require_choice

DOCUMENTS = "docx", "pdf", "html", "tei"
TEXTS = "text", *DOCUMENTS
FORMATS = *TEXTS, "csv", "tsv", "jsonl", "json", "parquet", "xlsx", "dta", "sav"

_SYNONYMS = {"txt": "text", "tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "xlsm": "xlsx"}
_SYNONYMS |= {"zsav": "sav", "psv": "csv", "htm": "html", "xhtml": "html", "xml": "tei"}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz)$")
_UNREADABLE = re.compile(
    r"doc|rtf|odt|ods|xls|pptx?|epub|png|jpe?g|gif|tiff?|mp[34]|wav|tar|tgz|7z|rar|zst"
    r"|pkl|pickle|pyc|npy|npz|nc|rds|rda|rdata|sas7bdat|feather|sqlite"
)
# How a file starts that is no plain text. A byte-order mark may stand before JSON.
_SIGNATURES = {
    "jsonl": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:',
    "parquet": rb"PAR1\x15",
    "docx": rb"(?s)PK\x03\x04.*?word/(document|_rels)",
    "xlsx": rb"(?s)PK\x03\x04.*?xl/(work|_rels)",
    "pdf": rb"%PDF-\d",
    "dta": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    "sav": rb"\$FL[23]@",
    "zip": rb"PK\x03\x04",
    "RData": rb"RD[XA][23]\n",
    "rtf": rb"\{\\rtf",
}
CONVERT = "Unpack or save such files as .txt, .docx, .csv, .jsonl, .parquet or .xlsx."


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

    def documents(self, file: IO[bytes], name: str) -> list[Iterable[str]]:
        """The chunks of each document in a file. Only TEI may hold more than one."""
        match self.format_for(name):
            case "docx":
                return [[documents.word_text(_seekable(file, name), name)]]
            case "pdf":
                return [[documents.pdf_text(_seekable(file, name), name)]]
            case "html":
                return [[documents.html_text(file, name, self.encoding)]]
            case "tei":
                return [[text] for text in documents.tei_texts(file, name, self.encoding)]
        return [self.chunks(file, name)]

    def chunks(self, file: IO[bytes], name: str) -> Iterator[str]:
        """The content of a file of plain text."""
        blocks = streams.decompressed(file, name)
        start = blocks.peek(b"")
        if self.format is None and self.format_for(name) not in ("json", "jsonl"):
            _require_plain_text(start, name)
        # Text in an older encoding is next to never valid UTF-8, unless it is all ASCII.
        is_utf8 = self.mixed and self.encoding and not start.isascii() and streams.is_utf8(start)
        return streams.decoded(blocks, name, None if is_utf8 else self.encoding)

    def frames(self, file: IO[bytes], name: str) -> Iterator[pd.DataFrame]:
        """Yield a table's rows. A file of no known format is taken as delimited."""
        format = self.format_for(name)
        if format == "parquet":
            return tables.parquet_frames(_seekable(file, name), name)
        if format == "xlsx":
            return tables.excel_frames(_seekable(file, name), name, self.text)
        if format in ("dta", "sav"):
            return iter([survey_frame(_seekable(file, name), name, format, self.encoding)])
        lines = streams.lines(self.chunks(file, name))
        if format in ("json", "jsonl"):
            return tables.json_frames(lines, name, self.text, whole=format == "json")
        return csv_frames(lines, name, self.text, "," if format == "csv" else "\t")

    def table(self, file: IO[bytes], name: str) -> pd.DataFrame:
        """All of `frames` as one."""
        return pd.concat(list(self.frames(file, name)) or [pd.DataFrame()], ignore_index=True)


def _require_plain_text(start: bytes, name: str) -> None:
    """Refuse a file whose name promises text and whose start shows another format."""
    for format, signature in _SIGNATURES.items():
        if re.match(signature, start):
            remedy = f'Pass format="{format}", or else format="text".'
            raise InputError(
                f"{name} starts as a {format} file does, but its name does not say so. "
                f"{remedy if format in FORMATS else CONVERT}"
            )


def _seekable(file: IO[bytes], name: str) -> IO[bytes]:
    """These formats are read from the end, which a decompressor or a pipe cannot do well."""
    if isinstance(file, io.BufferedReader | io.BytesIO) and file.seekable():
        start = file.read(4)
        file.seek(-len(start), io.SEEK_CUR)
        if start in (b"PAR1", b"PK\x03\x04", b"%PDF"):
            return file
    return io.BytesIO(b"".join(streams.decompressed(file, name)))
