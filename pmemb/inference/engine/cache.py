"""Keeping what was computed for each word, since one query asks for its words many times."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

MOST_BYTES = 2**28


class WordCache[T]:
    """`compute` maps distinct, ascending words to a value each."""

    def __init__(self, compute: Callable[[np.ndarray], Iterable[T]], bytes_per_word: int) -> None:
        self._compute, self._capacity = compute, MOST_BYTES // bytes_per_word
        self._held: dict[int, T] = {}

    def __call__(self, words: np.ndarray) -> list[T]:
        # Another thread may replace the dict meanwhile, but none takes anything out of it.
        held = self._held
        found = {word: held[word] for word in words.tolist() if word in held}
        if new := sorted(set(words.tolist()) - found.keys()):
            found.update(zip(new, self._compute(np.array(new))))
        if len(held) + len(new) > self._capacity:
            self._held = {}
        self._held.update(found)
        return [found[word] for word in words.tolist()]


def without_caches(owner: object) -> dict[str, Any]:
    """The state to pickle: a cache is made again when it is needed."""
    return {name: value for name, value in vars(owner).items() if not isinstance(value, WordCache)}
