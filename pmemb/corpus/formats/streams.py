"""An open file to its bytes and then its text, with nothing replaced or dropped."""

import bz2
import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import IO, Any

from more_itertools import peekable

from pmemb import errors
from pmemb.errors import FileAccessError, InputError, PmembError, argument

BLOCK = 1_000_000  # bytes or characters read at once
# Prose packs to about a fifth. Past this size, a file may unpack to this many times its own.
LARGE, MOST_UNPACKED = 50_000_000, 200

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": partial(zlib.decompressobj, 31),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\x00": lzma.LZMADecompressor,
}
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # a zero byte, or one that could not be decoded


class DamagedFileError(InputError, FileAccessError):
    """A compressed file is cut short, or its bytes have changed."""


class EncodingError(InputError):
    """A file's bytes are no text in the encoding that they were read in."""


@dataclass(frozen=True)
class OpenFile:
    """What a format's reader is given. It takes the content once, in one of the forms below."""

    raw: IO[bytes]
    name: str  # as messages give it
    text: Hashable | None = None  # the text column that the user named
    encoding: str | None = None
    mixed: bool = False  # among files whose encodings may differ

    @cached_property
    def blocks(self) -> peekable[bytes]:
        """The bytes, decompressed. The first few tell how, and the file's name does not."""
        return peekable(self._read())

    def chunks(self) -> Iterator[str]:
        """The text, in chunks that may end anywhere."""
        # Text in an older encoding is next to never valid UTF-8, unless it is all ASCII.
        start = self.blocks.peek(b"")
        is_newer = self.mixed and self.encoding and not start.isascii() and is_utf8(start)
        return decoded(self.blocks, self.name, None if is_newer else self.encoding)

    def seekable(self) -> IO[bytes]:
        """For formats that are read from the end, which a decompressor or a pipe cannot do."""
        if isinstance(self.raw, io.BufferedReader | io.BytesIO) and self.raw.seekable():
            start = self.raw.read(4)
            self.raw.seek(-len(start), io.SEEK_CUR)
            if start in (b"PAR1", b"PK\x03\x04", b"%PDF"):
                return self.raw
        return io.BytesIO(b"".join(self.blocks))

    def _read(self) -> Iterator[bytes]:
        with explained(self.name):
            blocks = peekable(iter(partial(self.raw.read, BLOCK), b""))
            for signature, decompressor in _DECOMPRESSORS.items():
                if re.match(signature, blocks.peek(b"")):
                    yield from filter(None, _unpacked(blocks, decompressor, self.name))
            yield from blocks


def require_modest(unpacked: int, packed: int, name: str) -> None:
    """Refuse a file that unpacks to far more than text does."""
    if unpacked > max(LARGE, MOST_UNPACKED * packed):
        raise errors.LimitError(
            f"{name} unpacks to over {LARGE // 10**6} MB and {MOST_UNPACKED} times its size, which "
            "is far more than text does. If you trust the file, unpack it or save it as text first."
        )


def require_modest_zip(file: IO[bytes], name: str) -> None:
    """By the sizes that the archive states, since zipfile reads no further than those."""
    with zipfile.ZipFile(file) as archive:
        require_modest(sum(part.file_size for part in archive.infolist()), file.seek(0, 2), name)


def decoded(
    blocks: peekable[bytes], name: str, encoding: str | None, lenient: bool = False
) -> Iterator[str]:
    """Yield the text in chunks, with every line ending as a line feed.

    A byte-order mark decides the encoding, then `encoding`, then UTF-8. With `lenient`, a byte
    that does not fit is passed on as a surrogate.
    """
    start, line = blocks.peek(b""), 1
    marked = (codec for mark, codec in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    encoding = next(marked, encoding or "utf-8")
    letters = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(letters, translate=True)
    try:
        for block in chain(blocks, [b""]):
            chunk = decoder.decode(block, final=not block)
            is_suspect = "\0" in chunk or not (lenient or chunk.isascii())
            if is_suspect and (bad := _NOT_TEXT.search(chunk)):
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
            f"The encoding {encoding!r} is unknown. Use a name such as utf-8, cp1252 or cp1251."
        ) from error


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to read into an error that names the file."""
    try:
        yield
    except PmembError:
        raise
    except UnicodeDecodeError as error:  # from a file that the user opened as text
        raise InputError(f"{name}: {error}. Open it with the right encoding=.") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            is_missing = isinstance(error, FileNotFoundError)
            kind = errors.MissingFileError if is_missing else FileAccessError
            raise kind(f"Cannot read {name}: {error.strerror}.") from error
        message = f"{name} is cut short or damaged ({error}). Copy it again."
        raise DamagedFileError(message) from error


@contextmanager
def parsed_as(kind: str, name: str) -> Iterator[None]:
    """Name the file when another library's parser fails, with whatever error."""
    try:
        yield
    except (PmembError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is not a whole {kind}, or is too large to read ({error!s:.200}). "
            "Copy or save it again, without a password. If it is of another format, rename it."
        ) from error


def _unpacked(blocks: Iterable[bytes], start: Callable[[], Any], name: str) -> Iterator[bytes]:
    """Decompress stream after stream, past the zeros that may pad them.

    `bz2.open` and `lzma.open`, which fsspec calls too, end in silence at padding, and at a later
    stream that is damaged.
    """
    decompressor, packed, unpacked = None, 0, 0
    for data in blocks:
        packed += len(data)
        while decompressor is not None or (data := data.lstrip(b"\0")):
            decompressor = decompressor or start()
            block = decompressor.decompress(data, BLOCK)
            unpacked += len(block)
            require_modest(unpacked, packed, name)
            yield block
            data = getattr(decompressor, "unconsumed_tail", b"")  # only zlib hands it back
            if decompressor.eof:
                data, decompressor = decompressor.unused_data, None
            elif not block:
                break
    if decompressor is not None:
        raise EOFError("it ends inside a compressed stream")


def _not_text(name: str, line: int, encoding: str, byte: int) -> EncodingError:
    if byte == 0:
        return EncodingError(
            f"{name}, line {line}: this is not plain text in {encoding}, or holds a zero byte. If "
            f"it is UTF-16, pass {argument('encoding', 'utf-16-le')}, or else utf-16-be. "
            "Otherwise save it as text, or leave it out."
        )
    return EncodingError(
        f"{name}, line {line}: byte {byte:#04x} cannot be decoded as {encoding}. Save the file as "
        f"UTF-8, or pass its encoding, {usual_encodings()}."
    )


def usual_encodings() -> str:
    western, cyrillic = argument("encoding", "cp1252"), argument("encoding", "cp1251")
    return f"such as {western} (Western European, Latin-1) or {cyrillic} (Cyrillic)"
