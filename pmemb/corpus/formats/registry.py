"""The formats that `read_corpus` reads, and how a file's format is told.

To add a format, write a function that takes an `OpenFile` (streams.py), and returns either the text
of each document or the rows as DataFrames. Give it a line in `DOCUMENTS` or `TABLES`, and name it
in `read_corpus`'s docstring. Compression, archives, folders and the shell then work with it.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import IO, Any, NamedTuple

import pandas as pd

from pmemb.corpus.formats.datafiles import json_frames, parquet_frames, spss_frames, stata_frames
from pmemb.corpus.formats.spreadsheets import csv_frames, excel_frames
from pmemb.corpus.formats.streams import OpenFile
from pmemb.corpus.formats.texts import html_texts, pdf_texts, tei_texts, word_texts
from pmemb.errors import InputError, argument, require_choice


class Format(NamedTuple):
    """How to read a kind of file, and how to know one. Its name serves as its usual suffix."""

    read: Callable[[OpenFile], Iterable[Any]]
    other_suffixes: str = ""
    signature: bytes = b""  # a pattern for its first bytes, which gives away a misnamed file


# These readers give the text of each document in a file.
DOCUMENTS = {
    "docx": Format(word_texts, signature=rb"(?s)PK\x03\x04.*?word/(document|_rels)"),
    "pdf": Format(pdf_texts, signature=rb"%PDF-\d"),
    "html": Format(html_texts, "htm xhtml"),
    "tei": Format(tei_texts, "xml"),
}
# These give a table's rows, as one DataFrame or several.
TABLES = {
    "csv": Format(partial(csv_frames, usual=","), "psv"),
    "tsv": Format(csv_frames, "tab"),
    "jsonl": Format(json_frames, "ndjson", rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "json": Format(partial(json_frames, may_be_whole=True)),
    "parquet": Format(parquet_frames, "pq", rb"PAR1\x15"),
    "xlsx": Format(excel_frames, "xlsm", rb"(?s)PK\x03\x04.*?xl/(work|_rels)"),
    "dta": Format(stata_frames, signature=rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0"),
    "sav": Format(spss_frames, "zsav", rb"\$FL[23]@"),
}
FORMATS = {"text": Format(OpenFile.chunks, "txt")} | DOCUMENTS | TABLES
TEXTS = "text", *DOCUMENTS
DELIMITED = "text", "csv", "tsv"  # whose cells are all text, numbers too

_BY_SUFFIX = {s: name for name, f in FORMATS.items() for s in [name, *f.other_suffixes.split()]}
_SIGNATURES = {name: format.signature for name, format in FORMATS.items() if format.signature}

# The formats that pmemb knows of and cannot read.
_SIGNATURES |= {"zip": rb"PK\x03\x04", "RData": rb"RD[XA][23]\n", "rtf": rb"\{\\rtf"}
_UNREADABLE = re.compile(
    r"doc|rtf|odt|ods|xls|pptx?|epub|png|jpe?g|gif|tiff?|mp[34]|wav|tar|tgz|7z|rar|zst"
    r"|pkl|pickle|pyc|npy|npz|nc|rds|rda|rdata|sas7bdat|feather|sqlite"
)
CONVERT = "Unpack or save such files as .txt, .docx, .csv, .jsonl, .parquet or .xlsx."


def checked_format(format: Any) -> str | None:
    """The format that the user names, by one of `FORMATS` or by a suffix."""
    if format is None:
        return None
    name = str(format).lower().lstrip(".")
    require_choice("format", _BY_SUFFIX.get(name, name), FORMATS)
    return _BY_SUFFIX[name]


def format_of(name: str) -> str | None:
    """The format that a file's suffix names: "text" if it names none, None if pmemb lacks it."""
    suffix = PurePath(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix.lstrip(".")
    return _BY_SUFFIX.get(suffix, None if _UNREADABLE.fullmatch(suffix) else "text")


@dataclass(frozen=True)
class Reading:
    """The options of `read_corpus` that say how to read a file."""

    text: Hashable | None
    format: str | None
    encoding: str | None
    mixed: bool = False  # among files whose encodings may differ

    def format_for(self, name: str) -> str:
        return self.format or format_of(name) or "text"

    def open(self, raw: IO[bytes], name: str) -> OpenFile:
        """Refuse a file whose name promises plain text and whose start shows another format."""
        file = OpenFile(raw, name, self.text, self.encoding, self.mixed)
        is_doubtful = self.format is None and self.format_for(name) in DELIMITED
        for format, signature in _SIGNATURES.items():
            if is_doubtful and re.match(signature, file.blocks.peek(b"")):
                remedy = f"Pass {argument('format', format)}, or else {argument('format', 'text')}."
                raise InputError(
                    f"{name} starts as a {format} file does, but its name does not say so. "
                    f"{remedy if format in FORMATS else CONVERT}"
                )
        return file

    def documents(self, raw: IO[bytes], name: str) -> list[Iterable[str]]:
        """The chunks of each document in a file. Plain text is one document."""
        file, format = self.open(raw, name), self.format_for(name)
        if format not in DOCUMENTS:
            return [file.chunks()]
        return [[text] for text in DOCUMENTS[format].read(file)]

    def frames(self, raw: IO[bytes], name: str) -> Iterator[pd.DataFrame]:
        """A table's rows, a few at a time. A file of any other format is taken as delimited."""
        format = TABLES.get(self.format_for(name), TABLES["tsv"])
        return iter(format.read(self.open(raw, name)))

    def table(self, raw: IO[bytes], name: str) -> pd.DataFrame:
        """All of `frames` as one."""
        return pd.concat(list(self.frames(raw, name)) or [pd.DataFrame()], ignore_index=True)
