"""Turning the words of a query into positions in the vocabulary."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError, InputTypeError, require_choice, warn


class Resolver:
    """Looks up the words of one query, and remembers those that it drops."""

    def __init__(self, vocabulary: Vocabulary, missing: str) -> None:
        require_choice("missing", missing, ["raise", "drop"])
        self.vocabulary, self._drops = vocabulary, missing == "drop"
        self.dropped: list[str] = []

    def lists(self, **lists: Any) -> list[np.ndarray]:
        """The positions of each named list. One error names the unknown words of them all."""
        words = {name: _as_words(name, value) for name, value in lists.items()}
        known = self._known(word for value in words.values() for word in value)
        return [
            self._nonempty(name, value, [known[word] for word in value if word in known])
            for name, value in words.items()
        ]

    def pairs(self, pairs: Any) -> np.ndarray:
        """The positions of the pairs, (pairs, 2). A lone pair needs no list around it."""
        pairs = pairs.items() if isinstance(pairs, Mapping) else pairs
        pairs = _as_list("pairs", pairs.to_numpy() if hasattr(pairs, "columns") else pairs)
        if len(pairs) == 2 and all(isinstance(word, str) for word in pairs):
            pairs = [pairs]
        pairs = [_as_words("each pair", pair) for pair in pairs]
        if wrong := [pair for pair in pairs if len(pair) != 2]:
            raise InputError(f'{wrong[0]} is not a pair. Write pairs as [("war", "peace"), ...].')
        words = [word for pair in pairs for word in pair]
        known = self._known(words)
        found = [(known[a], known[b]) for a, b in pairs if a in known and b in known]
        return self._nonempty("pairs", words, found)

    def _known(self, words: Iterable[str]) -> dict[str, int]:
        distinct = list(dict.fromkeys(words))
        if self._drops:
            self.dropped = [word for word in distinct if not self._occurs(word)]
            distinct = [word for word in distinct if word not in set(self.dropped)]
            if self.dropped:
                warn(f"Dropped words that have no vector: {self.dropped}.")
        return dict(zip(distinct, self.vocabulary.indices(distinct))) if distinct else {}

    def _occurs(self, word: str) -> bool:
        position = self.vocabulary.find(word)
        return position is not None and self.vocabulary.counts[position] > 0

    def _nonempty(self, name: str, words: list[str], found: list[Any]) -> np.ndarray:
        if not found:
            self.vocabulary.indices(words)  # raises, saying why each word is missing
            raise InputError(f"Nothing is left of {name}. Give words that have vectors.")
        return np.array(found)


def _as_list(name: str, value: Any) -> list[Any]:
    if not isinstance(value, Iterable):
        raise InputTypeError(f"{name} must be a list, not {value!r}.")
    items = [value] if isinstance(value, str) else list(value)
    if not items:
        raise InputError(f"{name} is empty. Give at least one.")
    # A set's order changes from one process to the next.
    return sorted(items, key=str) if isinstance(value, set | frozenset) else items


def _as_words(name: str, value: Any) -> list[str]:
    words = _as_list(name, value)
    if wrong := [word for word in words if not isinstance(word, str)]:
        raise InputTypeError(f"{name} must hold words as strings, not {wrong[0]!r}.")
    return [str(word) for word in words]
