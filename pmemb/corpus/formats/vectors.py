"""Anybody's word vectors, from memory or from the files of word2vec, GloVe and fastText.

gensim's reader fills a row of one number with copies of it, fails on GloVe's own words with
spaces, holds every row, and needs Python 3.13 or older.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, dropwhile
from typing import Any

import numpy as np
import pandas as pd
from more_itertools import peekable

from pmemb import storage
from pmemb.corpus.formats import streams
from pmemb.corpus.formats.files import open_one
from pmemb.errors import InputError, InputTypeError, import_extra, warn, wording

type Embedding = Any
"""A `Fit`, a gensim model or its vectors, a vector file's path, a DataFrame or a mapping."""

type Keep = Callable[[str], bool]
type Rows = Iterator[tuple[str, np.ndarray | None]]
"""Each word of a file, with its vector if it is kept."""

_LAYOUT = "Each line must hold a word and then its numbers, as in 'war 0.25 -1.5'."
_SHAPE = "An embedding needs one row of numbers for each word, all of the same length"
_SIZES = re.compile(rb"(\d+) (\d+) *\r?\n")
_FASTTEXT_MODEL = (793_712_314).to_bytes(4, "little")  # how its .bin and .ftz start
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_CUT_LETTER = re.compile("[\udc80-\udcff]")  # word2vec cuts a long word at any byte
_LONGEST_WORD = 10_000  # bytes
# Generous, so that a badly spelled number is reported and not taken as part of a word.
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,]*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def read_vectors(source: Embedding, keep: Keep | None = None) -> tuple[list[str], np.ndarray]:
    """Read an embedding.

    Parameters
    ----------
    source : path, Fit, gensim model or vectors, DataFrame or mapping
        A file may be word2vec's text or binary, GloVe's or fastText's ``.vec``, and compressed.
    keep : callable, optional
        Takes a word and says whether it is wanted. The rest of a file is never held in memory.

    Returns
    -------
    words : list of str
        Each once, in the source's order. There are none if `keep` refuses them all.
    vectors : numpy.ndarray
        A new array of finite float64, with a row for each word.
    """
    keep = keep or (lambda word: True)
    if isinstance(source, str | os.PathLike):
        words, vectors = _read_word2vec(source, keep)
        rows = list(range(len(words)))
    else:
        words, vectors, present = _in_memory(source)
        is_word = np.array([isinstance(word, str) for word in words])
        if not is_word.any():
            raise InputError(f"The vectors are labelled {words[:3]}. Put the words in the index.")
        if not is_word.all():
            warn(
                f"Dropped {np.sum(~is_word):,} vectors whose label is no word. pandas reads null "
                "and nan as missing, unless it is given keep_default_na=False."
            )
        rows = [row for row in np.flatnonzero(is_word * present).tolist() if keep(words[row])]
    first: dict[str, int] = {}
    repeats = [words[row] for row in rows if first.setdefault(words[row], row) != row]
    if repeats:
        warn(f"Kept only the first vector of each repeated word, such as {repeats[0]!r}.")
    words, vectors = list(first), vectors[list(first.values())].astype(float, copy=False)
    if len(broken := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise InputError(
            f"The vector of {words[broken[0]]!r} is not finite. Drop the word or retrain."
        )
    return words, vectors


def to_gensim(words: list[str], counts: np.ndarray, vectors: np.ndarray) -> Any:
    """See `Fit.to_gensim`."""
    keyed = import_extra("gensim.models", "gensim").KeyedVectors(vectors.shape[1])
    keyed.add_vectors(list(words), vectors.astype(np.float32))
    keyed.expandos["count"] = counts.copy()
    return keyed


def write_word2vec(
    path: storage.PathLike, words: list[str], vectors: np.ndarray, binary: bool, space: str | None
) -> None:
    """See `Fit.save_word2vec`."""
    if space is not None:
        words = [space.join(re.split(r"\s", word)) for word in words]
    if unwritable := [word for word in words if not re.fullmatch(r"[^\s\ud800-\udfff]+", word)]:
        raise InputError(
            f"word2vec's format cannot hold a word that is empty or has white space, such as "
            f'{unwritable[:5]}. Pass space="_", or use Fit.save or Fit.to_gensim.'
        )
    if len(set(words)) < len(words):
        raise InputError(f"space={space!r} makes two words the same. Choose another mark.")
    if str(path).endswith((".gz", ".bz2", ".xz")):
        raise InputError(
            f"{path} would not be compressed. Name it .txt or .bin; compress it after."
        )
    numbers = " ".join(["%.9g"] * vectors.shape[1])
    with storage.replacing(path) as draft, draft.open("wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors.astype("<f4")):
            body = vector.tobytes() if binary else (numbers % tuple(vector.tolist())).encode()
            file.write(word.encode() + b" " + body + b"\n")


def _read_word2vec(path: storage.PathLike, keep: Keep) -> tuple[list[str], np.ndarray]:
    """The kept words and their vectors, from a text or binary file, compressed or not."""
    words, vectors, n_rows, n_broken = [], [], 0, 0
    with open_one(path) as (name, raw):
        n_words, dim, rows = _open(streams.OpenFile(raw, name).blocks, name, keep)
        for word, vector in rows:
            n_rows += 1
            if not word or _CUT_LETTER.search(word):
                n_broken += 1
            elif vector is not None:
                words.append(word)
                vectors.append(vector)
    if n_rows == 0 or n_words not in (None, n_rows):
        raise InputError(
            f"{path} announces {n_words} words and holds {n_rows}. Copy it again if it is cut "
            "short; if you edited it, delete its first line."
        )
    if n_broken == n_rows:
        raise InputError(f"{path} has no word in UTF-8. Save it so. {_LAYOUT}")
    if n_broken:
        warn(f"Skipped {n_broken:,} rows of {path} whose word is empty, or is not whole UTF-8.")
    return words, np.array(vectors, np.float32).reshape(len(words), dim)


def _open(blocks: peekable[bytes], name: str, keep: Keep) -> tuple[int | None, int, Rows]:
    """The number of words if the file states it, the dimension, and the rows."""
    start = blocks.peek(b"")
    if start.startswith(_FASTTEXT_MODEL):
        raise InputError(
            f"{name} is a whole fastText model. Give the .vec file that is published with it."
            + wording(" Or pass what gensim.models.fasttext.load_facebook_vectors makes of it.")
        )
    sizes = _SIZES.match(start)
    if sizes and _is_binary(start[sizes.end() :], int(sizes[2])):
        blocks.prepend(next(blocks)[sizes.end() :])
        return int(sizes[1]), int(sizes[2]), _binary_rows(blocks, int(sizes[2]), keep)
    lines = _text_lines(blocks, name)
    first = next(lines, None)
    if first is None:
        raise InputError(f"{name} is empty. {_LAYOUT}")
    if start.startswith(b"\x80"):
        raise InputError(f"{name} is a binary pickle. Open it with gensim, and pass the result.")
    fields = _fields(first[1])
    if first[1].startswith(" ") and _NUMBER.fullmatch(fields[0]) and "." in fields[0]:
        fields.insert(0, "")  # an empty word
    if len(fields) == 2 and all(map(str.isdecimal, fields)):
        n_words, dim = map(int, fields)
        return n_words, dim, _text_rows(lines, dim, name, keep)
    if not (dim := _n_values(fields)):
        raise InputError(
            f"Line {first[0]} of {name} has 0 values. {_LAYOUT} If it is a CSV file, save it with "
            "spaces for its commas, and no header."
            + wording(" Or pass pandas.read_csv(path, index_col=0, keep_default_na=False).")
        )
    return None, dim, _text_rows(chain([first], lines), dim, name, keep)


def _is_binary(body: bytes, dim: int) -> bool:
    """Whether what follows the line of sizes is neither a row of numbers nor any other text."""
    values = _fields(body.partition(b"\n")[0].decode("latin-1").strip())[body[:1] != b" " :]
    if len(values) >= dim and all(map(_NUMBER.fullmatch, values[-dim:])):
        return False
    return bool(_CONTROL_BYTE.search(body)) or not streams.is_utf8(body)


def _binary_rows(blocks: peekable[bytes], dim: int, keep: Keep) -> Rows:
    """A row is a word, a space and `dim` little-endian floats. A line feed may follow."""
    row = re.compile(rb"\n?([^ ]{0,%d}) (.{%d})" % (_LONGEST_WORD, 4 * dim), re.DOTALL)
    held = b""
    while len(held) <= _LONGEST_WORD + 4 * dim and (block := next(blocks, None)):
        held, at = held + block, 0
        while match := row.match(held, at):
            word = match[1].decode(errors="surrogateescape")
            yield word, np.frombuffer(match[2], "<f4") if keep(word) else None
            at = match.end()
        held = held[at:]


def _text_lines(blocks: peekable[bytes], name: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    chunks = streams.decoded(blocks, name, None, lenient=True)
    try:
        for number, line in enumerate(streams.lines(chunks), 1):
            if line := line.replace("\t", " ").rstrip(" \n"):
                yield number, line
    except streams.EncodingError as error:
        raise InputError(
            f"{name} is neither UTF-8 text nor word2vec's binary format. Save it as UTF-8; or, if "
            "it is a whole model, open it with pmemb.load or gensim and pass the result."
        ) from error


def _text_rows(lines: Iterator[tuple[int, str]], dim: int, name: str, keep: Keep) -> Rows:
    for number, line in lines:
        word = line.partition(" ")[0]
        is_unwanted = line.count(" ") == dim and not keep(word)
        if is_unwanted or (not word and len(_fields(line)) == dim):
            yield word, None  # without the cost of parsing its numbers
        else:
            word, vector = _parse(_fields(line), dim, f"Line {number} of {name}")
            yield word, vector if keep(word) else None


def _parse(fields: list[str], dim: int, where: str) -> tuple[str, np.ndarray]:
    word, values = fields[:-dim], fields[-dim:]
    # GloVe's own files have words with spaces (". . ."), but a number there is one too many.
    if not word or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
        found = _n_values(fields)
        raise InputError(f"{where} has {found} values, and the first calls for {dim}. {_LAYOUT}")
    try:
        return " ".join(word), np.array(values, dtype=np.float32)
    except ValueError as error:
        raise InputError(f"{where}: {str(error)[:80]}. {_LAYOUT}") from error


def _fields(line: str) -> list[str]:
    # Not a bare split(): a no-break space can be a word, or part of one.
    return list(filter(None, line.split(" ")))


def _n_values(fields: list[str]) -> int:
    """How many fields there are from the first number after the word."""
    return len(list(dropwhile(lambda field: not _NUMBER.fullmatch(field), fields[1:])))


def _in_memory(source: Embedding) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The words, their vectors, and which of them the source really has a vector for."""
    if isinstance(source, pd.DataFrame):
        return list(source.index), _matrix(source.to_numpy(), len(source)), np.ones(len(source))
    if isinstance(source, Mapping):
        return list(source), _matrix(list(source.values()), len(source)), np.ones(len(source))
    model: Any = getattr(source, "wv", source)
    for attribute in ("index_to_key", "words"):
        if hasattr(model, attribute) and hasattr(model, "vectors"):
            words = list(getattr(model, attribute))
            vectors = _matrix(model.vectors, len(words))
            # A fit has zeros for the words that its text lacks.
            return words, vectors, vectors.any(axis=1)
    raise InputTypeError(
        "An embedding is a Fit, gensim vectors, the path of a word2vec or GloVe file, or a "
        f"DataFrame indexed by word, not {type(source).__name__}. "
        "Label an array with pd.DataFrame(vectors, index=words)."
    )


def _matrix(vectors: Any, n_words: int) -> np.ndarray:
    is_float32 = getattr(vectors, "dtype", None) == np.float32  # too large, maybe, to widen whole
    try:
        matrix = np.asarray(vectors, dtype=np.float32 if is_float32 else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{_SHAPE}. In a DataFrame, the words go in the index.") from error
    if matrix.ndim != 2 or len(matrix) != n_words or not matrix.size:
        raise InputError(f"{_SHAPE}, not shape {matrix.shape} for {n_words} words.")
    return matrix
