"""Flat arrays of token ids, which may be larger than memory and so are handled block by block."""

import errno
import mmap
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from pmemb.errors import FileAccessError
from pmemb.parallel import slices

BLOCK = 1 << 20
MOST_IN_MEMORY = 1 << 23


def store(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Join blocks into one read-only int32 array, kept in a temporary file when it is large."""
    try:
        # The file has no name, so the system removes it when the last view of the map is gone.
        with tempfile.SpooledTemporaryFile(4 * MOST_IN_MEMORY, prefix="pmemb-") as file:
            size = sum(file.write(block.astype(np.int32, copy=False).data) for block in blocks)
            file.seek(0)
            if size > 4 * MOST_IN_MEMORY:
                return np.memmap(file, np.int32, mode="r")
            return np.frombuffer(file.read(), np.int32)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise FileAccessError(
            f"Cannot keep the corpus's tokens in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with 8 bytes free for each token."
        ) from error


def scan(tokens: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each block of tokens after its position."""
    for part in slices(len(tokens), BLOCK):
        yield part.start, np.asarray(tokens[part])
        release(tokens)


def release(tokens: np.ndarray) -> None:
    """Hand the pages of a mapped array back to the system, which keeps them in its file cache."""
    if isinstance(tokens.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        tokens.base.madvise(mmap.MADV_DONTNEED)


def count(tokens: np.ndarray, n_ids: int) -> np.ndarray:
    """The occurrences of each id under `n_ids`."""
    counts = np.zeros(n_ids, np.int64)
    for _, block in scan(tokens):
        counts += np.bincount(block, minlength=n_ids)[:n_ids]
    return counts


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each document starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)


def document_at(offsets: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The document that holds each position."""
    return np.searchsorted(offsets, positions, side="right") - 1


def spread(values: np.ndarray, offsets: np.ndarray, part: slice) -> np.ndarray:
    """For each of these positions, the value of the document that holds it."""
    first, last = document_at(offsets, np.array([part.start, part.stop - 1]))
    lengths = np.diff(offsets[first : last + 2].clip(part.start, part.stop))
    return values[first : last + 1].repeat(lengths)


def take(
    tokens: np.ndarray, offsets: np.ndarray, documents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens and offsets of the listed documents."""
    taken = offsets_of(np.diff(offsets)[documents])
    shifts = offsets[documents] - taken[:-1]

    def block(part: slice) -> np.ndarray:
        release(tokens)
        return tokens[np.arange(part.start, part.stop) + spread(shifts, taken, part)]

    return store(map(block, slices(int(taken[-1]), BLOCK))), taken
