"""Telling the documents of a folder or archive from the files that describe them."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import IO
from urllib.parse import unquote

import pandas as pd

from pmemb.corpus.formats.columns import named_columns
from pmemb.corpus.formats.dispatch import CONVERT, TEXTS, Reading, format_of
from pmemb.corpus.formats.files import File, open_each, speakers_of
from pmemb.corpus.formats.streams import explained, lines
from pmemb.errors import InputError, NoTextError, PmembError, warn

_NOTE = re.compile(
    r"(?i)([\d_]*read_?me([-_. ].*)?|licen[cs]e|copying|citation|codebook|changelog|makefile"
    r"|requirements)(\.\w+)?|.*\.(py|ipynb|r|rmd|qmd|rproj|do|sps|sas|jl|sql"
    r"|sh|bat|js|css|ya?ml|toml|cfg|bib|bak)"
)
_TWINS = {"pdf": ["txt", "docx"], "docx": ["txt"], "html": ["txt", "xml"], "tei": ["txt"]}
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")


class Collection:
    """The files to read, and those to skip because they only describe the others."""

    def __init__(self, files: list[File], reading: Reading, has_metadata: bool) -> None:
        self._reading, self._text, self._has_metadata = reading, reading.text, has_metadata
        by_name = {file.name: file for file in files}
        # ParlaMint keeps a table about each text file's speeches beside it, and a translation.
        self._speakers = {f: by_name[n] for f in files if (n := speakers_of(f.name)) in by_name}
        aside = {speakers_of(f.name, language) for f in self._speakers for language in ("", "-en")}
        files = [file for file in files if file.name not in aside]
        self.files = [file for file in files if not _is_note(file, by_name)] or files
        self._notes = sorted({*files} - {*self.files}, key=lambda file: file.name)
        self._texts = [file for file in self.files if self.is_text(file)]
        self._tables = [file for file in self.files if not self.is_text(file)]
        self._side_tables: list[File] = []
        self._unread: list[PmembError] = []
        if self._text is not None and files and not self._tables:
            raise self._no_table()

    def is_text(self, file: File) -> bool:
        return self._reading.format_for(file.name) in TEXTS and file not in self._speakers

    def documents(self, file: File, raw: IO[bytes]) -> list[Iterable[str]]:
        """The chunks of each of a file's texts. A scan has none, nor a damaged stray document."""
        try:
            return self._reading.documents(raw, file.name)
        except PmembError as error:
            is_plain = self._reading.format_for(file.name) == "text"
            if is_plain or not (self._has_plain_files or isinstance(error, NoTextError)):
                raise
            self._unread.append(error)
            return []

    def frames(self, file: File, raw: IO[bytes]) -> Iterator[pd.DataFrame]:
        if file not in self._speakers:
            yield from self._reading.frames(raw, file.name)
            return
        rows = [line.partition("\t")[::2] for line in lines(self._reading.chunks(raw, file.name))]
        speeches = pd.DataFrame([row for row in rows if row[0].strip()], columns=["ID", "text"])
        for table, stream in open_each([self._speakers[file]]):
            about = replace(self._reading, text="ID", format="tsv").table(stream, table.name)
        if "ID" not in about or not speeches["ID"].isin(about["ID"]).any():
            raise InputError(f"{self._speakers[file].name} lists no ID of {file.name}. Move it.")
        yield speeches.merge(about.drop_duplicates("ID").replace("-", None), "left", "ID")

    def sets_aside(self, file: File, first_rows: pd.DataFrame) -> bool:
        """Whether a table lists the text files, or lacks the text that other files have."""
        if named := named_columns(first_rows, self._text):
            is_side = self._lists_texts(first_rows.filter(named))
        else:
            among_texts = self._text is None and len(self._texts) > len(self._tables)
            is_side = among_texts or self._lists_texts(first_rows) or self._has_named_table
        if is_side:
            self._side_tables.append(file)
        return is_side

    def report(self) -> None:
        """Warn of the files that were skipped."""
        if self._text is not None and self._tables and self._side_tables == self._tables:
            raise self._no_table()
        if self._unread and len(self._unread) == len(self.files):
            raise self._unread[0]
        if self._unread:
            warn(f"Skipped {len(self._unread):,} files. The first: {self._unread[0]}")
        if self._notes:
            warn(f"Skipped {_some(self._notes)}, as notes, code or second copies, not documents.")
        if self._side_tables and not self._has_metadata:
            warn(
                f"Skipped {_some(self._side_tables)}, which seems to describe the documents and "
                "not to hold them. Give it as metadata= to merge it in; or pass it alone, with "
                "text=, to read it as documents."
            )

    def _lists_texts(self, table: pd.DataFrame) -> bool:
        """Whether most cells of some column are names of the text files."""
        columns = (cells.head(100) for _, cells in table.items() if self._texts)
        found = ([isinstance(c, str) and c in self._text_names for c in cells] for cells in columns)
        return any(sum(is_name) > len(is_name) / 2 for is_name in found)

    @cached_property
    def _has_plain_files(self) -> bool:
        formats = {self._reading.format_for(file.name) for file in self._texts}
        return "text" in formats or (bool(self._tables) and self._has_named_table)

    @cached_property
    def _text_names(self) -> set[str]:
        paths = [PurePath(file.label) for file in self._texts]
        # Not the stems that are numbers, because any table has row numbers.
        stems = {path.stem for path in paths if not path.stem.isdigit()}
        return stems | {name for path in paths for name in (path.as_posix(), path.name)}

    @cached_property
    def _has_named_table(self) -> bool:
        for file, raw in open_each(self._tables):
            with explained(file.name):
                if named_columns(next(self.frames(file, raw), pd.DataFrame()), self._text):
                    return True
        return False

    def _no_table(self) -> InputError:
        return InputError(
            f"text={self._text!r} names a column, but none of these files is a table of documents. "
            'If their names do not say what they are, pass format=, such as format="jsonl". '
            "Otherwise leave text= out."
        )


def readable(files: list[File]) -> list[File]:
    """The files that are no pictures, R workspaces or the like."""
    known = [file for file in files if format_of(file.name)]
    if others := [file for file in files if not format_of(file.name)]:
        if not known:
            raise InputError(f"Cannot read the format of {_some(others)}. {CONVERT}")
        warn(f"Skipped {_some(others)}: not text or a table. {CONVERT}")
    return known


def partition_keys(file: File) -> list[tuple[str, str | None]]:
    """The columns that a partitioned table keeps in its folders' names, as in year=1999/."""
    return [
        (unquote(key), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for key, value in _PARTITION.findall(file.label)
    ]


def _is_note(file: File, others: Container[str]) -> bool:
    """Whether a file is a README or code, or a copy of another in a less exact format."""
    format, stem = format_of(file.name) or "", file.name.rpartition(".")[0]
    is_note = format in TEXTS and bool(_NOTE.fullmatch(PurePath(file.label).name))
    return is_note or any(f"{stem}.{suffix}" in others for suffix in _TWINS.get(format, []))


def _some(files: list[File]) -> str:
    names = ", ".join(file.name for file in files[:3])
    return f"{names} and {len(files) - 3:,} more" if len(files) > 3 else names
