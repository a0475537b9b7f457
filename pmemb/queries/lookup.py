"""Turning the words of a query into positions in the vocabulary."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pmemb.corpus.vocabulary import Vocabulary
from pmemb.corpus.wordlist import as_list, word_list
from pmemb.errors import InputError, UnknownWordError, argument, require_choice, warn

type Words = Sequence[str]
type Pairs = Sequence[Sequence[str]]

MOST_NAMED = 20  # words in one warning


class Resolver:
    """Looks up the words of one query, and remembers what it dropped and what it warned of."""

    def __init__(self, vocabulary: Vocabulary, missing: str, may_drop: bool = True) -> None:
        require_choice("missing", missing, ["raise", "drop"])
        self.vocabulary, self._drops = vocabulary, missing == "drop"
        self._may_drop = may_drop  # whether the caller has the argument `missing`
        self.dropped: list[str] = []
        self.left_out: dict[str, list[str]] = {}
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        """Issue a warning, and keep it for the result."""
        warn(message)
        self.warnings.append(message)

    def findings(self) -> dict[str, Any]:
        """The fields of a `ResultInfo` that looking the words up has filled."""
        return {"warnings": self.warnings, "dropped": self.dropped, "left_out": self.left_out}

    def lists(self, **lists: Any) -> list[np.ndarray]:
        """The positions of each named list, as typed. One error names all the unknown words.

        A wildcard stands for the words that it matches and that its list does not already have.
        """
        words = {name: self._expanded(word_list(value, name)) for name, value in lists.items()}
        known = self._known(word for value in words.values() for word in value)
        return [
            self._nonempty(name, value, [known[word] for word in value if word in known])
            for name, value in words.items()
        ]

    def compared(self, lists: Mapping[str, Any], unaveraged: str | None) -> list[np.ndarray]:
        """The positions of lists that are set against each other, the last two being the poles.

        In a list that is averaged, each word counts once. The one called `unaveraged` keeps a
        row for each word as typed.
        """
        found = dict(zip(lists, self.lists(**lists)))
        found |= {name: self.once_each(name, found[name]) for name in found if name != unaveraged}
        opposed = [tuple(found)[-2:], tuple(found)[-4:-2]]
        for first, second in combinations(found, 2):
            are_opposed = (first, second) in opposed
            if are_opposed and set(found[first]) == set(found[second]):
                raise InputError(
                    f"{first} and {second} hold the same words, so there is nothing to compare. "
                    "Give two different lists."
                )
            if len(shared := np.intersect1d(found[first], found[second])):
                effect = "cancels itself out" if are_opposed else "is compared with itself"
                self.warn(
                    f"{first} and {second} overlap in {self._name(shared)}. A word in both lists "
                    f"{effect}, which distorts the result. Keep it in only one."
                )
        return list(found.values())

    def keep(self, name: str, words: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """`kept`, after saying which of the list's other `words` are left out."""
        if len(rest := np.setdiff1d(words, kept)):
            self.left_out[name] = [self.vocabulary.words[word] for word in rest]
            self.warn(
                f"Left out of {name}, because some group or period uses them too rarely: "
                f"{self._name(rest)}. So that they compare, all values use the other {len(kept)}."
            )
        return kept

    def pairs(self, pairs: Any) -> np.ndarray:
        """The positions of the pairs, (pairs, 2). A lone pair needs no list around it."""
        if isinstance(pairs, Mapping):
            pairs = pairs.items()
        elif hasattr(pairs, "__array__") and np.ndim(table := np.asarray(pairs, dtype=object)) == 2:
            pairs = table.tolist()
        pairs = as_list(pairs, "pairs")
        if len(pairs) == 2 and all(isinstance(word, str) for word in pairs):
            pairs = [pairs]
        pairs = [word_list(pair, "each pair") for pair in pairs]
        if wrong := [pair for pair in pairs if len(pair) != 2]:
            raise InputError(f'{wrong[0]} is not a pair. Write pairs as [("war", "peace"), ...].')
        words = [word for pair in pairs for word in pair]
        known = self._known(words)
        found = [(known[a], known[b]) for a, b in pairs if a in known and b in known]
        return self._nonempty("pairs", words, found)

    def _expanded(self, typed: list[str]) -> list[str]:
        words, taken = [], set(map(self.vocabulary.normalize, typed))
        for word in typed:
            found = self.vocabulary.expand(word)
            words += found if found == [word] else [each for each in found if each not in taken]
            taken.update(found)
        return words

    def once_each(self, name: str, words: np.ndarray) -> np.ndarray:
        times = Counter(words.tolist())
        if repeated := [word for word, n in times.items() if n > 1]:
            self.warn(
                f"{name} repeats {self._name(repeated)}, perhaps in forms that the corpus spells "
                "alike. Each word counts once: remove the repeats."
            )
        return np.array(list(times))

    def _known(self, words: Iterable[str]) -> dict[str, int]:
        distinct = list(dict.fromkeys(words))
        if self._drops:
            occurs = {word: self._occurs(word) for word in distinct}
            self.dropped = [word for word in distinct if not occurs[word]]
            distinct = [word for word in distinct if occurs[word]]
            if self.dropped:
                self.warn(f"Dropped words that have no vector: {name_some(self.dropped)}.")
        try:
            return dict(zip(distinct, self.vocabulary.indices(distinct))) if distinct else {}
        except UnknownWordError as error:
            if not self._may_drop or len(distinct) <= 2:  # or nothing would be left to ask
                raise
            advice = f"To go on without them, pass {argument('missing', 'drop')}."
            raise UnknownWordError(f"{error}\n{advice}") from None

    def _occurs(self, word: str) -> bool:
        position = self.vocabulary.find(word)
        return position is not None and self.vocabulary.counts[position] > 0

    def _nonempty(self, name: str, words: list[str], found: list[Any]) -> np.ndarray:
        if not found:
            self.vocabulary.indices(words)  # raises, saying why each word is missing
            raise InputError(f"Nothing is left of {name}. Give words that have vectors.")
        return np.array(found)

    def _name(self, positions: Collection[int]) -> str:
        return name_some([self.vocabulary.words[position] for position in positions])


def name_some(words: list[Any], most: int = MOST_NAMED) -> str:
    """The first few, in quotation marks, for a message."""
    listed, rest = ", ".join(map(repr, words[:most])), len(words) - most
    return f"{listed} and {rest:,} more" if rest > 0 else listed
