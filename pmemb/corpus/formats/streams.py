"""An open file to its bytes and then its text, with nothing replaced or dropped."""

import bz2
import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import IO, Any

from more_itertools import peekable

from pmemb.errors import FileAccessError, InputError, LimitError, MissingFileError, PmembError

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


def decompressed(file: IO[bytes], name: str) -> peekable[bytes]:
    """A file's content, in blocks. Its first bytes, not its name, tell how it is compressed."""
    blocks = peekable(iter(partial(file.read, BLOCK), b""))
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, blocks.peek(b"")):
            return peekable(filter(None, _unpacked(blocks, decompressor, name)))
    return blocks


def require_modest(unpacked: int, packed: int, name: str) -> None:
    """Refuse a file that unpacks to far more than text does."""
    if unpacked > max(LARGE, MOST_UNPACKED * packed):
        raise LimitError(
            f"{name} unpacks to over {LARGE // 10**6} MB and {MOST_UNPACKED} times its size, which "
            "is the limit. If it is sound, unpack it or save it as text first."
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
            kind = MissingFileError if isinstance(error, FileNotFoundError) else FileAccessError
            raise kind(f"Cannot read {name}: {error.strerror}.") from error
        raise damaged(f"{name} is cut short or damaged ({error}). Copy it again.") from error


@contextmanager
def parsed_as(kind: str, name: str) -> Iterator[None]:
    """Name the file when another library's parser fails, with whatever error."""
    try:
        yield
    except (PmembError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is not a whole {kind}, or is past a limit of its reader ({error!s:.200}). "
            "Copy or save it again, without a password; if it is of another format, rename it."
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
            require_modest(unpacked := unpacked + len(block), packed, name)
            yield block
            data = getattr(decompressor, "unconsumed_tail", b"")  # only zlib hands it back
            if decompressor.eof:
                data, decompressor = decompressor.unused_data, None
            elif not block:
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
