"""An open file to its bytes and then its text, with nothing replaced or dropped."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from pmemb.errors import FileAccessError, InputError, PmembError

BLOCK = 1_000_000  # bytes or characters read at once

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # a zero byte, or one that could not be decoded


def buffered(blocks: Iterable[bytes]) -> io.BufferedReader:
    """A stream of these blocks, whose `peek` shows the first."""
    return io.BufferedReader(_Blocks(iter(blocks)), BLOCK)


def decompressed(file: IO[bytes]) -> io.BufferedReader:
    """A file's content. Its first bytes, not its name, tell how it is compressed."""
    stream = buffered(_blocks(file))
    start = stream.peek()
    if start.startswith(b"\x1f\x8b"):
        return buffered(_blocks(gzip.open(stream)))
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", start):
        return buffered(_joined_streams(stream, bz2.BZ2Decompressor))
    if start.startswith(b"\xfd7zXZ\x00"):
        return buffered(_joined_streams(stream, lzma.LZMADecompressor))
    return stream


def decoded(
    stream: io.BufferedReader, name: str, encoding: str | None, mixed: bool = False
) -> Iterator[str]:
    """Yield a stream's text in chunks, with every line ending as a line feed.

    A byte-order mark decides the encoding, then `encoding`, then UTF-8. With `mixed`, a stream
    that is plainly UTF-8 is read as that whatever `encoding` says.
    """
    start, line = stream.peek(), 1
    # Text in an older encoding is next to never valid UTF-8, unless it is all ASCII.
    if mixed and encoding and not start.isascii() and is_utf8(start):
        encoding = None
    marked = (codec for mark, codec in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    encoding = next(marked, encoding or "utf-8")
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    try:
        for chunk in iter(partial(text.read, BLOCK), ""):
            if ("\0" in chunk or not chunk.isascii()) and (bad := _NOT_TEXT.search(chunk)):
                line += chunk.count("\n", 0, bad.start())
                raise _not_text(name, line, encoding, ord(bad[0]) % 256)
            yield chunk.removeprefix("\ufeff") if line == 1 else chunk
            line += chunk.count("\n")
    except UnicodeError as error:  # UTF-16 that is cut short, or of unknown byte order
        raise _not_text(name, line, encoding, 0) from error


def lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yield each line with its line feed, however long it is."""
    held: list[str] = []
    for chunk in chunks:
        ended, feed, rest = chunk.rpartition("\n")
        if feed:
            yield from io.StringIO("".join([*held, ended, feed]))
            held = []
        held.append(rest)
    if last := "".join(held):
        yield last


def batched[T](items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Gather items into lists, each ending where their sizes add up to more than `limit`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size > limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def is_utf8(start: bytes) -> bool:
    """Whether these first bytes of a file are valid UTF-8."""
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(start)
        return True
    return False


def require_encoding(encoding: str | None) -> None:
    """Refuse a name that Python knows no text encoding by."""
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError) as error:
        raise InputError(
            f"encoding={encoding!r} is unknown. Use a name such as 'utf-8', 'cp1252' or 'cp1251'."
        ) from error


@contextmanager
def explained(name: str, damaged: type[PmembError] = InputError) -> Iterator[None]:
    """Turn a failure to read into an error that names the file."""
    try:
        yield
    except PmembError:
        raise
    except UnicodeDecodeError as error:  # from a file that the user opened as text
        raise InputError(f"{name}: {error}. Open it with the right encoding=.") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise FileAccessError(f"Cannot read {name}: {error.strerror}.") from error
        raise damaged(f"{name} is cut short or damaged ({error}). Copy it again.") from error


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks = filter(None, blocks)
        self.rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.blocks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


def _blocks(file: Any) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK), b"")


def _joined_streams(file: IO[bytes], new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompress stream after stream, past the zeros that may pad them.

    `bz2.open` and `lzma.open` end in silence at padding, and at a later stream that is damaged.
    """
    decompressor = None
    for data in _blocks(file):
        while decompressor is not None or (data := data.lstrip(b"\0")):
            decompressor = decompressor or new_decompressor()
            yield decompressor.decompress(data, BLOCK)
            data = decompressor.unused_data
            if decompressor.eof:
                decompressor = None
            elif decompressor.needs_input:
                break
    if decompressor is not None:
        raise EOFError("it ends inside a compressed stream")


def _not_text(name: str, line: int, encoding: str, byte: int) -> InputError:
    if byte == 0:
        return InputError(
            f"{name}, line {line}: this is not plain text in {encoding}, or holds a zero byte. If "
            "it is UTF-16, pass encoding='utf-16-le' or 'utf-16-be'. Otherwise save it as text, "
            "or leave it out."
        )
    return InputError(
        f"{name}, line {line}: byte {byte:#04x} cannot be decoded ({encoding}). Save the file as "
        "UTF-8, or pass its encoding, such as encoding='cp1252' (Western European, Latin-1) or "
        "encoding='cp1251' (Cyrillic)."
    )
