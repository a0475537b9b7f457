"""The files that a path, a pattern or a zip archive holds, and which of them hold documents.

fsspec's `open_files` finds nothing in a folder named "texts [1]", and loses one of two members of
an archive that share a name.
"""

import glob
import os
import re
import zipfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import IO, NamedTuple
from urllib.parse import unquote

import pandas as pd

from pmemb import errors
from pmemb.corpus.formats import streams
from pmemb.corpus.formats.columns import named_columns
from pmemb.corpus.formats.registry import CONVERT, DOCUMENTS, TEXTS, Reading, format_of
from pmemb.corpus.formats.streams import explained
from pmemb.errors import InputError, MissingFileError, PmembError, argument, warn, wording

# Spark and Hive leave _SUCCESS and _metadata beside their tables.
_HIDDEN = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata", re.IGNORECASE
)
_NOTE = re.compile(
    r"(?i)([\d_]*read_?me([-_. ].*)?|licen[cs]e|copying|citation|codebook|changelog|makefile"
    r"|requirements)(\.\w+)?|.*\.(py|ipynb|r|rmd|qmd|rproj|do|sps|sas|jl|sql"
    r"|sh|bat|js|css|ya?ml|toml|cfg|bib|bak)"
)
# For each format, the suffixes under which a better copy of the same text may lie beside it.
_TWINS = {"pdf": ["txt", "docx"], "docx": ["txt"], "html": ["txt", "xml"], "tei": ["txt"]}
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")


class File(NamedTuple):
    """A file on disk or in a zip archive."""

    path: Path
    label: str  # as the metadata gives it
    member: zipfile.ZipInfo | None = None

    @property
    def name(self) -> str:
        """As messages give it."""
        return f"{self.path}/{self.member.filename}" if self.member else str(self.path)


def find_files(source: str | os.PathLike[str]) -> tuple[list[File], bool]:
    """The files that a path or pattern names, and whether it names a collection of files."""
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        return list_files([Path(path)], Path(path)), True
    if os.path.exists(path):
        files = list_files([Path(path)])
        return files, len(files) != 1 or format_of(files[0].name) in DOCUMENTS
    matches = map(Path, sorted(glob.glob(path, recursive=True)))
    paths = [match for match in matches if not _HIDDEN.fullmatch(match.name)]
    if not paths:
        raise _missing(source)
    return list_files([match for match in paths if match.is_file()] or paths), True


def list_files(paths: list[Path], root: Path | None = None) -> list[File]:
    """The files at or under these paths, labelled from `root` or the folder that they share."""
    for path in paths:
        if not os.path.exists(path):
            raise _missing(path)
    base = os.path.abspath(root) if root else _shared_folder(paths)
    leaves = [leaf for path in paths for leaf in _walk(path)]
    leaves += [Path(table) for leaf in leaves if os.path.isfile(table := _speakers_of(str(leaf)))]
    # By label, because a recursive listing names a file both itself and through its folder.
    labelled = {_label(leaf, base): leaf for leaf in leaves}
    return [file for label, leaf in labelled.items() for file in _unpack(leaf, label)]


def open_each(files: Iterable[File]) -> Iterator[tuple[File, IO[bytes]]]:
    """Yield each file with its stream. Only one file or archive is open at a time."""
    for path, group in groupby(files, lambda file: file.path):
        members = list(group)
        with explained(str(path)), path.open("rb") as raw:
            archive = zipfile.ZipFile(raw) if members[0].member else None
            for file in members:
                try:
                    stream = archive.open(file.member) if archive and file.member else raw
                except RuntimeError as error:  # a password, or a method that Python lacks
                    raise InputError(f"Cannot read {path}: {error}. Unpack it first.") from error
                yield file, stream


@contextmanager
def open_one(path: str | os.PathLike[str]) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and the stream of a single file, which may be in a zip archive."""
    if not os.path.exists(source := os.path.expanduser(path)):
        raise MissingFileError(f"There is no file {path}. Check the path.")
    if os.path.isdir(source) or len(files := _unpack(Path(source), source)) != 1:
        raise errors.FileAccessError(
            f"Cannot read {path}: it is a folder of files. Name one of them."
        )
    for file, raw in open_each(files):
        yield file.name, raw


def read_text(path: str, encoding: str | None = None) -> str:
    """The whole of a small file."""
    streams.require_encoding(encoding)
    with open_one(path) as (name, raw):
        return "".join(streams.OpenFile(raw, name, encoding=encoding).chunks())


def _speakers_of(name: str, language: str = "") -> str:
    """The name that ParlaMint gives to the table about a text file's speeches."""
    return f"{name[:-4]}-meta{language}.tsv" if name.endswith(".txt") else ""


def _walk(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    with explained(str(path)):
        names = sorted(name for name in os.listdir(path) if not _HIDDEN.fullmatch(name))
    return [leaf for name in names for leaf in _walk(path / name)]


def _unpack(path: Path, label: str) -> list[File]:
    if path.suffix.lower() != ".zip":
        return [File(path, label)]
    with explained(str(path)), path.open("rb") as raw, zipfile.ZipFile(raw) as archive:
        streams.require_modest_zip(raw, str(path))
        if "[Content_Types].xml" in archive.namelist():
            raise InputError(f"{path} is an Office document. Rename it .docx or .xlsx.")
        members = sorted(archive.infolist(), key=lambda member: PurePath(member.filename))
    return [
        File(path, f"{label}/{member.filename}", member)
        for member in members
        if not (member.is_dir() or any(map(_HIDDEN.fullmatch, PurePath(member.filename).parts)))
    ]


def _shared_folder(paths: list[Path]) -> str | None:
    try:
        return os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
    except ValueError:  # they are on different Windows drives
        return None


def _label(path: Path, base: str | None) -> str:
    label = PurePath(os.path.relpath(path, base) if base else os.path.abspath(path)).as_posix()
    # A name that is not valid Unicode could not be stored in a DataFrame.
    return label.encode(errors="backslashreplace").decode()


def _missing(source: str | os.PathLike[str]) -> MissingFileError:
    name = os.fspath(source)
    remedy = "Check the path." + wording(" To pass text itself, put it in a list: [text].")
    if re.match(r"\w+://", name):
        remedy = "Download the file first."
    return MissingFileError(f"No file or folder is found at {name[:200]!r}. {remedy}")


class Collection:
    """The files to read, and those to skip because they only describe the others."""

    def __init__(self, files: list[File], reading: Reading) -> None:
        self._reading, self._text = reading, reading.text
        self.partition_columns: set[str] = set()
        by_name = {file.name: file for file in files}
        # ParlaMint keeps a table about each text file's speeches beside it, and a translation.
        self._speakers = {f: by_name[n] for f in files if (n := _speakers_of(f.name)) in by_name}
        aside = {_speakers_of(f.name, language) for f in self._speakers for language in ("", "-en")}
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
            if is_plain or not (self._has_plain_files or isinstance(error, errors.NoTextError)):
                raise
            self._unread.append(error)
            return []

    def frames(self, file: File, raw: IO[bytes]) -> Iterator[pd.DataFrame]:
        """Yield a table's rows, or none if it only describes the documents."""
        frames = self._frames(file, raw)
        if (first := next(frames, None)) is None:
            return
        if self._is_side_table(first):
            self._side_tables.append(file)
            return
        # A partitioned table keeps some columns in its folders' names, as in year=1999/.
        keys = {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, value in _PARTITION.findall(file.label)
            if unquote(key) not in first
        }
        self.partition_columns.update(keys)
        yield from (frame.assign(**keys) for frame in chain([first], frames))

    def report(self, has_metadata: bool) -> None:
        """Warn of the files that were skipped."""
        if self._text is not None and self._tables and self._side_tables == self._tables:
            raise self._no_table()
        if self._unread and len(self._unread) == len(self.files):
            raise self._unread[0]
        if self._unread:
            warn(f"Skipped {len(self._unread):,} files. The first: {self._unread[0]}")
        if self._notes:
            warn(f"Skipped {_some(self._notes)}, as notes, code or second copies of documents.")
        if self._side_tables and not has_metadata:
            warn(
                f"Skipped {_some(self._side_tables)}, which seems to describe the documents and "
                f"not to hold them. To merge it in, give it as {argument('metadata')}. To read it "
                f"as documents, pass it alone, and name its text column with {argument('text')}."
            )

    def _frames(self, file: File, raw: IO[bytes]) -> Iterator[pd.DataFrame]:
        if file not in self._speakers:
            return self._reading.frames(raw, file.name)
        lines = streams.lines(self._reading.open(raw, file.name).chunks())
        rows = [line.partition("\t")[::2] for line in lines]
        speeches = pd.DataFrame([row for row in rows if row[0].strip()], columns=["ID", "text"])
        for table, stream in open_each([self._speakers[file]]):
            about = replace(self._reading, text="ID", format="tsv").table(stream, table.name)
        if "ID" not in about or not speeches["ID"].isin(about["ID"]).any():
            raise InputError(f"{self._speakers[file].name} lists no ID of {file.name}. Move it.")
        return iter([speeches.merge(about.drop_duplicates("ID").replace("-", None), "left", "ID")])

    def _is_side_table(self, first_rows: pd.DataFrame) -> bool:
        """Whether a table lists the text files, or lacks the text that other files have."""
        if named := named_columns(first_rows, self._text):
            return self._lists_texts(first_rows.filter(named))
        is_among_texts = self._text is None and len(self._texts) > len(self._tables)
        return is_among_texts or self._lists_texts(first_rows) or self._has_named_table

    def _lists_texts(self, table: pd.DataFrame) -> bool:
        """Whether most cells of some column are names of the text files."""
        for _, cells in table.head(100).items() if self._texts else ():
            n_names = sum(isinstance(cell, str) and cell in self._text_names for cell in cells)
            if n_names > len(cells) / 2:
                return True
        return False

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
        tables = (self._frames(file, raw) for file, raw in open_each(self._tables))
        return any(named_columns(next(frames, pd.DataFrame()), self._text) for frames in tables)

    def _no_table(self) -> InputError:
        return InputError(
            f"{argument('text', self._text)} names a column, but none of these files is a table of "
            "documents. Leave it out; or, if the files' names do not give their format, pass it, "
            f"as in {argument('format', 'jsonl')}."
        )


def readable(files: list[File]) -> list[File]:
    """The files that are no pictures, R workspaces or the like."""
    known = [file for file in files if format_of(file.name)]
    if others := [file for file in files if not format_of(file.name)]:
        if not known:
            raise InputError(f"Cannot read the format of {_some(others)}. {CONVERT}")
        warn(f"Skipped {_some(others)}, which pmemb cannot read. {CONVERT}")
    return known


def _is_note(file: File, others: Container[str]) -> bool:
    """Whether a file is a README or code, or a copy of another in a less exact format."""
    format, stem = format_of(file.name) or "", file.name.rpartition(".")[0]
    is_note = format in TEXTS and bool(_NOTE.fullmatch(PurePath(file.label).name))
    return is_note or any(f"{stem}.{suffix}" in others for suffix in _TWINS.get(format, []))


def _some(files: list[File]) -> str:
    names = ", ".join(file.name for file in files[:3])
    return f"{names} and {len(files) - 3:,} more" if len(files) > 3 else names
