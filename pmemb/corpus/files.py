"""Finding files, and opening them through their compression."""

import bz2
import glob
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import regex

from pmemb.errors import FileAccessError, InputError, MissingFileError, PmembError

_COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz"}
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_NOT_TEXT = regex.compile(
    r"\.(pdf|docx?|rtf|odt|ods|xls|pptx?|epub|png|jpe?g|gif|tiff?|mp[34]|wav"
    r"|tar|tgz|7z|rar|zst|pkl|pickle|npy|npz|nc|rds|dta|sav|feather|sqlite)"
)
_HIDDEN = regex.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", regex.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip archive."""

    name: str  # as messages give it
    label: str  # as the metadata gives it
    opener: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @property
    def is_readable(self) -> bool:
        """False for pictures, word-processor files and the like."""
        return not _NOT_TEXT.fullmatch(self.suffix)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes. Their start, not the name, tells how they are compressed."""
        with explained(self.name), self.opener() as raw:
            yield decompressed(raw)


def suffix_of(name: str) -> str:
    """The suffix that tells a file's format, past any that tells its compression."""
    path = PurePath(name.lower())
    return path.with_suffix("").suffix if path.suffix in _COMPRESSED_SUFFIXES else path.suffix


def decompressed(raw: Any) -> IO[bytes]:
    """Wrap a binary stream in the decompressor that it needs, if any."""
    start = raw.peek(10) if hasattr(raw, "peek") else b""
    openers = (opener for magic, opener in _DECOMPRESSORS.items() if regex.match(magic, start))
    return next((opener(raw) for opener in openers), raw)


def find_files(source: str | os.PathLike[str]) -> tuple[list[File], bool]:
    """The files that a path or pattern names, and whether it names a collection of files."""
    path = Path(os.path.expanduser(source))
    if not os.fspath(source):
        raise _missing(source)
    if os.path.isdir(path):
        return list_files(_walk(path), path), True
    if os.path.exists(path):
        files = list_files([path], path.parent)
        return files, len(files) != 1
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if not (paths := [match for match in matches if not _HIDDEN.fullmatch(match.name)]):
        raise _missing(source)
    return list_files([match for match in paths if match.is_file()] or paths), True


def list_files(paths: list[Path], root: Path | None = None) -> list[File]:
    """The files at or under these paths, labelled from `root` or the folder that they share."""
    for path in paths:
        if not os.path.exists(path):
            raise _missing(path)
    base = root or os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
    leaves = [leaf for path in paths for leaf in (_walk(path) if path.is_dir() else [path])]
    # By label, because a recursive listing names a file both itself and through its folder.
    labelled = {Path(os.path.relpath(leaf, base)).as_posix(): leaf for leaf in leaves}
    return [file for label, leaf in labelled.items() for file in _unpack(leaf, label)]


def _walk(folder: Path) -> list[Path]:
    with explained(str(folder)):
        names = sorted(name for name in os.listdir(folder) if not _HIDDEN.fullmatch(name))
    entries = [folder / name for name in names]
    return [path for entry in entries for path in (_walk(entry) if entry.is_dir() else [entry])]


def _unpack(path: Path, label: str) -> list[File]:
    if path.suffix.lower() != ".zip":
        # A name that is not valid Unicode could not be stored in a DataFrame.
        label = label.encode(errors="backslashreplace").decode()
        return [File(str(path), label, lambda: path.open("rb"))]
    with explained(str(path)):
        archive = zipfile.ZipFile(path)  # open for as long as its members are held
    names = sorted((name for name in archive.namelist() if name[-1] != "/"), key=PurePath)
    return [
        File(f"{path}/{name}", f"{label}/{name}", partial(_open_member, archive, name))
        for name in names
        if not any(map(_HIDDEN.fullmatch, PurePath(name).parts))
    ]


def _open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    try:
        return archive.open(name)
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"Cannot read {archive.filename}: {error}. Unpack it first.") from error


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to read into an error that names the file."""
    try:
        yield
    except PmembError:
        raise
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise FileAccessError(f"Cannot read {name}: {error.strerror}.") from error
        raise InputError(f"{name} is cut short or damaged ({error}). Copy it again.") from error


def _missing(source: str | os.PathLike[str]) -> MissingFileError:
    name = os.fspath(source)
    remedy = "Check the path. To pass text itself, put it in a list: [text]."
    if regex.match(r"\w+://", name):
        remedy = "Download the file first."
    return MissingFileError(f"No file or folder is found at {name[:200]!r}. {remedy}")
