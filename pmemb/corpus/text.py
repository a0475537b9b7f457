"""Bytes to text, in chunks of bounded size, with nothing replaced or dropped."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import regex

from pmemb.errors import InputError

CHUNK = 1_000_000
LONGEST_RUN = 10_000_000  # characters with no whitespace

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LAST_SPACE = regex.compile(r"(?r)\s")


def require_encoding(encoding: str | None) -> None:
    """Refuse a name that Python knows no text encoding by."""
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError) as error:
        raise InputError(
            f"encoding={encoding!r} is unknown. Use a name such as 'utf-8', 'cp1252' or 'cp1251'."
        ) from error


def read_text(stream: IO, name: str, encoding: str | None, mixed: bool = False) -> Iterator[str]:
    """Yield a stream's text in chunks, with every line ending as a line feed.

    With `mixed`, a stream that is plainly UTF-8 is read as that whatever `encoding` says.
    """
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        for chunk in _decode(stream, encoding, mixed):
            chunk = newlines.decode(chunk)
            if "\0" in chunk:
                raise _not_text(name, line + chunk.count("\n", 0, chunk.index("\0")))
            yield chunk.removeprefix("\ufeff") if line == 1 else chunk
            line += chunk.count("\n")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, errors="replace")
        raise _undecodable(name, line + newlines.decode(before, True).count("\n"), error) from error
    except UnicodeError as error:  # UTF-16 of unknown byte order
        raise _not_text(name, line) from error
    yield newlines.decode("", True)


def cut(chunks: Iterable[str]) -> Iterator[str]:
    """Regroup text into parts of about `CHUNK` characters that end at a line break or a space."""
    held = ""
    for chunk in chunks:
        held += chunk
        while len(held) > CHUNK and (end := _boundary(held)):
            yield held[:end]
            held = held[end:]
        if len(held) > LONGEST_RUN:
            raise InputError(
                f"The text at {held[:40]!r} runs for over {LONGEST_RUN:,} characters with no "
                "space or line break. Split it into documents, or pass lists of tokens."
            )
    yield held


def whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yield each line with its line feed, however long it is."""
    held: list[str] = []
    for chunk in chunks:
        ended, feed, rest = chunk.rpartition("\n")
        if feed:
            yield from [line + "\n" for line in "".join([*held, ended]).split("\n")]
            held = []
        held.append(rest)
    if last := "".join(held):
        yield last


def _boundary(text: str) -> int:
    if end := text.rfind("\n", 0, CHUNK) + 1:
        return end
    space = _LAST_SPACE.search(text, 0, CHUNK) or _LAST_SPACE.search(text)
    return space.end() if space else 0


def _decode(stream: IO, encoding: str | None, mixed: bool) -> Iterator[str]:
    start = stream.read(CHUNK)
    blocks = chain([start], iter(lambda: stream.read(CHUNK), start[:0]))
    if isinstance(start, str):
        return blocks
    marked = (codec for mark, codec in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    assumed = "utf-8" if encoding is None or (mixed and _is_utf8(start)) else encoding
    return codecs.iterdecode(blocks, next(marked, assumed))


def _is_utf8(start: bytes) -> bool:
    """Text in an older encoding is next to never valid UTF-8, unless it is all ASCII."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(start).isascii()
    except UnicodeDecodeError:
        return False


def _undecodable(name: str, line: int, error: UnicodeDecodeError) -> InputError:
    return InputError(
        f"{name}, line {line}: byte {error.object[error.start]:#04x} cannot be decoded "
        f"({error.encoding}). Save the file as UTF-8, or pass its encoding, such as "
        "encoding='cp1252' (Western European, Latin-1) or encoding='cp1251' (Cyrillic)."
    )


def _not_text(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: a zero byte shows that this is not plain text. If it is UTF-16, "
        "pass encoding='utf-16-le' or 'utf-16-be'. Otherwise save it as text, or leave it out."
    )
