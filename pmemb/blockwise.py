"""Large saved arrays that are read a block of words at a time, each block with its own checksum."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

BLOCK = 256  # words


def checksums(values: np.ndarray) -> list[int]:
    """Of each block of an array (any, words, ...)."""
    return [_checksum(values[:, at : at + BLOCK]) for at in range(0, values.shape[1], BLOCK)]


class Blockwise:
    """Stands for an array (any, words, ...) in an open file, and reads the blocks that are indexed.

    `reading` gives the context that turns a failure into an error for the user.
    """

    def __init__(
        self,
        dataset: Any,
        dtype: str,
        checksums: list[int],
        reading: Callable[[], AbstractContextManager],
    ) -> None:
        self._dataset, self._checksums, self._reading = dataset, checksums, reading
        # Memory is taken only where it is written, so each word's entries lie together.
        first, n_words, *rest = dataset.shape
        self._values = np.empty((n_words, first, *rest), dtype).swapaxes(0, 1)
        self._is_read = np.zeros(len(checksums), bool)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: tuple[Any, Any]) -> np.ndarray:
        blocks = np.unique(np.arange(self._values.shape[1])[index[1]] // BLOCK)
        for block in blocks[~self._is_read[blocks]]:
            words = slice(block * BLOCK, (block + 1) * BLOCK)
            with self._reading():
                values = self._dataset[:, words]
                if _checksum(values) != self._checksums[block]:
                    raise ValueError("The checksum differs.")
            self._values[:, words], self._is_read[block] = values.view(self._values.dtype), True
        return self._values[index]

    def __reduce__(self) -> Any:
        """The file stays behind; a worker gets the whole array."""
        return np.asarray, (self[:, :],)


def _checksum(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values))
