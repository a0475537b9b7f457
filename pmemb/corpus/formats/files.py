"""Finding the files that a path, a pattern or a zip archive holds.

fsspec's `open_files` finds nothing in a folder named "texts [1]", and loses one of two members of
an archive that share a name.
"""

import glob
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from pmemb.corpus.formats.dispatch import DOCUMENTS, format_of
from pmemb.corpus.formats.streams import (
    decoded,
    decompressed,
    explained,
    require_encoding,
    require_modest_zip,
)
from pmemb.errors import FileAccessError, InputError, MissingFileError

# Spark and Hive leave _SUCCESS and _metadata beside their tables.
_HIDDEN = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata", re.IGNORECASE
)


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
    leaves += [Path(table) for leaf in leaves if os.path.isfile(table := speakers_of(str(leaf)))]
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
        raise FileAccessError(f"Cannot read {path}: it is a folder of files. Name one of them.")
    for file, raw in open_each(files):
        with explained(file.name):
            yield file.name, raw


def read_text(path: str, encoding: str | None = None) -> str:
    """The whole of a small file."""
    require_encoding(encoding)
    with open_one(path) as (name, raw):
        return "".join(decoded(decompressed(raw, name), name, encoding))


def speakers_of(name: str, language: str = "") -> str:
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
        require_modest_zip(raw, str(path))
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
    remedy = "Check the path. To pass text itself, put it in a list: [text]."
    if re.match(r"\w+://", name):
        remedy = "Download the file first."
    return MissingFileError(f"No file or folder is found at {name[:200]!r}. {remedy}")
