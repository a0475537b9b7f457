"""Reading vectors from word2vec's and GloVe's text formats."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any

import numpy as np

from pmemb.errors import FileAccessError, InputError, MissingFileError
from pmemb.storage import PathLike

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LAYOUT = "Each line must hold a word and then its numbers, as in 'war 0.25 -1.5'."

type Line = tuple[int, list[str]]
"""A line's number and its fields."""


def read_vectors(path: PathLike) -> tuple[list[str], np.ndarray]:
    """The words and vectors of a text file, with or without word2vec's line of sizes."""
    try:
        return _parse(_lines(Path(path).expanduser()), path)
    except FileNotFoundError as error:
        raise MissingFileError(f"There is no file {path}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8; or, if it is a binary model, open it "
            "with pmemb.load or gensim and pass the result."
        ) from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise FileAccessError(f"Cannot read {path}: {error}. Give a whole text file.") from error


def _lines(path: Path) -> Iterator[Line]:
    opener = _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with opener(path, "rt", encoding="utf-16" if is_wide else "utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            # Not a bare split(): a no-break space can be a word, or part of one.
            if fields := list(filter(None, line.rstrip("\n").replace("\t", " ").split(" "))):
                yield number, fields


def _parse(lines: Iterator[Line], path: PathLike) -> tuple[list[str], np.ndarray]:
    n_words, dim, lines = _sizes(lines, path)
    rows = [_row(line, dim, path) for line in lines]
    if not rows or n_words not in (None, len(rows)):
        raise InputError(
            f"{path} announces {n_words} words and holds {len(rows)}. Copy it again if it is cut "
            "short; if you edited it, delete its first line."
        )
    return [word for word, _ in rows], np.stack([vector for _, vector in rows])


def _sizes(lines: Iterator[Line], path: PathLike) -> tuple[int | None, int, Iterator[Line]]:
    """The number of words if the file states it, the dimension, and the lines of vectors."""
    first = next(lines, None)
    if first is None:
        raise InputError(f"{path} is empty. {_LAYOUT}")
    fields = first[1]
    if len(fields) == 2 and all(map(str.isdecimal, fields)):
        return int(fields[0]), int(fields[1]), lines
    return None, _n_values(fields), chain([first], lines)


def _row(line: Line, dim: int, path: PathLike) -> tuple[str, np.ndarray]:
    number, fields = line
    word, values = fields[:-dim], fields[-dim:]
    # GloVe's own files have words with spaces (". . ."), but a number there is one too many.
    if not word or (len(word) > 1 and _is_number(word[-1])):
        found = _n_values(fields)
        expected = f", and its first line calls for {dim}" if dim else ""
        raise InputError(f"Line {number} of {path} has {found} values{expected}. {_LAYOUT}")
    try:
        return " ".join(word), np.array(values, dtype=np.float32)
    except ValueError as error:
        raise InputError(f"Line {number} of {path}: {str(error)[:80]}. {_LAYOUT}") from error


def _n_values(fields: list[str]) -> int:
    """How many fields there are from the first number after the word."""
    return len(list(dropwhile(lambda field: not _is_number(field), fields[1:])))


def _is_number(field: str) -> bool:
    """Generous, so that a badly spelled number is reported and not taken as part of a word."""
    return bool(re.fullmatch(r"[-+−]?([.,]?\d[\d.,]*(e[-+]?\d+)?|nan|inf)", field, re.IGNORECASE))
